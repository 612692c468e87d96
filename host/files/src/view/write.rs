//! The operations that stage changes. Each checks its paths before revealing anything about them.

use std::path::Path;

use rustix::io::Errno;

use super::{GuestPath, OpenOptions, View};
use crate::gate::Visibility;
use crate::walk::Destination;
use crate::{ChangeSet, Error, File, Kind, QuotaMet, ReadSet, Reason, Stale, Times};

impl View {
    /// Creates a directory. The missing parents of a writable path may be created too.
    pub fn create_dir(&mut self, base: &Path, path: &str) -> Result<(), Error> {
        let guest_path = GuestPath::write(base, trim_final_slashes(path));
        let mut destination = self.resolve(guest_path, false)?;

        // Programs create a path by creating each ancestor in turn. An ancestor that already exists
        // therefore gives `EEXIST`, and does not count as a refused write.
        let is_known_to_exist = match (self.gate.visibility(&destination.path), destination.found) {
            (Ok(Visibility::Full), Ok(_)) => true,
            (Ok(Visibility::Bare(_)), Ok(found)) => found.kind == Kind::Directory,
            _ => false,
        };
        if is_known_to_exist {
            return Err(Errno::EXIST.into());
        }

        let is_missing_ancestor =
            destination.found == Err(Errno::NOENT) && self.gate.leads_to_write(&destination.path);
        if !is_missing_ancestor {
            destination = self.check_destination(guest_path, destination)?;
        }

        destination.check_exists_or_vacant()?;
        Ok(self.overlay.create_dir(&destination.path)?)
    }

    /// Removes an empty directory. Entries that a listing leaves out still cause `ENOTEMPTY`.
    pub fn remove_dir(&mut self, base: &Path, path: &str) -> Result<(), Error> {
        let path = trim_final_slashes(path);
        let destination = self.look_up_to_write(GuestPath::write(base, path), false)?;
        let kind = destination.found?.kind;

        match path.rsplit('/').next() {
            Some(".") => Err(Errno::INVAL.into()),
            Some("..") => Err(Errno::NOTEMPTY.into()),
            _ if self.gate.workspace() == Some(&destination.path) => Err(Errno::BUSY.into()),
            _ if kind != Kind::Directory => Err(Errno::NOTDIR.into()),
            _ => Ok(self.overlay.remove_dir(&destination.path)?),
        }
    }

    /// Removes a file or a link. Handles that are open to the file keep working.
    pub fn remove_file(&mut self, base: &Path, path: &str) -> Result<(), Error> {
        let destination =
            self.look_up_to_write(GuestPath::write(base, trim_final_slashes(path)), false)?;

        match destination.found?.kind {
            Kind::Directory => Err(Errno::ISDIR.into()),
            _ if path.ends_with('/') => Err(Errno::NOTDIR.into()),
            _ => Ok(self.overlay.remove(&destination.path)?),
        }
    }

    /// Moves a regular file, replacing a file or a link. Moving a directory or a link is `EXDEV`.
    ///
    /// A file keeps its mode, but a file that the call created takes the mode of the one it
    /// replaces.
    pub fn rename(
        &mut self,
        base: &Path,
        path: &str,
        to_base: &Path,
        to_path: &str,
    ) -> Result<(), Error> {
        // Both paths are checked before either fails, so that one question can ask for both.
        let from = self.look_up_to_write(GuestPath::write(base, trim_final_slashes(path)), false);
        let to = self.look_up_to_write(
            GuestPath::write(to_base, trim_final_slashes(to_path)),
            false,
        );
        let (from, to) = (from?, to?);

        // As in the kernel, a missing directory on either side is reported before a missing source.
        from.check_exists_or_vacant()?;
        to.check_exists_or_vacant()?;
        let source = from.found?;

        if source.kind != Kind::File {
            return Err(Errno::XDEV.into());
        }
        if path.ends_with('/') || to_path.ends_with('/') {
            return Err(Errno::NOTDIR.into());
        }
        if from
            .path
            .parent()
            .is_some_and(|parent| parent.starts_with(&to.path))
        {
            return Err(Errno::NOTEMPTY.into());
        }

        if let Ok(target) = to.found {
            if target.kind == Kind::Directory {
                return Err(Errno::ISDIR.into());
            }

            // POSIX leaves two names of one file as they are.
            let on_disk = !self.overlay.is_staged(&from.path) && !self.overlay.is_staged(&to.path);
            if from.path == to.path || (on_disk && target.identity == source.identity) {
                return Ok(());
            }
        }

        Ok(self.overlay.rename(&from.path, &to.path)?)
    }

    /// Checks that the path exists and may be written, then does as [`File::set_times`].
    pub fn touch(
        &mut self,
        base: &Path,
        path: &str,
        follow: bool,
        times: Times,
    ) -> Result<(), Error> {
        let destination = self.look_up_to_write(GuestPath::write(base, path), follow)?;

        if destination.found?.kind == Kind::File
            && self.overlay.is_staged(&destination.path)
            && let Some(inode) = self.overlay.open(&destination.path)?
        {
            inode.set_times(times);
        }
        Ok(())
    }

    /// Records a refused write of `path` and returns the error to give the guest. The reason is
    /// the gate's, or [`Reason::Special`] when the gate would have allowed it.
    pub fn refuse_write(&mut self, base: &Path, path: &str) -> Error {
        let guest_path = GuestPath::write(base, path);
        match self.look_up_to_write(guest_path, true) {
            Ok(destination) => self.refuse(guest_path, destination, Reason::Special),
            Err(error) => error,
        }
    }

    /// The first limit that gave the guest `EDQUOT`. Freeing space later does not clear it.
    pub fn quota_met(&self) -> Option<QuotaMet> {
        self.overlay.quota_met()
    }

    /// Takes the staged changes and what the call saw, and gives their memory back to the meter.
    /// Staged files that are still open read as empty afterwards.
    ///
    /// Makes no system call and no allocation if nothing was staged.
    pub fn seal(&mut self) -> Result<(ChangeSet, ReadSet), Stale> {
        self.overlay.seal()
    }

    pub(super) fn open_to_write(
        &mut self,
        base: &Path,
        path: &str,
        options: OpenOptions,
    ) -> Result<File, Error> {
        let OpenOptions {
            follow,
            directory,
            write,
            create,
            exclusive,
            truncate,
        } = options;
        if create && directory {
            return Err(Errno::INVAL.into());
        }

        let exclusive = create && exclusive;
        let creates_with_slash = create && path.ends_with('/');
        let path = if create {
            trim_final_slashes(path)
        } else {
            path
        };
        let guest_path = GuestPath::write(base, path);
        let follow = follow && !exclusive && !creates_with_slash;
        let destination = self.look_up_to_write(guest_path, follow)?;

        let inode = match destination.found.map(|found| found.kind) {
            Err(errno) if !(create && destination.vacant) => Err(errno),
            _ if creates_with_slash => Err(Errno::ISDIR),
            Err(_) => self.overlay.create_file(&destination.path),
            Ok(_) if exclusive => Err(Errno::EXIST),
            Ok(Kind::Directory) => Err(Errno::ISDIR),
            Ok(_) if directory => Err(Errno::NOTDIR),
            Ok(Kind::Link) => Err(Errno::LOOP),
            Ok(_) if truncate => self.overlay.edit_file(&destination.path, true),
            Ok(_) if write => {
                self.recorder.read(&destination.path);
                self.overlay.edit_file(&destination.path, false)
            }
            Ok(_) => return self.open_to_read(guest_path, destination),
        };
        Ok(File::new(inode?, write))
    }

    fn look_up_to_write(
        &mut self,
        guest_path: GuestPath,
        follow: bool,
    ) -> Result<Destination, Error> {
        let destination = self.resolve(guest_path, follow)?;
        self.check_destination(guest_path, destination)
    }

    /// Returns `destination` if the call may change it and it is not a special file.
    fn check_destination(
        &mut self,
        guest_path: GuestPath,
        destination: Destination,
    ) -> Result<Destination, Error> {
        if let Err(reason) = self.gate.check_write(&destination.path) {
            return Err(self.refuse(guest_path, destination, reason));
        }
        if destination
            .found
            .is_ok_and(|found| found.kind == Kind::Other)
        {
            return Err(self.refuse(guest_path, destination, Reason::Special));
        }

        self.overlay
            .observe(&destination.path, destination.found.err());
        Ok(destination)
    }
}

/// A final slash would make the walk follow a link, when the operation is on the link itself.
fn trim_final_slashes(path: &str) -> &str {
    match path.trim_end_matches('/') {
        "" => path,
        trimmed => trimmed,
    }
}
