//! The explorer as a web page: the same application, with an address, and files in place of paths.

mod address;
mod files;

use eframe::WebRunner;
use egui::Ui;
use wasm_bindgen::prelude::*;
use web_sys::HtmlCanvasElement;

pub use self::files::offer_download;
use self::{address::Address, files::Files};
use super::{Launch, app::App, launch::Published};
use crate::{checkpoint::bundled_names, engine::Host, ops::DeviceChoice, site::Site};

/// Runs the explorer on `canvas`. `worker` is serving already, and `site` is the text of `site.json`.
#[wasm_bindgen]
pub async fn explore(
    canvas: HtmlCanvasElement,
    worker: web_sys::Worker,
    site: String,
) -> Result<(), JsValue> {
    let site = Site::read(&site)?;
    let create = move |creation: &eframe::CreationContext<'_>| {
        let model =
            Some(site.model.clone()).filter(|model| bundled_names().all(|name| name != model));
        let published = Published { data: site.data.clone(), model };
        let mut address = Address::new(site);
        let launch =
            Launch { host: Host(Some(worker)), device: DeviceChoice::Cpu, ..address.launch() };
        let mut app = App::new(&creation.egui_ctx, launch);
        app.workspace.published = published;
        Ok(Box::new(Page { app, address, files: Files::default(), description: String::new() })
            as Box<dyn eframe::App>)
    };
    WebRunner::new().start(canvas, eframe::WebOptions::default(), Box::new(create)).await
}

struct Page {
    app: App,
    address: Address,
    files: Files,
    description: String,
}

impl eframe::App for Page {
    fn ui(&mut self, ui: &mut Ui, _: &mut eframe::Frame) {
        let context = &ui.ctx().clone();
        self.address.read(&mut self.app);
        self.files.take_dropped(context);
        self.files.hand_over(&mut self.app.workspace);
        self.app.frame(ui);
        self.files.replace_dialog(context, &mut self.app);
        let is_written = self.address.write(context, &self.app);
        self.describe(is_written);
        // The frame that takes in the last answer does not yet count as settled.
        if !self.app.is_settled() && self.app.workspace.is_idle() {
            context.request_repaint();
        }
    }
}

impl Page {
    /// A screen reader sees nothing in a canvas, so the messages and the caption are also text in the document.
    fn describe(&mut self, is_address_written: bool) -> Option<()> {
        let element = web_sys::window()?.document()?.get_element_by_id("description")?;
        let workspace = &self.app.workspace;
        let lines = workspace
            .downloads
            .fetching
            .1
            .iter()
            .map(ToString::to_string)
            .chain(workspace.notices.texts());
        let description = lines
            .chain(workspace.known_caption().map(str::to_owned))
            .collect::<Vec<_>>()
            .join("\n");
        if description != self.description {
            element.set_text_content(Some(&description));
            self.description = description;
        }
        let is_busy = !self.app.is_settled() || !is_address_written;
        element.set_attribute("aria-busy", &is_busy.to_string()).ok()
    }
}
