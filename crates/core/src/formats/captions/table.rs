//! Captions in a table: Flickr8k's tokens, Kaggle's CSV, Flickr30k's bars, or a spreadsheet's export.

use std::{borrow::Cow, collections::BTreeSet};

use super::{
    Captions, Wanted,
    cells::{Grid, TableRow},
    choice::{Choice, Content, SAMPLE_ROWS, is_untitled},
    columns::{Columns, is_image_column, no_columns},
    list_cell,
    rows::{Fields, RowCollector, cell_id, could_be_name, is_image_name},
};
use crate::{
    Error, ImageId, Result,
    formats::{listing, text::is_base64},
    images::image_id::{has_photo_extension, whole_number},
};

pub(super) const DELIMITERS: [char; 4] = ['\t', '|', ';', ','];
/// The number of lines that are searched for the start of the table.
pub(super) const TITLE_LINES: usize = 50;
const ADD_HEADER: &str = "Start the file with a header such as `image,caption`";

/// How a table is laid out.
struct Layout<'a> {
    grid: Grid<'a>,
    columns: Columns,
    width: usize,
    header: Option<TableRow<'a>>,
    /// The number of the first line that may be a row.
    start: usize,
}

impl<'a> Layout<'a> {
    /// Takes the first line that is a header, or that starts with an image. `grids` are the ways
    /// to split one table into cells.
    fn find(grids: &[Grid<'a>], wanted: Wanted) -> Option<Self> {
        let first = |&grid: &Grid<'a>| {
            let head = || grid.rows().take(TITLE_LINES);
            let row = head().find_map(|line| Self::from_row(grid, &line, is_image_name));
            // A title may start with a year, but not with a photo's name.
            let is_title = |row: &Self| {
                head().any(|line| line.number == row.start && whole_number(line.cell(0)).is_some())
            };
            let header = [true, false].into_iter().find_map(|needs_known_names| {
                head().find_map(|line| Self::from_header(grid, line, wanted, needs_known_names))
            });
            match (header, row) {
                (Some(header), Some(row)) if row.start < header.start - 1 && !is_title(&row) => {
                    Some(row)
                }
                (header, row) => header.or(row),
            }
        };
        let layouts = grids.iter().filter_map(first);
        let best = layouts.min_by_key(|layout| (layout.header.is_none(), layout.start));
        match best {
            Some(Self { header: Some(_), .. }) => best,
            _ => grids.iter().find_map(|&grid| Self::from_bare_names(grid)).or(best),
        }
    }

    fn from_header(
        grid: Grid<'a>,
        line: TableRow<'a>,
        wanted: Wanted,
        needs_known_names: bool,
    ) -> Option<Self> {
        let by_name = Columns::choose(&line.cells, &|_| Content::Other, wanted);
        if !by_name.has_image() || needs_known_names != by_name.has_captions() {
            return None;
        }
        let width = line.cells.len();
        // A row with more cells has delimiters in its caption, which shift its columns.
        let rows = grid.rows().filter(|row| row.number > line.number).take(SAMPLE_ROWS);
        let rows: Vec<_> = rows.filter(|row| row.filled() <= width).collect();
        let content = |column| {
            let first_caption = |row: &TableRow| {
                row.captions(column).ok().and_then(|all| Some(all.first()?.to_string()))
            };
            Content::of(&Vec::from_iter(
                rows.iter().map(|it| first_caption(it).unwrap_or_default()),
            ))
        };
        let columns = Columns::choose(&line.cells, &content, wanted);
        // Names are matched without their digits, but `img_001,a dog` is a row.
        let is_header = needs_known_names
            || !line.cell(columns.image()).contains(|c: char| c.is_ascii_digit())
                && (!columns.is_id_vague || could_be_name(rows.first()?.cell(columns.image())));
        let start = line.number + 1;
        (columns.is_complete() && is_header).then_some(Self {
            grid,
            columns,
            width,
            start,
            header: Some(line),
        })
    }

    /// Without a header the columns are the image, perhaps the caption's number, and the caption.
    fn from_row(grid: Grid<'a>, line: &TableRow, is_name: fn(&str) -> bool) -> Option<Self> {
        let caption = if line.filled() > 2 && whole_number(line.cell(1)).is_some() { 2 } else { 1 };
        let text = line.cell(caption);
        let is_text = text.contains(char::is_alphabetic)
            && (!text.starts_with(['{', '[']) || list_cell::starts_like_list(text));
        let captions = Choice { columns: vec![caption], ..Choice::default() };
        let columns = Columns { file: Some(0), captions, ..Columns::default() };
        (is_name(line.cell(0)) && is_text).then_some(Self {
            grid,
            columns,
            width: caption + 1,
            header: None,
            start: line.number,
        })
    }

    /// A table whose names have no extension, such as `700_ab0` or `kitten`. One such line proves
    /// nothing, so all the first lines must be a name and then a caption, most of several words.
    fn from_bare_names(grid: Grid<'a>) -> Option<Self> {
        let is_word = |cell: &str| !cell.is_empty() && !cell.contains(char::is_whitespace);
        let mut head: Vec<_> = grid.rows().take(TITLE_LINES).collect();
        let is_sentence = |line: &TableRow| {
            line.cells.iter().skip(1).any(|cell| cell.trim().contains(' ') || !cell.is_ascii())
        };
        // The first line may be a header of unknown names.
        if head.first().is_some_and(|line| !could_be_name(line.cell(0)) && !is_sentence(line)) {
            head.remove(0);
        }
        let sentences = head.iter().filter(|line| is_sentence(line)).count();
        let layouts: Option<Vec<_>> =
            head.iter().map(|line| Self::from_row(grid, line, is_word)).collect();
        layouts?.into_iter().next().filter(|_| sentences > 1 && sentences * 2 > head.len())
    }

    fn is_header(&self, line: &TableRow) -> bool {
        let repeats = |header: &TableRow| {
            (0..self.width).all(|column| {
                header.cell(column) == line.cell(column).trim_start_matches('\u{feff}')
            })
        };
        self.header.as_ref().is_some_and(repeats)
    }

    /// The columns in which `line` has words under no title, and which are not read.
    fn untitled_words(&self, line: &TableRow) -> Vec<usize> {
        let has_no_title = |column| match &self.header {
            Some(header) => is_untitled(header.cell(column)),
            None => column >= self.width,
        };
        let is_unread = |&column: &usize| {
            has_no_title(column)
                && line.cell(column).contains(char::is_alphabetic)
                && !self.columns.captions.columns.contains(&column)
        };
        (0..line.cells.len()).filter(is_unread).collect()
    }

    /// Rejoins an unquoted caption that was split at its own delimiters. Fails if the surplus cells
    /// could belong to another column.
    fn rejoin(&self, line: &mut TableRow, delimiter: char) -> Result<()> {
        let (surplus, Columns { captions, split, .. }) =
            (line.cells.len() - self.width, &self.columns);
        let ambiguous = Error::new(
            format!(
                "line {} has {} cells for {} columns, so it is unclear where its caption ends",
                line.number,
                line.cells.len(),
                self.width
            ),
            format!(
                "Put quotation marks around text that holds a `{}`",
                delimiter.escape_default()
            ),
        );
        let caption = captions.columns[0];
        let pieces: Vec<_> = line.cells.drain(caption..=caption + surplus).collect();
        line.cells.insert(caption, pieces.join(&delimiter.to_string()).into());
        let cannot_be_prose = |column: usize| {
            let cell = line.cell(column);
            cell.is_empty()
                || is_image_name(cell)
                || cell.parse::<f64>().is_ok()
                || Some(column) == *split
                || column == self.columns.image()
                    && !pieces
                        .iter()
                        .any(|piece| is_image_name(piece) && whole_number(piece.trim()).is_none())
        };
        let is_clear = captions.columns.len() == 1
            && (0..self.width).all(|column| column == caption || cannot_be_prose(column));
        if is_clear { Ok(()) } else { Err(ambiguous) }
    }

    /// Kaggle's Flickr30k lacks one delimiter: `2199200615.jpg| 4   A dog runs across the grass .`
    fn separate_number(&self, line: &mut TableRow) {
        let last = line.cells.len() - 1;
        if last > self.columns.image()
            && self.columns.captions.columns == [last + 1]
            && let Some((number, caption)) = line.cell(last).split_once(' ')
            && whole_number(number).is_some()
        {
            line.cells.push(caption.to_owned().into());
        }
    }
}

impl Fields for TableRow<'_> {
    fn text(&self, column: usize) -> Result<Cow<'_, str>, String> {
        Ok(self.cell(column).into())
    }

    fn id(&self, column: usize) -> Result<Option<ImageId>, String> {
        Ok(Some(self.cell(column)).filter(|cell| !cell.is_empty()).map(cell_id))
    }

    fn captions(&self, column: usize) -> Result<Vec<Cow<'_, str>>, String> {
        list_cell::captions(self.cell(column).into())
    }
}

/// Any space but a tab, which is a delimiter. Text pasted from a web page has non-breaking ones.
fn is_space(letter: char) -> bool {
    letter.is_whitespace() && letter != '\t'
}

/// A line that is a name, a space and a caption, split in two. A name with spaces needs an extension.
fn name_and_caption(line: &str) -> Option<(&str, &str)> {
    let line = line.trim();
    let mut cuts = line.match_indices(is_space).map(|(space, _)| line.split_at(space));
    let first = cuts.clone().next().filter(|(name, _)| could_be_name(name));
    let with_extension =
        cuts.find(|(name, _)| has_photo_extension(name.split('#').next().unwrap_or(name)));
    with_extension.or(first).filter(|(name, caption)| {
        !name.contains(DELIMITERS)
            && !caption.trim_start().starts_with(DELIMITERS)
            && caption.contains(char::is_alphabetic)
    })
}

/// Whether spaces separate the names from the captions. A lone line such as `2 dogs run` is prose.
pub(super) fn is_space_separated(text: &str) -> bool {
    let head: Vec<_> = super::lines(text).take(TITLE_LINES).collect();
    let names: Vec<_> = head.iter().filter_map(|line| Some(name_and_caption(line)?.0)).collect();
    match names[..] {
        [name] => head.len() == 1 && is_image_name(name) && whole_number(name).is_none(),
        // One line may be a header, or lack its caption.
        _ => !names.is_empty() && names.len() + 1 >= head.len() && !text.contains('\t'),
    }
}

fn grids(text: &str) -> [Grid<'_>; 4] {
    DELIMITERS.map(|delimiter| Grid::Text(text, delimiter))
}

pub fn read(text: &str, wanted: Wanted) -> Result<Captions> {
    let mut text = text.replace("\r\n", "\n").replace('\r', "\n");
    if is_space_separated(&text) && Layout::find(&grids(&text), wanted).is_none() {
        let with_tab = |line: &str| match name_and_caption(line) {
            Some((name, caption)) => format!("{name}\t{caption}\n"),
            None => line.replacen(is_space, "\t", 1) + "\n",
        };
        text = text.lines().map(with_tab).collect();
    }
    let text = &text;
    let first_cells = text.lines().take(2).flat_map(|line| line.split(DELIMITERS));
    if first_cells
        .map(|cell| cell.trim_matches('"'))
        .any(|cell| cell.len() >= 100 && is_base64(cell))
    {
        return Err(Error::new(
            "this table holds base64 features, but not as a feature TSV does",
            "Write one row on each line, with tabs between the columns that docs/formats.md lists",
        ));
    }
    let starts_json = |line: &str| line.trim_start().starts_with(['[', '{']);
    if let Some(line @ 1..) = text.lines().take(TITLE_LINES).position(starts_json)
        && Layout::find(&grids(text), wanted).is_none()
    {
        return Err(Error::new(
            format!("there is other text before the JSON, which starts on line {}", line + 1),
            "Remove everything but the JSON, such as comments and ``` marks",
        ));
    }
    read_grids(&grids(text), wanted)?.ok_or_else(no_table)
}

/// Reads a table in the best of `grids`. `None` if none of them looks like a table.
pub fn read_grids(grids: &[Grid], wanted: Wanted) -> Result<Option<Captions>> {
    let Some(layout) = Layout::find(grids, wanted) else {
        return unknown_header(grids, wanted).map_or(Ok(None), Err);
    };
    let Layout { grid, columns, width, .. } = &layout;
    let rows = || grid.rows().filter(|line| line.number >= layout.start && !layout.is_header(line));
    let before =
        || grid.rows().take_while(|it| layout.header.is_none() && it.number < layout.start);
    // A header without a known caption may have been taken for a title, or for the first row.
    let is_header = |line: &TableRow| {
        let names_image = |cell: &str| is_image_column(cell) && !could_be_name(cell);
        line.filled() > 1 && line.cells.iter().any(|cell| names_image(cell.trim()))
    };
    let first_row =
        rows().take(1).filter(|it| layout.header.is_none() && !could_be_name(it.cell(0)));
    if let Some(line) = before().chain(first_row).find(is_header) {
        return Err(no_columns(grid.place(line.number), &line.cells, wanted));
    }

    // A first pass finds whether the image column holds names, and how many blank cells pad the
    // rows.
    let (mut count, mut named, mut padding, mut all_wider) = (0, 0, usize::MAX, true);
    for line in rows().filter(|line| line.filled() > 1) {
        count += 1;
        named += usize::from(is_image_name(line.cell(columns.image())));
        padding = padding.min(line.cells.len().saturating_sub(line.filled().max(*width)));
        all_wider &= line.filled() > *width;
    }
    if all_wider && count > 1 && layout.header.is_none() {
        let cause =
            "there is no known header, and every row has several columns that could be its caption";
        return Err(Error::new(cause, ADD_HEADER));
    }

    if let (Some(name), None) = (wanted.column, &layout.header) {
        return Err(Error::new(format!("there is no header with a column `{name}`"), ADD_HEADER));
    }

    let mut skipped = Vec::from_iter(before().map(|line| line.number));
    let (mut collector, mut untitled) = (RowCollector::new(wanted.author), BTreeSet::new());
    for mut line in rows() {
        line.cells.truncate(line.cells.len().saturating_sub(padding).max(line.filled()));
        if let Grid::Text(_, delimiter) = grid
            && line.cells.len() > *width
        {
            layout.rejoin(&mut line, *delimiter)?;
        }
        layout.separate_number(&mut line);
        let image = line.cell(columns.image());
        let is_prose = !could_be_name(image)
            && (line.filled() == 1 && !line.cell(0).is_empty()
                || named * 2 > count && !image.is_empty());
        if is_prose {
            skipped.push(line.number);
            continue;
        }
        untitled.extend(layout.untitled_words(&line));
        collector.add(grid.place(line.number), columns, &line)?;
    }
    if let Some(header) = &layout.header {
        collector.note_choice(&columns.captions, &header.cells);
    }
    let mut captions = collector.finish();
    let skipped = skipped.into_iter().map(|number| grid.place(number));
    captions.warnings.extend(listing("these lines name no image, and are skipped", skipped));
    let untitled = untitled.into_iter().map(|column| format!("column {}", column + 1));
    captions.warnings.extend(listing("these have no title, and are not read", untitled));
    Ok(Some(captions))
}

/// The refusal of a first line that looks like a header, but lacks a column.
fn unknown_header(grids: &[Grid], wanted: Wanted) -> Option<Error> {
    let first_lines = grids.iter().filter_map(|grid| Some((grid, grid.rows().next()?)));
    let headers = first_lines.filter(|(_, line)| {
        line.filled() > 1 && line.cells.iter().all(|cell| cell.len() < 40 && !is_image_name(cell))
    });
    let (grid, line) = headers.max_by_key(|(_, line)| line.filled())?;
    Some(no_columns(grid.place(line.number), &line.cells, wanted))
}

pub fn no_table() -> Error {
    Error::new("no columns of images and captions were found", ADD_HEADER)
}
