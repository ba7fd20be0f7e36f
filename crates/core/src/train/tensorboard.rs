//! A run's curves as a TensorBoard log.
//!
//! Each process that trains writes a file of its own. The file is a series of records, each an
//! `Event` message between its length and a checksum. The messages here have only the fields that
//! are used, with the numbers that TensorBoard's `event.proto` gives them.

use std::{
    fs::File,
    io::Write,
    path::{Path, PathBuf},
};

use prost::Message;
use web_time::{SystemTime, UNIX_EPOCH};

use super::Event;
use crate::{Direction, InFile, Result, files::disk};

#[derive(Message)]
struct Record {
    #[prost(double, tag = "1")]
    wall_time: f64,
    #[prost(uint64, tag = "2")]
    step: u64,
    #[prost(string, optional, tag = "3")]
    file_version: Option<String>,
    #[prost(message, tag = "5")]
    summary: Option<Summary>,
    #[prost(message, tag = "7")]
    session_log: Option<SessionLog>,
}

#[derive(Message)]
struct Summary {
    #[prost(message, repeated, tag = "1")]
    values: Vec<Scalar>,
}

#[derive(Message)]
struct Scalar {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(float, required, tag = "2")]
    value: f32,
}

#[derive(Message)]
struct SessionLog {
    #[prost(int32, tag = "1")]
    status: i32,
}

/// Tells TensorBoard to forget what earlier files say about this step and later ones. A run that
/// resumes takes those steps again.
const RESTART: SessionLog = SessionLog { status: 1 };

pub struct TensorBoardLog {
    folder: PathBuf,
    directions: &'static [Direction],
    /// The first step that this process takes.
    first_step: u64,
    /// It is made when there is something to write.
    file: Option<File>,
}

impl TensorBoardLog {
    pub fn new(folder: &Path, directions: &'static [Direction], first_step: u64) -> Self {
        Self { folder: folder.to_owned(), directions, first_step, file: None }
    }

    pub fn log(&mut self, event: &Event) -> Result<()> {
        let values = self.scalars(event);
        if values.is_empty() {
            return Ok(());
        }
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let at = |step| Record { wall_time: now.as_secs_f64(), step, ..Record::default() };
        let mut records = Vec::new();
        let file = match &mut self.file {
            Some(file) => file,
            none => {
                // TensorBoard reads a run's files in the order of their names.
                let name =
                    format!("events.out.tfevents.{}.{:09}", now.as_secs(), now.subsec_nanos());
                let path = self.folder.join(name);
                records.push(Record { file_version: Some("brain.Event:2".into()), ..at(0) });
                records.push(Record { session_log: Some(RESTART), ..at(self.first_step) });
                none.insert(disk::create_new(&path)?)
            }
        };
        records.push(Record { summary: Some(Summary { values }), ..at(event.step()) });
        file.write_all(&Vec::from_iter(records.iter().flat_map(framed))).in_file(&self.folder)
    }

    /// Scores are on the papers' scale, as in the window.
    fn scalars(&self, event: &Event) -> Vec<Scalar> {
        let mut scalars = Vec::new();
        let mut add = |name: &str, value: f32| scalars.push(Scalar { name: name.into(), value });
        match event {
            Event::Step { loss, loss_by_flow, reward, rate, images, seconds, .. } => {
                add("train/loss", *loss);
                for (direction, loss) in self.directions.iter().zip(loss_by_flow) {
                    add(&format!("train/loss_{direction}"), *loss);
                }
                if let Some(reward) = reward {
                    add("train/reward", 100.0 * reward);
                }
                add("train/learning_rate", *rate);
                add("train/images_per_second", *images as f32 / seconds);
            }
            Event::Validation { cider, bleu_4, bad_endings, .. } => {
                add("val/CIDEr", 100.0 * *cider as f32);
                add("val/BLEU-4", 100.0 * *bleu_4 as f32);
                for (direction, share) in self.directions.iter().zip(bad_endings) {
                    add(&format!("val/bad_endings_{direction}"), 100.0 * *share as f32);
                }
            }
            Event::Start { .. } | Event::Saved { .. } | Event::Failed { .. } => {}
        }
        scalars
    }
}

/// TFRecord's framing: the length, its checksum, the message, and its checksum.
fn framed(record: &Record) -> Vec<u8> {
    let checksum = |bytes: &[u8]| {
        crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes()
    };
    let message = record.encode_to_vec();
    let length = (message.len() as u64).to_le_bytes();
    [&length[..], &checksum(&length), &message, &checksum(&message)].concat()
}
