//! Reading a run's log as it grows, whichever process writes it.

use std::{
    io::{self, Read, Seek, SeekFrom},
    path::Path,
};

use serde::{Deserialize, Serialize};

use super::{Event, run_folder::has_writer};
use crate::{InFile, Result, checkpoint::EVENTS, files::disk};

#[derive(Default)]
pub struct LogReader {
    /// The last whole line that was read, and where it starts.
    last_line: (u64, Vec<u8>),
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct LogUpdate {
    /// Whether these events replace all earlier ones, because resuming has rewound the log.
    pub is_from_start: bool,
    pub events: Vec<Event>,
    /// How many lines were not events.
    pub damaged_lines: usize,
    /// Whether some process is training there now.
    pub has_writer: bool,
}

impl LogUpdate {
    /// Keeps about `count` evenly spaced steps, and the latest 30, by which the speed is measured.
    /// All other events stay.
    pub fn thin_out(&mut self, count: usize) {
        let is_step = |event: &Event| matches!(event, Event::Step { .. });
        let steps = self.events.iter().filter(|event| is_step(event)).count();
        let (stride, mut seen) = (steps.div_ceil(count), 0);
        self.events.retain(|event| {
            seen += usize::from(is_step(event));
            !is_step(event) || (seen - 1) % stride == 0 || seen + 30 > steps
        });
    }
}

impl LogReader {
    /// Reads the events since the last call. A half-written line is left for the next.
    pub fn read(&mut self, folder: &Path) -> Result<LogUpdate> {
        let path = &folder.join(EVENTS);
        let mut file = disk::open(path)?;
        let has_writer = has_writer(folder);
        let mut read_from = |start| -> io::Result<Vec<u8>> {
            let mut bytes = Vec::new();
            file.seek(SeekFrom::Start(start))?;
            file.read_to_end(&mut bytes).map(|_| bytes)
        };
        let mut bytes = read_from(self.last_line.0).in_file(path)?;
        let is_from_start = !bytes.starts_with(&self.last_line.1);
        if is_from_start {
            (self.last_line, bytes) = (Default::default(), read_from(0).in_file(path)?);
        }
        let (mut events, mut damaged_lines) = (Vec::new(), 0);
        for line in bytes[self.last_line.1.len()..]
            .split_inclusive(|&byte| byte == b'\n')
            .filter(|line| line.ends_with(b"\n"))
        {
            self.last_line = (self.last_line.0 + self.last_line.1.len() as u64, line.to_vec());
            match serde_json::from_slice(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line)) {
                Ok(event) => events.push(event),
                Err(_) => damaged_lines += usize::from(!line.trim_ascii().is_empty()),
            }
        }
        Ok(LogUpdate { is_from_start, events, damaged_lines, has_writer })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::train::RunFolder;

    #[test]
    fn it_follows_growth_half_lines_rewinding_and_the_writer() {
        let (folder, mut log_reader) = (tempfile::tempdir().unwrap(), LogReader::default());
        let mut read = || {
            let LogUpdate { is_from_start, events, has_writer, .. } =
                log_reader.read(folder.path()).unwrap();
            (is_from_start, events.iter().map(Event::step).collect::<Vec<_>>(), has_writer)
        };
        let log = "\u{feff}{\"event\":\"saved\",\"step\":1}\r\nnonsense\n{\"event\":\"saved\",\"step\":2}\n";
        std::fs::write(folder.path().join(EVENTS), &log[..log.len() - 5]).unwrap();
        assert_eq!(read(), (false, vec![1], false));
        std::fs::write(folder.path().join(EVENTS), log).unwrap();
        assert_eq!([read(), read()], [(false, vec![2], false), (false, vec![], false)]);

        let mut writer = RunFolder::lock(folder.path()).unwrap();
        writer.rewind(1).unwrap();
        [3, 4].into_iter().for_each(|step| writer.log(&Event::Saved { step }).unwrap());
        assert_eq!(read(), (true, vec![1, 3, 4], true));
    }
}
