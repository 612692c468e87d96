use std::io::{self, Cursor, Read};
use std::path::Path;

use super::platform::Handle;

/// Most files fit in the first read. Later ones double, for the files that do not.
const FIRST_READ: u64 = 64 << 10;
const LARGEST_READ: u64 = 256 << 10;

/// A file that is open for reading.
pub struct File {
    handle: Handle,
    chunk: Cursor<Vec<u8>>,
    offset: u64,
    ended: bool,
}

impl File {
    /// Opens the file at an absolute path.
    pub fn open(path: &Path) -> io::Result<Self> {
        Handle::open(path).map(Self::new)
    }

    pub(super) fn new(handle: Handle) -> Self {
        Self {
            handle,
            chunk: Cursor::default(),
            offset: 0,
            ended: false,
        }
    }

    /// All that is left of the file, if one read brings it. Nothing is consumed.
    pub fn peek_rest(&mut self) -> io::Result<Option<&[u8]>> {
        self.fill(LARGEST_READ)?;
        Ok(self
            .ended
            .then(|| &self.chunk.get_ref()[self.chunk.position() as usize..]))
    }

    fn fill(&mut self, length: u64) -> io::Result<()> {
        if self.chunk.position() == self.chunk.get_ref().len() as u64 && !self.ended {
            let (bytes, ended) = self.handle.read(length, self.offset)?;
            self.offset += bytes.len() as u64;
            self.ended = ended;
            self.chunk = Cursor::new(bytes);
        }
        Ok(())
    }
}

impl Read for File {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill(self.offset.clamp(FIRST_READ, LARGEST_READ))?;
        self.chunk.read(buffer)
    }
}
