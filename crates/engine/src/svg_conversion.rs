//! Converts a figure from SVG to PNG or PDF. In the PDF, text stays text.

use std::{path::Path, sync::Arc};

use boustro_assets::fonts;
use boustro_core::{Error, Result, images::picture::Picture};
use krilla::{Document, geom::Size, page::PageSettings};
use krilla_svg::{SurfaceExt, SvgSettings};
use resvg::{
    tiny_skia::{Color, Pixmap, Transform},
    usvg::{ImageHrefResolver, Options, Tree, fontdb},
};

/// A PNG has 600 pixels an inch, unless its longer side would pass [`LONGEST_SIDE`].
const PIXELS_PER_POINT: f32 = 600.0 / 72.0;
const LONGEST_SIDE: f32 = 8192.0;
/// Unicode's right-to-left embedding.
const RIGHT_TO_LEFT: char = '\u{202b}';

/// The bytes of the format that `path` names.
pub fn convert(svg: String, path: &Path) -> Result<Vec<u8>> {
    match path.extension().map(|it| it.to_ascii_lowercase()).as_ref().and_then(|it| it.to_str()) {
        Some("png") => png(&parse(&svg)?),
        Some("pdf") => pdf(&parse(&svg)?),
        _ => Ok(svg.into_bytes()),
    }
}

fn failed(cause: impl std::fmt::Debug) -> Error {
    Error::new(format!("the figure could not be converted ({cause:?})"), "Export it as SVG")
}

fn parse(svg: &str) -> Result<Tree> {
    let mut faces = fontdb::Database::new();
    // For the scripts that Inter lacks. The first face that has a letter is taken, bold or not.
    faces.load_system_fonts();
    let is_plain = |face: &fontdb::FaceInfo| {
        (face.weight, face.style, face.stretch) == Default::default() && !face.monospaced
    };
    let unwanted = faces.faces().filter(|face| !is_plain(face)).map(|face| face.id);
    Vec::from_iter(unwanted).into_iter().for_each(|id| faces.remove_face(id));
    for font in [fonts::REGULAR, fonts::SEMIBOLD] {
        faces.load_font_source(fontdb::Source::Binary(Arc::new(font)));
    }
    // The photos are embedded, so no file is ever read, whatever a server has sent.
    let image_href_resolver =
        ImageHrefResolver { resolve_string: Box::new(|_, _| None), ..Default::default() };
    let options =
        Options { dpi: 72.0, fontdb: Arc::new(faces), image_href_resolver, ..Options::default() };
    // usvg ignores the attribute, but follows the control character.
    let svg = svg.replace("direction=\"rtl\">", &format!("direction=\"rtl\">{RIGHT_TO_LEFT}"));
    Tree::from_str(&svg, &options).map_err(failed)
}

fn png(tree: &Tree) -> Result<Vec<u8>> {
    let (width, height) = (tree.size().width(), tree.size().height());
    let scale = PIXELS_PER_POINT.min(LONGEST_SIDE / width.max(height));
    let [width, height] = [width, height].map(|side| (side * scale).round() as u32);
    let mut pixels = Pixmap::new(width, height).ok_or_else(|| failed("it is empty"))?;
    pixels.fill(Color::WHITE);
    resvg::render(tree, Transform::from_scale(scale, scale), &mut pixels.as_mut());
    // On white, every pixel is opaque.
    let rgb = pixels.pixels().iter().flat_map(|it| [it.red(), it.green(), it.blue()]).collect();
    let mut png = Vec::new();
    super::export::write_png(&mut png, &Picture { size: [width as usize, height as usize], rgb })?;
    Ok(png)
}

fn pdf(tree: &Tree) -> Result<Vec<u8>> {
    let size = Size::from_wh(tree.size().width(), tree.size().height())
        .ok_or_else(|| failed("it is empty"))?;
    let mut document = Document::new();
    let mut page = document.start_page_with(PageSettings::new(size));
    let mut surface = page.surface();
    surface.draw_svg(tree, size, SvgSettings::default());
    surface.finish();
    page.finish();
    document.finish().map_err(failed)
}
