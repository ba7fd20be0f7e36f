//! Decides whether a caption's word names a detector's label, as "dogs" names "dog" and "woman"
//! names "person".

const PERSON_WORDS: [&str; 9] =
    ["man", "men", "woman", "women", "people", "boy", "girl", "child", "player"];

/// Whether `word` is the last word of `label`, or that with an "s", or a kind of person.
pub fn names(word: &str, label: &str) -> bool {
    let noun = label.rsplit(' ').next().unwrap_or(label);
    word == noun
        || word.strip_suffix('s') == Some(noun)
        || (label == "person" && PERSON_WORDS.contains(&word))
}

#[cfg(test)]
mod tests {
    use super::names;

    #[test]
    fn a_word_names_a_label_by_its_last_word() {
        assert!(names("bears", "teddy bear") && names("woman", "person") && names("bus", "bus"));
        assert!(!names("teddy", "teddy bear") && !names("woman", "dog") && !names("buses", "bus"));
    }
}
