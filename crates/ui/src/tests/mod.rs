//! The harness for the explorer's tests. It drives the application through its accessibility tree,
//! with the real engine behind it.

mod blind;
mod browsing;
mod choices;
mod columns;
mod corrections;
mod doubt;
mod flows;
mod labels;
mod links;
mod pretrained;
mod pretrained_photos;
mod research;
mod saving;
mod screens;
mod server;
mod snapshots;
mod studies;
mod training;
mod transport;
mod what_if;

use std::{
    path::Path,
    time::{Duration, Instant},
};

use boustro_core::{DataPaths, ImageId};
use boustro_engine::{DataSource, Host, Open, Settings, Threads, Transport, queries::Decoded};
use boustro_ops::testing::project;
use egui::{Key, Modifiers, accesskit::Role, vec2};
use egui_kittest::{
    Harness,
    kittest::{NodeT, Queryable},
};

use super::{Launch, Link, SearchSettings, View, app::App, state::Workspace};

struct Explorer(Harness<'static, App>);

fn launch_on(view: View) -> Launch {
    Launch { link: Link { view: Some(view), ..Link::default() }, ..Launch::default() }
}

impl Explorer {
    fn launch(launch: Launch) -> Self {
        Self::with_host(launch, Host::default())
    }

    fn with_host(launch: Launch, host: Host) -> Self {
        Self::with_engine(launch, Box::new(Threads::start(host, || {})))
    }

    /// As the program starts when its settings are in `file`.
    fn with_settings(launch: Launch, file: &Path) -> Self {
        let host = Host { settings_file: Some(file.to_owned()), ..Host::default() };
        Self::with_host(Launch { settings: Settings::read(file).unwrap(), ..launch }, host)
    }

    fn with_engine(launch: Launch, engine: Box<dyn Transport>) -> Self {
        let builder = Harness::builder().with_size(vec2(1440.0, 900.0)).allow_missing_glyphs();
        let mut explorer =
            Self(builder.build_eframe(|creation| App::new(&creation.egui_ctx, launch, engine)));
        explorer.settle();
        explorer
    }

    fn on(view: View, photo: &str) -> Self {
        Self::launch(Launch {
            link: Link { view: Some(view), image: Some(ImageId::parse(photo)), ..Link::default() },
            ..Launch::default()
        })
    }

    fn on_folder(folder: &Path, model: Option<&Path>) -> Self {
        let data = Some(DataSource::Paths(DataPaths::at(folder)));
        Self::launch(Launch { data, model: model.map(Path::to_owned), ..Launch::default() })
    }

    fn settle(&mut self) {
        let (deadline, mut calm_frames) = (Instant::now() + Duration::from_secs(120), 0);
        while calm_frames < 3 {
            self.0.step();
            calm_frames = if self.0.state().is_settled() { calm_frames + 1 } else { 0 };
            assert!(Instant::now() < deadline, "the explorer never came to rest");
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// Every label, or text, that contains `part`.
    fn labels(&self, part: &str) -> Vec<String> {
        let nodes = self.0.query_all_by_label_contains(part);
        nodes.filter_map(|node| node.accesskit_node().label().or(node.value())).collect()
    }

    #[track_caller]
    fn shows(&self, part: &str) -> String {
        self.labels(part)
            .into_iter()
            .next()
            .unwrap_or_else(|| panic!("nothing says {part:?} among {:?}", self.labels("")))
    }

    #[track_caller]
    fn click(&mut self, label: &str) {
        self.0.get_all_by_label(label).last().unwrap().click();
        self.settle();
    }

    #[track_caller]
    fn click_on(&mut self, part: &str) {
        self.click(&self.shows(part));
    }

    fn press(&mut self, key: Key) {
        self.0.key_press(key);
        self.settle();
    }

    #[track_caller]
    fn replace_text(&mut self, field: &str, text: &str) {
        self.0.get_by_label(field).focus();
        self.0.step();
        self.0.key_press_modifiers(Modifiers::COMMAND, Key::A);
        self.0.key_press(Key::Backspace);
        self.0.event(egui::Event::Text(text.to_owned()));
        self.settle();
    }

    fn enter(&mut self, field: &str, text: &str) {
        self.replace_text(field, text);
        self.press(Key::Enter);
    }

    fn choose(&mut self, menu: &str, entry: &str) {
        self.click(menu);
        self.click(entry);
    }

    fn drop_files(&mut self, paths: &[&Path]) {
        self.0.state_mut().workspace.open(Open {
            unsorted: paths.iter().map(|&path| path.to_owned()).collect(),
            ..Open::default()
        });
        self.settle();
    }

    fn finalists(&mut self) -> [String; 2] {
        let trace = self.decoded().trace;
        [0, 1].map(|flow| trace.caption.finalists[flow].text())
    }

    fn decoded(&mut self) -> Decoded {
        self.workspace().decoding().decoded().unwrap()
    }

    fn workspace(&mut self) -> &mut Workspace {
        &mut self.0.state_mut().workspace
    }

    fn open_image(&mut self) -> String {
        self.workspace().record().unwrap().id.to_string()
    }

    fn text_of(&self, field: &str) -> String {
        self.0.get_by_label(field).value().unwrap_or_default()
    }

    /// As Back or a pasted address does.
    fn follow(&mut self, fragment: &str) {
        self.0.state_mut().go_to(Link::parse(fragment).0);
        self.settle();
    }

    /// What the address of a web page would hold.
    fn address(&self) -> String {
        self.0.state().link().unwrap().fragment()
    }

    fn switch_to_model(&mut self, name: &str) {
        self.click_on("Model: ");
        self.click(&format!("Bundled {name}"));
    }
}

/// Writes a file in COCO's result format.
fn write_results(path: &Path, entries: &[(&str, &str)]) -> std::path::PathBuf {
    let entries = entries
        .iter()
        .map(|(id, caption)| serde_json::json!({ "image_id": id, "caption": caption }));
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, entries.collect::<serde_json::Value>().to_string()).unwrap();
    path.to_owned()
}
