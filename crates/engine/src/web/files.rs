//! Works out which files of the web site a query or a command needs, and which are not yet
//! downloaded.

use std::path::{Path, PathBuf};

use boustro_core::{
    checkpoint::bundled_names,
    data::{BUNDLED_FOLDER, Layout},
    files::is_file,
    images::picture::THUMBNAIL_SIDE,
};

use crate::{
    Command, DataSource, Export, ExportContent, Image, ModelSource, Need, Session,
    site::{OWN_FOLDER, trace_file},
};

pub fn missing_for_needs(session: &Session, needs: Vec<Need>) -> Vec<PathBuf> {
    let files = needs.into_iter().filter_map(|need| file_of(session, need));
    files.filter(|file| !is_file(file)).collect()
}

pub fn missing_for_command(session: &Session, command: &Command) -> Vec<PathBuf> {
    match command {
        Command::Open(open) => {
            let listing = open.data.as_ref().and_then(listing_of);
            let files = listing.into_iter().chain(open.model.clone());
            files.filter(|file| !is_file(file)).collect()
        }
        Command::Export(Export { content: ExportContent::Svg(document, data), .. }) => {
            let need = |(&index, &side)| Need::Photo(Image { data: *data, index }, side);
            missing_for_needs(session, document.photos.iter().map(need).collect())
        }
        Command::Export(_)
        | Command::Correct(_)
        | Command::Refresh
        | Command::WriteSidecars { .. }
        | Command::SaveSettings(..)
        | Command::Extract(_)
        | Command::Download(_)
        | Command::Cancel(_) => Vec::new(),
    }
}

/// The catalog of data that is part of the site.
pub fn listing_of(data: &DataSource) -> Option<PathBuf> {
    match data {
        DataSource::Published => Some(Layout::listing(Path::new(OWN_FOLDER))),
        DataSource::Bundled => Some(Layout::listing(Path::new(BUNDLED_FOLDER))),
        DataSource::Paths(_) => None,
    }
}

/// `None` for what the visitor has given, and for what is no longer open.
fn file_of(session: &Session, need: Need) -> Option<PathBuf> {
    match need {
        Need::Model(model) => match model.source {
            ModelSource::Bundled(index) => bundled_names().nth(index).map(PathBuf::from),
            ModelSource::File(_) => None,
        },
        Need::StoredTrace(number) => Some(trace_file(number)),
        Need::Regions(image) => {
            Some(session.data(image.data).ok()?.dataset.layout.as_ref()?.pack(image.index))
        }
        Need::Photo(image, side) => {
            let data = session.data(image.data).ok()?;
            let layout = data.dataset.layout.as_ref()?;
            Some(match data.catalog().images.get(image.index)?.photo {
                Some(_) => layout.photo(image.index, side <= THUMBNAIL_SIDE),
                // An image without a photo is drawn from its regions.
                None => layout.pack(image.index),
            })
        }
    }
}
