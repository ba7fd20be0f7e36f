//! The wgpu driver, for Vulkan, Metal and DirectX 12. Launches are collected, and submitted in batches.

mod failures;
mod graphics;

use std::sync::{Arc, Mutex, mpsc};

use failures::with_error_scopes;
pub use graphics::Graphics;
use rustc_hash::FxHashMap;
use wgpu::BufferUsages as Usage;

use super::{
    Gpu,
    driver::{Binding, BufferId, Driver, Kernel, gpu_failure},
    lock,
};
use crate::Result;

/// Launches in one submission. The GPU starts on them while the host prepares the next.
const BATCH: usize = 32;
/// Each launch's scalars get this many bytes of one uniform buffer: WebGPU's alignment.
const SCALAR_BYTES: usize = 256;
/// Bind groups are cached, since a search binds the same buffers at every step.
const MOST_BIND_GROUPS: usize = 16_384;
/// An upload of this many words is submitted at once, so that its staging memory is released.
const LARGE_UPLOAD: usize = 1 << 20;

struct Wgpu {
    graphics: Graphics,
    scalars: wgpu::Buffer,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    buffers: FxHashMap<BufferId, wgpu::Buffer>,
    next_id: BufferId,
    pipelines: FxHashMap<&'static str, (wgpu::ComputePipeline, wgpu::BindGroupLayout)>,
    bind_groups: FxHashMap<(&'static str, Vec<Binding>), wgpu::BindGroup>,
    /// The launches that are not submitted yet, and their scalars.
    pending: Vec<(wgpu::ComputePipeline, wgpu::BindGroup, [u32; 2])>,
    pending_scalars: Vec<u32>,
}

pub fn open(graphics: Graphics) -> Result<Arc<Gpu>> {
    let scalars =
        new_buffer(&graphics, BATCH * SCALAR_BYTES / 4, Usage::UNIFORM | Usage::COPY_DST)?;
    Ok(Gpu::new(graphics.name(), Wgpu { graphics, scalars, state: Mutex::default() }))
}

fn new_buffer(graphics: &Graphics, len: usize, usage: Usage) -> Result<wgpu::Buffer> {
    let size = 4 * len as u64;
    let descriptor = wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false };
    with_error_scopes(graphics, || graphics.device.create_buffer(&descriptor))
}

impl Wgpu {
    /// Binding 0 is the scalars, and the buffers follow.
    fn compile(&self, kernel: &Kernel) -> Result<(wgpu::ComputePipeline, wgpu::BindGroupLayout)> {
        let (device, label) = (&self.graphics.device, Some(kernel.name));
        let storage = |read_only| wgpu::BufferBindingType::Storage { read_only };
        let mut types = vec![wgpu::BufferBindingType::Uniform];
        types.extend(kernel.reads.iter().map(|_| storage(true)));
        types.extend(kernel.writes.iter().map(|_| storage(false)));
        let entry = |(binding, ty)| wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer {
                ty,
                has_dynamic_offset: binding == 0,
                min_binding_size: None,
            },
            count: None,
        };
        let entries = &Vec::from_iter((0..).zip(types).map(entry));
        with_error_scopes(&self.graphics, || {
            let bindings = device
                .create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label, entries });
            let layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
                label,
                bind_group_layouts: &[Some(&bindings)],
                immediate_size: 0,
            });
            let source = wgpu::ShaderSource::Wgsl(kernel.wgsl.into());
            let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label,
                layout: Some(&layout),
                module: &device
                    .create_shader_module(wgpu::ShaderModuleDescriptor { label, source }),
                entry_point: None,
                // Every kernel writes its shared memory before it reads it.
                compilation_options: wgpu::PipelineCompilationOptions {
                    zero_initialize_workgroup_memory: false,
                    ..Default::default()
                },
                cache: None,
            });
            (pipeline, bindings)
        })
    }

    fn bind(
        &self,
        state: &State,
        layout: &wgpu::BindGroupLayout,
        buffers: &[Binding],
    ) -> Result<wgpu::BindGroup> {
        let part = |buffer, offset: usize, bytes: usize| {
            let size = wgpu::BufferSize::new(bytes as u64);
            wgpu::BindingResource::Buffer(wgpu::BufferBinding {
                buffer,
                offset: offset as u64,
                size,
            })
        };
        let mut resources = vec![part(&self.scalars, 0, SCALAR_BYTES)];
        resources.extend(
            buffers.iter().map(|it| part(&state.buffers[&it.buffer], 4 * it.offset, 4 * it.len)),
        );
        let entries = (0..)
            .zip(resources)
            .map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource });
        let descriptor =
            wgpu::BindGroupDescriptor { label: None, layout, entries: &Vec::from_iter(entries) };
        with_error_scopes(&self.graphics, || self.graphics.device.create_bind_group(&descriptor))
    }

    /// Submits the pending launches, followed by what `also` encodes.
    fn submit(
        &self,
        state: &mut State,
        also: impl FnOnce(&State, &mut wgpu::CommandEncoder),
    ) -> Result<wgpu::SubmissionIndex> {
        let Graphics { device, queue, submit_pause, .. } = &self.graphics;
        submit_pause.wait();
        let pending = std::mem::take(&mut state.pending);
        let scalars = std::mem::take(&mut state.pending_scalars);
        with_error_scopes(&self.graphics, || {
            let mut encoder = device.create_command_encoder(&Default::default());
            if !pending.is_empty() {
                queue.write_buffer(&self.scalars, 0, bytemuck::cast_slice(&scalars));
                let mut pass = encoder.begin_compute_pass(&Default::default());
                for (index, (pipeline, bindings, [across, down])) in pending.iter().enumerate() {
                    pass.set_pipeline(pipeline);
                    pass.set_bind_group(0, bindings, &[(index * SCALAR_BYTES) as u32]);
                    pass.dispatch_workgroups(*across, *down, 1);
                }
            }
            also(state, &mut encoder);
            queue.submit([encoder.finish()])
        })
    }
}

impl Driver for Wgpu {
    fn largest_buffer(&self) -> usize {
        let limits = self.graphics.device.limits();
        let bytes = limits.max_buffer_size.min(limits.max_storage_buffer_binding_size);
        usize::try_from(bytes / 4).unwrap_or(usize::MAX)
    }

    fn allocate(&self, len: usize) -> Result<BufferId> {
        let buffer =
            new_buffer(&self.graphics, len, Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST)?;
        let state = &mut *lock(&self.state);
        state.next_id += 1;
        state.buffers.insert(state.next_id, buffer);
        Ok(state.next_id)
    }

    fn free(&self, buffer: BufferId) {
        let mut state = lock(&self.state);
        state.buffers.remove(&buffer);
        // A bind group would keep the buffer alive.
        state.bind_groups.clear();
    }

    fn upload(&self, to: Binding, words: &[u32]) -> Result<()> {
        let state = &mut *lock(&self.state);
        // wgpu puts a write before the whole next submission, whose launches may need the old values.
        if !state.pending.is_empty() {
            self.submit(state, |_, _| {})?;
        }
        let (buffer, bytes) = (&state.buffers[&to.buffer], bytemuck::cast_slice(words));
        let write = || self.graphics.queue.write_buffer(buffer, 4 * to.offset as u64, bytes);
        with_error_scopes(&self.graphics, write)?;
        if words.len() >= LARGE_UPLOAD {
            self.submit(state, |_, _| {})?;
        }
        Ok(())
    }

    fn launch(
        &self,
        kernel: &'static Kernel,
        scalars: &[u32],
        buffers: &[Binding],
        grid: [u32; 2],
    ) -> Result<()> {
        let state = &mut *lock(&self.state);
        if !state.pipelines.contains_key(kernel.name) {
            state.pipelines.insert(kernel.name, self.compile(kernel)?);
        }
        let (pipeline, layout) = &state.pipelines[kernel.name];
        let key = (kernel.name, buffers.to_vec());
        let bindings = match state.bind_groups.get(&key) {
            Some(known) => known.clone(),
            None => {
                let new = self.bind(state, layout, buffers)?;
                if state.bind_groups.len() == MOST_BIND_GROUPS {
                    state.bind_groups.clear();
                }
                state.bind_groups.insert(key, new.clone());
                new
            }
        };
        state.pending_scalars.resize(state.pending.len() * SCALAR_BYTES / 4, 0);
        state.pending_scalars.extend(scalars);
        state.pending.push((pipeline.clone(), bindings, grid));
        if state.pending.len() == BATCH {
            self.submit(state, |_, _| {})?;
        }
        Ok(())
    }

    fn download(&self, from: &[Binding]) -> Result<Vec<Vec<f32>>> {
        let readable =
            |it: &Binding| new_buffer(&self.graphics, it.len, Usage::MAP_READ | Usage::COPY_DST);
        let copies = from.iter().map(readable).collect::<Result<Vec<_>>>()?;
        let (sender, mapped) = mpsc::channel();
        let submission = self.submit(&mut lock(&self.state), |state, encoder| {
            for (binding, copy) in from.iter().zip(&copies) {
                let (source, sender) = (&state.buffers[&binding.buffer], sender.clone());
                encoder.copy_buffer_to_buffer(
                    source,
                    4 * binding.offset as u64,
                    copy,
                    0,
                    copy.size(),
                );
                let report = move |outcome| _ = sender.send(outcome);
                encoder.map_buffer_on_submit(copy, wgpu::MapMode::Read, .., report);
            }
        })?;
        drop(sender);
        // Other threads go on launching meanwhile.
        failures::wait_for(&self.graphics, submission)?;
        for _ in from {
            mapped.recv().map_err(gpu_failure)?.map_err(gpu_failure)?;
        }
        let read = |copy: &wgpu::Buffer| {
            Ok(bytemuck::pod_collect_to_vec(&copy.get_mapped_range(..).map_err(gpu_failure)?))
        };
        copies.iter().map(read).collect()
    }
}
