//! Resizing a window whose device also computes.
//!
//! wgpu refuses to reconfigure a surface if another thread submits work at that moment. So
//! kernels are held back while the size changes, and a refusal that slips through is made good.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use boustro_ops::Graphics;
use eframe::egui_wgpu::SurfaceConfig;
use egui::{Context, Vec2};

pub struct Resizing {
    pub graphics: Graphics,
    /// The surface has kept its old size, and frames fail until it gets the new one.
    is_stale: Arc<AtomicBool>,
    size: Vec2,
    /// The configuration to return to, during the frame that forces another.
    usual: Option<SurfaceConfig>,
}

impl Resizing {
    pub fn new(graphics: Graphics, context: Context) -> Self {
        let is_stale = Arc::new(AtomicBool::new(false));
        let (own_flag, submit_pause) = (is_stale.clone(), graphics.submit_pause.clone());
        graphics.device.on_uncaptured_error(Arc::new(move |error| {
            let is_refusal = error.to_string().contains("before reconfiguring the Surface");
            assert!(own_flag.fetch_or(is_refusal, Relaxed) || is_refusal, "wgpu: {error}");
            submit_pause.begin();
            context.request_repaint();
        }));
        Self { graphics, is_stale, size: Vec2::ZERO, usual: None }
    }

    pub fn before_frame(&mut self, context: &Context, frame: &mut eframe::Frame) {
        let size = context.content_rect().size();
        if std::mem::replace(&mut self.size, size) != size {
            self.graphics.submit_pause.begin();
        }
        // eframe reconfigures the surface whenever its configuration changes.
        let config = self.usual.take().or_else(|| {
            self.usual = frame.wgpu_surface_config().filter(|_| self.is_stale.swap(false, Relaxed));
            self.usual
                .map(|usual| SurfaceConfig { desired_maximum_frame_latency: Some(3), ..usual })
        });
        if let Some(config) = config {
            self.graphics.submit_pause.begin();
            frame.set_wgpu_surface_config(config);
            context.request_repaint();
        }
    }
}
