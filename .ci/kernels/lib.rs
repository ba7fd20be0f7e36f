//! Runs Boustro's checks of its kernels on targets that the whole program is too slow to build for.

#![allow(dead_code, unused_imports, unused_macros)]

#[path = "../../crates/ops/src"]
mod ops {
    pub mod cpu {
        pub mod blocks;
        pub mod instruction_sets;
        pub mod matmul;
        pub mod simd;
    }
    pub mod preemption;
}

// The shared sources name these from their crate's root.
use ops::{cpu, preemption};

/// Panics unless the processor has SIMD and every check passes.
#[unsafe(no_mangle)]
#[cfg_attr(test, test)]
pub extern "C" fn check() {
    assert!(!matches!(pulp::Arch::new(), pulp::Arch::Scalar));
    ops::cpu::instruction_sets::products_are_right_for_every_shape_and_transposition();
    ops::cpu::instruction_sets::narrow_matrices_multiply_like_their_widened_values();
    #[cfg(target_arch = "wasm32")]
    ops::cpu::instruction_sets::integer_products_differ_only_by_the_rounding_of_each_row();
    ops::cpu::instruction_sets::slice_arithmetic_is_right_for_every_length();
}
