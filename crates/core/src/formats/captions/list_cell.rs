//! Several captions in one cell: `["a", "b"]` as JSON, pandas (`['a', 'b']`) or NumPy (`['a' 'b']`) write them.

use std::borrow::Cow;

/// Whether a cell starts as a list does: a bracket and a quotation mark, or `[]`. Python 2 puts `u`
/// before the mark.
pub fn starts_like_list(cell: &str) -> bool {
    let Some(inner) = cell.strip_prefix(['[', '(']).map(str::trim_start) else { return false };
    inner == "]" || inner.strip_prefix('u').unwrap_or(inner).starts_with(['"', '\''])
}

/// The captions in a cell: the items of its list, or else the cell itself.
pub fn captions(cell: Cow<'_, str>) -> Result<Vec<Cow<'_, str>>, String> {
    let text = cell.trim();
    if !starts_like_list(text) {
        return Ok(vec![cell]);
    }
    match serde_json::from_str(text).ok().or_else(|| python_list(text)) {
        Some(items) => Ok(items.into_iter().map(Cow::Owned).collect()),
        // Prose may open with a quotation in brackets, but it does not also end with one.
        None if text.starts_with('(') || !text.ends_with(']') => Ok(vec![cell]),
        None => Err("a list of captions whose quotation marks do not pair up".to_owned()),
    }
}

fn python_list(text: &str) -> Option<Vec<String>> {
    let mut rest = text[1..].strip_suffix([']', ')'])?;
    let mut items = Vec::new();
    loop {
        rest = rest.trim_start_matches(|c: char| c == ',' || c.is_whitespace());
        if rest.is_empty() {
            return Some(items);
        }
        match ["None", "nan"].iter().find_map(|missing| rest.strip_prefix(missing)) {
            Some(after) => rest = after,
            None => items.push(python_string(&mut rest)?),
        }
    }
}

/// Reads one string literal, and moves `rest` past it.
fn python_string(rest: &mut &str) -> Option<String> {
    let mut characters = rest.strip_prefix('u').unwrap_or(rest).chars();
    let quote = characters.next().filter(|quote| ['"', '\''].contains(quote))?;
    let mut string = String::new();
    loop {
        let character = characters.next()?;
        if character == quote {
            *rest = characters.as_str();
            return Some(string);
        }
        string.push(if character == '\\' { escaped(&mut characters)? } else { character });
    }
}

/// The character that the text after a backslash stands for.
fn escaped(characters: &mut std::str::Chars) -> Option<char> {
    let digits = match characters.next()? {
        'n' => return Some('\n'),
        'r' => return Some('\r'),
        't' => return Some('\t'),
        'x' => 2,
        'u' => 4,
        'U' => 8,
        itself => return Some(itself),
    };
    char::from_u32(u32::from_str_radix(&characters.take(digits).collect::<String>(), 16).ok()?)
}
