//! For each operation, the kernels that its forward and backward passes launch.

mod additive_attention;
mod attention;
mod elementwise;
mod indexing;
mod layers;
mod linear;
mod losses;
mod tokens;

pub use attention::{SpanTables, attention_weights};
pub use elementwise::{accumulate, fill};
pub use indexing::copy;
pub(crate) use indexing::copy_into_block;
pub(crate) use layers::{max_pool, unfold};
pub(crate) use linear::GpuLinear;
pub use tokens::{log_softmax, mix_log_probabilities, penalise, pick, sample, top_k};

/// Packs a list of items for each of `owners` into one array, as a sparse matrix's rows are packed:
/// owner `i`'s words are `packed[packed[i]..packed[i + 1]]`. Each list keeps the order of `items`.
///
/// A backward pass uses this as an inverse index. Each thread then adds up the contributions to its
/// own element, and no two threads write to one.
fn packed_lists<const WORDS: usize>(owners: usize, items: &[(usize, [u32; WORDS])]) -> Vec<u32> {
    let mut packed = vec![0; owners + 1 + WORDS * items.len()];
    packed[0] = owners as u32 + 1;
    for &(owner, _) in items {
        packed[owner + 1] += WORDS as u32;
    }
    for owner in 0..owners {
        packed[owner + 1] += packed[owner];
    }
    let mut next = packed[..owners].to_vec();
    for (owner, words) in items {
        packed[next[*owner] as usize..][..WORDS].copy_from_slice(words);
        next[*owner] += WORDS as u32;
    }
    packed
}
