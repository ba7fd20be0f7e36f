//! Finds the words of a caption that name one of COCO's 80 object classes.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::{is_content_word, plain_words};

/// A class, by its place among the 80.
pub type ObjectClass = u8;

pub const PERSON: ObjectClass = 0;
/// Before an animal these describe it, as in "a baby elephant".
const ALSO_ADJECTIVES: [&str; 6] = ["baby", "adult", "mother", "father", "male", "female"];
/// After one of these, "orange" is the colour.
const BEFORE_A_COLOUR: [&str; 16] = [
    "is", "are", "was", "were", "looks", "turns", "turned", "painted", "colored", "coloured",
    "wearing", "in", "bright", "dark", "light", "deep",
];
const COLOURS: [&str; 13] = [
    "black", "white", "grey", "gray", "red", "yellow", "green", "blue", "purple", "pink", "brown",
    "silver", "gold",
];
/// Before any other content word, "orange" describes that word.
const AFTER_AN_ORANGE: [&str; 20] = [
    "sitting", "sits", "lying", "lies", "resting", "rests", "placed", "cut", "sliced", "slice",
    "slices", "half", "halves", "peel", "wedge", "wedges", "beside", "behind", "inside", "nearby",
];

/// Each word or phrase with its class. A phrase without a class, such as "bus stop", keeps its
/// words from being counted as objects.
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
    // No phrase runs across the end of a sentence or of a list's item. A hyphen joins its words.
    let caption = caption.replace(" -", "\n").replace("- ", "\n").replace("--", "\n");
    let clauses = caption.split(|c| ".!?;:()[]*•|/–—…\n\r".contains(c));
    clauses.flat_map(mentions_in_clause).collect()
}

fn mentions_in_clause(clause: &str) -> Vec<(ObjectClass, String)> {
    // A comma stays as a word, so that it separates the words of a phrase.
    let words = clause.split(',').flat_map(|part| plain_words(part).chain([",".to_owned()]));
    let mut words: Vec<_> = words.collect();
    words.pop();
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let (mut position, mut found) = (0, Vec::new());
    while let [word, ref after @ ..] = words[position..] {
        let pair = after.first().map(|next| format!("{word} {next}"));
        if let Some((class, pair)) = pair.and_then(|pair| Some((look_up(&pair)?, pair))) {
            found.extend(class.map(|class| (class, pair)));
            position += 2;
            continue;
        }
        let is_adjective = match word {
            "orange" => is_colour(&words[..position], after),
            _ => {
                ALSO_ADJECTIVES.contains(&word)
                    && after.first().and_then(|next| class_of(next)).is_some_and(|it| it != PERSON)
            }
        };
        found.extend(class_of(word).filter(|_| !is_adjective).map(|it| (it, word.to_owned())));
        position += 1;
    }
    found
}

/// Whether "orange" between these words is the colour, and not the fruit.
fn is_colour(before: &[&str], after: &[&str]) -> bool {
    let is_link = |word: &&&str| ["and", "or", ","].contains(*word);
    let neighbours = [before.iter().rfind(|it| !is_link(it)), after.iter().find(|it| !is_link(it))];
    if before.last().is_some_and(|word| BEFORE_A_COLOUR.contains(word))
        || neighbours.iter().flatten().any(|word| COLOURS.contains(word))
    {
        return true;
    }
    let Some(&next) = neighbours[1] else { return false };
    // "An orange and bananas" lists things, but "an orange and striped cat" lists adjectives.
    let is_listed = is_link(&&after[0]) && (class_of(next).is_some() || next.ends_with('s'));
    is_content_word(next)
        && !is_listed
        && !AFTER_AN_ORANGE.contains(&next)
        && !["two", "three"].contains(&next)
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
            ("A plate with an orange and a fork.", &["orange", "fork"]),
            ("There is an orange. It lies on a plate.", &["orange"]),
            ("an orange, apples and a knife", &["orange", "apples", "knife"]),
            ("The plate is orange.", &[]),
            ("an orange and white cat, an orange, fluffy dog", &["cat", "dog"]),
            ("a man in orange on a red and orange bus", &["man", "bus"]),
            ("The plate is hot. Dogs wait below.", &["dogs"]),
            ("Objects:\n- plate\n- pizza\n- box", &["pizza"]),
            ("a pizza, box and hot-dog", &["pizza", "hot dog"]),
            ("A plate by a train. Tracks lead away.", &["train"]),
            ("blue skies over a bus stop", &[]),
            ("a passenger train and two buses", &["passenger train", "buses"]),
        ] {
            assert_eq!(Vec::from_iter(mentions(caption).into_iter().map(|it| it.1)), expected);
        }
    }
}
