//! The list of "Find failures" as COCO results or CSV.

use boustro_core::{
    Error, ImageId, Split,
    evaluate::failures::{ExaminedImage, table},
    formats::table::TableFormat,
};
use boustro_engine::{NoAnswer, Reply, queries::ResultIds};
use serde_json::json;

use crate::state::Listing;

/// A part of the list would pass for the whole, so it is refused.
fn rows<'a>(listing: &'a mut Listing) -> Reply<Vec<(ImageId, Option<Split>, &'a ExaminedImage)>> {
    if !listing.list.has_all_failures() {
        return Err(Error::new(
            "the split is not yet captioned in full",
            "Let Find failures finish, and export again",
        )
        .into());
    }
    let data = listing.opened.data_id().ok_or(NoAnswer::Pending)?;
    let shown = listing.list.shown.iter().flat_map(|shown| shown.iter());
    let rows: Vec<_> = shown.filter_map(|&image| listing.list.examined(image)).collect();
    let images = rows.iter().map(|row| row.image).collect();
    let ids = listing.engine.ask(ResultIds { data, images })?;
    Ok(ids.iter().cloned().zip(rows).map(|((id, split), row)| (id, split, row)).collect())
}

/// COCO's result format.
pub fn as_results(listing: &mut Listing) -> Reply<String> {
    let entries = rows(listing)?
        .into_iter()
        .map(|(id, _, row)| format!("\n{}", json!({ "image_id": id, "caption": row.caption })));
    Ok(format!("[{}\n]\n", entries.collect::<Vec<_>>().join(",")))
}

pub fn as_csv(listing: &mut Listing) -> Reply<String> {
    let rows = rows(listing)?;
    Ok(table(rows.iter().map(|(id, split, row)| (id, *split, *row))).write(TableFormat::Csv))
}
