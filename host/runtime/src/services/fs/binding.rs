//! `wasi:filesystem`, bound to the call's [`View`]. The view makes every decision, and this module
//! only translates.

use std::any::Any;
use std::io::ErrorKind;
use std::path::Path;

use toolpen_files::{DirEntry, Error, File, View};
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi::p2::bindings::filesystem::preopens;
use wasmtime_wasi::p2::bindings::filesystem::types::ErrorCode;
use wasmtime_wasi::p2::bindings::sync::filesystem::types;
use wasmtime_wasi::p2::{FsError, FsResult};

use super::{CallFiles, descriptor};
use crate::services::Guest;
use crate::services::context::{GetView, HasView, OpenPermit, ServiceView, retyped};

/// What stands behind a guest's descriptor.
pub(super) enum OpenDescriptor {
    Directory(Box<Path>),
    File {
        file: File,
        permit: OpenPermit,
        flags: types::DescriptorFlags,
    },
}

/// What stands behind a guest's stream of directory entries.
pub(super) struct DirectoryStream {
    /// The bytes that the whole listing takes.
    pub weight: usize,
    pub rest: std::vec::IntoIter<DirEntry>,
    pub _permit: OpenPermit,
}

pub(in crate::services) fn add_to_linker(
    linker: &mut Linker<Guest>,
    view: GetView<CallFiles>,
) -> wasmtime::Result<()> {
    // These are the blocking bindings. The view answers at once, so a future would only add cost.
    types::add_to_linker::<_, HasView<CallFiles>>(linker, view)?;
    preopens::add_to_linker::<_, HasView<CallFiles>>(linker, view)
}

/// The bytes that the host holds for a handle, if it is a directory's listing.
pub(in crate::services) fn handle_weight(entry: &dyn Any) -> Option<usize> {
    entry
        .downcast_ref::<DirectoryStream>()
        .map(|entries| entries.weight)
}

pub(super) fn guest_error(error: Error) -> FsError {
    match error {
        Error::Refused => ErrorCode::Access.into(),
        // Wasmtime's own conversion lacks these two. Programs answer the first by copying instead.
        Error::Io(error) if error.kind() == ErrorKind::CrossesDevices => {
            ErrorCode::CrossDevice.into()
        }
        Error::Io(error) if error.kind() == ErrorKind::QuotaExceeded => ErrorCode::Quota.into(),
        Error::Io(error) => ErrorCode::from(error).into(),
    }
}

impl ServiceView<'_, CallFiles> {
    pub(super) fn descriptor(
        &self,
        descriptor: &Resource<types::Descriptor>,
    ) -> FsResult<&OpenDescriptor> {
        Ok(self.context.table.get(&retyped(descriptor))?)
    }

    pub(super) fn file(
        &self,
        descriptor: &Resource<types::Descriptor>,
    ) -> FsResult<(&File, &OpenPermit)> {
        match self.descriptor(descriptor)? {
            OpenDescriptor::File { file, permit, .. } => Ok((file, permit)),
            OpenDescriptor::Directory(_) => Err(ErrorCode::IsDirectory.into()),
        }
    }

    /// Runs `operation` on the view, with the path of a directory descriptor.
    pub(super) fn in_directory<T>(
        &mut self,
        directory: &Resource<types::Descriptor>,
        operation: impl FnOnce(&mut View, &Path) -> Result<T, Error>,
    ) -> FsResult<T> {
        match self.context.table.get(&retyped(directory))? {
            OpenDescriptor::Directory(base) => {
                operation(&mut self.service.view, base).map_err(guest_error)
            }
            OpenDescriptor::File { .. } => Err(ErrorCode::NotDirectory.into()),
        }
    }

    pub(super) fn acquire_permit(&mut self) -> FsResult<OpenPermit> {
        self.open.acquire().ok_or_else(|| ErrorCode::Quota.into())
    }
}

impl preopens::Host for ServiceView<'_, CallFiles> {
    fn get_directories(&mut self) -> wasmtime::Result<Vec<(Resource<types::Descriptor>, String)>> {
        let preopens = self
            .service
            .preopens
            .clone()
            .unwrap_or_else(|| vec![("/".into(), "/".into())]);

        let mut directories = Vec::with_capacity(preopens.len());
        for (path, name) in preopens {
            let handle = self
                .context
                .table
                .push(OpenDescriptor::Directory(path.into()))?;
            directories.push((retyped(&handle), name));
        }

        Ok(directories)
    }
}

impl types::Host for ServiceView<'_, CallFiles> {
    fn convert_error_code(&mut self, error: FsError) -> wasmtime::Result<types::ErrorCode> {
        error.downcast().map(Into::into)
    }

    fn filesystem_error_code(
        &mut self,
        error: Resource<wasmtime::Error>,
    ) -> wasmtime::Result<Option<types::ErrorCode>> {
        let error = self.context.table.get(&error)?;
        Ok(error.downcast_ref::<ErrorCode>().map(|&code| code.into()))
    }
}

impl types::HostDirectoryEntryStream for ServiceView<'_, CallFiles> {
    fn read_directory_entry(
        &mut self,
        stream: Resource<types::DirectoryEntryStream>,
    ) -> FsResult<Option<types::DirectoryEntry>> {
        let entries: &mut DirectoryStream = self.context.table.get_mut(&retyped(&stream))?;
        Ok(entries.rest.next().map(|entry| types::DirectoryEntry {
            type_: descriptor::type_of(entry.kind),
            name: entry.name,
        }))
    }

    fn drop(&mut self, stream: Resource<types::DirectoryEntryStream>) -> wasmtime::Result<()> {
        self.context
            .table
            .delete::<DirectoryStream>(retyped(&stream))?;
        Ok(())
    }
}
