//! The photos, the typeface and the word list that come with Boustro.

/// Inter, for the window and for figures.
pub mod fonts {
    pub static REGULAR: &[u8] = include_bytes!("fonts/Inter-Regular.otf");
    pub static SEMIBOLD: &[u8] = include_bytes!("fonts/Inter-SemiBold.otf");
}

/// COCO's object classes, each with the words that name it.
pub static OBJECTS: &str = include_str!("objects.txt");

macro_rules! embed {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_bytes!(concat!("photos/", $name)))),*]
    };
}

/// The name and content of each photo, and of their captions and regions.
pub static PHOTOS: &[(&str, &[u8])] = embed![
    "beach-cocktail.jpg",
    "cameraman.jpg",
    "captions.json",
    "coffee.jpg",
    "cows.jpg",
    "dogs-at-a-door.jpg",
    "fig-in-a-bowl.jpg",
    "football.jpg",
    "giraffes.jpg",
    "hens.jpg",
    "horses.jpg",
    "kitten.jpg",
    "mariachi.jpg",
    "pancakes.jpg",
    "parrot.jpg",
    "polar-bear.jpg",
    "regions.safetensors",
    "sheep.jpg",
    "shepherd-dog.jpg",
    "sports-car.jpg",
    "wine.jpg",
];
