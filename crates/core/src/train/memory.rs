//! Refusing a run that main memory cannot hold, before anything large is allocated.

use super::{Recipe, recipe::StageKind};
use crate::{Error, Result, model::ModelCard};

/// The check rests on an estimate and ignores swap, so this variable turns it off.
const SKIP_VARIABLE: &str = "BOUSTRO_SKIP_MEMORY_CHECK";

/// The sizes of the data that decide how large a batch is.
pub struct DataSize {
    pub images: usize,
    pub regions_per_image: usize,
}

/// The number of elements in the model's weight matrices.
fn weights(card: &ModelCard) -> f64 {
    card.architecture.size(card.feature_width, card.vocabulary.size()).weights
}

/// The number of activations saved for the backward pass over full-length sentences, plus the
/// gradient of the logits.
fn activations(card: &ModelCard, recipe: &Recipe, data: &DataSize) -> f64 {
    let shape = &card.architecture;
    let mut tokens = 0;
    if recipe.run.stage == StageKind::CrossEntropy {
        tokens += recipe.batch.captions_per_image * (recipe.batch.max_words + 1);
    }
    if recipe.run.stage == StageKind::Tandem {
        tokens += (1 + 2 * recipe.batch.captions_per_image) * (card.max_length + 1);
    } else if recipe.uses_reward() {
        tokens += recipe.self_critical.samples * card.max_length;
    }
    let lines = shape.flows.directions().len() + usize::from(shape.has_teacher());
    let size = shape.size(card.feature_width, card.vocabulary.size());
    let (by_word, by_region) = (size.activations_per_token, size.activations_per_region);
    let regions = shape.expansion().unwrap_or(data.regions_per_image);
    let words = (tokens * lines) as f64 * (by_word + 3 * card.vocabulary.size()) as f64;
    recipe.batch.images.min(data.images) as f64
        * (words + (regions * (by_region + 2 * card.feature_width)) as f64)
}

/// The peak of main memory, in bytes.
///
/// The state is four numbers for each weight: itself, Adam's two moments and its average. A limit
/// on the drift adds the starting and the limited weight. A step adds the activations and gradients,
/// and a save adds two copies of the state. On a GPU, only those two copies are in main memory.
pub fn estimate(card: &ModelCard, recipe: &Recipe, data: &DataSize, is_on_cpu: bool) -> f64 {
    let state = if recipe.optimiser.max_drift > 0.0 { 6.0 } else { 4.0 } * weights(card);
    let step = state + weights(card) + activations(card, recipe, data);
    4.0 * if is_on_cpu { step.max(3.0 * state) } else { 2.0 * state }
}

/// The tightest limit on main memory at one moment, unless the check is turned off.
pub struct FreeMemory(Option<(u64, &'static str)>);

impl FreeMemory {
    pub fn now() -> Self {
        let is_off =
            std::env::var_os(SKIP_VARIABLE).is_some_and(|value| !value.is_empty() && value != "0");
        Self(limits().into_iter().min().filter(|_| !is_off))
    }

    pub fn check(&self, needed: f64) -> Result<()> {
        match self.0 {
            Some((free, place)) if needed > free as f64 => Err(Error::new(
                format!(
                    "the run needs about {:.1} GB of memory, and {:.1} GB are free {place}",
                    needed / 1e9,
                    free as f64 / 1e9
                ),
                format!(
                    "Lower batch.images or the model's sizes, or get more memory. To try anyway, set {SKIP_VARIABLE}=1"
                ),
            )),
            _ => Ok(()),
        }
    }
}

/// The bytes that are free under each limit on this process, with words that name the limit.
#[cfg(not(target_arch = "wasm32"))]
fn limits() -> Vec<(u64, &'static str)> {
    use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

    let Ok(mut system) = System::new() else { return Vec::new() };
    let own = Pid::from_u32(std::process::id());
    system.refresh_memory();
    let memory_only = ProcessRefreshKind::nothing().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, memory_only);
    let process = system.process(own);

    let machine = Some(system.available_memory()).filter(|&free| free > 0);
    // A cgroup's page cache is given up under pressure, so only its resident memory counts as used.
    let cgroup = process
        .and_then(|process| process.cgroup_limits())
        .map(|limits| limits.total_memory.saturating_sub(limits.rss));
    // The allocator reserves a large range of addresses in advance, and tensors can still use it.
    let reserved = 1024 * mimalloc::option_get(mimalloc::sys::mi_option_arena_reserve) as u64;
    let used = process.map_or(0, |it| it.virtual_memory().saturating_sub(reserved) + it.memory());
    let address_space = address_space_limit().map(|limit| limit.saturating_sub(used));
    [
        (machine, "on this machine"),
        (cgroup, "in this job or container (its cgroup)"),
        (address_space, "under the address-space limit (ulimit -v)"),
    ]
    .into_iter()
    .filter_map(|(free, place)| Some((free?, place)))
    .collect()
}

#[cfg(target_arch = "wasm32")]
fn limits() -> Vec<(u64, &'static str)> {
    Vec::new()
}

/// In bytes, as `ulimit -v` or a scheduler sets it. Only Linux enforces it.
#[cfg(target_os = "linux")]
pub fn address_space_limit() -> Option<u64> {
    let mut limit = libc::rlimit64 { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the call only writes to `limit`, which has the type that it expects.
    #[expect(unsafe_code)]
    let status = unsafe { libc::getrlimit64(libc::RLIMIT_AS, &mut limit) };
    (status == 0 && limit.rlim_cur != u64::MAX).then_some(limit.rlim_cur)
}

#[cfg(not(target_os = "linux"))]
pub fn address_space_limit() -> Option<u64> {
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checkpoint::{Checkpoint, bundled_names};

    #[test]
    fn the_weights_of_each_family_are_counted_to_a_hundredth() {
        for name in bundled_names() {
            let Checkpoint { card, tensors, .. } = Checkpoint::open(name.as_ref()).unwrap();
            let stored: usize = tensors.values().map(|tensor| tensor.elem_count()).sum();
            assert!(
                (weights(&card) / stored as f64 - 1.0).abs() < 0.01,
                "{name}: {} of {stored}",
                weights(&card)
            );
        }
    }
}
