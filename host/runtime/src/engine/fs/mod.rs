//! `wasi:filesystem`, bound to the call's [`View`]. Every decision is the view's; this only translates.

mod descriptor;
mod streams;

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use toolpen_files::{DirEntry, Error, File, View};
use toolpen_policy::Capability;
use wasmtime::component::{HasSelf, Linker, Resource};
use wasmtime_wasi::p2::bindings::filesystem::preopens;
use wasmtime_wasi::p2::bindings::filesystem::types::ErrorCode;
use wasmtime_wasi::p2::bindings::sync::filesystem::types;
use wasmtime_wasi::p2::{FsError, FsResult};

use super::guest::Guest;
use super::open::{Held, retyped};

/// What stands behind a guest's descriptor.
enum Node {
    Directory(Box<Path>),
    File {
        file: File,
        held: Held,
        flags: types::DescriptorFlags,
    },
}

pub(super) struct Entries {
    pub weight: usize,
    rest: std::vec::IntoIter<DirEntry>,
    _held: Held,
}

pub(super) fn add_to_linker(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    // The blocking bindings: the view answers at once, and a future per call would only add to its cost.
    types::add_to_linker::<_, HasSelf<_>>(linker, Guest::in_time)?;
    preopens::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)
}

fn guest_error(error: Error) -> FsError {
    match error {
        Error::Refused => ErrorCode::Access.into(),
        // Wasmtime's table lacks these two. Programs answer the first by copying instead.
        Error::Io(error) if error.kind() == ErrorKind::CrossesDevices => {
            ErrorCode::CrossDevice.into()
        }
        Error::Io(error) if error.kind() == ErrorKind::QuotaExceeded => ErrorCode::Quota.into(),
        Error::Io(error) => ErrorCode::from(error).into(),
    }
}

impl Guest {
    fn node(&self, descriptor: &Resource<types::Descriptor>) -> FsResult<&Node> {
        Ok(self.table.get(&retyped(descriptor))?)
    }

    fn file(&self, descriptor: &Resource<types::Descriptor>) -> FsResult<(&File, &Held)> {
        match self.node(descriptor)? {
            Node::File { file, held, .. } => Ok((file, held)),
            Node::Directory(_) => Err(ErrorCode::IsDirectory.into()),
        }
    }

    /// Runs `operation` on the view, with the path of a directory descriptor.
    fn at<T>(
        &mut self,
        directory: &Resource<types::Descriptor>,
        operation: impl FnOnce(&mut View, &Path) -> Result<T, Error>,
    ) -> FsResult<T> {
        match self.table.get(&retyped(directory))? {
            Node::Directory(base) => operation(&mut self.view, base).map_err(guest_error),
            Node::File { .. } => Err(ErrorCode::NotDirectory.into()),
        }
    }

    fn hold(&mut self) -> FsResult<Held> {
        self.open.hold().ok_or_else(|| ErrorCode::Quota.into())
    }
}

impl preopens::Host for Guest {
    fn get_directories(&mut self) -> wasmtime::Result<Vec<(Resource<types::Descriptor>, String)>> {
        let preopens = self
            .preopens
            .clone()
            .unwrap_or_else(|| vec![("/".into(), "/".into())]);
        preopens
            .into_iter()
            .map(|(path, name)| {
                Ok((
                    retyped(&self.table.push(Node::Directory(path.into()))?),
                    name,
                ))
            })
            .collect()
    }
}

/// A foreign guest cannot be made to change directory, so its root is the workspace. What it was granted
/// elsewhere, and the workspace itself, it also finds by their absolute names. The view still judges every path.
pub(super) fn foreign_preopens(
    workspace: Option<&Path>,
    allowed: &[Capability],
) -> Vec<(PathBuf, String)> {
    let root = workspace.unwrap_or(Path::new("/"));
    let granted = allowed.iter().filter_map(|capability| match capability {
        Capability::Read(path) | Capability::Write(path) if !path.starts_with(root) => {
            path.ancestors().find(|path| path.is_dir())
        }
        _ => None,
    });
    // To the guest `app/x` and `/app/x` are one path. Where the workspace has an `app`, that is the one it means.
    let is_unambiguous = |path: &&Path| {
        path.strip_prefix("/")
            .is_ok_and(|relative| !root.join(relative).exists())
    };
    let by_name: BTreeSet<_> = granted.chain([root]).filter(is_unambiguous).collect();
    let by_name = by_name
        .into_iter()
        .map(|path| (path.into(), path.to_string_lossy().into()));
    [(root.into(), "/".into())]
        .into_iter()
        .chain(by_name)
        .collect()
}

impl types::Host for Guest {
    fn convert_error_code(&mut self, error: FsError) -> wasmtime::Result<types::ErrorCode> {
        error.downcast().map(Into::into)
    }

    fn filesystem_error_code(
        &mut self,
        error: Resource<wasmtime::Error>,
    ) -> wasmtime::Result<Option<types::ErrorCode>> {
        Ok(self
            .table
            .get(&error)?
            .downcast_ref::<ErrorCode>()
            .map(|&code| code.into()))
    }
}

impl types::HostDirectoryEntryStream for Guest {
    fn read_directory_entry(
        &mut self,
        stream: Resource<types::DirectoryEntryStream>,
    ) -> FsResult<Option<types::DirectoryEntry>> {
        let entries: &mut Entries = self.table.get_mut(&retyped(&stream))?;
        Ok(entries.rest.next().map(|entry| types::DirectoryEntry {
            type_: descriptor::type_of(entry.kind),
            name: entry.name,
        }))
    }

    fn drop(&mut self, stream: Resource<types::DirectoryEntryStream>) -> wasmtime::Result<()> {
        self.table.delete::<Entries>(retyped(&stream))?;
        Ok(())
    }
}
