//! A web server on the loopback interface that misbehaves on request.
//!
//! It also acts as a proxy that serves its own files, whatever host is asked for: over SOCKS5, and
//! over HTTP, where it refuses `CONNECT` as Squid does for every port but 443.

use std::{
    collections::{HashMap, VecDeque},
    io::{BufRead, BufReader, Cursor, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
};

use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

#[derive(Clone, Copy)]
pub enum Fault {
    /// Closes the connection after this many bytes of the body.
    CutAfter(usize),
    IgnoreRange,
    Redirect,
    Status(u16),
    /// A status with this `Retry-After` header.
    RetryAfter(u16, &'static str),
    /// Status 429 with this `RateLimit` header.
    RateLimit(&'static str),
    HangUp,
}

#[derive(Default)]
struct State {
    files: HashMap<String, Vec<u8>>,
    faults: VecDeque<Fault>,
    requests: Vec<String>,
}

pub struct Server {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Server {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::<Mutex<State>>::default();
        let shared = Arc::clone(&state);
        std::thread::spawn(move || {
            // A client that cancels makes writing fail.
            listener.incoming().flatten().for_each(|stream| _ = answer(&stream, &shared));
        });
        Self { url, state }
    }

    /// Serves `bytes` at every path that ends in `name`.
    pub fn serve(&self, name: &str, bytes: impl Into<Vec<u8>>) {
        self.state.lock().unwrap().files.insert(name.to_owned(), bytes.into());
    }

    /// One for each of the next requests.
    pub fn fail(&self, faults: &[Fault]) {
        self.state.lock().unwrap().faults.extend(faults);
    }

    /// The heads of the requests since the last call, in lower case.
    pub fn requests(&self) -> Vec<String> {
        std::mem::take(&mut self.state.lock().unwrap().requests)
    }
}

/// Accepts a SOCKS5 client that asks for a host by name, and returns that name.
fn accept_socks(mut stream: &TcpStream) -> std::io::Result<String> {
    let mut greeting = [0; 3];
    stream.read_exact(&mut greeting)?;
    stream.write_all(&[5, 0])?;
    let mut request = [0; 5];
    stream.read_exact(&mut request)?;
    let mut host_and_port = vec![0; usize::from(request[4]) + 2];
    stream.read_exact(&mut host_and_port)?;
    stream.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
    Ok(String::from_utf8_lossy(&host_and_port[..request[4].into()]).into_owned())
}

fn answer(mut stream: &TcpStream, state: &Mutex<State>) -> std::io::Result<()> {
    let mut first_byte = [0];
    stream.peek(&mut first_byte)?;
    if first_byte == [5] {
        let host = accept_socks(stream)?;
        state.lock().unwrap().requests.push(format!("socks5 {host}"));
    }
    let lines = BufReader::new(stream).lines().map_while(Result::ok);
    let head =
        lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n").to_lowercase();
    let (fault, file) = {
        let mut state = state.lock().unwrap();
        state.requests.push(head.clone());
        if head.starts_with("connect") {
            drop(state);
            return stream.write_all(b"HTTP/1.1 403 No tunnel\r\n\r\n");
        }
        let name = head.split(' ').nth(1).and_then(|path| path.rsplit('/').next());
        (state.faults.pop_front(), state.files.get(name.unwrap_or_default()).cloned())
    };
    let range =
        head.split_once("range: bytes=").and_then(|(_, rest)| rest.split('-').next()?.parse().ok());
    let (status, header, body) = match (fault, &file, range) {
        (Some(Fault::HangUp), ..) => return Ok(()),
        (Some(Fault::Status(status)), ..) => (status, String::new(), &[][..]),
        (Some(Fault::RetryAfter(status, when)), ..) => {
            (status, format!("Retry-After: {when}\r\n"), &[][..])
        }
        (Some(Fault::RateLimit(limit)), ..) => (429, format!("RateLimit: {limit}\r\n"), &[][..]),
        (Some(Fault::Redirect), ..) => {
            (302, format!("Location: /moved{}\r\n", head.split(' ').nth(1).unwrap()), &[][..])
        }
        (_, None, _) => (404, String::new(), &[][..]),
        (Some(Fault::IgnoreRange), Some(file), _) | (_, Some(file), None) => {
            (200, String::new(), &file[..])
        }
        (_, Some(file), Some(first)) if first < file.len() => {
            let range =
                format!("Content-Range: bytes {first}-{}/{}\r\n", file.len() - 1, file.len());
            (206, range, &file[first..])
        }
        (_, Some(file), Some(_)) => {
            (416, format!("Content-Range: bytes */{}\r\n", file.len()), &[][..])
        }
    };
    let length = body.len();
    write!(
        stream,
        "HTTP/1.1 {status} -\r\n{header}Content-Length: {length}\r\nConnection: close\r\n\r\n"
    )?;
    let sent = if let Some(Fault::CutAfter(sent)) = fault { sent.min(length) } else { length };
    stream.write_all(&body[..sent])
}

/// Stored without compression, so that a test can find and damage a file's bytes.
pub fn zip(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    for (name, bytes) in files {
        zip.start_file(*name, options).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}
