//! The CPU back end: a kernel over `f32` slices for each operation.
//!
//! No kernel's result depends on the number of threads, or on the other rows of a batch.

pub mod adam;
mod additive_attention;
pub mod attention;
mod blocks;
pub mod convolution;
mod cross_entropy;
mod dropout;
mod elementwise;
mod indexing;
#[cfg(test)]
mod instruction_sets;
mod int8;
mod kl_divergence;
mod linear;
mod lstm;
mod matmul;
mod norm;
mod rotary;
pub mod sampling;
mod simd;
pub mod softmax;
#[cfg(test)]
mod tests;

pub use adam::squared_norm;
pub use blocks::TASK_ROWS;
pub use int8::exact_int8;
pub use linear::PackedLinear;
pub use sampling::best_tokens;
