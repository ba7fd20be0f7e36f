//! A struct for each kernel, whose fields are its arguments. The Slang source in `kernels/` says what
//! they mean. A test compares every name and type here with the compiled WGSL and PTX.

use super::{Slice, driver::Kernel};
use crate::Result;

/// A value that a kernel takes as one 32-bit word.
trait Scalar {
    #[cfg(test)]
    const WGSL_TYPE: &str = "u32";

    fn word(self) -> u32;
}

impl Scalar for u32 {
    fn word(self) -> u32 {
        self
    }
}

impl Scalar for usize {
    /// It counts elements of a buffer, and no buffer has 2³¹.
    fn word(self) -> u32 {
        self as u32
    }
}

impl Scalar for bool {
    fn word(self) -> u32 {
        self.into()
    }
}

impl Scalar for f32 {
    #[cfg(test)]
    const WGSL_TYPE: &str = "f32";

    fn word(self) -> u32 {
        self.to_bits()
    }
}

pub trait Launch: Sized {
    const KERNEL: &Kernel;

    /// `reads` is about how many words the kernel reads, where that is more than its buffers hold.
    fn launch_rereading(self, groups: usize, reads: u64) -> Result<()>;

    /// Queues the kernel with this many workgroups.
    fn launch_groups(self, groups: usize) -> Result<()> {
        self.launch_rereading(groups, 0)
    }

    /// Queues the kernel with at least this many threads.
    fn launch_threads(self, threads: usize) -> Result<()> {
        self.launch_groups(threads.div_ceil(Self::KERNEL.threads as usize))
    }
}

/// Each entry is: the struct, the kernel's name, its threads in a workgroup, and its arguments.
macro_rules! kernels {
    ($(
        $Struct:ident $name:literal $threads:literal { $($scalar:ident: $Type:ty),* }
        reads($($read:ident),*) writes($($write:ident),+);
    )*) => {
        $(
            pub struct $Struct<'a> {
                $(pub $scalar: $Type,)*
                $(pub $read: &'a Slice,)*
                $(pub $write: &'a Slice,)*
            }

            impl Launch for $Struct<'_> {
                const KERNEL: &'static Kernel = &Kernel {
                    name: $name,
                    #[cfg(any(test, feature = "wgpu"))]
                    wgsl: include_str!(concat!("generated/", $name, ".wgsl")),
                    ptx: include_str!(concat!("generated/", $name, ".ptx")),
                    threads: $threads,
                    #[cfg(test)]
                    scalars: &[("first_group", "u32"), $((stringify!($scalar), <$Type>::WGSL_TYPE)),*],
                    reads: &[$(stringify!($read)),*],
                    writes: &[$(stringify!($write)),*],
                };

                fn launch_rereading(self, groups: usize, reads: u64) -> Result<()> {
                    let buffers = [$(self.$read,)* $(self.$write),*];
                    let scalars = [$(self.$scalar.word()),*];
                    buffers[0].gpu().launch(Self::KERNEL, &scalars, &buffers, groups, reads)
                }
            }
        )*

        #[cfg(test)]
        pub const ALL: &[&Kernel] = &[$($Struct::KERNEL),*];
    };
}

kernels! {
    // elementwise.slang
    Fill "fill" 256 { count: usize, value: f32 } reads() writes(y);
    AddScaled "add_scaled" 256 { count: usize, factor: f32 } reads(a, b) writes(y);
    Accumulate "accumulate" 256 { count: usize } reads(x) writes(y);
    Rescale "rescale" 256 {
        count: usize, columns: usize, by_rows: bool
    } reads(x, factors) writes(y);
    Map "map" 256 { count: usize, kind: u32, operand: f32 } reads(x) writes(y);
    MapBackward "map_backward" 256 {
        count: usize, kind: u32, operand: f32
    } reads(x, dy) writes(dx);
    Swiglu "swiglu" 256 { count: usize } reads(gate, up) writes(y);
    SwigluBackward "swiglu_backward" 256 { count: usize } reads(gate, up, dy) writes(d_gate, d_up);
    Rotary "rotary" 256 {
        count: usize, columns: usize, head_size: usize, direction: f32
    } reads(x, table) writes(y);
    Dropout "dropout" 256 {
        count: usize, key: u32, threshold: u32, scale: f32, is_gated: bool
    } reads(x, gate) writes(y);
    MixLogProbabilities "mix_log_probabilities" 256 {
        count: usize, share: f32
    } reads(a, b) writes(y);

    // indexing.slang
    CopyBlock "copy_block" 256 {
        count: usize, columns: usize, x_start: usize, x_stride: usize, y_start: usize,
        y_stride: usize
    } reads(x) writes(y);
    Gather "gather" 256 { count: usize, columns: usize } reads(x, indices) writes(y);
    ScatterAdd "scatter_add" 256 { count: usize, columns: usize } reads(dy, readers) writes(dx);
    RowSums "row_sums" 256 { rows: usize, columns: usize, scale: f32 } reads(x) writes(y);
    RowSumsBackward "row_sums_backward" 256 {
        count: usize, columns: usize, scale: f32
    } reads(dy) writes(dx);
    ColumnSums "column_sums" 256 { rows: usize, columns: usize } reads(x) writes(y);

    // matmul.slang
    Matmul "matmul" 256 {
        rows: usize, columns: usize, depth: usize, a_is_transposed: bool, b_is_transposed: bool,
        b_format: u32, has_bias: bool, has_residual: bool, activation: u32, key: u32,
        threshold: u32, scale: f32
    } reads(a, b, scales, bias, residual) writes(y);
    MatmulFewRows "matmul_few_rows" 256 {
        rows: usize, columns: usize, depth: usize, b_format: u32, has_bias: bool,
        has_residual: bool, activation: u32, key: u32, threshold: u32, scale: f32
    } reads(a, b, scales, bias, residual) writes(y);

    // norm.slang
    LayerNorm "layer_norm" 64 {
        rows: usize, width: usize, divisor: f32, inner: f32, outer: f32, centring: f32
    } reads(x, gain, shift) writes(y);
    LayerNormBackward "layer_norm_backward" 64 {
        rows: usize, width: usize, divisor: f32, inner: f32, outer: f32, centring: f32
    } reads(x, gain, dy) writes(dx, d_gain_terms);

    // attention.slang
    Attention "attention" 64 {
        count: usize, heads: usize, size: usize, terms: usize, term: usize, max_keys: usize,
        key: u32, threshold: u32, scale: f32
    } reads(queries, keys_values, table) writes(y, weights);
    AttentionBackwardQueries "attention_backward_queries" 64 {
        count: usize, heads: usize, size: usize, terms: usize, term: usize, max_keys: usize,
        key: u32, threshold: u32, scale: f32
    } reads(keys_values, table, weights, dy) writes(d_queries, d_scores, d_partner);
    AttentionBackwardKeys "attention_backward_keys" 64 {
        count: usize, heads: usize, size: usize, terms: usize, max_keys: usize, key: u32,
        threshold: u32, scale: f32
    } reads(queries, readers, weights, d_scores, dy, d_partner) writes(d_keys_values);

    // additive_attention.slang
    AdditiveAttention "additive_attention" 64 {
        rows: usize, key_width: usize, width: usize, max_regions: usize
    } reads(queries, keys_values, score, regions) writes(y, weights);
    AdditiveBackwardLogits "additive_backward_logits" 64 {
        rows: usize, key_width: usize, width: usize, max_regions: usize
    } reads(keys_values, regions, weights, dy) writes(d_logits);
    AdditiveBackwardQueries "additive_backward_queries" 64 {
        count: usize, key_width: usize, width: usize, max_regions: usize
    } reads(queries, keys_values, score, regions, d_logits) writes(d_queries, d_score_terms);
    AdditiveBackwardRegions "additive_backward_regions" 64 {
        count: usize, key_width: usize, width: usize, max_regions: usize
    } reads(queries, keys_values, score, readers, weights, d_logits, dy) writes(d_keys_values);

    // lstm.slang
    LstmCell "lstm_cell" 256 { count: usize, width: usize } reads(z, c) writes(y);
    LstmCellBackward "lstm_cell_backward" 256 {
        count: usize, width: usize
    } reads(z, c, dy) writes(dz, dc);
    LstmHidden "lstm_hidden" 256 { count: usize, width: usize } reads(z, c) writes(y);
    LstmHiddenBackward "lstm_hidden_backward" 256 {
        count: usize, width: usize
    } reads(z, c, dy) writes(dz, dc);

    // softmax.slang
    LogSoftmax "log_softmax" 256 { rows: usize, classes: usize } reads(logits) writes(y);
    CrossEntropy "cross_entropy" 256 {
        rows: usize, classes: usize, on_target: f32, off_target: f32, entropy: f32
    } reads(logits, targets) writes(y);
    CrossEntropyBackward "cross_entropy_backward" 256 {
        rows: usize, classes: usize, on_target: f32, off_target: f32
    } reads(logits, targets, dy) writes(dx);
    KlDivergence "kl_divergence" 256 { rows: usize, classes: usize } reads(logits, log_q) writes(y);
    KlDivergenceBackward "kl_divergence_backward" 256 {
        rows: usize, classes: usize
    } reads(logits, log_q, dy) writes(dx);

    // tokens.slang
    Penalise "penalise" 256 {
        rows: usize, classes: usize, penalty: f32
    } reads(lists) writes(logps);
    Pick "pick" 256 { rows: usize, classes: usize } reads(logps, tokens) writes(y);
    TopK "top_k" 256 { rows: usize, classes: usize, k: usize } reads(logps) writes(y);
    SampleTokens "sample_tokens" 256 {
        rows: usize, classes: usize, temperature: f32
    } reads(logps, uniforms) writes(y);

    // adam.slang
    SquaredSums "squared_sums" 256 {
        count: usize, groups: usize, y_start: usize
    } reads(x) writes(y);
    Adam "adam" 256 {
        count: usize, beta1: f32, beta2: f32, epsilon: f32, step_size: f32, root_correction: f32,
        decay_factor: f32, max_norm: f32, max_element: f32, average_weight: f32
    } reads(squared_norm, gradients) writes(weights, exp_avg, exp_avg_sq, average);

    // convolution.slang
    Unfold "unfold" 256 {
        count: usize, channels: usize, side: usize, output_side: usize, size: usize, stride: usize,
        padding: usize
    } reads(x) writes(y);
    MaxPool "max_pool" 256 {
        count: usize, channels: usize, side: usize, output_side: usize, size: usize, stride: usize,
        padding: usize
    } reads(x) writes(y);
}
