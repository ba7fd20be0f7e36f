//! Features as base64 floats in tab-separated rows, one row for each image:
//!
//! - bottom-up: id, width, height, count, boxes, features;
//! - LXMERT: id, height, width, four columns of classes and attributes, count, boxes, features;
//! - VinVL: id, count, features;
//! - Oscar: id, `{"num_boxes", "features"}`;
//! - VinVL's detector: key, `{"objects": [{"rect", "class", "conf", "feature"}]}`.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    io::{BufRead, BufReader, Read},
};

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use serde::{Deserialize, Serialize};

use super::{BOTTOM_UP_WIDTH, Entry, Index, Matrix, Stored, VINVL_WIDTH, float_size};
use crate::{
    Error, ImageId, Result,
    formats::{Float, Source, limits, listing, text},
};

#[derive(Serialize, Deserialize)]
pub struct Location {
    start: u64,
    length: usize,
    float: Float,
}

/// A row whose features are not yet decoded.
#[derive(Default)]
struct Row<'a> {
    id: &'a str,
    count: usize,
    width: usize,
    /// The base64 features: one text for all the regions, or one for each.
    payloads: Vec<Cow<'a, str>>,
    boxes: Vec<f32>,
    size: Option<[f32; 2]>,
    labels: Vec<Option<String>>,
    scores: Vec<Option<f32>>,
}

#[derive(Deserialize)]
struct Json<'a> {
    num_boxes: Option<usize>,
    #[serde(borrow, default)]
    features: Cow<'a, str>,
    #[serde(borrow, default)]
    objects: Vec<Object<'a>>,
}

#[derive(Deserialize)]
struct Object<'a> {
    rect: [f32; 4],
    class: Option<String>,
    conf: Option<f32>,
    #[serde(borrow)]
    feature: Cow<'a, str>,
}

/// What is wrong with a row.
type Fault = String;

/// Whether a line, which may be cut short, starts as one of the layouts does.
pub fn is_feature_row(line: &str) -> bool {
    let is_base64 = |field: &str| {
        field.len() >= 12 && text::is_base64(field.trim_start_matches("b'").trim_end_matches('\''))
    };
    let is_number = |field: &str| field.parse::<f64>().is_ok();
    match line.trim_end().split('\t').map(|field| field.trim_matches('"')).collect::<Vec<_>>()[..] {
        [_, json] => json.starts_with(['{', '[']) && json.contains("\"feature"),
        [_, count, payload] => is_number(count) && payload.len() >= 64 && is_base64(payload),
        [_, height, width, _, _, _, _, count, boxes, ..] if is_number(count) => {
            is_number(height) && is_number(width) && is_base64(boxes)
        }
        [_, width, height, count, boxes, ..] => {
            [width, height, count].into_iter().all(is_number)
                && boxes.len() >= 16
                && is_base64(boxes)
        }
        _ => false,
    }
}

fn whole_number(field: &str) -> Result<f32, Fault> {
    let number = field.parse::<f32>().ok().filter(|number| *number >= 0.0 && number.fract() == 0.0);
    number.ok_or_else(|| format!("`{field:.20}` is not a whole number"))
}

impl<'a> Row<'a> {
    /// Splits a line into its columns.
    fn parse(line: &'a str) -> Result<Self, Fault> {
        let fields: Vec<_> =
            line.trim_start_matches('\u{feff}').trim().splitn(11, '\t').map(str::trim).collect();
        let mut row = Self { id: fields[0], ..Self::default() };
        match fields[1..] {
            [width, height, count, boxes, features]
            | [height, width, _, _, _, _, count, boxes, features] => {
                let size = [whole_number(width)?, whole_number(height)?];
                row.size = Some(size).filter(|size| !size.contains(&0.0));
                row.count = whole_number(count)? as usize;
                row.read_boxes(boxes)?;
                row.payloads.push(features.into());
            }
            [count, features] => {
                row.count = whole_number(count)? as usize;
                row.payloads.push(features.into());
            }
            [json] => row
                .read_json(json)
                .map_err(|error| format!("its JSON is cut or invalid: {error}"))?,
            _ => return Err("it does not have 2, 3, 6 or 10 columns".into()),
        }
        Ok(row)
    }

    /// Four numbers for each region, of 32 bits or of 64.
    fn read_boxes(&mut self, base64: &str) -> Result<(), Fault> {
        let bytes = decode(base64)?;
        let is_double = bytes.len() == self.count.saturating_mul(32)
            && float_size::guess(&bytes) == Float::Double;
        self.boxes = if is_double { Float::Double } else { Float::Single }.decode(&bytes);
        if !bytes.len().is_multiple_of(4) || self.boxes.len() != self.count.saturating_mul(4) {
            let (count, numbers) = (self.count, self.boxes.len());
            return Err(format!("it counts {count} regions but has {numbers} box numbers"));
        }
        Ok(())
    }

    /// Works out the width, and checks that all the lengths agree with it.
    fn measure(mut self, float: Float) -> Result<Self, Fault> {
        let lengths = self.payloads.iter().map(|payload| float_count(payload, float));
        let lengths = lengths.collect::<Result<Vec<_>, _>>()?;
        let total: usize = lengths.iter().sum();
        self.width =
            total.checked_div(self.count).filter(|&width| width > 0).ok_or("it has no regions")?;
        // Half the count would otherwise pass for twice the width.
        let miscounted =
            self.boxes.is_empty() && total.is_multiple_of(VINVL_WIDTH) && self.width != VINVL_WIDTH;
        if self.width * self.count != total
            || miscounted
            || lengths.iter().any(|&length| length != lengths[0])
        {
            return Err(format!("it counts {} regions but has {total} numbers", self.count));
        }
        Matrix::width_of(&[self.count, self.width]).map_err(|error| error.cause().to_owned())?;
        Ok(self)
    }

    fn read_json(&mut self, json: &'a str) -> serde_json::Result<()> {
        let objects = if json.starts_with('[') {
            serde_json::from_str(json)?
        } else {
            let json: Json = serde_json::from_str(json)?;
            if let Some(count) = json.num_boxes.filter(|_| json.objects.is_empty()) {
                (self.count, self.payloads) = (count, vec![json.features]);
            }
            json.objects
        };
        for Object { rect, class, conf, feature } in objects {
            self.count += 1;
            self.payloads.push(feature);
            self.boxes.extend(rect);
            self.labels.push(class);
            self.scores.push(conf);
        }
        Ok(())
    }
}

/// The line as text, without the quoting that Python's `csv` module puts around JSON.
fn unquoted(line: &[u8]) -> Cow<'_, str> {
    let text = str::from_utf8(line).map_or_else(|_| String::from_utf8_lossy(line), Cow::from);
    if !text.trim_end().ends_with('"') {
        return text;
    }
    let fields =
        text.trim_end().split('\t').map(|field| field.trim_matches('"').replace("\"\"", "\""));
    fields.collect::<Vec<_>>().join("\t").into()
}

/// The base64 text without its padding, and without the `b'…'` that Python 3 puts around bytes.
fn bare(base64: &str) -> &[u8] {
    let quoted = base64.strip_prefix("b'").and_then(|rest| rest.strip_suffix('\''));
    quoted.unwrap_or(base64).trim_end_matches('=').as_bytes()
}

/// Checks the base64 several times faster than decoding it would.
fn float_count(base64: &str, float: Float) -> Result<usize, Fault> {
    let digits = bare(base64);
    let is_digit = |byte: u8| {
        ((byte | 32).wrapping_sub(b'a') < 26) | (byte.wrapping_sub(b'/') < 11) | (byte == b'+')
    };
    let bytes = digits.len() * 3 / 4;
    let whole = digits.len() % 4 != 1 && bytes.is_multiple_of(float.size());
    if whole && digits.iter().fold(true, |valid, &byte| valid & is_digit(byte)) {
        Ok(bytes / float.size())
    } else {
        Err(INVALID_BASE64.into())
    }
}

const INVALID_BASE64: &str = "its base64 is cut or invalid";

fn decode(base64: &str) -> Result<Vec<u8>, Fault> {
    STANDARD_NO_PAD.decode(bare(base64)).map_err(|_| INVALID_BASE64.into())
}

/// Lists the good rows. The width is that of most rows, and a row of another width is a bad one.
pub fn index(source: &Source) -> Result<Index<Location>> {
    let mut reader = BufReader::with_capacity(1 << 18, source.reader()?);
    let (mut rows, mut faults) = (Vec::new(), BTreeMap::new());
    let (mut line, mut start) = (Vec::new(), 0);
    let mut float = Float::Single;
    for number in 1_usize.. {
        line.clear();
        let length = reader
            .by_ref()
            .take(limits::LINE_BYTES.most as u64 + 1)
            .read_until(b'\n', &mut line)?;
        if limits::LINE_BYTES.check(length)? == 0 {
            break;
        }
        limits::IMAGES.check(number)?;
        if !line.trim_ascii().is_empty() {
            let text = unquoted(&line);
            let measured = Row::parse(&text).and_then(|row| {
                // The first good row decides the size of the numbers in all of them.
                if let (true, Some(payload)) = (rows.is_empty(), row.payloads.first()) {
                    float = float_size::guess(&decode(payload)?);
                }
                row.measure(float)
            });
            match measured {
                Ok(Row { id, count, width, .. }) => {
                    let (id, location) =
                        (ImageId::from_untyped(id), Location { start, length, float });
                    rows.push((number, width, Entry { id, count: Some(count), location }));
                }
                Err(fault) => drop(faults.insert(number, fault)),
            }
        }
        start += length as u64;
        // A file that is mostly something else must not fill the memory with complaints.
        if faults.len() > rows.len() + 10_000 {
            rows.clear();
            break;
        }
    }
    let width = usual_width(rows.iter().map(|(_, width, _)| *width))?;
    let mut entries = Vec::new();
    for (number, own_width, entry) in rows {
        if own_width == width {
            entries.push(entry);
        } else {
            faults.insert(
                number,
                format!("its region count and payload do not give the width {width}"),
            );
        }
    }
    let faults = faults.iter().map(|(number, fault)| format!("line {number} ({fault})"));
    if entries.is_empty() {
        return Err(Error::damaged(listing("no row can be used", faults).unwrap_or_default()));
    }
    let unusual = (float != Float::Single).then(|| {
        let bits = 8 * float.size();
        format!("its numbers make no sense as float32, so they are read as float{bits}")
    });
    let warnings = listing("these rows are skipped", faults).into_iter().chain(unusual).collect();
    Ok(Index { entries, warnings })
}

fn usual_width(widths: impl Iterator<Item = usize>) -> Result<usize> {
    let mut rows = BTreeMap::new();
    widths.for_each(|width| *rows.entry(width).or_insert(0_usize) += 1);
    let is_published = |width| [BOTTOM_UP_WIDTH, VINVL_WIDTH].contains(&width);
    let mut ranked: Vec<_> =
        rows.into_iter().map(|(width, rows)| ((rows, is_published(width)), width)).collect();
    ranked.sort_unstable();
    match ranked[..] {
        [.., (rank, other), (best, width)] if rank == best => {
            Err(Error::damaged(format!("as many rows are {other} wide as are {width} wide")))
        }
        _ => Ok(ranked.last().map_or(0, |(_, width)| *width)),
    }
}

pub fn read(source: &Source, location: &Location) -> Result<Stored> {
    let line =
        source.reader()?.read_range(location.start, limits::LINE_BYTES.check(location.length)?)?;
    let line = unquoted(&line);
    let Row { width, payloads, boxes, size, labels, scores, .. } =
        Row::parse(&line).and_then(|row| row.measure(location.float)).map_err(Error::damaged)?;
    let bytes = payloads.iter().map(|payload| decode(payload)).collect::<Result<Vec<_>, _>>();
    let features =
        Matrix { values: location.float.decode(&bytes.map_err(Error::damaged)?.concat()), width };
    let mut stored = Stored { boxes, labels, scores, ..features.into() };
    if size.is_some() {
        stored.scale_boxes(size);
    }
    Ok(stored)
}
