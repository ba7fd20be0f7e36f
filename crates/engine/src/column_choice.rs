//! A file in which several columns could hold the captions, and opening it with one of them.

use std::path::PathBuf;

use boustro_core::{
    DataPaths, Error,
    formats::{
        Source,
        captions::{Author, asks_for_column, candidate_columns},
    },
};
use serde::{Deserialize, Serialize};

use super::{DataSource, Open};

/// A folder may have such a file beside each photo, and one choice then holds for all.
const MOST_FILES: usize = 5;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ColumnChoice {
    pub file: PathBuf,
    pub columns: Vec<String>,
    /// The data whose references are in the file. `None` for a results file.
    pub data: Option<DataPaths>,
}

impl ColumnChoice {
    /// A choice for each of a request's `errors` that asks for a column.
    pub(super) fn among<'a>(errors: impl Iterator<Item = &'a Error>, request: &Open) -> Vec<Self> {
        let asking = errors.filter_map(|error| Some((error.file()?, asks_for_column(error)?)));
        let choices = asking.take(MOST_FILES).filter_map(|(file, author)| {
            let data = match (author, &request.data) {
                (Author::People, Some(DataSource::Paths(paths))) => Some(paths.clone()),
                (Author::People, _) => return None,
                (Author::Model, _) => None,
            };
            let file = PathBuf::from(file);
            let columns = candidate_columns(&Source::open(&file).ok()?, author).ok()?;
            (!columns.is_empty()).then_some(Self { file, columns, data })
        });
        let mut choices: Vec<_> = choices.collect();
        choices.dedup_by(|one, other| one.data.is_some() && one.columns == other.columns);
        choices
    }

    /// The request that opens the file with `column`.
    pub fn request(self, column: String) -> Open {
        let column = Some(column);
        match self.data {
            Some(paths) => Open::of_data(DataPaths { caption_column: column, ..paths }),
            None => {
                Open { results: vec![self.file], results_columns: vec![column], ..Open::default() }
            }
        }
    }
}
