//! The wgpu driver, for Vulkan, Metal and DirectX 12. Launches are collected, and submitted in batches.
//!
//! On Metal, wgpu reports a submission as done even if the system has stopped it
//! (<https://github.com/gfx-rs/wgpu/issues/9545>), and stale numbers would then be read back. So each
//! submission ends by counting itself on the GPU, and every download checks that count.

mod failures;
mod graphics;
#[cfg(test)]
mod tests;

use std::sync::{Arc, Mutex, mpsc};

use failures::with_error_scopes;
pub use graphics::Graphics;
use rustc_hash::FxHashMap;
use wgpu::BufferUsages as Usage;

use super::{
    Gpu,
    driver::{Binding, BufferId, Driver, Kernel, Workload, gpu_failure},
    lock,
};
use crate::Result;

/// Launches in one submission. The GPU starts on them while the host prepares the next.
const BATCH: usize = 32;
/// The words that one submission may read. Windows ends a submission after 2 seconds, and macOS may do
/// so much sooner. For a matmul this is 4·10⁹ multiply-adds, a tenth of a second at 80 GFLOPS.
const MOST_READS: u64 = 1 << 27;
/// A large launch is split, but not into parts that would leave most of a GPU idle.
const FEWEST_GROUPS: u64 = 64;
/// WebGPU's limit for one launch.
const MOST_GROUPS: u64 = 65_535;
/// Each launch's scalars get this many bytes of one uniform buffer: WebGPU's alignment.
const SCALAR_BYTES: usize = 256;
/// Bind groups are cached, since a search binds the same buffers at every step.
const MOST_BIND_GROUPS: usize = 16_384;
/// An upload of this many words is submitted at once, so that its staging memory is released.
const LARGE_UPLOAD: usize = 1 << 20;

const COUNT_SUBMISSION: &Kernel = &Kernel {
    name: "count_submission",
    wgsl: include_str!("count_submission.wgsl"),
    ptx: "",
    threads: 1,
    #[cfg(test)]
    scalars: &[("submitted_before", "u32")],
    reads: &[],
    writes: &["completed"],
};

struct Wgpu {
    graphics: Graphics,
    scalars: wgpu::Buffer,
    /// The number of submissions that have run.
    completed: Binding,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    buffers: FxHashMap<BufferId, wgpu::Buffer>,
    next_id: BufferId,
    pipelines: FxHashMap<&'static str, (wgpu::ComputePipeline, wgpu::BindGroupLayout)>,
    bind_groups: FxHashMap<(&'static str, Vec<Binding>), wgpu::BindGroup>,
    /// The launches that are not submitted yet, and their scalars.
    pending: Vec<(wgpu::ComputePipeline, wgpu::BindGroup, u32)>,
    pending_scalars: Vec<u32>,
    pending_reads: u64,
    submitted: u32,
}

pub fn open(graphics: Graphics) -> Result<Arc<Gpu>> {
    Ok(Gpu::new(graphics.name(), Wgpu::new(graphics)?))
}

fn new_buffer(graphics: &Graphics, len: usize, usage: Usage) -> Result<wgpu::Buffer> {
    let size = 4 * len as u64;
    let descriptor = wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false };
    with_error_scopes(graphics, || graphics.device.create_buffer(&descriptor))
}

impl Wgpu {
    fn new(graphics: Graphics) -> Result<Self> {
        let scalar_words = (BATCH + 1) * SCALAR_BYTES / 4;
        let scalars = new_buffer(&graphics, scalar_words, Usage::UNIFORM | Usage::COPY_DST)?;
        let completed = Binding { buffer: 0, offset: 0, len: 1 };
        let mut driver = Self { graphics, scalars, completed, state: Mutex::default() };
        // wgpu fills a new buffer with zeros.
        driver.completed.buffer = driver.allocate(1)?;
        Ok(driver)
    }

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

    /// Adds a launch to the pending ones.
    fn enqueue(
        &self,
        state: &mut State,
        kernel: &'static Kernel,
        scalars: &[u32],
        buffers: &[Binding],
        groups: u32,
    ) -> Result<()> {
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
        state.pending.push((pipeline.clone(), bindings, groups));
        Ok(())
    }

    /// Takes the pending launches, and encodes them as the next submission.
    fn encode(&self, state: &mut State) -> Result<wgpu::CommandEncoder> {
        // Its scalar is written after every upload, and it runs in the same pass as the launches. So
        // it counts only if none of those was lost.
        self.enqueue(state, COUNT_SUBMISSION, &[state.submitted], &[self.completed], 1)?;
        state.submitted = state.submitted.wrapping_add(1);
        state.pending_reads = 0;
        let pending = std::mem::take(&mut state.pending);
        let scalars = std::mem::take(&mut state.pending_scalars);
        let Graphics { device, queue, .. } = &self.graphics;
        with_error_scopes(&self.graphics, || {
            queue.write_buffer(&self.scalars, 0, bytemuck::cast_slice(&scalars));
            let mut encoder = device.create_command_encoder(&Default::default());
            let mut pass = encoder.begin_compute_pass(&Default::default());
            for (index, (pipeline, bindings, groups)) in pending.iter().enumerate() {
                pass.set_pipeline(pipeline);
                pass.set_bind_group(0, bindings, &[(index * SCALAR_BYTES) as u32]);
                pass.dispatch_workgroups(*groups, 1, 1);
            }
            drop(pass);
            encoder
        })
    }

    /// Submits the pending launches, followed by what `also` encodes.
    fn submit(
        &self,
        state: &mut State,
        also: impl FnOnce(&State, &mut wgpu::CommandEncoder),
    ) -> Result<wgpu::SubmissionIndex> {
        self.graphics.submit_pause.wait();
        let mut encoder = self.encode(state)?;
        with_error_scopes(&self.graphics, || {
            also(state, &mut encoder);
            self.graphics.queue.submit([encoder.finish()])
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
        workload: Workload,
    ) -> Result<()> {
        let state = &mut *lock(&self.state);
        let groups = workload.groups as u64;
        let reads_per_group = workload.reads.div_ceil(groups.max(1)).max(1);
        let part = (MOST_READS / reads_per_group).clamp(FEWEST_GROUPS, MOST_GROUPS);
        for first_group in (0..groups).step_by(part as usize) {
            let count = part.min(groups - first_group);
            let reads = count * reads_per_group;
            if !state.pending.is_empty() && state.pending_reads + reads > MOST_READS {
                self.submit(state, |_, _| {})?;
            }
            let scalars = [&[first_group as u32], scalars].concat();
            self.enqueue(state, kernel, &scalars, buffers, count as u32)?;
            state.pending_reads += reads;
            if state.pending.len() == BATCH {
                self.submit(state, |_, _| {})?;
            }
        }
        Ok(())
    }

    fn download(&self, from: &[Binding]) -> Result<Vec<Vec<f32>>> {
        // The count is copied last, so that it also vouches for the other copies.
        let from = &[from, &[self.completed]].concat();
        let readable =
            |it: &Binding| new_buffer(&self.graphics, it.len, Usage::MAP_READ | Usage::COPY_DST);
        let copies = from.iter().map(readable).collect::<Result<Vec<_>>>()?;
        let (sender, mapped) = mpsc::channel();
        let mut submitted = 0;
        let submission = self.submit(&mut lock(&self.state), |state, encoder| {
            submitted = state.submitted;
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
        let mut values = copies.iter().map(read).collect::<Result<Vec<Vec<f32>>>>()?;
        if values.pop().is_none_or(|completed| completed[0].to_bits() != submitted) {
            return Err(gpu_failure("the system stopped some of its work"));
        }
        Ok(values)
    }
}
