//! Presenter mode: full screen, large type, and a clicker's keys.

use egui::{Context, Key, Modifiers, Vec2, ViewportCommand, vec2};

/// How much the type grows, if the screen allows it.
const ZOOM: f32 = 1.5;
/// The least room, in points, in which the Flows view shows the photo and both trees.
const LEAST_ROOM: Vec2 = vec2(853.0, 480.0);

/// It exists while the mode is on.
pub struct Presenter {
    /// The user's own zoom, which comes back afterwards.
    own_zoom: f32,
    /// The size of the screen when the zoom was last fitted to it.
    fitted_to: Vec2,
}

impl Presenter {
    pub fn begin(context: &Context, own_zoom: f32) -> Self {
        set_full_screen(context, true);
        Self { own_zoom, fitted_to: Vec2::ZERO }
    }

    pub fn end(self, context: &Context) {
        set_full_screen(context, false);
        context.set_zoom_factor(self.own_zoom);
    }

    /// Sets the zoom when the screen's size changes. In between, the zoom keys work as ever.
    pub fn fit_zoom(&mut self, context: &Context) {
        let screen = context.content_rect().size() * context.zoom_factor();
        if (screen - self.fitted_to).length() > 4.0 {
            self.fitted_to = screen;
            context.set_zoom_factor((screen / LEAST_ROOM).min_elem().min(ZOOM).max(self.own_zoom));
        }
    }
}

/// Takes the press of a clicker: 1 for forward, and -1 for back. Clickers send the page keys.
pub fn take_click(context: &Context) -> Option<isize> {
    let mut keys = [(Key::PageDown, 1), (Key::PageUp, -1)].into_iter();
    let pressed =
        keys.find(|(key, _)| context.input_mut(|input| input.consume_key(Modifiers::NONE, *key)));
    pressed.map(|(_, step)| step)
}

fn set_full_screen(context: &Context, is_on: bool) {
    #[cfg(target_arch = "wasm32")]
    if let Some(document) = web_sys::window().and_then(|window| window.document()) {
        // A browser that refuses still shows the large type.
        match document.document_element() {
            Some(page) if is_on => _ = page.request_fullscreen(),
            _ if document.fullscreen_element().is_some() => document.exit_fullscreen(),
            _ => {}
        }
        return;
    }
    context.send_viewport_cmd(ViewportCommand::Fullscreen(is_on));
}
