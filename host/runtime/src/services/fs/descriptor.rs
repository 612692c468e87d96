//! The methods of a `wasi:filesystem` descriptor.

use std::time::{Duration, SystemTime};

use toolpen_files::{File, Kind, Metadata, OpenOptions, Opened, Times};
use wasmtime::component::Resource;
use wasmtime_wasi::p2::bindings::clocks::wall_clock::Datetime;
use wasmtime_wasi::p2::bindings::filesystem::types::ErrorCode;
use wasmtime_wasi::p2::bindings::sync::filesystem::types::{
    self, Advice, DescriptorFlags, DescriptorStat, DescriptorType, MetadataHashValue, NewTimestamp,
    OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, FsResult};

use super::CallFiles;
use super::binding::{DirectoryStream, OpenDescriptor, guest_error};
use super::streams::{self, Reader, Writer};
use crate::services::context::{OpenPermit, ServiceView, retyped};

type Handle = Resource<types::Descriptor>;

pub(super) fn type_of(kind: Kind) -> DescriptorType {
    match kind {
        Kind::File => DescriptorType::RegularFile,
        Kind::Directory => DescriptorType::Directory,
        Kind::Link => DescriptorType::SymbolicLink,
        Kind::Other => DescriptorType::Unknown,
    }
}

fn stat_of(metadata: Metadata) -> DescriptorStat {
    let datetime = |time: Option<SystemTime>| {
        let since_1970 = time?.duration_since(SystemTime::UNIX_EPOCH).ok()?;
        Some(Datetime {
            seconds: since_1970.as_secs(),
            nanoseconds: since_1970.subsec_nanos(),
        })
    };
    let modified = datetime(metadata.modified);

    DescriptorStat {
        type_: type_of(metadata.kind),
        link_count: 1,
        size: metadata.len,
        data_access_timestamp: datetime(metadata.accessed),
        data_modification_timestamp: modified,
        status_change_timestamp: modified,
    }
}

fn times_of(accessed: NewTimestamp, modified: NewTimestamp) -> FsResult<Times> {
    Ok(Times {
        accessed: time_of(accessed)?,
        modified: time_of(modified)?,
    })
}

fn time_of(timestamp: NewTimestamp) -> FsResult<Option<SystemTime>> {
    let datetime = match timestamp {
        NewTimestamp::NoChange => return Ok(None),
        NewTimestamp::Now => return Ok(Some(SystemTime::now())),
        NewTimestamp::Timestamp(datetime) => datetime,
    };

    let since_1970 = Duration::from_secs(datetime.seconds)
        .saturating_add(Duration::from_nanos(datetime.nanoseconds.into()));
    let time = SystemTime::UNIX_EPOCH
        .checked_add(since_1970)
        .ok_or(ErrorCode::Overflow)?;
    Ok(Some(time))
}

fn hash_of(metadata: Metadata) -> MetadataHashValue {
    MetadataHashValue {
        lower: metadata.identity,
        upper: 0,
    }
}

impl ServiceView<'_, CallFiles> {
    fn metadata(&mut self, handle: &Handle) -> FsResult<Metadata> {
        match self.descriptor(handle)? {
            OpenDescriptor::File { file, .. } => file.metadata().map_err(guest_error),
            OpenDescriptor::Directory(_) => self.metadata_at(handle, PathFlags::empty(), "."),
        }
    }

    fn metadata_at(&mut self, handle: &Handle, flags: PathFlags, path: &str) -> FsResult<Metadata> {
        self.in_directory(handle, |view, base| {
            view.metadata(base, path, flags.contains(PathFlags::SYMLINK_FOLLOW))
        })
    }

    fn readable(&self, handle: &Handle) -> FsResult<(&File, &OpenPermit)> {
        match self.descriptor(handle)? {
            OpenDescriptor::File { flags, .. } if !flags.contains(DescriptorFlags::READ) => {
                Err(ErrorCode::BadDescriptor.into())
            }
            _ => self.file(handle),
        }
    }

    fn writer(
        &mut self,
        handle: &Handle,
        offset: Option<u64>,
    ) -> FsResult<Resource<DynOutputStream>> {
        let (file, permit) = self.file(handle)?;
        if !file.is_writable() {
            return Err(ErrorCode::BadDescriptor.into());
        }

        let writer: DynOutputStream = Box::new(Writer {
            file: file.clone(),
            offset,
            _permit: permit.clone(),
        });
        Ok(self.context.table.push(writer)?)
    }

    fn refuse_write(&mut self, handle: &Handle, path: &str) -> FsResult<()> {
        self.in_directory(handle, |view, base| Err(view.refuse_write(base, path)))
    }
}

impl types::HostDescriptor for ServiceView<'_, CallFiles> {
    fn open_at(
        &mut self,
        handle: Handle,
        path_flags: PathFlags,
        path: String,
        open: OpenFlags,
        flags: DescriptorFlags,
    ) -> FsResult<Handle> {
        let options = OpenOptions {
            follow: path_flags.contains(PathFlags::SYMLINK_FOLLOW),
            directory: open.contains(OpenFlags::DIRECTORY),
            write: flags.contains(DescriptorFlags::WRITE),
            create: open.contains(OpenFlags::CREATE),
            exclusive: open.contains(OpenFlags::EXCLUSIVE),
            truncate: open.contains(OpenFlags::TRUNCATE),
        };

        let permit = self.acquire_permit()?;
        let descriptor =
            match self.in_directory(&handle, |view, base| view.open(base, &path, options))? {
                Opened::Directory(path) => OpenDescriptor::Directory(path.into()),
                Opened::File(file) if options.write => OpenDescriptor::File {
                    file,
                    permit,
                    flags,
                },
                Opened::File(file) => OpenDescriptor::File {
                    file,
                    permit,
                    flags: flags | DescriptorFlags::READ,
                },
            };

        Ok(retyped(&self.context.table.push(descriptor)?))
    }

    fn drop(&mut self, handle: Handle) -> wasmtime::Result<()> {
        self.context
            .table
            .delete::<OpenDescriptor>(retyped(&handle))?;
        Ok(())
    }

    fn read(&mut self, handle: Handle, length: u64, offset: u64) -> FsResult<(Vec<u8>, bool)> {
        let wanted = usize::try_from(length).unwrap_or(usize::MAX);
        let (file, _) = self.readable(&handle)?;
        streams::read(file, wanted, offset).map_err(guest_error)
    }

    fn read_via_stream(
        &mut self,
        handle: Handle,
        offset: u64,
    ) -> FsResult<Resource<DynInputStream>> {
        let (file, permit) = self.readable(&handle)?;
        let reader: DynInputStream = Box::new(Reader {
            file: file.clone(),
            offset,
            _permit: permit.clone(),
        });
        Ok(self.context.table.push(reader)?)
    }

    fn read_directory(
        &mut self,
        handle: Handle,
    ) -> FsResult<Resource<types::DirectoryEntryStream>> {
        let permit = self.acquire_permit()?;
        let entries = self.in_directory(&handle, |view, directory| view.read_dir(directory))?;

        let weight = entries
            .iter()
            .map(|entry| size_of_val(entry) + entry.name.len())
            .sum();
        let stream = self.context.table.push(DirectoryStream {
            weight,
            rest: entries.into_iter(),
            _permit: permit,
        })?;
        self.context.weigh_handles();

        Ok(retyped(&stream))
    }

    fn readlink_at(&mut self, handle: Handle, path: String) -> FsResult<String> {
        let target = self.in_directory(&handle, |view, base| view.read_link(base, &path))?;
        target
            .into_os_string()
            .into_string()
            .map_err(|_| ErrorCode::IllegalByteSequence.into())
    }

    fn get_flags(&mut self, handle: Handle) -> FsResult<DescriptorFlags> {
        Ok(match self.descriptor(&handle)? {
            // Every directory claims to be writable. The guest's library would otherwise refuse
            // writes itself, and the host would not hear of them.
            OpenDescriptor::Directory(_) => {
                DescriptorFlags::READ | DescriptorFlags::MUTATE_DIRECTORY
            }
            OpenDescriptor::File { flags, .. } => *flags,
        })
    }

    fn get_type(&mut self, handle: Handle) -> FsResult<DescriptorType> {
        Ok(match self.descriptor(&handle)? {
            OpenDescriptor::Directory(_) => DescriptorType::Directory,
            OpenDescriptor::File { .. } => DescriptorType::RegularFile,
        })
    }

    fn stat(&mut self, handle: Handle) -> FsResult<DescriptorStat> {
        self.metadata(&handle).map(stat_of)
    }

    fn stat_at(
        &mut self,
        handle: Handle,
        flags: PathFlags,
        path: String,
    ) -> FsResult<DescriptorStat> {
        self.metadata_at(&handle, flags, &path).map(stat_of)
    }

    fn metadata_hash(&mut self, handle: Handle) -> FsResult<MetadataHashValue> {
        self.metadata(&handle).map(hash_of)
    }

    fn metadata_hash_at(
        &mut self,
        handle: Handle,
        flags: PathFlags,
        path: String,
    ) -> FsResult<MetadataHashValue> {
        self.metadata_at(&handle, flags, &path).map(hash_of)
    }

    fn is_same_object(&mut self, a: Handle, b: Handle) -> wasmtime::Result<bool> {
        let (a, b) = (self.metadata(&a), self.metadata(&b));
        Ok(a.is_ok_and(|a| b.is_ok_and(|b| a.identity == b.identity)))
    }

    fn advise(
        &mut self,
        handle: Handle,
        _offset: u64,
        _length: u64,
        _advice: Advice,
    ) -> FsResult<()> {
        self.file(&handle).map(drop)
    }

    fn sync(&mut self, _handle: Handle) -> FsResult<()> {
        Ok(())
    }

    fn sync_data(&mut self, _handle: Handle) -> FsResult<()> {
        Ok(())
    }

    fn write(&mut self, handle: Handle, bytes: Vec<u8>, offset: u64) -> FsResult<u64> {
        let (file, _) = self.file(&handle)?;
        file.write_at(&bytes, offset).map_err(guest_error)?;
        Ok(bytes.len() as u64)
    }

    fn write_via_stream(
        &mut self,
        handle: Handle,
        offset: u64,
    ) -> FsResult<Resource<DynOutputStream>> {
        self.writer(&handle, Some(offset))
    }

    fn append_via_stream(&mut self, handle: Handle) -> FsResult<Resource<DynOutputStream>> {
        self.writer(&handle, None)
    }

    fn set_size(&mut self, handle: Handle, size: u64) -> FsResult<()> {
        let (file, _) = self.file(&handle)?;
        file.set_len(size).map_err(guest_error)
    }

    /// Times are not part of a change set, so a committed file has the time of its commit.
    fn set_times(
        &mut self,
        handle: Handle,
        accessed: NewTimestamp,
        modified: NewTimestamp,
    ) -> FsResult<()> {
        if let OpenDescriptor::File { file, .. } = self.descriptor(&handle)? {
            file.set_times(times_of(accessed, modified)?);
        }
        Ok(())
    }

    fn set_times_at(
        &mut self,
        handle: Handle,
        flags: PathFlags,
        path: String,
        accessed: NewTimestamp,
        modified: NewTimestamp,
    ) -> FsResult<()> {
        let times = times_of(accessed, modified)?;
        self.in_directory(&handle, |view, base| {
            view.touch(
                base,
                &path,
                flags.contains(PathFlags::SYMLINK_FOLLOW),
                times,
            )
        })
    }

    fn create_directory_at(&mut self, handle: Handle, path: String) -> FsResult<()> {
        self.in_directory(&handle, |view, base| view.create_dir(base, &path))
    }

    fn remove_directory_at(&mut self, handle: Handle, path: String) -> FsResult<()> {
        self.in_directory(&handle, |view, base| view.remove_dir(base, &path))
    }

    fn unlink_file_at(&mut self, handle: Handle, path: String) -> FsResult<()> {
        self.in_directory(&handle, |view, base| view.remove_file(base, &path))
    }

    fn rename_at(
        &mut self,
        handle: Handle,
        path: String,
        to_handle: Handle,
        to_path: String,
    ) -> FsResult<()> {
        let to_base = self.in_directory(&to_handle, |_, base| Ok(base.to_owned()))?;
        self.in_directory(&handle, |view, base| {
            view.rename(base, &path, &to_base, &to_path)
        })
    }

    fn link_at(
        &mut self,
        _handle: Handle,
        _flags: PathFlags,
        _path: String,
        to_handle: Handle,
        to_path: String,
    ) -> FsResult<()> {
        self.refuse_write(&to_handle, &to_path)
    }

    fn symlink_at(&mut self, handle: Handle, _target: String, path: String) -> FsResult<()> {
        self.refuse_write(&handle, &path)
    }
}
