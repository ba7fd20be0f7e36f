//! Captions in an Excel or OpenDocument workbook. Each visible sheet is read as a table.

use std::{borrow::Cow, io::Cursor};

use calamine::{Data, Reader, SheetType, SheetVisible, Sheets};
use rustc_hash::FxHashMap;

use super::{
    Captions, Split, Wanted,
    cells::{Grid, TableRow},
    table,
};
use crate::{
    Error, Result,
    formats::{catch_panic, limits},
};

pub fn read(bytes: &[u8], wanted: Wanted) -> Result<Captions> {
    let (mut all, mut faults) = (Captions::default(), Vec::new());
    let mut sheet_of = FxHashMap::default();
    for (name, rows) in catch_panic(|| sheets(bytes))? {
        let mut sheet = match table::read_grids(&[Grid::Sheet(&rows)], wanted) {
            Ok(Some(sheet)) => sheet,
            Ok(None) => continue,
            Err(error) => {
                let cause = format!("in sheet `{name}`, {}", error.cause());
                faults.push(Error::new(cause, error.remedy()));
                continue;
            }
        };
        for image in &mut sheet.images {
            image.split = image.split.or(Split::in_name(&name));
            if let Some(other) = sheet_of.insert(image.id.clone(), name.clone()) {
                return Err(Error::new(
                    format!("the sheets `{other}` and `{name}` both describe image {}", image.id),
                    "Hide the sheet that is not wanted",
                ));
            }
        }
        all.images.extend(sheet.images);
        all.warnings.extend(sheet.warnings.iter().map(|it| format!("in sheet `{name}`, {it}")));
        if all.candidates.is_empty() {
            all.candidates = sheet.candidates;
        }
    }
    if all.images.is_empty() {
        return Err(faults.into_iter().next().unwrap_or_else(table::no_table));
    }
    all.warnings.extend(faults.iter().map(|fault| format!("not read: {}", fault.cause())));
    Ok(all)
}

/// Each visible sheet's name, and its rows that are not blank.
fn sheets(bytes: &[u8]) -> Result<Vec<(String, Vec<TableRow<'static>>)>> {
    let mut book =
        calamine::open_workbook_auto_from_rs(Cursor::new(bytes)).map_err(Error::damaged)?;
    let mut listed = book.sheets_metadata().to_vec();
    listed.retain(|it| it.visible == SheetVisible::Visible && it.typ == SheetType::WorkSheet);
    let (mut sheets, mut size) = (Vec::new(), 0);
    for sheet in listed {
        let mut rows = Vec::<TableRow>::new();
        let mut add = |row: usize, column: usize, value: &Data| -> Result<()> {
            // A formula that failed, such as `#N/A`, is a blank.
            let text = if let Data::Error(_) = value { String::new() } else { value.to_string() };
            if text.trim().is_empty() {
                return Ok(());
            }
            if rows.last().is_none_or(|last| last.number != row + 1) {
                rows.push(TableRow { number: row + 1, cells: Vec::new() });
            }
            let cells = &mut rows.last_mut().expect("there is a row").cells;
            let length = cells.len().max(column + 1);
            size += (text.len() + (length - cells.len()) * size_of::<Cow<str>>()) as u64;
            limits::TEXT_BYTES.check(size)?;
            cells.resize(length, "".into());
            cells[column] = text.into();
            Ok(())
        };
        if let Sheets::Xlsx(book) = &mut book {
            // Cell by cell, because a range takes memory for every blank up to the last cell.
            let mut cells = book.worksheet_cells_reader(&sheet.name).map_err(Error::damaged)?;
            while let Some(cell) = cells.next_cell().map_err(Error::damaged)? {
                let (row, column) = cell.get_position();
                add(row as usize, column as usize, &cell.get_value().clone().into())?;
            }
        } else {
            let range = book.worksheet_range(&sheet.name).map_err(Error::damaged)?;
            let (top, left) = range.start().unwrap_or_default();
            for (row, column, value) in range.used_cells() {
                add(top as usize + row, left as usize + column, value)?;
            }
        }
        sheets.push((sheet.name, rows));
    }
    Ok(sheets)
}
