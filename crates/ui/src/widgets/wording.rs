//! Formats numbers, sentences and keyboard shortcuts for display.

/// A number with a true minus sign.
pub fn signed(value: f32, decimals: usize) -> String {
    format!("{value:.decimals$}").replace('-', "−")
}

/// A difference of scores on the papers' scale, with its sign.
pub fn gain(value: f64, decimals: usize) -> String {
    format!("{:+.decimals$}", 100.0 * value).replace('-', "−")
}

pub fn percent(share: f32) -> String {
    if share < 0.0095 { format!("{:.1}%", 100.0 * share) } else { format!("{:.0}%", 100.0 * share) }
}

/// A whole number with its thousands set apart.
pub fn grouped(number: usize) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), number % 1000),
    }
}

/// Such as "1 photo" or "1,200 photos".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

/// A clause with a full stop, and a capital unless it opens with a name such as `a.json`.
pub fn sentence(clause: &str) -> String {
    let first_word = clause.split(' ').next().unwrap_or_default();
    let mut text = format!("{clause}.");
    if !first_word.is_empty() && first_word.bytes().all(|byte| byte.is_ascii_lowercase()) {
        text[..1].make_ascii_uppercase();
    }
    text
}

pub fn shortened(text: &str, characters: usize) -> String {
    text.char_indices()
        .nth(characters)
        .map_or(text.to_owned(), |(cut, _)| format!("{}…", &text[..cut]))
}

/// The command key with another, as the platform spells it: "Ctrl+Z" or "Cmd+Z".
pub fn shortcut(context: &egui::Context, key: &str) -> String {
    let is_apple =
        matches!(context.os(), egui::os::OperatingSystem::Mac | egui::os::OperatingSystem::IOS);
    match (is_apple, key) {
        // Redo.
        (true, "Y") => "Shift+Cmd+Z".to_owned(),
        (true, _) => format!("Cmd+{key}"),
        (false, _) => format!("Ctrl+{key}"),
    }
}
