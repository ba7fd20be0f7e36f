//! What is known of one image: its id, its regions and its pixels.

pub mod image_id;
pub mod picture;
pub mod regions;
pub mod training_key;
