//! One call's view of the file system. This file reads, and `write` stages changes.

mod write;

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::io::Errno;

use crate::fold::within;
use crate::gate::{Gate, Visibility};
use crate::overlay::Overlay;
use crate::record::Recorder;
use crate::walk::{Destination, MAX_PATH, walk};
use crate::{
    Access, AccessLog, DirEntry, Error, File, Kind, Metadata, PathPolicy, Quota, Reason, Refusal,
    Rules,
};

/// How to open a path.
#[derive(Clone, Copy, Debug, Default)]
pub struct OpenOptions {
    /// Follow a link in the last position. Without this, opening a link fails with `ELOOP`.
    pub follow: bool,
    /// Fail with `ENOTDIR` unless the path is a directory.
    pub directory: bool,
    /// Open for writing.
    pub write: bool,
    /// Create the file if it is missing.
    pub create: bool,
    /// With `create`, fail if the file exists.
    pub exclusive: bool,
    /// Empty the file.
    pub truncate: bool,
}

/// The result of [`View::open`].
#[derive(Debug)]
pub enum Opened {
    /// A directory, as its resolved path: the `base` for operations relative to it.
    Directory(PathBuf),
    /// A regular file.
    File(File),
}

/// One call's view of the file system, rooted at the host's `/`.
///
/// In every operation `base` is `/` or the path of an [`Opened::Directory`], and `path` is the
/// guest's text, relative to it.
///
/// Every path outside the grants gives [`Error::Refused`], whether or not the path exists. The
/// exceptions are `/`, the workspace, and the directories above the workspace and above granted
/// paths. These are *bare*: they can be examined and opened, but not listed.
///
/// Writes are staged in memory, where only this view reads them back, until the view is
/// [sealed](Self::seal). A staged write does not show through another hard link to the file.
///
/// A view holds up to 16 directories open. Like any open directory, one of these stays the same
/// directory if another process moves or replaces it during the call.
#[derive(Debug)]
pub struct View {
    gate: Gate,
    overlay: Overlay,
    recorder: Recorder,
}

impl View {
    /// Makes a view, with no system call and no allocation.
    pub fn new(rules: Arc<Rules>, access: Access, quota: Quota) -> Self {
        let overlay = Overlay::new(quota, !access.write.is_empty());
        Self {
            gate: Gate::new(rules, access),
            overlay,
            recorder: Recorder::default(),
        }
    }

    /// What a native program may do on this call's behalf. The program may also read the real paths
    /// in `readable`, and may write only if `writes` is set. Staged changes are ignored.
    pub fn path_policy(&self, readable: Vec<PathBuf>, writes: bool) -> PathPolicy {
        let mut access = self.gate.access().clone();
        access.read.extend(readable);
        if !writes {
            access.read.append(&mut access.write);
        }

        PathPolicy {
            gate: Gate::new(self.gate.rules().clone(), access),
        }
    }

    /// Opens a regular file or a directory. Special files are refused.
    ///
    /// Writing needs permission on both the file and its directory, since a commit replaces
    /// the file.
    pub fn open(&mut self, base: &Path, path: &str, options: OpenOptions) -> Result<Opened, Error> {
        if options.write || options.create || options.truncate {
            return self.open_to_write(base, path, options).map(Opened::File);
        }

        let guest_path = GuestPath::read(base, path);
        let (destination, _) = self.look_up(guest_path, options.follow)?;
        match destination.found?.kind {
            Kind::Directory => Ok(Opened::Directory(destination.path)),
            _ if options.directory => Err(Errno::NOTDIR.into()),
            Kind::Link => Err(Errno::LOOP.into()),
            Kind::File => self.open_to_read(guest_path, destination).map(Opened::File),
            Kind::Other => Err(self.refuse(guest_path, destination, Reason::Special)),
        }
    }

    /// Examines a path. `follow` says whether to follow a link in the last position.
    ///
    /// Every guest starts by asking for the workspace from `/`. The answer to that is a bare
    /// directory, and takes no system call.
    pub fn metadata(&mut self, base: &Path, path: &str, follow: bool) -> Result<Metadata, Error> {
        if let Some(workspace) = self.gate.workspace()
            && within(Path::new("/"), base)
            && workspace.to_str().map(|text| text.trim_matches('/')) == Some(path.trim_matches('/'))
        {
            return Ok(Metadata::bare_directory(workspace));
        }

        let (destination, _) = self.look_up(GuestPath::read(base, path), follow)?;
        Ok(destination.found?)
    }

    /// The target of a link. The target is returned whether or not the call may reach it.
    pub fn read_link(&mut self, base: &Path, path: &str) -> Result<PathBuf, Error> {
        let (destination, _) = self.look_up(GuestPath::read(base, path), false)?;
        match destination.found?.kind {
            Kind::Link => Ok(self.overlay.read_link(&destination.path)?),
            _ => Err(Errno::INVAL.into()),
        }
    }

    /// Lists an opened directory, sorted by name. Entries that are out of reach, and names that
    /// are not UTF-8, are left out silently.
    pub fn read_dir(&mut self, dir: &Path) -> Result<Vec<DirEntry>, Error> {
        let guest_path = GuestPath {
            base: Path::new("/"),
            path: dir,
            write: false,
        };
        let (destination, visibility) = self.look_up(guest_path, true)?;
        if let Visibility::Bare(reason) = visibility {
            return Err(self.refuse(guest_path, destination, reason));
        }
        destination.found?;

        let mut entries = self.overlay.list(&destination.path)?;
        entries.retain(|entry| {
            self.gate.visibility(&destination.path.join(&entry.name)) == Ok(Visibility::Full)
        });
        entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));

        self.recorder.read(&destination.path);
        Ok(entries)
    }

    /// What the call has read and been refused so far.
    pub fn record(&self) -> &AccessLog {
        self.recorder.record()
    }

    fn open_to_read(
        &mut self,
        guest_path: GuestPath,
        destination: Destination,
    ) -> Result<File, Error> {
        let Some(inode) = self.overlay.open(&destination.path)? else {
            return Err(self.refuse(guest_path, destination, Reason::Special));
        };

        self.recorder.read(&destination.path);
        Ok(File::new(inode, false))
    }

    /// Resolves and checks a path. The result holds only what the guest may know.
    fn look_up(
        &mut self,
        guest_path: GuestPath,
        follow: bool,
    ) -> Result<(Destination, Visibility), Error> {
        let mut destination = self.resolve(guest_path, follow)?;
        let visibility = match self.gate.visibility(&destination.path) {
            Ok(visibility) => visibility,
            Err(reason) => return Err(self.refuse(guest_path, destination, reason)),
        };

        if let (Visibility::Bare(reason), Ok(found)) = (visibility, destination.found) {
            if found.kind != Kind::Directory {
                return Err(self.refuse(guest_path, destination, reason));
            }
            destination.found = Ok(Metadata::bare_directory(&destination.path));
        }

        self.overlay
            .observe(&destination.path, destination.found.err());
        Ok((destination, visibility))
    }

    fn resolve(&mut self, guest_path: GuestPath, follow: bool) -> Result<Destination, Error> {
        let text = guest_path.path.as_os_str().as_bytes();
        if text.is_empty() {
            return Err(Errno::NOENT.into());
        }
        if text.len() >= MAX_PATH {
            return Err(Errno::NAMETOOLONG.into());
        }

        let base = guest_path.base;
        Ok(walk(&self.gate, &mut self.overlay, base, text, follow))
    }

    /// Records a refusal, and returns the error for the guest.
    fn refuse(&mut self, guest_path: GuestPath, destination: Destination, reason: Reason) -> Error {
        let path = if destination.through_link {
            guest_path.base.join(guest_path.path).components().collect()
        } else {
            destination.path.clone()
        };

        self.recorder.refused(Refusal {
            path,
            resolved: destination.path,
            write: guest_path.write,
            reason,
        });
        Error::Refused
    }
}

/// A path as the guest gave it.
#[derive(Clone, Copy)]
struct GuestPath<'a> {
    base: &'a Path,
    path: &'a Path,
    /// Whether the guest means to change the path.
    write: bool,
}

impl<'a> GuestPath<'a> {
    fn read(base: &'a Path, path: &'a str) -> Self {
        Self {
            base,
            path: Path::new(path),
            write: false,
        }
    }

    fn write(base: &'a Path, path: &'a str) -> Self {
        Self {
            write: true,
            ..Self::read(base, path)
        }
    }
}
