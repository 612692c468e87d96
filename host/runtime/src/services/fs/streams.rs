//! Streams over an open file.

use bytes::Bytes;
use toolpen_files::{Error, File};
use wasmtime_wasi::p2::{InputStream, OutputStream, Pollable, StreamError, StreamResult};

use super::binding::guest_error;
use crate::services::context::OpenPermit;

/// The most that one read or write moves, whatever the guest asks for.
const MAX_CHUNK: usize = 1 << 20;

pub(super) struct Reader {
    pub file: File,
    pub offset: u64,
    pub _permit: OpenPermit,
}

pub(super) struct Writer {
    pub file: File,
    /// Where the next bytes go. With none, they go at the end.
    pub offset: Option<u64>,
    pub _permit: OpenPermit,
}

/// Reads up to `length` bytes, and says whether the file ends with them.
pub(super) fn read(file: &File, length: usize, offset: u64) -> Result<(Vec<u8>, bool), Error> {
    let length = length.min(MAX_CHUNK);
    let bytes = file.read(length, offset)?;
    let at_end = bytes.len() < length;
    Ok((bytes, at_end))
}

fn stream_error(error: Error) -> StreamError {
    match guest_error(error).downcast() {
        Ok(code) => StreamError::LastOperationFailed(code.into()),
        Err(trap) => StreamError::Trap(trap),
    }
}

impl InputStream for Reader {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        let (bytes, at_end) = read(&self.file, size, self.offset).map_err(stream_error)?;
        if bytes.is_empty() && at_end {
            return Err(StreamError::Closed);
        }

        self.offset += bytes.len() as u64;
        Ok(bytes.into())
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Reader {
    async fn ready(&mut self) {}
}

impl OutputStream for Writer {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let written = match self.offset {
            Some(offset) => self.file.write_at(&bytes, offset),
            None => self.file.append(&bytes),
        };
        if let Some(offset) = &mut self.offset {
            *offset = offset.saturating_add(bytes.len() as u64);
        }

        written.map_err(stream_error)
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(MAX_CHUNK)
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Writer {
    async fn ready(&mut self) {}
}
