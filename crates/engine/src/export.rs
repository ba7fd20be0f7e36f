//! Writes the figures, traces and lists that the user exports.

use std::{
    collections::BTreeMap,
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use boustro_core::{
    Result, Trace,
    files::write_atomically,
    images::picture::{Picture, as_jpeg},
    outputs::{FIGURE_MARK, Inputs, OutputKind},
};
use serde::{Deserialize, Serialize};

use super::{DataId, Event, Session};

/// Hundredths of a second for each step of an animation, and for its last.
const FRAME_TIME: u16 = 70;
const LAST_FRAME_TIME: u16 = 300;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Export {
    pub path: PathBuf,
    pub content: ExportContent,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum ExportContent {
    Text(String),
    Trace(Arc<Trace>),
    /// With the data that its photos are from. A file whose name ends in `.png` or `.pdf` gets that format.
    Svg(SvgDocument, DataId),
    /// The same, once a server has embedded the photos.
    WholeSvg(String),
    Png(Picture),
    Gif(Vec<Picture>),
}

/// An SVG document whose photos are yet to be embedded.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SvgDocument {
    /// Left, top, width and height.
    pub view_box: [f32; 4],
    /// How wide it is printed, in points. Without that, a unit of the view box is a pixel.
    pub printed_width: Option<f32>,
    /// The elements. They refer to the photo of image 7 as `#photo7`.
    pub body: String,
    /// For each image, the longest side that its photo is needed at.
    pub photos: BTreeMap<usize, u32>,
}

impl Session {
    /// Writes the file. A web page and a server return its bytes instead, for the user's device.
    pub(super) fn export(&self, Export { path, content }: Export) -> Event {
        let write = |file: &mut dyn Write| match &content {
            ExportContent::Text(text) => Ok(file.write_all(text.as_bytes())?),
            ExportContent::Trace(trace) => write_json(file, &**trace),
            ExportContent::Svg(document, data) => {
                Ok(file.write_all(&self.convert_figure(self.whole_svg(document, *data)?, &path)?)?)
            }
            ExportContent::WholeSvg(svg) => {
                Ok(file.write_all(&self.convert_figure(svg.clone(), &path)?)?)
            }
            ExportContent::Png(picture) => write_png(file, picture),
            ExportContent::Gif(frames) => Ok(write_gif(file, frames).map_err(io::Error::other)?),
        };
        let event = if cfg!(target_arch = "wasm32") || self.host.server.is_some() {
            let mut bytes = Vec::new();
            write(&mut bytes).map(|()| Event::ExportedBytes(path.clone(), bytes.into()))
        } else {
            let written = self.check_output(&path).and_then(|()| write_atomically(&path, write));
            written.map(|()| Event::Exported(std::path::absolute(&path).unwrap_or(path.clone())))
        };
        event.unwrap_or_else(Event::Failed)
    }

    pub(super) fn write_sidecars(
        &self,
        data: DataId,
        model: &str,
        captions: &[(usize, String)],
        own: &[usize],
    ) -> Result<Event> {
        let data = self.data(data)?;
        let mut images = captions.iter().map(|(image, _)| image).chain(own);
        images.try_for_each(|image| data.record(*image).map(drop))?;
        let written = data.dataset.corrected().write_own_sidecars(own)?
            + data.dataset.corrected().write_generated_sidecars(captions, model)?;
        Ok(Event::WroteSidecars(written, captions.len() + own.len()))
    }

    fn whole_svg(&self, document: &SvgDocument, data: DataId) -> Result<String> {
        let [x, y, width, height] = document.view_box;
        let size = match document.printed_width {
            Some(points) => {
                format!(r#"width="{points}pt" height="{:.1}pt""#, points * height / width)
            }
            None => format!(r#"width="{width}" height="{height}""#),
        };
        let mut svg = format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" xmlns:xlink=\"http://www.w3.org/1999/xlink\" \
             {size} viewBox=\"{x} {y} {width} {height}\" \
             font-family=\"Inter, Helvetica, Arial, sans-serif\" xml:space=\"preserve\">\n<defs>"
        );
        for (&image, &side) in &document.photos {
            let jpeg = as_jpeg(&self.data(data)?.picture(image, side)?)?;
            svg += &format!(
                r#"<image id="photo{image}" width="1" height="1" preserveAspectRatio="none" xlink:href="data:image/jpeg;base64,{}"/>"#,
                BASE64_STANDARD.encode(jpeg)
            );
        }
        Ok(format!("{svg}</defs>\n{}</svg>\n", document.body))
    }

    /// The figure in the format that `path` names. Only the desktop converts it; a server leaves that
    /// to its client.
    #[allow(unused_variables, reason = "some builds cannot convert")]
    fn convert_figure(&self, svg: String, path: &Path) -> Result<Vec<u8>> {
        #[cfg(all(feature = "gui", not(target_arch = "wasm32")))]
        if self.host.server.is_none() {
            return super::svg_conversion::convert(svg, path);
        }
        Ok(svg.into_bytes())
    }

    /// Refuses a path that cannot be written, or that is one of the open files under any spelling.
    pub fn check_output(&self, path: &Path) -> Result<()> {
        let mut inputs = Inputs::default()
            .extractor(self.host.extractor.as_deref())
            .files(self.results.iter().map(|file| &file.path))
            .files(&self.trace_file);
        if let Some(data) = &self.data {
            inputs = inputs.dataset(&data.dataset);
        }
        for model in self.model.iter().chain(&self.added_models) {
            inputs = inputs.model(&model.info.path);
        }
        inputs.check_file(path, OutputKind::Export)
    }
}

pub(super) fn write_json(file: &mut dyn Write, value: &impl Serialize) -> Result<()> {
    Ok(serde_json::to_writer(file, value).map_err(io::Error::from)?)
}

pub(super) fn write_png(file: &mut dyn Write, picture: &Picture) -> Result<()> {
    let [width, height] = picture.size.map(|side| side as u32);
    let mut encoder = png::Encoder::new(file, width, height);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_compression(png::Compression::Fast);
    let write = || {
        encoder.add_text_chunk("Comment".into(), FIGURE_MARK.into())?;
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&picture.rgb)?;
        writer.finish()
    };
    Ok(write().map_err(io::Error::other)?)
}

/// Each frame holds only the pixels that changed, with a palette of its own.
fn write_gif(file: &mut dyn Write, frames: &[Picture]) -> Result<(), gif::EncodingError> {
    let [width, height] = frames[0].size.map(|side| side as u16);
    let mut encoder = gif::Encoder::new(file, width, height, &[])?;
    encoder.set_repeat(gif::Repeat::Infinite)?;
    encoder.write_raw_extension(gif::Extension::Comment.into(), &[FIGURE_MARK.as_bytes()])?;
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
