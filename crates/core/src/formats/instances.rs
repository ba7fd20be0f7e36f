//! COCO's instance annotations, `instances_*.json`: which objects each image has.

use serde::Deserialize;

use super::text;
use crate::{ImageId, Result};

#[derive(Deserialize)]
pub struct Instances {
    pub images: Vec<Image>,
    pub annotations: Vec<Annotation>,
    pub categories: Vec<Category>,
}

#[derive(Deserialize)]
pub struct Image {
    pub id: ImageId,
    pub file_name: Option<ImageId>,
}

#[derive(Deserialize)]
pub struct Annotation {
    pub image_id: ImageId,
    /// COCO's panoptic annotations have none.
    pub category_id: Option<ImageId>,
}

#[derive(Deserialize)]
pub struct Category {
    /// A number, or a number in quotes, as an image's id may be.
    pub id: ImageId,
    pub name: String,
}

pub fn read(bytes: &[u8]) -> Result<Instances> {
    text::json(&text::decode_json(bytes)?, "COCO's instance annotations")
}
