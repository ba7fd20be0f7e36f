//! `boustro explore`, which is also what `boustro` alone does, and `boustro figure`.

use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
};

use boustro_core::{
    Error, ImageId, Result,
    files::cache_folder,
    net::socket::ServerAddress,
    outputs::{Inputs, OutputKind},
};
use boustro_engine::{DataSource, Host, Settings, remote::Remote};
use boustro_ops::{Device, DeviceChoice};
use boustro_ui::{
    Artefact, Launch, Link, Mark, Panel, SearchSettings, View, desktop,
    desktop::{Engine, FigureRequest},
};

use super::{
    flags::one_of,
    get::obtain_model,
    options::{ComputeOptions, DataOptions, usual_runs_folder},
    output::warn,
};

/// The most photos and systems of a `captions` figure.
const MOST_ROWS: usize = 24;
const MOST_SYSTEMS: usize = 10;

/// Open the explorer. Without DATA, on the bundled photos. DATA may include results files or a trace.
#[derive(clap::Args, Default)]
pub struct Args {
    /// Draw the explorer to a PNG instead of opening a window. This needs no display.
    #[arg(long, value_name = "OUT.png")]
    screenshot: Option<PathBuf>,
    /// Start in presenter mode: full screen, with large type.
    #[arg(long)]
    present: bool,
    /// The image to open, by id or file name.
    #[arg(long, value_name = "ID")]
    image: Option<String>,
    #[command(flatten)]
    scene: Scene,
}

/// Draw one panel for a paper, a whole view, or the decoding as an animated GIF.
#[derive(clap::Args)]
pub struct FigureArgs {
    /// A name that ends in .svg, .png, .pdf or .gif.
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Draw only this, without controls and on white.
    #[arg(long, value_parser = one_of::<Panel>())]
    panel: Option<Panel>,
    /// The panel's width in points [default: 240, a column; 492 for beams].
    #[arg(long, value_name = "POINTS", requires = "panel")]
    width: Option<f32>,
    /// The image, by id or file name. Repeat it for the captions panel.
    #[arg(long = "image", value_name = "ID")]
    images: Vec<String>,
    /// The words of the caption whose attention is shown [default: all, in the attention panel].
    #[arg(long = "word", value_name = "W,W", value_delimiter = ',')]
    words: Vec<String>,
    /// The decoder layer of that attention, from 1 [default: the one that points best].
    #[arg(long, value_name = "N")]
    layer: Option<NonZeroUsize>,
    /// Its head, from 1 [default: the mean of all].
    #[arg(long, value_name = "N")]
    head: Option<NonZeroUsize>,
    /// For the captions panel: a model, a results file, or `reference`. It may be repeated.
    #[arg(long = "system", value_name = "SYSTEM", requires = "panel")]
    systems: Vec<PathBuf>,
    #[command(flatten)]
    scene: Scene,
}

#[derive(clap::Args, Default)]
struct Scene {
    /// Use the engine of a `boustro serve`, at the address that it printed. Paths are then its own.
    #[arg(long, value_name = "ADDRESS", conflicts_with_all = ["device", "extractor"])]
    connect: Option<String>,
    /// A bundled name, a pretrained model such as smolvlm-256m, a checkpoint, a run folder or the authors' .pth.
    #[arg(long, value_name = "MODEL")]
    model: Option<PathBuf>,
    /// The column or key of the results in a file of DATA, where several could be.
    #[arg(long, value_name = "NAME")]
    results_column: Option<String>,
    /// Show the search after this many steps.
    #[arg(long, value_name = "N")]
    step: Option<usize>,
    /// How strongly each flow reads the other [default: the model's].
    #[arg(long, value_name = "L", allow_negative_numbers = true)]
    lambda: Option<f32>,
    /// Hypotheses for each flow [default: 2; 5 for FutureCap].
    #[arg(long, value_name = "K")]
    beam: Option<usize>,
    /// The instruction for a pretrained captioner [default: the model's].
    #[arg(long, value_name = "TEXT")]
    prompt: Option<String>,
    /// The view to open on.
    #[arg(long, value_parser = one_of::<View>())]
    view: Option<View>,
    /// A run, or a folder of runs, for the Train view to show. It may be repeated.
    #[arg(long = "run", value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// The size of the window, in pixels [default: 1440x900].
    #[arg(long, value_name = "WxH", value_parser = parse_size)]
    size: Option<[u32; 2]>,
    /// Enlarges everything within that size.
    #[arg(long, value_name = "FACTOR")]
    zoom: Option<f32>,
    /// The colours.
    #[arg(long, value_parser = ["light", "dark"])]
    theme: Option<String>,
    /// A folder with the photo extractor's weights, instead of downloading them.
    #[arg(long, value_name = "DIR")]
    extractor: Option<PathBuf>,
    #[command(flatten)]
    paths: DataOptions,
    #[command(flatten)]
    compute: ComputeOptions,
}

fn parse_size(text: &str) -> Result<[u32; 2], &'static str> {
    let side = |text: &str| text.parse().ok().filter(|side| (320..=4096).contains(side));
    let size = text.split_once('x').and_then(|(width, height)| Some([side(width)?, side(height)?]));
    size.ok_or("write a width and a height from 320 to 4096, such as 1280x720")
}

impl Scene {
    /// Refuses an `out` that is one of the named files. The engine checks those inside named folders.
    fn check_output(&self, out: &Path) -> Result<()> {
        let inputs = Inputs::default().data_paths(&self.paths.paths().unwrap_or_default());
        let inputs = self.model.iter().fold(inputs, |inputs, model| inputs.model(model));
        inputs.check_file(out, OutputKind::Export)
    }

    /// Sets up the device or the connection. The flags override `settings`.
    fn launch(
        self,
        image: Option<&str>,
        mut settings: Settings,
        settings_file: Option<PathBuf>,
    ) -> Result<(Launch, Engine)> {
        let Self { connect, model, step, lambda, beam, prompt, extractor, runs, compute, .. } =
            self;
        compute.start_threads()?;
        model.as_deref().filter(|_| connect.is_none()).map(obtain_model).transpose()?;
        // The window opens wgpu on its own device, but these can be refused before it appears.
        if matches!(compute.device, DeviceChoice::Cuda | DeviceChoice::Metal) {
            Device::open(compute.device, None)?;
        }
        let (image, mark) = (image.map(ImageId::from_untyped), Mark { step, ..Mark::default() });
        let view = self.view.or((!runs.is_empty()).then_some(View::Train));
        let search = SearchSettings { beam, lambda, prompt, ..SearchSettings::default() };
        let link = Link { view, image, settings: search, mark, ..Link::default() };
        link.validate()?;
        Error::unless_within("the zoom", self.zoom.unwrap_or(1.0), 0.5..=4.0)?;
        settings.window_size = self.size.unwrap_or(settings.window_size);
        settings.zoom = self.zoom.unwrap_or(settings.zoom);
        settings.is_dark = self.theme.map(|theme| theme == "dark").or(settings.is_dark);
        let launch = Launch {
            data: self.paths.paths().map(DataSource::Paths),
            results_column: self.results_column,
            model,
            link,
            device: compute.device,
            runs,
            runs_folder: usual_runs_folder(),
            settings,
            ..Launch::default()
        };
        let host = Host { cache: cache_folder().ok(), extractor, settings_file, ..Host::default() };
        let Some(address) = connect else { return Ok((launch, Engine::Local(host.into()))) };
        let remote = Remote::connect(ServerAddress::parse(&address)?, host)?;
        Ok((launch.on_server(remote.capabilities()), Engine::Remote(remote.into())))
    }
}

pub fn run(Args { screenshot, present, image, scene }: Args) -> Result<()> {
    screenshot.iter().try_for_each(|path| scene.check_output(path))?;
    // A screenshot ignores the settings. A file that cannot be read is not overwritten either.
    let stored = Settings::usual_file()
        .filter(|_| screenshot.is_none())
        .and_then(|file| Some((Settings::read(&file).map_err(warn).ok()?, file)));
    let (settings, settings_file) = stored.unzip();
    let (launch, engine) =
        scene.launch(image.as_deref(), settings.unwrap_or_default(), settings_file)?;
    let launch = Launch { is_presenting: present, ..launch };
    match screenshot {
        Some(path) => {
            desktop::export(launch, engine, Artefact::Screenshot, FigureRequest::default(), &path)
        }
        None => desktop::run(launch, engine),
    }
}

pub fn draw(args: FigureArgs) -> Result<()> {
    let FigureArgs { out, panel, width, images, words, layer, head, systems, mut scene } = args;
    let artefact = Artefact::of_figure(&out, panel)?;
    if artefact == Artefact::Gif && scene.view.is_some_and(|view| view != View::Flows) {
        let remedy = "Leave out --view, or write an .svg or a .png";
        return Err(Error::new("only the Flows view can be animated", remedy));
    }
    if panel != Some(Panel::Captions) && (images.len() > 1 || !systems.is_empty()) {
        let cause = "only the captions panel has several images or systems";
        return Err(Error::new(cause, "Add --panel captions, or name one --image and one --model"));
    }
    let selects = !words.is_empty() || layer.is_some() || head.is_some();
    let needed = panel.and_then(Panel::view).or((artefact == Artefact::Gif).then_some(View::Flows));
    scene.view = needed.or(scene.view).or(selects.then_some(View::Flows));
    if selects && scene.view != Some(View::Flows) {
        let cause = "--word, --layer and --head choose attention, which this figure does not show";
        return Err(Error::new(cause, "Leave them out, or use --panel attention"));
    }
    Error::unless_within("the width", width.unwrap_or(240.0), 150.0..=2000.0)?;
    Error::unless_within("the number of images", images.len(), 0..=MOST_ROWS)?;
    Error::unless_within("the number of systems", systems.len(), 0..=MOST_SYSTEMS)?;
    scene.check_output(&out)?;
    for system in systems.iter().filter(|_| scene.connect.is_none()) {
        obtain_model(system)?;
    }
    let (launch, engine) =
        scene.launch(images.first().map(String::as_str), Settings::default(), None)?;
    let [layer, head] = [layer, head].map(|number| Some(number?.get() - 1));
    let images = images.iter().map(|id| ImageId::from_untyped(id)).collect();
    let request = FigureRequest { width, words, layer, head, images, systems };
    desktop::export(launch, engine, artefact, request, &out)
}
