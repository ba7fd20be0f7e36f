//! Tells a whole JPEG from a truncated one, which the decoder would silently fill with grey.

use zune_jpeg::{
    JpegDecoder,
    zune_core::{bytestream::ZCursor, options::DecoderOptions},
};

use crate::{Error, Result};

const END_MARKER: [u8; 2] = [0xff, 0xd9];

/// `None` if the JPEG reaches its end marker. If it has all its pixels but no marker, as some
/// phones' panoramas do, this is a copy with the marker added.
pub fn completed(jpeg: &[u8]) -> Result<Option<Vec<u8>>> {
    let jpeg = without_samsung_trailer(jpeg).unwrap_or(jpeg);
    let Markers { has_end, has_one_scan } = markers(jpeg);
    if has_end {
        return Ok(None);
    }
    // An interrupted download may be padded with zeros, and those decode as pixels. A real last
    // byte may be zero too.
    let zeros = jpeg.iter().rev().take_while(|&&byte| byte == 0).count();
    let whole = [&jpeg[..jpeg.len() - zeros.saturating_sub(1)], &END_MARKER].concat();
    let options = DecoderOptions::default()
        .set_strict_mode(true)
        .set_max_width(usize::MAX)
        .set_max_height(usize::MAX);
    // `image` decodes from a slice too. Another kind of reader would compile the decoder again.
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(whole.as_slice()), options);
    // With several scans, as in a progressive JPEG, even the strict decoder accepts a cut.
    if has_one_scan && decoder.decode().is_ok() {
        return Ok(Some(whole));
    }
    Err(Error::damaged("the JPEG stops before its end marker"))
}

#[derive(Default)]
struct Markers {
    has_end: bool,
    /// Whether the frame is sequential, and a scan has all its components.
    has_one_scan: bool,
}

/// Walks from marker to marker, since a thumbnail has an end marker too, and phones append video
/// after the real one.
fn markers(jpeg: &[u8]) -> Markers {
    let (mut position, mut markers, mut components) = (2, Markers::default(), None);
    while let Some(skipped) = jpeg.get(position..).and_then(|rest| memchr::memchr(0xff, rest)) {
        position += skipped + 1;
        match jpeg[position..] {
            [0xd9, ..] => return Markers { has_end: true, ..markers },
            [0x00 | 0x01 | 0xd0..=0xd8 | 0xff, ..] => {}
            [marker, high, low, ref content @ ..] => {
                match marker {
                    // The headers of a sequential frame, and of a scan.
                    0xc0 | 0xc1 => components = content.get(5),
                    0xda => {
                        markers.has_one_scan = components.is_some() && content.first() == components
                    }
                    _ => {}
                }
                position += 1 + usize::from(u16::from_be_bytes([high, low]));
            }
            _ => break,
        }
    }
    markers
}

/// Samsung's trailer is blocks of data, a directory of them, the directory's length and `SEFT`.
fn without_samsung_trailer(jpeg: &[u8]) -> Option<&[u8]> {
    let number = |bytes: &[u8]| Some(u32::from_le_bytes(*bytes.first_chunk()?) as usize);
    let (rest, length) = jpeg.strip_suffix(b"SEFT")?.split_last_chunk::<4>()?;
    let (rest, directory) = rest.split_at(rest.len().checked_sub(number(length)?)?);
    // Each entry has a type, the distance back to its block, and the block's length.
    let entries = directory.strip_prefix(b"SEFH")?.get(8..)?.as_chunks::<12>().0;
    let distance = entries.iter().filter_map(|entry| number(&entry[4..])).max()?;
    rest.get(..rest.len().checked_sub(distance)?)
}
