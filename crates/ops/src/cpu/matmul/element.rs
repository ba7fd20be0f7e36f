//! The types in which a matmul's right-hand matrix may be stored, and how each instruction set
//! widens them to 32-bit floats.

#[cfg(target_arch = "aarch64")]
use std::arch::aarch64::*;
#[cfg(target_arch = "wasm32")]
use std::arch::wasm32::*;
#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

use bytemuck::{Pod, cast};
use half::{bf16, f16};
use pulp::{Arch, Simd, WithSimd};

pub trait Element: Pod + Send + Sync {
    const IS_NARROW: bool = size_of::<Self>() < size_of::<f32>();

    /// Reads one register's worth of elements. Every finite value is widened exactly.
    ///
    /// # Safety
    /// `from` must be readable for `S::F32_LANES` elements, and `simd` must come from
    /// [`Self::dispatch`] with an instruction set that [`Self::usable`] returned.
    unsafe fn load<S: Simd>(simd: S, from: *const Self) -> S::f32s;

    /// `arch`, if the processor can widen this type with it.
    fn usable(arch: Arch) -> Arch {
        arch
    }

    fn dispatch(arch: Arch, task: impl WithSimd<Output = ()>) {
        arch.dispatch(task);
    }
}

/// The expression for the instruction set `$S`, which its number of lanes identifies.
macro_rules! by_instruction_set {
    ($S:ty, avx512: $avx512:expr, avx2: $avx2:expr, neon: $neon:expr, simd128: $simd128:expr,
     scalar: $scalar:expr $(,)?) => {
        match <$S>::F32_LANES {
            #[cfg(target_arch = "x86_64")]
            16 => cast($avx512),
            #[cfg(target_arch = "x86_64")]
            8 => cast($avx2),
            #[cfg(target_arch = "aarch64")]
            4 => cast($neon),
            #[cfg(target_arch = "wasm32")]
            4 => cast($simd128),
            _ => cast($scalar),
        }
    };
}

impl Element for f32 {
    #[inline(always)]
    unsafe fn load<S: Simd>(_: S, from: *const Self) -> S::f32s {
        // SAFETY: the caller vouches for it.
        unsafe { from.cast::<S::f32s>().read_unaligned() }
    }
}

impl Element for i8 {
    #[inline(always)]
    unsafe fn load<S: Simd>(_: S, from: *const Self) -> S::f32s {
        // SAFETY: the caller vouches for the memory and the instruction set.
        unsafe {
            by_instruction_set!(S,
                avx512: _mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(_mm_loadu_si128(from.cast()))),
                avx2: _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadl_epi64(from.cast()))),
                neon: {
                    let bytes = vcreate_s8(from.cast::<u32>().read_unaligned().into());
                    vcvtq_f32_s32(vmovl_s16(vget_low_s16(vmovl_s8(bytes))))
                },
                simd128: f32x4_convert_i32x4(i32x4_extend_low_i16x8(i16x8_extend_low_i8x16(
                    v128_load32_zero(from.cast())
                ))),
                scalar: f32::from(*from),
            )
        }
    }
}

/// A bfloat16 is the upper half of a 32-bit float.
impl Element for bf16 {
    #[inline(always)]
    unsafe fn load<S: Simd>(_: S, from: *const Self) -> S::f32s {
        // SAFETY: the caller vouches for the memory and the instruction set.
        unsafe {
            by_instruction_set!(S,
                avx512: _mm512_slli_epi32::<16>(_mm512_cvtepu16_epi32(_mm256_loadu_si256(from.cast()))),
                avx2: _mm256_slli_epi32::<16>(_mm256_cvtepu16_epi32(_mm_loadu_si128(from.cast()))),
                neon: vshll_n_u16::<16>(vld1_u16(from.cast())),
                simd128: u32x4_shl(u32x4_load_extend_u16x4(from.cast()), 16),
                scalar: u32::from((*from).to_bits()) << 16,
            )
        }
    }
}

impl Element for f16 {
    #[inline(always)]
    unsafe fn load<S: Simd>(simd: S, from: *const Self) -> S::f32s {
        // Without an instruction for it, the bits are moved to their places in a 32-bit float, and
        // a multiplication by 2¹¹² corrects the bias of the exponent.
        macro_rules! from_shifted {
            ($sign_extended_and_shifted:expr) => {{
                let bits =
                    simd.and_u32s(cast($sign_extended_and_shifted), simd.splat_u32s(0x8fff_e000));
                simd.mul_f32s(cast(bits), simd.splat_f32s(f32::from_bits((127 + 112) << 23)))
            }};
        }
        // SAFETY: the caller vouches for the memory and the instruction set.
        unsafe {
            by_instruction_set!(S,
                avx512: _mm512_cvtph_ps(_mm256_loadu_si256(from.cast())),
                avx2: _mm256_cvtph_ps(_mm_loadu_si128(from.cast())),
                neon: from_shifted!(vshll_n_s16::<13>(vld1_s16(from.cast()))),
                simd128: from_shifted!(i32x4_shl(i32x4_load_extend_i16x4(from.cast()), 13)),
                scalar: from_shifted!(i32::from(*from.cast::<i16>()) << 13),
            )
        }
    }

    /// pulp's AVX2 level neither checks for the conversion instructions nor enables them.
    #[cfg(target_arch = "x86_64")]
    fn usable(arch: Arch) -> Arch {
        if is_x86_feature_detected!("f16c") { arch } else { Arch::Scalar }
    }

    #[cfg(target_arch = "x86_64")]
    fn dispatch(arch: Arch, task: impl WithSimd<Output = ()>) {
        #[target_feature(enable = "avx2,fma,f16c")]
        fn with_conversions(simd: pulp::x86::V3, task: impl WithSimd<Output = ()>) {
            task.with_simd(simd);
        }
        match Self::usable(arch) {
            // SAFETY: `simd` proves AVX2 and FMA, and `usable` has checked F16C.
            Arch::V3(simd) => unsafe { with_conversions(simd, task) },
            other => other.dispatch(task),
        }
    }
}
