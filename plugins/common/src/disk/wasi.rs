use std::io::{self, ErrorKind};
use std::path::Path;

use wasip2::filesystem::preopens;
use wasip2::filesystem::types::{
    Descriptor, DescriptorFlags, DescriptorType, ErrorCode, OpenFlags, PathFlags,
};

use super::{Entry, File, Kind};

/// An open directory.
pub struct Dir(Descriptor);

impl Dir {
    /// Opens the directory at an absolute path.
    pub fn open(path: &Path) -> io::Result<Self> {
        open_from_root(path, OpenFlags::DIRECTORY).map(Self)
    }

    /// Opens a directory in this one.
    pub fn dir(&self, name: &str) -> io::Result<Self> {
        open(&self.0, name, OpenFlags::DIRECTORY).map(Self)
    }

    /// Opens a file in this directory.
    pub fn file(&self, name: &str) -> io::Result<File> {
        open(&self.0, name, OpenFlags::empty())
            .map(Handle)
            .map(File::new)
    }

    pub(super) fn unsorted_entries(&self) -> io::Result<Vec<Entry>> {
        let stream = self.0.read_directory().map_err(io_error)?;
        let mut entries = Vec::new();
        loop {
            match stream.read_directory_entry() {
                Ok(Some(entry)) => entries.push(Entry {
                    name: entry.name,
                    kind: kind(entry.type_),
                }),
                Ok(None) => return Ok(entries),
                Err(ErrorCode::IllegalByteSequence) => {}
                Err(code) => return Err(io_error(code)),
            }
        }
    }
}

pub struct Handle(Descriptor);

impl Handle {
    pub fn open(path: &Path) -> io::Result<Self> {
        open_from_root(path, OpenFlags::empty()).map(Self)
    }

    /// Up to `length` bytes, and whether the file ends with them.
    pub fn read(&self, length: u64, offset: u64) -> io::Result<(Vec<u8>, bool)> {
        self.0.read(length, offset).map_err(io_error)
    }
}

fn open_from_root(path: &Path, flags: OpenFlags) -> io::Result<Descriptor> {
    let (root, _) = preopens::get_directories()
        .pop()
        .ok_or(ErrorKind::PermissionDenied)?;
    match path.to_string_lossy().trim_start_matches('/') {
        "" => open(&root, ".", flags),
        relative => open(&root, relative, flags),
    }
}

fn open(dir: &Descriptor, path: &str, flags: OpenFlags) -> io::Result<Descriptor> {
    dir.open_at(
        PathFlags::SYMLINK_FOLLOW,
        path,
        flags,
        DescriptorFlags::READ,
    )
    .map_err(io_error)
}

fn kind(kind: DescriptorType) -> Kind {
    match kind {
        DescriptorType::RegularFile => Kind::File,
        DescriptorType::Directory => Kind::Dir,
        _ => Kind::Other,
    }
}

fn io_error(code: ErrorCode) -> io::Error {
    match code {
        ErrorCode::NoEntry => ErrorKind::NotFound.into(),
        ErrorCode::Access | ErrorCode::NotPermitted => ErrorKind::PermissionDenied.into(),
        other => io::Error::other(other.name()),
    }
}
