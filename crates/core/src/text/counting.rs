//! Numbers of things, as messages write them.

/// Such as "1 photo" or "1200 photos".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
