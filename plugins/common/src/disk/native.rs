use std::fs;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use super::{Entry, File, Kind};

/// An open directory.
pub struct Dir(PathBuf);

impl Dir {
    /// Opens the directory at an absolute path.
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self(path.to_owned()))
    }

    /// Opens a directory in this one.
    pub fn dir(&self, name: &str) -> io::Result<Self> {
        Self::open(&self.0.join(name))
    }

    /// Opens a file in this directory.
    pub fn file(&self, name: &str) -> io::Result<File> {
        File::open(&self.0.join(name))
    }

    pub(super) fn unsorted_entries(&self) -> io::Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for entry in self.0.read_dir()? {
            let entry = entry?;
            let kind = match entry.file_type()? {
                kind if kind.is_file() => Kind::File,
                kind if kind.is_dir() => Kind::Dir,
                _ => Kind::Other,
            };
            entries.extend(
                entry
                    .file_name()
                    .into_string()
                    .map(|name| Entry { name, kind }),
            );
        }
        Ok(entries)
    }
}

pub struct Handle(fs::File);

impl Handle {
    pub fn open(path: &Path) -> io::Result<Self> {
        fs::File::open(path).map(Self)
    }

    /// Up to `length` bytes, and whether the file ends with them.
    pub fn read(&self, length: u64, offset: u64) -> io::Result<(Vec<u8>, bool)> {
        let (mut file, mut bytes) = (&self.0, Vec::new());
        file.seek(SeekFrom::Start(offset))?;
        let filled = file.take(length).read_to_end(&mut bytes)?;
        Ok((bytes, (filled as u64) < length))
    }
}
