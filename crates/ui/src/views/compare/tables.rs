//! A comparison as tables, for exporting.

use boustro_core::{
    ImageId,
    formats::table::{Cell, Table, WordChange},
    metrics::Interval,
    metrics::Scores,
};
use boustro_engine::queries::Comparison;

use crate::scene::{diff, diff::ChangeTag};

/// `names` are those of A and B.
pub fn scores(comparison: &Comparison, [a, b]: &[String; 2]) -> Table {
    let header = ["metric", a, b, "B − A", "95% from", "95% to", "images"];
    let (scores, gains) = (comparison.scores.iter(), comparison.gains.iter());
    let rows = scores.zip(gains).flat_map(|([of_a, of_b], gains)| {
        Scores::HEADLINES.iter().zip(gains).enumerate().map(|(metric, ((_, name), gain))| {
            let scores = [of_a.headlines()[metric], of_b.headlines()[metric], gain.mean].map(Some);
            let is_enough = comparison.images.len() >= Interval::FEWEST_IMAGES;
            let ends = [gain.low, gain.high].map(|end| is_enough.then_some(end));
            let figures = scores.into_iter().chain(ends);
            let figures = figures.map(|figure| Cell::number(figure.map(|it| 100.0 * it), 1));
            [Cell::text(name)]
                .into_iter()
                .chain(figures)
                .chain([Cell::count(comparison.images.len())])
                .collect()
        })
    });
    Table::new(header, rows.collect())
}

/// From B's largest win to its largest loss. `ids` are those of the comparison's images.
pub fn differences<'a>(
    comparison: &Comparison,
    ids: impl DoubleEndedIterator<Item = &'a ImageId>,
    [a, b]: &[String; 2],
) -> Table {
    let header = ["image_id", a, b, "CIDEr of A", "CIDEr of B", "B − A", "from A to B"];
    let rows = comparison.images.iter().rev().zip(ids.rev()).map(|(image, id)| {
        let [of_a, of_b] = &image.captions;
        let words = diff::words(of_a, of_b).into_iter().map(|(tag, word)| {
            let change = match tag {
                ChangeTag::Equal => WordChange::Kept,
                ChangeTag::Delete => WordChange::Removed,
                ChangeTag::Insert => WordChange::Added,
            };
            (change, word.to_owned())
        });
        let figures = [image.ciders[0], image.ciders[1], image.gain()];
        let figures = figures.map(|figure| Cell::number(Some(100.0 * figure), 1));
        let texts = [Cell::text(id), Cell::text(of_a), Cell::text(of_b)];
        texts.into_iter().chain(figures).chain([Cell::Diff(words.collect())]).collect()
    });
    Table::new(header, rows.collect())
}
