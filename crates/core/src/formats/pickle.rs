//! Python's pickles, protocols 2 to 5, read as data: a call is recorded and never made.

use rustc_hash::FxHashMap;

use super::{Float, limits};
use crate::{Error, Result};

/// An object's index in the pickle's list of objects. With indexes, shared objects and cycles need
/// no copying and no recursion.
pub type Handle = usize;

pub enum Object<'a> {
    None,
    Bool(bool),
    Integer(i64),
    Float(f64),
    Text(&'a str),
    /// A `bytes` object, or a Python 2 string that is not UTF-8.
    Bytes(&'a [u8]),
    /// A tuple, list or set.
    Sequence(Vec<Handle>),
    /// A class or function, without its module.
    Global(&'a str),
    /// A dict, or what a call would return. `items` holds keys and values in turn.
    Instance {
        call: Option<(Handle, Handle)>,
        items: Vec<Handle>,
        state: Option<Handle>,
    },
    /// Something stored outside the pickle.
    Persistent(Handle),
    Opaque,
}

#[derive(Default)]
pub struct Pickle<'a> {
    objects: Vec<Object<'a>>,
    pub root: Handle,
}

impl<'a> Pickle<'a> {
    /// Reads one pickle and leaves `input` just after it.
    pub fn read(input: &mut &'a [u8]) -> Result<Self> {
        let mut machine = Machine { input, ..Machine::default() };
        for step in 1_usize.. {
            limits::PICKLE_STEPS.check(step)?;
            if machine.input.first() == Some(&b'.') {
                break;
            }
            machine
                .step()
                .ok_or_else(|| Error::damaged(format!("pickle instruction {step} is invalid")))?;
        }
        *input = &machine.input[1..];
        let root = machine.stack.pop().ok_or_else(|| Error::damaged("the pickle holds nothing"))?;
        Ok(Self { objects: machine.objects, root })
    }

    pub fn object(&self, handle: Handle) -> &Object<'a> {
        &self.objects[handle]
    }

    pub fn text(&self, handle: Handle) -> Option<&'a str> {
        match self.objects[handle] {
            Object::Text(text) | Object::Global(text) => Some(text),
            _ => None,
        }
    }

    pub fn count(&self, handle: Handle) -> Option<usize> {
        match self.objects[handle] {
            Object::Integer(number) => number.try_into().ok(),
            _ => None,
        }
    }

    pub fn sequence(&self, handle: Handle) -> Option<&[Handle]> {
        match &self.objects[handle] {
            Object::Sequence(items) => Some(items),
            _ => None,
        }
    }

    /// The name of the function that would make this object, and its arguments.
    pub fn call(&self, handle: Handle) -> Option<(&'a str, &[Handle])> {
        let Object::Instance { call: Some((function, arguments)), .. } = self.objects[handle]
        else {
            return None;
        };
        self.text(function).zip(self.sequence(arguments))
    }

    /// The value of a NumPy scalar, which is pickled as the call `scalar(dtype("f8"), bytes)`.
    pub fn numpy_scalar(&self, handle: Handle) -> Option<Object<'a>> {
        let ("scalar", &[dtype, data]) = self.call(handle)? else { return None };
        let bytes = match (self.object(data), self.call(data)) {
            (Object::Bytes(bytes), _) => bytes.to_vec(),
            (Object::Text(text), _) => text.as_bytes().to_vec(),
            // Protocol 2 has no bytes, so Python 3 writes `encode(text, "latin1")`.
            (_, Some(("encode", &[text, _]))) => {
                self.text(text)?.chars().map(|c| c as u8).collect()
            }
            _ => return None,
        };
        let float = |float: Float| Some(Object::Float(f64::from(*float.decode(&bytes).first()?)));
        match self.text(*self.call(dtype)?.1.first()?)? {
            "f8" => Some(Object::Float(f64::from_le_bytes(bytes.try_into().ok()?))),
            "f4" => float(Float::Single),
            "f2" => float(Float::Half),
            "b1" => Some(Object::Bool(bytes != [0])),
            "i1" | "i2" | "i4" | "i8" | "u8" => Some(integer(&bytes)),
            "u1" | "u2" | "u4" => Some(integer(&[&bytes[..], &[0]].concat())),
            _ => None,
        }
    }

    /// The keys and values of a dict, or else the attributes of an object.
    pub fn entries(&self, handle: Handle) -> &[[Handle; 2]] {
        let items = |handle: Handle| match &self.objects[handle] {
            Object::Instance { items, .. } => items.as_chunks().0,
            _ => &[],
        };
        match self.objects[handle] {
            Object::Instance { state: Some(state), .. } if items(handle).is_empty() => items(state),
            _ => items(handle),
        }
    }

    pub fn get(&self, handle: Handle, name: &str) -> Option<Handle> {
        self.entries(handle)
            .iter()
            .find(|[key, _]| self.text(*key) == Some(name))
            .map(|[_, value]| *value)
    }
}

#[derive(Default)]
struct Machine<'a> {
    input: &'a [u8],
    objects: Vec<Object<'a>>,
    stack: Vec<Handle>,
    marks: Vec<usize>,
    memo: FxHashMap<usize, Handle>,
}

impl<'a> Machine<'a> {
    /// Runs one instruction. Their names are in Python's `pickletools`.
    fn step(&mut self) -> Option<()> {
        let object = match self.take(1)?[0] {
            0x80 => return self.take(1).map(drop),
            0x95 => return self.take(8).map(drop),
            b'(' => {
                self.marks.push(self.stack.len());
                return Some(());
            }
            code @ (b'q' | b'r' | 0x94) => {
                let key = match code {
                    b'q' => self.unsigned(1)?,
                    b'r' => self.unsigned(4)?,
                    _ => self.memo.len(),
                };
                self.memo.insert(key, *self.stack.last()?);
                return Some(());
            }
            code @ (b'h' | b'j') => {
                let key = self.unsigned(if code == b'h' { 1 } else { 4 })?;
                self.stack.push(*self.memo.get(&key)?);
                return Some(());
            }
            b'a' => return self.pop(1).and_then(|items| self.extend(items)),
            b's' => return self.pop(2).and_then(|items| self.extend(items)),
            b'e' | b'u' | 0x90 => return self.pop_to_mark().and_then(|items| self.extend(items)),
            b'b' => {
                let built = self.stack.pop()?;
                if let Object::Instance { state, .. } = &mut self.objects[*self.stack.last()?] {
                    *state = Some(built);
                }
                return Some(());
            }
            b'N' => Object::None,
            code @ (0x88 | 0x89) => Object::Bool(code == 0x88),
            b'K' => Object::Integer(self.unsigned(1)? as i64),
            b'M' => Object::Integer(self.unsigned(2)? as i64),
            b'J' => integer(self.take(4)?),
            0x8a => integer(self.counted(1)?),
            b'G' => Object::Float(f64::from_be_bytes(self.take(8)?.try_into().ok()?)),
            b'U' | 0x8c => text(self.counted(1)?),
            b'T' | b'X' => text(self.counted(4)?),
            b'C' => Object::Bytes(self.counted(1)?),
            b'B' => Object::Bytes(self.counted(4)?),
            0x8b => self.counted(4).map(|_| Object::Opaque)?,
            0x8d | 0x8e | 0x96 => self.counted(8).map(|_| Object::Opaque)?,
            b')' | b']' | 0x8f => Object::Sequence(Vec::new()),
            code @ 0x85..=0x87 => Object::Sequence(self.pop(usize::from(code - 0x84))?),
            b't' | b'l' | 0x91 => Object::Sequence(self.pop_to_mark()?),
            b'}' => Object::Instance { call: None, items: Vec::new(), state: None },
            b'c' => self.line().and_then(|_module| self.line()).map(Object::Global)?,
            0x93 => match self.pop(2).map(|names| &self.objects[names[1]])? {
                Object::Text(name) => Object::Global(name),
                _ => return None,
            },
            code @ (b'R' | 0x81 | 0x92) => {
                let parts = self.pop(if code == 0x92 { 3 } else { 2 })?;
                Object::Instance {
                    call: Some((parts[0], parts[1])),
                    items: Vec::new(),
                    state: None,
                }
            }
            b'Q' => Object::Persistent(self.stack.pop()?),
            _ => return None,
        };
        self.stack.push(self.objects.len());
        self.objects.push(object);
        Some(())
    }

    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.input.split_off(..length)
    }

    fn unsigned(&mut self, size: usize) -> Option<usize> {
        let bytes = self.take(size)?.iter().rev();
        bytes.fold(0, |number, &byte| number << 8 | u64::from(byte)).try_into().ok()
    }

    /// Bytes that follow their length, which takes `size` bytes.
    fn counted(&mut self, size: usize) -> Option<&'a [u8]> {
        let length = self.unsigned(size)?;
        self.take(length)
    }

    fn line(&mut self) -> Option<&'a str> {
        let length = memchr::memchr(b'\n', self.input)?;
        str::from_utf8(&self.take(length + 1)?[..length]).ok()
    }

    fn pop(&mut self, count: usize) -> Option<Vec<Handle>> {
        Some(self.stack.split_off(self.stack.len().checked_sub(count)?))
    }

    fn pop_to_mark(&mut self) -> Option<Vec<Handle>> {
        let mark = self.marks.pop()?;
        self.pop(self.stack.len().checked_sub(mark)?)
    }

    fn extend(&mut self, added: Vec<Handle>) -> Option<()> {
        match &mut self.objects[*self.stack.last()?] {
            Object::Sequence(items) | Object::Instance { items, .. } => items.extend(added),
            _ => return None,
        }
        Some(())
    }
}

fn text(bytes: &[u8]) -> Object<'_> {
    str::from_utf8(bytes).map_or(Object::Bytes(bytes), Object::Text)
}

/// Little-endian two's complement of any length.
fn integer(bytes: &[u8]) -> Object<'static> {
    let sign = if bytes.last().is_some_and(|&byte| byte >= 0x80) { -1 } else { 0 };
    match bytes.len() {
        0..=8 => Object::Integer(
            bytes.iter().rev().fold(sign, |number, &byte| number << 8 | i64::from(byte)),
        ),
        _ => Object::Opaque,
    }
}
