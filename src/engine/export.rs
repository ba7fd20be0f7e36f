//! Writing what the person asked to save.

use std::{
    io::{self, Write},
    path::PathBuf,
    sync::Arc,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use image::{
    ExtendedColorType, ImageEncoder,
    codecs::{jpeg::JpegEncoder, png::PngEncoder},
};
use serde::{Deserialize, Serialize};

use super::{Answer, Epoch, Picture, Worker};
use crate::{Error, Result, Trace, files::write_atomically, scene::svg::Drawing};

/// Hundredths of a second for each step of an animation, and for its last.
const FRAME_TIME: u16 = 70;
const LAST_FRAME_TIME: u16 = 300;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Export {
    Text(String),
    Trace(Arc<Trace>),
    Svg(Drawing),
    Png(Picture),
    Gif(Vec<Picture>),
}

impl Worker {
    pub(super) fn export(&self, epoch: Epoch, path: PathBuf, export: Export) {
        let write = |file: &mut dyn Write| match &export {
            Export::Text(text) => Ok(file.write_all(text.as_bytes())?),
            Export::Trace(trace) => {
                Ok(serde_json::to_writer(file, trace).map_err(io::Error::from)?)
            }
            Export::Svg(_) if epoch != self.loaded.epoch => {
                Err(Error::new("other files were opened meanwhile", "Export it again"))
            }
            Export::Svg(drawing) => Ok(file.write_all(
                drawing.document(|image, side| self.photo_url(image, side))?.as_bytes(),
            )?),
            Export::Png(picture) => encode(PngEncoder::new(file), picture),
            Export::Gif(frames) => Ok(write_gif(file, frames).map_err(io::Error::other)?),
        };
        let answer = if cfg!(target_arch = "wasm32") {
            let mut bytes = Vec::new();
            write(&mut bytes).map(|()| Answer::File(path, bytes))
        } else {
            write_atomically(&path, write).map(|()| Answer::Exported(path))
        };
        self.answer(answer.unwrap_or_else(Answer::Failed));
    }

    fn photo_url(&self, image: usize, longest_side: u32) -> Result<String> {
        let jpeg = self
            .loaded
            .data
            .as_ref()
            .map(|data| as_jpeg(&data.picture(image, longest_side)?))
            .transpose()?;
        Ok(format!("data:image/jpeg;base64,{}", BASE64_STANDARD.encode(jpeg.unwrap_or_default())))
    }
}

pub fn as_jpeg(picture: &Picture) -> Result<Vec<u8>> {
    let mut jpeg = Vec::new();
    encode(JpegEncoder::new_with_quality(&mut jpeg, 90), picture).map(|()| jpeg)
}

fn encode(
    encoder: impl ImageEncoder,
    Picture { size: [width, height], rgb }: &Picture,
) -> Result<()> {
    Ok(encoder
        .write_image(rgb, *width as u32, *height as u32, ExtendedColorType::Rgb8)
        .map_err(io::Error::other)?)
}

/// Each frame holds only the pixels that changed, with a palette of its own.
fn write_gif(file: &mut dyn Write, frames: &[Picture]) -> Result<(), gif::EncodingError> {
    let [width, height] = frames[0].size.map(|side| side as u16);
    let mut encoder = gif::Encoder::new(file, width, height, &[])?;
    encoder.set_repeat(gif::Repeat::Infinite)?;
    for (index, picture) in frames.iter().enumerate() {
        let before = index.checked_sub(1).map(|before| frames[before].rgb.as_chunks::<3>().0);
        let pixels = picture.rgb.as_chunks::<3>().0.iter().enumerate();
        let rgba = pixels.flat_map(|(at, pixel @ &[red, green, blue])| {
            if before.is_some_and(|before| before[at] == *pixel) {
                [0; 4]
            } else {
                [red, green, blue, 255]
            }
        });
        let mut frame =
            gif::Frame::from_rgba_speed(width, height, &mut rgba.collect::<Vec<_>>(), 5);
        frame.delay = if index + 1 == frames.len() { LAST_FRAME_TIME } else { FRAME_TIME };
        frame.dispose = gif::DisposalMethod::Keep;
        encoder.write_frame(&frame)?;
    }
    Ok(())
}
