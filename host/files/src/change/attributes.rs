//! What a file has beside its bytes and mode: its owner, its access control list and its other extended attributes.
//!
//! No guest can change these and no diff shows them, so a commit must not lose them.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};

use rustix::fs::{self, Gid, Uid, XattrFlags};
use rustix::io::Errno;

use super::place::Place;
use super::{ChangeSet, CommitError, Content};

/// These vouch for a file's bytes, and must not pass to other bytes. Linux drops the first on any write, too.
const TIED_TO_BYTES: [&[u8]; 3] = [b"security.capability", b"security.ima", b"security.evm"];

#[derive(Clone, Debug, Eq, PartialEq)]
pub(super) struct Attributes {
    pub owner: u32,
    pub group: u32,
    /// Names and values, in the order to set them.
    pub extended: Vec<(Vec<u8>, Vec<u8>)>,
}

impl ChangeSet {
    /// The same set, knowing that the file at each key was moved there from its value.
    ///
    /// A guest moves a directory entry by entry, and can set no mode. So a new directory that takes over the files of
    /// a removed one counts as moved too, or a private directory would come out open to all.
    pub(crate) fn with_sources(mut self, files: BTreeMap<PathBuf, PathBuf>) -> Self {
        for (path, source) in &files {
            for (path, source) in path.ancestors().zip(source.ancestors()).skip(1) {
                let (Some(made), Some(removed)) = (self.position(path), self.find(source)) else {
                    break;
                };
                let (&Content::Directory { mode }, Content::Absent) =
                    (&removed.before, &removed.after)
                else {
                    break;
                };
                if self.changes[made].before.exists() || self.sources.contains_key(path) {
                    break;
                }
                // Its owner must be able to fill it.
                self.changes[made].after = Content::Directory { mode: mode | 0o300 };
                self.sources.insert(path.to_owned(), source.to_owned());
            }
        }
        self.sources.extend(files);
        self
    }

    /// Takes in the attributes of all that the set moves or displaces. They follow a moved file, and come
    /// back when the set is undone or rolled back.
    pub fn keep_attributes(&mut self) -> Result<(), CommitError> {
        let read = |path: &Path| {
            Place::at(path)
                .and_then(|it| it.attributes())
                .map_err(CommitError::of("read", path))
        };
        let [before, after] = &mut self.attributes;
        for change in &self.changes {
            let path = &change.path;
            if let Some(source) = self.sources.get(path) {
                after.insert(path.clone(), read(source)?);
            }
            let is_displaced = !change.keeps_kind() || after.contains_key(path);
            if is_displaced
                && matches!(
                    change.before,
                    Content::File { .. } | Content::Directory { .. }
                )
            {
                before.insert(path.clone(), read(path)?);
            }
        }
        self.sources.clear();
        Ok(())
    }
}

impl Attributes {
    pub fn of(file: BorrowedFd<'_>) -> io::Result<Self> {
        let stat = fs::fstat(file)?;
        Ok(Self {
            owner: stat.st_uid,
            group: stat.st_gid,
            extended: extended(file)?,
        })
    }

    /// Gives `file` exactly this access control list, and the rest as far as this process may.
    pub fn give_to(&self, file: BorrowedFd<'_>) -> io::Result<()> {
        // Only root can give a file away, but a member of its group can keep the group.
        let (owner, group) = (
            Some(Uid::from_raw(self.owner)),
            Some(Gid::from_raw(self.group)),
        );
        let _ = fs::fchown(file, owner, group).or_else(|_| fs::fchown(file, None, group));

        // A new file starts with its directory's default list.
        let inherited = extended(file)?;
        for (name, _) in &inherited {
            if is_access_list(name) && !self.extended.iter().any(|(own, _)| own == name) {
                fs::fremovexattr(file, name.as_slice())?;
            }
        }
        for (name, value) in self
            .extended
            .iter()
            .filter(|attribute| !inherited.contains(attribute))
        {
            match fs::fsetxattr(file, name.as_slice(), value, XattrFlags::empty()) {
                Err(Errno::PERM | Errno::ACCESS | Errno::NOTSUP) if !is_access_list(name) => {}
                result => result?,
            }
        }
        Ok(())
    }
}

fn is_access_list(name: &[u8]) -> bool {
    name.starts_with(b"system.")
}

fn extended(file: BorrowedFd<'_>) -> io::Result<Vec<(Vec<u8>, Vec<u8>)>> {
    let names = match fs::flistxattr_query(file) {
        Err(Errno::NOTSUP | Errno::NOSYS) => Vec::new(),
        size => fetch(size?, |names| fs::flistxattr(file, names))?,
    };
    let mut found = Vec::new();
    for name in names
        .split(|&byte| byte == 0)
        .filter(|name| !name.is_empty() && !TIED_TO_BYTES.contains(name))
    {
        found.push((
            name.to_vec(),
            fetch(fs::fgetxattr_query(file, name)?, |value| {
                fs::fgetxattr(file, name, value)
            })?,
        ));
    }
    // A list can take away the right to set the others.
    found.sort_by_key(|(name, _)| is_access_list(name));
    Ok(found)
}

fn fetch(
    size: usize,
    fill: impl FnOnce(&mut [u8]) -> rustix::io::Result<usize>,
) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; size];
    if size > 0 {
        let length = fill(&mut bytes)?;
        bytes.truncate(length);
    }
    Ok(bytes)
}
