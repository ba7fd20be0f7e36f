//! The window's own renderer, drawing to memory. It needs no display.

use std::sync::Arc;

use boustro_core::Result;
use boustro_ops::Graphics;
use eframe::{
    egui_wgpu::{RenderState, RendererOptions, ScreenDescriptor, WgpuConfiguration, WgpuSetup},
    wgpu,
};
use egui::{ClippedPrimitive, Color32, ColorImage, TexturesDelta};

use super::window::no_graphics;

/// The side of the largest texture that is asked for: enough for a window on an 8K screen.
const LARGEST_TEXTURE: u32 = 8192;

/// How to open a graphics device, with or without a window.
pub fn configuration() -> WgpuConfiguration {
    let mut configuration = WgpuConfiguration::default();
    if let WgpuSetup::CreateNew(setup) = &mut configuration.wgpu_setup {
        let usual = setup.device_descriptor.clone();
        setup.device_descriptor = Arc::new(move |adapter| {
            let mut wanted = usual(adapter);
            let limits = within_texture_limits(wanted.required_limits, &adapter.limits());
            wanted.required_limits = Graphics::with_large_buffers(limits, adapter);
            wanted
        });
    }
    configuration
}

/// egui asks for textures of 8192 pixels, and a device that lacks them refuses to open.
fn within_texture_limits(wanted: wgpu::Limits, offered: &wgpu::Limits) -> wgpu::Limits {
    wgpu::Limits { max_texture_dimension_2d: LARGEST_TEXTURE, ..wanted }
        .or_worse_values_from(offered)
}

pub struct Renderer(RenderState);

impl Renderer {
    pub fn new() -> Result<Self> {
        let configuration = configuration();
        let state = pollster::block_on(async {
            let instance = configuration.wgpu_setup.new_instance().await;
            RenderState::create(&configuration, &instance, None, RendererOptions::default()).await
        });
        state.map(Self).map_err(no_graphics)
    }

    /// The longest side of a picture that it can draw.
    pub fn largest_side(&self) -> u32 {
        self.0.device.limits().max_texture_dimension_2d
    }

    pub fn upload(&self, textures: &mut TexturesDelta) {
        for (id, deltas) in textures.set.drain() {
            for delta in deltas {
                self.0.renderer.write().update_texture(&self.0.device, &self.0.queue, id, &delta);
            }
        }
    }

    pub fn render(
        &self,
        primitives: &[ClippedPrimitive],
        [width, height]: [u32; 2],
        pixels_per_point: f32,
    ) -> Result<ColorImage> {
        let RenderState { device, queue, renderer, target_format, .. } = &self.0;
        let size = wgpu::Extent3d { width, height, depth_or_array_layers: 1 };
        let texture = device.create_texture(&wgpu::TextureDescriptor {
            label: None,
            size,
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format: *target_format,
            usage: wgpu::TextureUsages::RENDER_ATTACHMENT | wgpu::TextureUsages::COPY_SRC,
            view_formats: &[],
        });
        let row_bytes = (4 * width).next_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT);
        let buffer = device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: u64::from(row_bytes) * u64::from(height),
            usage: wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST,
            mapped_at_creation: false,
        });

        let mut encoder = device.create_command_encoder(&Default::default());
        let screen = ScreenDescriptor { size_in_pixels: [width, height], pixels_per_point };
        let uploads =
            renderer.write().update_buffers(device, queue, &mut encoder, primitives, &screen);
        let view = &texture.create_view(&Default::default());
        let target = wgpu::RenderPassColorAttachment {
            view,
            depth_slice: None,
            resolve_target: None,
            ops: Default::default(),
        };
        let pass =
            wgpu::RenderPassDescriptor { color_attachments: &[Some(target)], ..Default::default() };
        renderer.read().render(
            &mut encoder.begin_render_pass(&pass).forget_lifetime(),
            primitives,
            &screen,
        );
        let layout = wgpu::TexelCopyBufferLayout {
            offset: 0,
            bytes_per_row: Some(row_bytes),
            rows_per_image: None,
        };
        encoder.copy_texture_to_buffer(
            texture.as_image_copy(),
            wgpu::TexelCopyBufferInfo { buffer: &buffer, layout },
            size,
        );
        queue.submit(uploads.into_iter().chain([encoder.finish()]));

        buffer.slice(..).map_async(wgpu::MapMode::Read, drop);
        device.poll(wgpu::PollType::wait_indefinitely()).map_err(no_graphics)?;
        let bytes = buffer.slice(..).get_mapped_range().map_err(no_graphics)?;
        let rows =
            bytes.chunks(row_bytes as usize).flat_map(|row| &row.as_chunks().0[..width as usize]);
        let pixels = rows.map(|&[red, green, blue, _]| Color32::from_rgb(red, green, blue));
        Ok(ColorImage::new([width as usize, height as usize], pixels.collect()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_whose_textures_stop_at_4096_pixels_is_asked_for_no_more() {
        let usual = wgpu::Limits::default();
        let small = wgpu::Limits {
            max_texture_dimension_1d: 4096,
            max_texture_dimension_2d: 4096,
            ..usual.clone()
        };
        assert!(!usual.check_limits(&small));
        assert!(within_texture_limits(usual.clone(), &small).check_limits(&small));
        assert_eq!(within_texture_limits(usual.clone(), &usual).max_texture_dimension_2d, 8192);
    }
}
