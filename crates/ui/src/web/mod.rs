//! The explorer as a web page: the same application, with an address, and files in place of paths.

mod address;
mod files;
mod kept_corrections;

use boustro_core::checkpoint::DEFAULT_MODEL;
use boustro_engine::{Transport, WebWorker, remote::Remote, site::Site};
use boustro_ops::DeviceChoice;
use eframe::WebRunner;
use egui::{Context, Ui};
use wasm_bindgen::prelude::*;
use web_sys::HtmlCanvasElement;

use self::{address::Address, files::Files, kept_corrections::KeptCorrections};
use super::{
    Launch,
    app::App,
    state::Parts,
    widgets::{sentence, unsaved},
};

/// Where the browser keeps the visitor's choice of theme.
const THEME_KEY: &str = "boustro-theme-1";
/// It is set once the visitor has been offered the tour.
const TOUR_KEY: &str = "boustro-tour-1";

/// `None` where the browser forbids it. The choice then lasts until the page is reloaded.
fn storage() -> Option<web_sys::Storage> {
    web_sys::window()?.local_storage().ok()?
}

/// Runs the explorer on `canvas`. `worker` is serving already, and `site` is the text of `site.json`.
#[wasm_bindgen]
pub async fn explore(
    canvas: HtmlCanvasElement,
    worker: web_sys::Worker,
    site: String,
) -> Result<(), JsValue> {
    let site = Site::read(&site)?;
    let address = Address::new(site.clone(), false);
    let engine = move |context: Context| -> Box<dyn Transport> {
        Box::new(WebWorker::connect(worker, &site, move || context.request_repaint()))
    };
    start(canvas, address, Box::new(engine)).await
}

/// Runs the explorer on `canvas`, with the engine of the `boustro serve` whose socket is at `url`.
#[wasm_bindgen]
pub async fn connect(canvas: HtmlCanvasElement, url: String, token: String) -> Result<(), JsValue> {
    let (remote, capabilities) = Remote::connect(url, token).await.map_err(|it| it.to_string())?;
    let model =
        capabilities.server.map_or(DEFAULT_MODEL.into(), |it| it.model.display().to_string());
    let site = Site { model, data: capabilities.published_data, ..Site::default() };
    let engine = move |context: Context| -> Box<dyn Transport> {
        remote.on_event(move || context.request_repaint());
        Box::new(remote)
    };
    start(canvas, Address::new(site, true), Box::new(engine)).await
}

async fn start(
    canvas: HtmlCanvasElement,
    mut address: Address,
    engine: Box<dyn FnOnce(Context) -> Box<dyn Transport>>,
) -> Result<(), JsValue> {
    let create = move |creation: &eframe::CreationContext<'_>| {
        let engine = engine(creation.egui_ctx.clone());
        let mut launch = Launch { device: DeviceChoice::Cpu, ..address.launch() };
        let theme = storage().and_then(|storage| storage.get_item(THEME_KEY).ok().flatten());
        launch.settings.is_dark = theme.map(|theme| theme == "dark");
        // Someone who follows a link to one place has come for that.
        launch.may_offer_tour = launch.link.view.is_none()
            && storage().is_some_and(|storage| {
                storage.get_item(TOUR_KEY) == Ok(None)
                    && storage.set_item(TOUR_KEY, "offered").is_ok()
            });
        let mut app = App::new(&creation.egui_ctx, launch, engine);
        let kept = KeptCorrections::restore(&mut app.workspace.review.saving);
        Ok(Box::new(Page {
            app,
            address,
            kept,
            files: Files::default(),
            description: String::new(),
        }) as Box<dyn eframe::App>)
    };
    WebRunner::new().start(canvas, eframe::WebOptions::default(), Box::new(create)).await
}

struct Page {
    app: App,
    address: Address,
    kept: KeptCorrections,
    files: Files,
    description: String,
}

impl eframe::App for Page {
    /// egui scrolls by dragging only once it has seen a touch, and would lose the first swipe. A
    /// cancelled touch tells it of the touch screen beforehand.
    fn raw_input_hook(&mut self, context: &Context, input: &mut egui::RawInput) {
        let has_touch =
            || web_sys::window().is_some_and(|it| it.navigator().max_touch_points() > 0);
        if context.cumulative_frame_nr() == 0 && has_touch() {
            input.events.push(egui::Event::Touch {
                device_id: egui::TouchDeviceId(0),
                id: egui::TouchId(0),
                phase: egui::TouchPhase::Cancel,
                pos: egui::Pos2::ZERO,
                force: None,
            });
        }
    }

    fn ui(&mut self, ui: &mut Ui, _: &mut eframe::Frame) {
        let context = &ui.ctx().clone();
        self.address.read(&mut self.app);
        self.files.take_dropped(context);
        self.files.hand_over(&mut self.app.workspace);
        let was_dark = self.app.settings.is_dark;
        self.app.frame(ui);
        self.kept.update(&mut self.app.workspace.review.saving);
        if let Some(is_dark) = self.app.settings.is_dark.filter(|it| Some(*it) != was_dark)
            && let Some(storage) = storage()
        {
            _ = storage.set_item(THEME_KEY, if is_dark { "dark" } else { "light" });
        }
        for (name, bytes) in self.app.workspace.loading.exported.drain(..) {
            files::offer_download(&name, &bytes);
        }
        self.files.replace_dialog(context, &mut self.app);
        let is_written = self.address.write(context, &self.app);
        self.describe(is_written);
        // The frame that takes in the last answer does not yet count as settled.
        if !self.app.is_settled() && self.app.workspace.engine.is_idle() {
            context.request_repaint();
        }
    }
}

impl Page {
    /// A screen reader sees nothing in a canvas, so the messages, the runs and the caption are also text in the document.
    fn describe(&mut self, is_address_written: bool) -> Option<()> {
        let element = web_sys::window()?.document()?.get_element_by_id("description")?;
        let workspace = &mut self.app.workspace;
        let errors = workspace.loading.failure().into_iter().chain(&workspace.notices.errors);
        let mut lines: Vec<_> = errors.map(ToString::to_string).collect();
        match &workspace.reconnection.loss {
            Some((error, true)) => lines.push(error.to_string()),
            Some((_, false)) => lines.push("Reconnecting to the server…".into()),
            None => {}
        }
        let Parts { browsing, review, .. } = workspace.parts();
        let unsaved = unsaved::list(&browsing, &review.saving).into_iter();
        lines.extend(unsaved.map(|(_, what, reason)| format!("Not saved: {what}. {reason}")));
        if self.app.view == super::View::Train {
            lines.extend(
                workspace.runs.all.iter().map(|run| format!("{}: {}", run.name(), run.state())),
            );
        }
        lines.extend(workspace.notices.warnings.iter().map(|warning| sentence(warning)));
        if let Some((_, missing)) = &workspace.notices.missing {
            lines.push(format!("This link needs {}.", missing.join(", and ")));
        } else if self.app.view == super::View::Flows
            && let Ok(trace) = workspace.decoding().current_trace()
        {
            lines.push(trace.caption.text.clone());
        }
        let description = lines.join("\n");
        if description != self.description {
            element.set_text_content(Some(&description));
            self.description = description;
        }
        // `boot.js` asks before the page is left.
        let saving = &self.app.workspace.review.saving;
        let would_lose =
            self.app.unsaved() > 0 || !(saving.is_kept_by_browser || saving.records.is_empty());
        element.set_attribute("data-unsaved", &would_lose.to_string()).ok()?;
        let is_busy = !self.app.is_settled() || !is_address_written;
        element.set_attribute("aria-busy", &is_busy.to_string()).ok()
    }
}
