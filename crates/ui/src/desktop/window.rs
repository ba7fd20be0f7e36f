//! The desktop window.

use boustro_core::{
    Error, Result,
    process::{signals, terminal::note},
};
use boustro_ops::Graphics;

use super::{Engine, surface::Resizing};
use crate::{Launch, app::App};

pub fn run(launch: Launch, mut engine: Engine) -> Result<()> {
    let launch = Launch { may_offer_tour: true, may_offer_model: true, ..launch };
    let viewport = egui::ViewportBuilder::default()
        .with_app_id("boustro")
        .with_inner_size(launch.settings.window_size.map(|side| side as f32))
        .with_min_inner_size([360.0, 360.0])
        .with_drag_and_drop(true);
    // The theme installs the system's fonts, because figures without a window need them too.
    let mut options =
        eframe::NativeOptions { viewport, system_font_fallback: false, ..Default::default() };
    options.wgpu_options = super::renderer::configuration();
    let create = move |creation: &eframe::CreationContext<'_>| {
        let graphics = creation.wgpu_render_state.as_ref().map(|state| {
            Graphics::new(state.device.clone(), state.queue.clone(), state.adapter.get_info())
        });
        close_on_interrupt(creation.egui_ctx.clone());
        if let Engine::Local(host) = &mut engine {
            host.graphics.clone_from(&graphics);
        }
        let resizing = graphics.map(|graphics| Resizing::new(graphics, creation.egui_ctx.clone()));
        let context = creation.egui_ctx.clone();
        let engine = engine.start(move || context.request_repaint());
        Ok(Box::new(Window { app: App::new(&creation.egui_ctx, launch, engine), resizing })
            as Box<dyn eframe::App>)
    };
    eframe::run_native("Boustro", options, Box::new(create)).map_err(|error| match error {
        eframe::Error::Wgpu(error) => no_graphics(error),
        _ => Error::new(
            "no window could be opened, probably because there is no display",
            "Use `boustro caption`, or `boustro explore --screenshot OUT.png`; `boustro --help` lists more",
        ),
    })
}

struct Window {
    app: App,
    resizing: Option<Resizing>,
}

impl Window {
    /// Keeps the window open once, if closing it would lose corrections.
    fn ask_before_closing(&mut self, context: &egui::Context) {
        if !context.input(|input| input.viewport().close_requested()) {
            return;
        }
        let (count, notices) = (self.app.unsaved(), &mut self.app.workspace.notices);
        let question = Error::new(
            format!("corrections or typed captions are not saved ({count})"),
            "Save them, or close the window again to discard them",
        );
        if count > 0 && !notices.errors.contains(&question) {
            notices.error(question);
            context.send_viewport_cmd(egui::ViewportCommand::CancelClose);
        }
    }
}

impl eframe::App for Window {
    fn ui(&mut self, ui: &mut egui::Ui, frame: &mut eframe::Frame) {
        if let Some(resizing) = &mut self.resizing {
            // Nothing can be drawn any more, and egui would panic trying.
            if let Err(error) = resizing.graphics.check_not_lost() {
                self.app.on_exit();
                note!("error: {error}");
                std::process::exit(1);
            }
            resizing.before_frame(ui.ctx(), frame);
        }
        if !signals::is_stop_requested() {
            self.ask_before_closing(ui.ctx());
        }
        self.app.frame(ui);
    }

    fn on_exit(&mut self) {
        self.app.on_exit();
    }
}

/// Ctrl-C, SIGTERM and SIGHUP close the window, so that training saves first.
fn close_on_interrupt(context: egui::Context) {
    signals::catch_and(move || {
        context.send_viewport_cmd_to(egui::ViewportId::ROOT, egui::ViewportCommand::Close);
    });
}

pub fn no_graphics(cause: impl std::fmt::Display) -> Error {
    Error::new(
        format!("no Vulkan, Metal, DirectX or OpenGL device can draw the explorer ({cause})"),
        "Install a graphics driver; on Debian and Ubuntu, mesa-vulkan-drivers draws in software",
    )
}
