//! Finds the words of a caption that name one of COCO's 80 object classes.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::plain_words;

/// A class, by its place among the 80.
pub type ObjectClass = u8;

const PERSON: ObjectClass = 0;
/// Before an animal these describe it, as in "a baby elephant".
const ALSO_ADJECTIVES: [&str; 6] = ["baby", "adult", "mother", "father", "male", "female"];
/// "Orange" is a colour unless one of these follows it, or nothing does.
const AFTER_AN_ORANGE: [&str; 9] =
    ["on", "in", "with", "next", "is", "that", "sitting", "slice", "slices"];

/// Each word or phrase with its class. One without a class hides the words in it.
static NAMES: LazyLock<FxHashMap<&str, Option<ObjectClass>>> = LazyLock::new(|| {
    let lines = boustro_assets::OBJECTS.lines().filter(|it| !it.starts_with('#'));
    let names = (0..).zip(lines).flat_map(|(class, line)| {
        let class = Some(class).filter(|_| !line.starts_with("none:"));
        line.split([':', ',']).map(move |name| (name.trim(), class))
    });
    names.filter(|(name, _)| !name.is_empty()).collect()
});

/// What a phrase names, in the singular or a regular plural.
fn look_up(phrase: &str) -> Option<Option<ObjectClass>> {
    let endings = [("", ""), ("s", ""), ("ies", "y")].into_iter();
    // Only after these is "es" a plural ending: "skies" is not the plural of "ski".
    let hissing = ["ses", "ches", "shes"].iter().any(|ending| phrase.ends_with(ending));
    let mut singulars =
        endings.chain(hissing.then_some(("es", ""))).filter_map(|(plural, singular)| {
            Some(format!("{}{singular}", phrase.strip_suffix(plural)?))
        });
    singulars.find_map(|singular| NAMES.get(singular.as_str()).copied())
}

/// The class of a detector's or an annotation's label.
pub fn class_of(label: &str) -> Option<ObjectClass> {
    look_up(&Vec::from_iter(plain_words(label)).join(" ")).flatten()
}

/// Each mention of an object, with the words that make it.
pub fn mentions(caption: &str) -> Vec<(ObjectClass, String)> {
    let words: Vec<_> = plain_words(caption).collect();
    let (mut rest, mut found) = (&words[..], Vec::new());
    while let [word, after @ ..] = rest {
        let next = after.first().map(String::as_str);
        let pair = next.map(|next| format!("{word} {next}"));
        if let Some((class, pair)) = pair.and_then(|pair| Some((look_up(&pair)?, pair))) {
            found.extend(class.map(|class| (class, pair)));
            rest = &rest[2..];
            continue;
        }
        let describes_next = next.is_some_and(|next| match word.as_str() {
            "orange" => !AFTER_AN_ORANGE.contains(&next),
            word => {
                ALSO_ADJECTIVES.contains(&word) && class_of(next).is_some_and(|it| it != PERSON)
            }
        });
        found.extend(class_of(word).filter(|_| !describes_next).map(|class| (class, word.clone())));
        rest = after;
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn there_are_eighty_classes_and_synonyms_share_one() {
        assert_eq!([class_of("person"), class_of("toothbrush")], [Some(PERSON), Some(79)]);
        assert_eq!(NAMES.values().flatten().max(), Some(&79));
        assert_eq!(class_of("Sofas"), class_of("couch"));
        assert_ne!(class_of("hot dog"), class_of("dog"));
    }

    #[test]
    fn phrases_plurals_and_adjectives_are_told_apart() {
        for (caption, expected) in [
            ("Two ladies eat hot dogs on benches.", &["ladies", "hot dogs", "benches"][..]),
            ("a baby elephant near a baby", &["elephant", "baby"]),
            ("an orange cat and an orange on a table", &["cat", "orange", "table"]),
            ("blue skies over a bus stop", &[]),
            ("a passenger train and two buses", &["passenger train", "buses"]),
        ] {
            assert_eq!(Vec::from_iter(mentions(caption).into_iter().map(|it| it.1)), expected);
        }
    }
}
