//! Decodes one HEVC or AV1 frame, and converts it from YCbCr to RGB.

use gamut_isobmff::NclxColr;
use image::{Rgb, RgbImage};
use rust_h265::{DecodeError, DecodeLimits, PixelData};
use rusty_av1d::{PixelLayout, PlanarImageComponent, Rav1dError, pixel::YUVRange};

use super::unsupported;
use crate::{Error, Result, formats::limits};

/// The number of BT.601's matrix in ITU-T H.273, which numbers the matrices that files name.
const BT_601: u16 = 6;

pub struct Frame {
    width: u32,
    height: u32,
    bit_depth: u32,
    /// Y, Cb and Cr, or Y alone.
    planes: Vec<Plane>,
    /// Whether Cb and Cr have half the width, and half the height.
    is_halved: [bool; 2],
    /// The matrix and the range to use if the container names none.
    matrix: u16,
    is_full_range: bool,
}

struct Plane {
    samples: Vec<u16>,
    stride: usize,
}

impl Frame {
    /// `configuration` is the content of the `hvcC` box.
    pub fn from_hevc(configuration: &[u8], data: &[u8]) -> Result<Self> {
        let (length_size, parameter_sets) = parameter_sets(configuration)
            .ok_or_else(|| Error::damaged("the HEVC configuration is cut"))?;
        let mut decoder = rust_h265::Decoder::with_limits(DecodeLimits {
            max_picture_pixels: limits::PHOTO_PIXELS.most as u64,
            max_picture_memory_bytes: 1 << 31,
        });
        let sets = parameter_sets.into_iter().filter_map(rust_h265::parse_nal);
        let mut units = sets.chain(rust_h265::parse_hvcc(data, length_size));
        let decoded = units.find_map(|unit| decoder.decode_nal(&unit).transpose()).transpose();
        let frame = decoded.map_err(|error| match error {
            DecodeError::Unsupported(_) | DecodeError::ResourceLimit(_) => unsupported(error),
            _ => Error::damaged(error),
        })?;
        let frame = frame.or_else(|| decoder.flush());
        let frame = frame.ok_or_else(|| Error::damaged("the picture is cut"))?;
        let is_halved = [frame.chroma_format_idc < 3, frame.chroma_format_idc < 2];
        let chroma_width = frame.width.div_ceil(1 + u32::from(is_halved[0]));
        let plane = |(samples, stride): (PixelData, u32)| Plane {
            samples: match samples {
                PixelData::U8(samples) => samples.into_iter().map(u16::from).collect(),
                PixelData::U16(samples) => samples,
            },
            stride: stride as usize,
        };
        let planes = [(frame.y, frame.width), (frame.u, chroma_width), (frame.v, chroma_width)];
        Ok(Self {
            width: frame.width,
            height: frame.height,
            bit_depth: frame.bit_depth.into(),
            planes: planes.map(plane).into(),
            is_halved,
            // An iPhone uses these, and does not say so in the container.
            matrix: BT_601,
            is_full_range: true,
        })
    }

    pub fn from_av1(data: &[u8]) -> Result<Self> {
        let mut settings = rusty_av1d::Settings::new();
        settings.set_n_threads(1);
        settings.set_all_layers(false);
        settings.set_frame_size_limit(limits::PHOTO_PIXELS.most as u32);
        let damaged = |error: Rav1dError| Error::damaged(format!("AV1: {error:?}"));
        let mut decoder = rusty_av1d::Decoder::with_settings(&settings).map_err(damaged)?;
        match decoder.send_data(data.into(), None, None, None) {
            // This means that a frame is ready before the end of the data.
            Ok(()) | Err(Rav1dError::TryAgain) => {}
            Err(error) => return Err(damaged(error)),
        }
        let picture = decoder.get_picture().map_err(damaged)?;
        let (layout, bit_depth) = (picture.pixel_layout(), picture.bit_depth());
        let plane = |component: PlanarImageComponent| {
            let bytes = picture.plane(component);
            let samples = match bit_depth {
                8 => bytes.iter().copied().map(u16::from).collect(),
                _ => bytes.as_chunks().0.iter().copied().map(u16::from_ne_bytes).collect(),
            };
            Plane { samples, stride: picture.stride(component) as usize / bit_depth.div_ceil(8) }
        };
        let components =
            [PlanarImageComponent::Y, PlanarImageComponent::U, PlanarImageComponent::V];
        let count = if layout == PixelLayout::I400 { 1 } else { 3 };
        Ok(Self {
            width: picture.width(),
            height: picture.height(),
            bit_depth: bit_depth as u32,
            planes: components.into_iter().take(count).map(plane).collect(),
            is_halved: [layout != PixelLayout::I444, layout == PixelLayout::I420],
            matrix: picture.matrix_coefficients() as u16,
            is_full_range: picture.color_range() == YUVRange::Full,
        })
    }

    /// The top left `width` by `height` pixels, since an encoder may pad a frame.
    pub fn to_rgb(&self, width: u32, height: u32, colour: Option<NclxColr>) -> Result<RgbImage> {
        if width > self.width || height > self.height {
            return Err(Error::damaged("the picture is smaller than its header says"));
        }
        let (matrix, is_full_range) = colour.map_or((self.matrix, self.is_full_range), |it| {
            (it.matrix_coefficients, it.full_range)
        });
        // The shares of red and of blue in Y. With matrix 0, the planes are green, blue and red.
        let shares: Option<(f32, f32)> = match matrix {
            0 => None,
            1 => Some((0.2126, 0.0722)),
            2 | 4..=6 => Some((0.299, 0.114)),
            7 => Some((0.212, 0.087)),
            9 => Some((0.2627, 0.0593)),
            _ => return Err(unsupported(format!("its colour matrix is number {matrix}"))),
        };
        let step = (1 << (self.bit_depth - 8)) as f32;
        let (black, luma_range, chroma_range) = match is_full_range {
            true => (0.0, 256.0 * step - 1.0, 256.0 * step - 1.0),
            false => (16.0 * step, 219.0 * step, 224.0 * step),
        };
        let luma = |sample: f32| (sample - black) * (255.0 / luma_range);
        let chroma = |sample: f32| (sample - 128.0 * step) * (255.0 / chroma_range);
        let sample = |plane: &Plane, x: u32, y: u32| {
            f32::from(plane.samples[y as usize * plane.stride + x as usize])
        };
        Ok(RgbImage::from_fn(width, height, |x, y| {
            let grey = luma(sample(&self.planes[0], x, y));
            let (x, y) = (x >> u8::from(self.is_halved[0]), y >> u8::from(self.is_halved[1]));
            let rgb = match (&self.planes[..], shares) {
                ([_, cb, cr], Some((red_share, blue_share))) => {
                    let red = grey + 2.0 * (1.0 - red_share) * chroma(sample(cr, x, y));
                    let blue = grey + 2.0 * (1.0 - blue_share) * chroma(sample(cb, x, y));
                    let green = grey - red_share * red - blue_share * blue;
                    [red, green / (1.0 - red_share - blue_share), blue]
                }
                ([_, blue, red], None) => [luma(sample(red, x, y)), grey, luma(sample(blue, x, y))],
                _ => [grey; 3],
            };
            Rgb(rgb.map(|value| (value + 0.5) as u8))
        }))
    }
}

/// From an `hvcC` box: how many bytes give the length of each NAL unit in the data, and the units
/// that must be decoded before those.
fn parameter_sets(configuration: &[u8]) -> Option<(u8, Vec<&[u8]>)> {
    let (&[flags, arrays], mut rest) = configuration.get(21..)?.split_first_chunk()?;
    let mut sets = Vec::new();
    for _ in 0..arrays {
        let (&[_kind, high, low], units) = rest.split_first_chunk()?;
        rest = units;
        for _ in 0..u16::from_be_bytes([high, low]) {
            let (&length, after) = rest.split_first_chunk()?;
            let (unit, after) = after.split_at_checked(u16::from_be_bytes(length).into())?;
            sets.push(unit);
            rest = after;
        }
    }
    Some(((flags & 3) + 1, sets))
}
