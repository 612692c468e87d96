//! The operations that stage changes. Each judges its paths before it tells anything about them.

use std::path::Path;

use rustix::io::Errno;

use super::{OpenOptions, Request, View};
use crate::gate::Sight;
use crate::walk::Destination;
use crate::{ChangeSet, Error, File, Kind, QuotaMet, ReadSet, Reason, Stale, Times};

impl View {
    /// Makes a directory. The missing parents of a path that may be written may be made too.
    pub fn create_dir(&mut self, base: &Path, path: &str) -> Result<(), Error> {
        let request = Request::write(base, without_slashes(path));
        let destination = self.resolve(request, false)?;
        // Making each parent in turn is how programs make a path, and is no attempt to write to it.
        match (
            self.gate.sight(&destination.path),
            destination.found.map(|found| found.kind),
        ) {
            (Ok(Sight::Full), Ok(_)) | (Ok(_), Ok(Kind::Directory)) => {
                return Err(Errno::EXIST.into());
            }
            _ => {}
        }
        let on_the_way =
            destination.found == Err(Errno::NOENT) && self.gate.leads_to_write(&destination.path);
        let destination = if on_the_way {
            destination
        } else {
            self.admit(request, destination)?
        };
        if !destination.vacant {
            destination.found?;
        }
        Ok(self.overlay.create_dir(&destination.path)?)
    }

    /// Removes an empty directory. Entries that a listing leaves out still make it `ENOTEMPTY`.
    pub fn remove_dir(&mut self, base: &Path, path: &str) -> Result<(), Error> {
        let path = without_slashes(path);
        let destination = self.look_up_to_write(Request::write(base, path), false)?;
        let errno = match (destination.found?.kind, path.rsplit('/').next()) {
            (_, Some(".")) => Errno::INVAL,
            (_, Some("..")) => Errno::NOTEMPTY,
            _ if self.gate.workspace() == Some(&destination.path) => Errno::BUSY,
            (Kind::Directory, _) => return Ok(self.overlay.remove_dir(&destination.path)?),
            _ => Errno::NOTDIR,
        };
        Err(errno.into())
    }

    /// Removes a file or a link. Handles that are open to it go on working.
    pub fn remove_file(&mut self, base: &Path, path: &str) -> Result<(), Error> {
        let destination =
            self.look_up_to_write(Request::write(base, without_slashes(path)), false)?;
        match destination.found?.kind {
            Kind::Directory => Err(Errno::ISDIR.into()),
            _ if path.ends_with('/') => Err(Errno::NOTDIR.into()),
            _ => Ok(self.overlay.remove(&destination.path)?),
        }
    }

    /// Moves a regular file, replacing a file or a link. Moving a directory or a link is `EXDEV`.
    ///
    /// A file keeps its mode. One that the call created takes the mode of the file it replaces.
    pub fn rename(
        &mut self,
        base: &Path,
        path: &str,
        to_base: &Path,
        to_path: &str,
    ) -> Result<(), Error> {
        // Both ends are judged first, so that one question can ask for both.
        let from = self.look_up_to_write(Request::write(base, without_slashes(path)), false);
        let to = self.look_up_to_write(Request::write(to_base, without_slashes(to_path)), false);
        let (from, to) = (from?, to?);
        for end in [&from, &to].into_iter().filter(|end| !end.vacant) {
            end.found?;
        }
        let source = from.found?;
        let on_disk = !self.overlay.is_staged(&from.path) && !self.overlay.is_staged(&to.path);
        let errno = match to.found {
            _ if source.kind != Kind::File => Errno::XDEV,
            _ if path.ends_with('/') || to_path.ends_with('/') => Errno::NOTDIR,
            _ if from
                .path
                .parent()
                .is_some_and(|parent| parent.starts_with(&to.path)) =>
            {
                Errno::NOTEMPTY
            }
            Ok(target) if target.kind == Kind::Directory => Errno::ISDIR,
            // POSIX leaves two names of one file as they are.
            Ok(target)
                if from.path == to.path || (on_disk && target.identity == source.identity) =>
            {
                return Ok(());
            }
            _ => return Ok(self.overlay.rename(&from.path, &to.path)?),
        };
        Err(errno.into())
    }

    /// Checks that the path exists and may be written, then does as [`File::set_times`].
    pub fn touch(
        &mut self,
        base: &Path,
        path: &str,
        follow: bool,
        times: Times,
    ) -> Result<(), Error> {
        let destination = self.look_up_to_write(Request::write(base, path), follow)?;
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
        let request = Request::write(base, path);
        match self.look_up_to_write(request, true) {
            Ok(destination) => self.refuse(request, destination, Reason::Special),
            Err(error) => error,
        }
    }

    /// The first limit that gave the guest `EDQUOT`. It stays set, whatever is freed later.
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
        let request = Request::write(base, if create { without_slashes(path) } else { path });
        let slash = create && path.ends_with('/');
        let destination = self.look_up_to_write(request, follow && !exclusive && !slash)?;
        let inode = match destination.found.map(|found| found.kind) {
            Err(errno) if !(create && destination.vacant) => Err(errno),
            _ if slash => Err(Errno::ISDIR),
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
            Ok(_) => return self.open_to_read(request, destination),
        };
        Ok(File::new(inode?, write))
    }

    fn look_up_to_write(&mut self, request: Request, follow: bool) -> Result<Destination, Error> {
        let destination = self.resolve(request, follow)?;
        self.admit(request, destination)
    }

    /// Lets through a destination that may be changed, and is not a special file.
    fn admit(&mut self, request: Request, destination: Destination) -> Result<Destination, Error> {
        if let Err(reason) = self.gate.check_write(&destination.path) {
            return Err(self.refuse(request, destination, reason));
        }
        if destination
            .found
            .is_ok_and(|found| found.kind == Kind::Other)
        {
            return Err(self.refuse(request, destination, Reason::Special));
        }
        self.overlay
            .observe(&destination.path, destination.found.err());
        Ok(destination)
    }
}

/// A final slash would make the walk follow a link that is itself the subject.
fn without_slashes(path: &str) -> &str {
    match path.trim_end_matches('/') {
        "" => path,
        trimmed => trimmed,
    }
}
