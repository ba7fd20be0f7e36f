//! Running the explorer without a window, for figures and benchmarks.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use boustro_core::{Error, Result};
use egui::{Context, Event, Pos2, RawInput, Rect, Vec2, ViewportCommand};

use super::{Engine, renderer::Renderer};
use crate::{Launch, app::App, widgets::page};

/// Frames after the last answer, in which layouts and scrolling come to rest.
const RESTING_FRAMES: usize = 6;
/// The longest side of a figure that no graphics device draws.
const LARGEST_SIDE: u32 = 8192;

pub struct Headless {
    pub context: Context,
    pub app: App,
    size: [u32; 2],
    renderer: Option<Renderer>,
    time: f64,
}

impl Headless {
    pub fn new(launch: Launch, engine: Engine, renderer: Option<Renderer>) -> Self {
        let (context, size) = (Context::default(), launch.settings.window_size);
        // Frames come at a steady pace here, so the engine has nobody to wake.
        let app = App::new(&context, launch, engine.start(|| {}));
        Self { app, context, size, renderer, time: 0.0 }
    }

    /// One frame, `seconds` after the last. Returns the time that it took to lay out and
    /// tessellate, and whether it asks for another. Fails if the explorer shows an error.
    pub fn frame(&mut self, seconds: f64, events: Vec<Event>) -> Result<(Duration, bool)> {
        self.time += seconds;
        let (begun, size) = (
            Instant::now(),
            Vec2::from(self.size.map(|side| side as f32)) / self.context.zoom_factor(),
        );
        let input = RawInput {
            screen_rect: Some(Rect::from_min_size(Pos2::ZERO, size)),
            time: Some(self.time),
            max_texture_side: self.renderer.as_ref().map(|it| it.largest_side() as usize),
            events,
            ..RawInput::default()
        };
        let mut output = self.context.run_ui(input, |ui| self.app.frame(ui));
        let primitives = self.context.tessellate(output.shapes, output.pixels_per_point);
        let outcome = (
            begun.elapsed(),
            output.viewport_output.values().any(|viewport| viewport.repaint_delay < Duration::MAX),
        );

        if let Some(renderer) = &self.renderer {
            renderer.upload(&mut output.textures_delta);
        }
        output.textures_delta.clear();
        for command in output.viewport_output.into_values().flat_map(|viewport| viewport.commands) {
            if let (ViewportCommand::Screenshot(callback), Some(renderer)) =
                (command, &self.renderer)
            {
                callback.complete(Arc::new(renderer.render(
                    &primitives,
                    self.size,
                    output.pixels_per_point,
                )?));
            }
        }
        let workspace = &self.app.workspace;
        let loss = workspace.reconnection.loss.as_ref().map(|(error, _)| error);
        loss.or(workspace.notices.errors.first()).cloned().map_or(Ok(outcome), Err)
    }

    pub fn run_until(&mut self, mut is_reached: impl FnMut(&mut App) -> bool) -> Result<()> {
        while !is_reached(&mut self.app) {
            self.frame(1.0, Vec::new())?;
            std::thread::sleep(Duration::from_millis(4));
        }
        Ok(())
    }

    /// A figure must have its captions, and it grows to hold a view that would scroll.
    pub fn prepare_figure(&mut self) -> Result<()> {
        let workspace = &self.app.workspace;
        workspace.opened.mismatch.clone().map_or(Ok(()), Err)?;
        if !workspace.extraction.may_run() {
            return Err(Error::new(
                "the photos need the extractor",
                "Run `boustro get extractor` first",
            ));
        }
        let overflow = page::overflow(&self.context) * self.context.zoom_factor();
        let largest = self.renderer.as_ref().map_or(LARGEST_SIDE, Renderer::largest_side);
        self.size =
            [0, 1].map(|axis| (self.size[axis] + overflow[axis].ceil() as u32).min(largest));
        self.frame(1.0, Vec::new())?;
        self.settle()
    }

    pub fn settle(&mut self) -> Result<()> {
        let mut resting = 0;
        self.run_until(|app| {
            resting = if app.is_settled() { resting + 1 } else { 0 };
            resting > RESTING_FRAMES
        })
    }
}
