//! Tables for people to read: as aligned text, CSV, Markdown or LaTeX.

use std::path::Path;

use super::spreadsheet;
use crate::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum TableFormat {
    Csv,
    Markdown,
    Latex,
}

impl TableFormat {
    /// Each with its name and its extension.
    pub const ALL: [(Self, &str, &str); 3] = [
        (Self::Csv, "CSV", "csv"),
        (Self::Markdown, "Markdown", "md"),
        (Self::Latex, "LaTeX", "tex"),
    ];

    pub fn of_path(path: &Path) -> Result<Self> {
        let extension = path.extension().unwrap_or_default();
        let found = Self::ALL.into_iter().find(|(.., known)| extension.eq_ignore_ascii_case(known));
        let unknown = || {
            Error::new("the name does not say which format to write", "End it in .csv, .md or .tex")
        };
        found.map(|(format, ..)| format).ok_or_else(|| unknown().in_file(path))
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Cell {
    Text(String),
    /// A number as it is to be printed, or nothing.
    Number(String),
    /// The words of two sentences in one.
    Diff(Vec<(WordChange, String)>),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum WordChange {
    Kept,
    Removed,
    Added,
}

impl Cell {
    pub fn text(text: impl ToString) -> Self {
        Self::Text(text.to_string())
    }

    pub fn count(count: impl ToString) -> Self {
        Self::Number(count.to_string())
    }

    pub fn number(value: Option<f64>, decimals: usize) -> Self {
        Self::Number(value.map_or(String::new(), |value| format!("{value:.decimals$}")))
    }

    /// `escape` makes a text safe. The marks go before and after a removed and an added word.
    fn written(&self, escape: fn(&str) -> String, [removed, added]: [[&str; 2]; 2]) -> String {
        let marked = |(change, word): &(WordChange, String)| {
            let [open, close] = match change {
                WordChange::Kept => ["", ""],
                WordChange::Removed => removed,
                WordChange::Added => added,
            };
            format!("{open}{}{close}", escape(word))
        };
        match self {
            Self::Text(text) => escape(text),
            Self::Number(number) => number.clone(),
            Self::Diff(words) => Vec::from_iter(words.iter().map(marked)).join(" "),
        }
    }

    /// A diff has the marks of `git diff --word-diff`.
    pub fn plain(&self) -> String {
        self.written(str::to_owned, [["[-", "-]"], ["{+", "+}"]])
    }
}

/// Every row has a cell for each name of the header.
pub struct Table {
    pub header: Vec<String>,
    pub rows: Vec<Vec<Cell>>,
}

impl Table {
    pub fn new(header: impl IntoIterator<Item = impl ToString>, rows: Vec<Vec<Cell>>) -> Self {
        Self { header: header.into_iter().map(|name| name.to_string()).collect(), rows }
    }

    pub fn write(&self, format: TableFormat) -> String {
        match format {
            TableFormat::Csv => self.csv(),
            TableFormat::Markdown => self.markdown(),
            TableFormat::Latex => self.latex(),
        }
    }

    fn is_numeric(&self, column: usize) -> bool {
        self.rows.iter().all(|row| matches!(row[column], Cell::Number(_)))
    }

    /// The header and then each row.
    fn lines(&self, write: fn(&Cell) -> String) -> Vec<Vec<String>> {
        let header = self.header.iter().map(|name| write(&Cell::text(name))).collect();
        let rows = self.rows.iter().map(|row| row.iter().map(write).collect());
        std::iter::once(header).chain(rows).collect()
    }

    /// For a terminal. There is no line break at the end.
    pub fn aligned(&self) -> String {
        let lines = self.lines(|cell| on_one_line(&cell.plain()));
        let columns = Vec::from_iter((0..self.header.len()).map(|column| {
            let width = lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0);
            (width, self.is_numeric(column))
        }));
        let pad = |(cell, &(width, is_numeric)): (&String, &(usize, bool))| match is_numeric {
            true => format!("{cell:>width$}"),
            false => format!("{cell:<width$}"),
        };
        let padded = lines.iter().map(|line| {
            Vec::from_iter(line.iter().zip(&columns).map(pad)).join("  ").trim_end().to_owned()
        });
        Vec::from_iter(padded).join("\n")
    }

    /// With a byte-order mark, without which Excel misreads UTF-8. Any text but a single word is
    /// quoted, because a spreadsheet may also split at semicolons, tabs or spaces.
    fn csv(&self) -> String {
        let lines = self.lines(|cell| match (cell, spreadsheet::as_text_cell(&cell.plain())) {
            (Cell::Number(number), _) => number.clone(),
            (_, text) if text.chars().all(|c| c.is_alphanumeric() || "._-".contains(c)) => text,
            (_, text) => format!("\"{}\"", text.replace('"', "\"\"")),
        });
        lines.iter().fold("\u{feff}".to_owned(), |text, line| text + &line.join(",") + "\n")
    }

    fn markdown(&self) -> String {
        let mut lines = self.lines(|cell| cell.written(escape_markdown, [["~~"; 2], ["**"; 2]]));
        let rule = |column| if self.is_numeric(column) { "---:" } else { "---" }.to_owned();
        lines.insert(1, (0..self.header.len()).map(rule).collect());
        lines.iter().map(|line| format!("| {} |\n", line.join(" | "))).collect()
    }

    /// A `tabular` that needs no package.
    fn latex(&self) -> String {
        let lines = self.lines(|cell| match cell {
            Cell::Number(number) => number.replace('-', "$-$").replace('±', r"$\pm$"),
            _ => cell.written(escape_latex, [[r"\textit{(", ")}"], [r"\textbf{", "}"]]),
        });
        let lines = Vec::from_iter(lines.iter().map(|line| format!("{} \\\\\n", line.join(" & "))));
        let columns: String =
            (0..self.header.len()).map(|at| if self.is_numeric(at) { 'r' } else { 'l' }).collect();
        let (header, rows) = (&lines[0], lines[1..].concat());
        format!(
            "\\begin{{tabular}}{{{columns}}}\n\\hline\n{header}\\hline\n{rows}\\hline\n\\end{{tabular}}\n"
        )
    }
}

fn on_one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

fn escape_markdown(text: &str) -> String {
    let escape = |c: char| format!("{}{c}", if r"\`*_[]<>|~&$".contains(c) { "\\" } else { "" });
    on_one_line(text).chars().map(escape).collect()
}

fn escape_latex(text: &str) -> String {
    let escape = |c: char| match c {
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!("\\{c}"),
        // At the start of a row, either would be read as an option of the line break before it.
        '[' | '*' => format!("{{{c}}}"),
        '\\' => r"\textbackslash{}".into(),
        '~' => r"\textasciitilde{}".into(),
        '^' => r"\textasciicircum{}".into(),
        '<' | '>' | '|' => format!("${c}$"),
        '±' => r"$\pm$".into(),
        '−' => "$-$".into(),
        'λ' => r"$\lambda$".into(),
        _ => c.to_string(),
    };
    on_one_line(text).chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use super::{TableFormat::*, WordChange::*, *};

    #[test]
    fn text_stays_text_and_numbers_stay_numbers_in_each_format() {
        let diff = [(Kept, "a"), (Removed, "dog"), (Added, "cat")];
        let row = vec![
            Cell::text("=a_b |\n5%"),
            Cell::number(Some(-1.25), 2),
            Cell::Diff(diff.map(|(change, word)| (change, word.to_owned())).into()),
        ];
        let table = Table::new(["run", "gain", "words"], vec![row]);
        assert_eq!(
            table.write(Csv),
            "\u{feff}run,gain,words\n\"'=a_b |\n5%\",-1.25,\"a [-dog-] {+cat+}\"\n"
        );
        assert_eq!(
            table.write(Markdown),
            "| run | gain | words |\n| --- | ---: | --- |\n| =a\\_b \\| 5% | -1.25 | a ~~dog~~ **cat** |\n"
        );
        let row = r"=a\_b $|$ 5\% & $-$1.25 & a \textit{(dog)} \textbf{cat} \\";
        assert_eq!(table.write(Latex).lines().nth(4), Some(row));
        assert_eq!(table.aligned(), "run         gain  words\n=a_b | 5%  -1.25  a [-dog-] {+cat+}");
    }
}
