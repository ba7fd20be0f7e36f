//! Reads the tensors of a Hugging Face model, one at a time, from its safetensors files.
//!
//! The files are not mapped. Each tensor is copied into the layout of its layer, and mapped pages
//! would count as memory a second time.

use std::{
    fs::File,
    io::{Read, Seek, SeekFrom},
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use boustro_ops::HostTensor;
use candle_core::WithDType;
use half::{bf16, f16};
use safetensors::{
    Dtype,
    tensor::{Metadata, TensorInfo},
};
use sha2::{Digest, Sha256};

use crate::{Error, InFile, Result, files::disk, formats::limits};

/// How much of each tensor goes into a digest.
const SAMPLE_BYTES: usize = 4096;

pub struct WeightFiles(Vec<Shard>);

struct Shard {
    path: PathBuf,
    file: Mutex<File>,
    header: Metadata,
    data_start: u64,
}

impl WeightFiles {
    /// There must be at least one path.
    pub(super) fn open(paths: &[PathBuf]) -> Result<Self> {
        let shards = paths.iter().map(|path| Shard::open(path).in_file(path));
        shards.collect::<Result<_>>().map(Self)
    }

    pub fn contains(&self, name: &str) -> bool {
        self.locate(name).is_ok()
    }

    /// The tensor in its stored type: F32, F16 or BF16.
    pub fn get(&self, name: &str, shape: &[usize]) -> Result<HostTensor> {
        let (shard, info) = self.locate(name)?;
        match info.dtype {
            _ if info.shape != shape => {
                Err(misfit(&format!("{name} has the shape {:?}, not {shape:?}", info.shape)))
            }
            Dtype::F32 => shard.tensor::<f32>(info),
            Dtype::F16 => shard.tensor::<f16>(info),
            Dtype::BF16 => shard.tensor::<bf16>(info),
            other => Err(Error::new(
                format!("{name} is stored as {other:?}, which Boustro does not read"),
                "Use a copy of the model that is not quantised",
            )),
        }
        .in_file(&shard.path)
    }

    /// A hash of the `wanted` tensors, which differs between models and changes with training. It
    /// reads only the start of each tensor, so it takes milliseconds.
    pub fn digest(&self, wanted: impl Fn(&str) -> bool) -> Result<[u8; 32]> {
        let names = self.0.iter().flat_map(|shard| shard.header.tensors().into_keys());
        let mut names: Vec<_> = names.filter(|name| wanted(name)).collect();
        names.sort();
        let mut hash = Sha256::new();
        for name in names {
            let (shard, info) = self.locate(&name)?;
            let mut sample = vec![0; SAMPLE_BYTES.min(info.data_offsets.1 - info.data_offsets.0)];
            shard.read(info, &mut sample).in_file(&shard.path)?;
            hash.update(sample);
        }
        Ok(hash.finalize().into())
    }

    fn locate(&self, name: &str) -> Result<(&Shard, &TensorInfo)> {
        let found = self.0.iter().find_map(|shard| Some((shard, shard.header.info(name)?)));
        found.ok_or_else(|| misfit(&format!("there is no tensor {name}")).in_file(&self.0[0].path))
    }
}

impl Shard {
    fn open(path: &Path) -> Result<Self> {
        let (mut file, mut start) = (disk::open(path)?, [0; 8]);
        file.read_exact(&mut start)?;
        if &start == b"version " {
            return Err(Error::new(
                "this is a Git LFS pointer, not the weights",
                "Run `git lfs pull` in its folder",
            ));
        }
        let (header_bytes, file_bytes) = (u64::from_le_bytes(start), file.metadata()?.len());
        if header_bytes > file_bytes.min(limits::HEADER_BYTES.most as u64) {
            return Err(Error::damaged("it has no safetensors header"));
        }
        let mut header = vec![0; header_bytes as usize];
        file.read_exact(&mut header)?;
        let header: Metadata = serde_json::from_slice(&header).map_err(Error::damaged)?;
        let data_start = 8 + header_bytes;
        let expected = data_start.saturating_add(header.data_len() as u64);
        if file_bytes != expected {
            return Err(Error::damaged(format!("it has {file_bytes} bytes, not {expected}")));
        }
        Ok(Self { path: path.to_owned(), file: Mutex::new(file), header, data_start })
    }

    fn tensor<T: WithDType + bytemuck::Pod>(&self, info: &TensorInfo) -> Result<HostTensor> {
        let mut values = vec![T::zeroed(); info.shape.iter().product()];
        self.read(info, bytemuck::cast_slice_mut(&mut values))?;
        Ok(HostTensor::from_vec(values, &info.shape[..], &candle_core::Device::Cpu)?)
    }

    /// Fills `bytes` from the tensor's start.
    fn read(&self, info: &TensorInfo, bytes: &mut [u8]) -> Result<()> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.data_start + info.data_offsets.0 as u64))?;
        Ok(file.read_exact(bytes)?)
    }
}

fn misfit(cause: &str) -> Error {
    Error::new(
        format!("the weights do not fit the model's config.json: {cause}"),
        "Download or save the model again",
    )
}
