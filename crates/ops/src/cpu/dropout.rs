//! Dropout on the CPU: hashes a register of indices at a time.

use pulp::Simd;

use super::{
    blocks::by_blocks,
    simd::{LANES, vectorized},
};
use crate::{Mask, op::CpuOp};

/// Elements that one parallel task takes.
const BLOCK: usize = 16 * 1024;

impl Mask {
    /// Drops and rescales `values`, which start at element `offset` of the masked tensor.
    #[inline(always)]
    pub(super) fn drop_values(self, simd: impl Simd, offset: usize, values: &mut [f32]) {
        if self.keeps_all() {
            return;
        }
        let rest = self.apply_to_registers(simd, offset, values);
        let done = values.len() - rest;
        self.apply_to_registers(pulp::Scalar, offset + done, &mut values[done..]);
    }

    /// Applies the mask to as many whole SIMD registers as fit. Returns the number of values left
    /// over.
    #[inline(always)]
    fn apply_to_registers<S: Simd>(self, simd: S, offset: usize, values: &mut [f32]) -> usize {
        let lanes: [u32; LANES] = std::array::from_fn(|lane| lane as u32);
        let mut indices =
            simd.add_u32s(S::as_simd_u32s(&lanes).0[0], simd.splat_u32s(offset as u32));
        let (registers, rest) = S::as_mut_simd_f32s(values);
        for register in registers {
            let mut hash = simd.mul_u32s(indices, simd.splat_u32s(0x9e37_79b1));
            hash = simd.add_u32s(hash, simd.splat_u32s(self.key));
            // Two shift-and-multiply rounds: every bit of the index reaches the top bits.
            for (shift, factor) in [(16, 0x85eb_ca6b), (13, 0xc2b2_ae35)] {
                let high = simd.wrapping_dyn_shr_u32s(hash, simd.splat_u32s(shift));
                hash = simd.mul_u32s(simd.xor_u32s(hash, high), simd.splat_u32s(factor));
            }
            let drops = simd.less_than_u32s(hash, simd.splat_u32s(self.threshold));
            let factors =
                simd.select_f32s(drops, simd.splat_f32s(0.0), simd.splat_f32s(self.scale));
            *register = simd.mul_f32s(*register, factors);
            indices = simd.add_u32s(indices, simd.splat_u32s(S::F32_LANES as u32));
        }
        rest.len()
    }
}

impl CpuOp for Mask {
    fn forward(&self, inputs: &[&[f32]]) -> Vec<f32> {
        by_blocks(inputs[0].len(), BLOCK, |index, block| {
            block.copy_from_slice(&inputs[0][index * BLOCK..][..block.len()]);
            vectorized!(|simd| self.drop_values(simd, index * BLOCK, block));
        })
    }

    fn backward(&self, _: &[&[f32]], _: &[f32], dy: &[f32]) -> Vec<Vec<f32>> {
        vec![self.forward(&[dy])]
    }
}
