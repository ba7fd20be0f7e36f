//! Convolution and max pooling on the CPU.

use std::ops::Range;

use rayon::prelude::*;

use super::{PackedLinear, simd::vectorized};
use crate::{Mask, Nonlinearity, SlidingWindow, convolution::Sliding};

/// Output pixels whose windows are gathered at a time, so that they stay in the cache.
const BAND: usize = 192;

/// For each row of the window of an output `pixel`, leaving out the padding: the index of its first
/// pixel in the window and in the input, and its length.
#[inline(always)]
fn runs(sliding: Sliding, pixel: usize) -> impl Iterator<Item = [usize; 3]> {
    let Sliding { window: SlidingWindow { size, stride, padding }, side, output_side, .. } =
        sliding;
    let [(top, rows), (left, columns)] = [pixel / output_side, pixel % output_side].map(|at| {
        let corner = at * stride;
        (corner, corner.max(padding)..(corner + size).min(side + padding))
    });
    rows.map(move |row| {
        let in_window = (row - top) * size + columns.start - left;
        [in_window, (row - padding) * side + columns.start - padding, columns.len()]
    })
}

/// im2col: a row for the window of each of the output's `pixels`.
pub fn unfold(sliding: Sliding, map: &[f32], pixels: Range<usize>) -> Vec<f32> {
    let mut patches = vec![0.0; pixels.len() * sliding.patch_length()];
    for (pixel, patch) in pixels.zip(patches.chunks_exact_mut(sliding.patch_length())) {
        for run in runs(sliding, pixel) {
            let [to, from, length] = run.map(|pixels| pixels * sliding.channels);
            patch[to..][..length].copy_from_slice(&map[from..][..length]);
        }
    }
    patches
}

pub fn convolve(
    sliding: Sliding,
    map: &[f32],
    linear: &PackedLinear,
    nonlinearity: Nonlinearity,
) -> Vec<f32> {
    let pixels = sliding.output_pixels();
    let band = pixels.div_ceil(pixels.div_ceil(BAND));
    let bands = (0..pixels).into_par_iter().step_by(band).map(|first| {
        let patches = unfold(sliding, map, first..pixels.min(first + band));
        linear.forward(&patches, Mask::KEEP_ALL, None, nonlinearity)
    });
    bands.collect::<Vec<_>>().concat()
}

pub fn max_pool(sliding: Sliding, map: &[f32]) -> Vec<f32> {
    let channels = sliding.channels;
    let mut output = vec![f32::NEG_INFINITY; sliding.output_pixels() * channels];
    output.par_chunks_mut(channels).with_min_len(BAND).enumerate().for_each(|(pixel, maxima)| {
        vectorized!(for [_, from, length] in runs(sliding, pixel) {
            for values in map[from * channels..][..length * channels].chunks_exact(channels) {
                maxima
                    .iter_mut()
                    .zip(values)
                    .for_each(|(maximum, &value)| *maximum = maximum.max(value));
            }
        });
    });
    output
}
