//! The web page that starts the explorer in a browser.

/// The name and text of each file.
pub static FILES: [(&str, &str); 5] = [
    ("index.html", include_str!("index.html")),
    ("boot.js", include_str!("boot.js")),
    ("download.js", include_str!("download.js")),
    ("token.js", include_str!("token.js")),
    ("worker.js", include_str!("worker.js")),
];
