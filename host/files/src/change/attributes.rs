//! A file's owner, its access control list and its other extended attributes.
//!
//! No guest can change these and no diff shows them, so a commit must not lose them. cap-std has no
//! calls for extended attributes, so this module uses rustix.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::{self, XattrFlags};
use rustix::io::Errno;

use super::entry::EntryHandle;
use super::{ChangeSet, CommitError, Content};

/// These attributes certify a file's bytes, so they must not be copied to other bytes. Linux itself
/// drops the first on any write.
const TIED_TO_BYTES: [&[u8]; 3] = [b"security.capability", b"security.ima", b"security.evm"];

/// The name and the value of an extended attribute.
type Xattr = (Vec<u8>, Vec<u8>);

#[derive(Clone, Debug, Eq, PartialEq)]
pub(super) struct Attributes {
    pub owner: u32,
    pub group: u32,
    /// The extended attributes, in the order in which they must be set.
    pub extended: Vec<Xattr>,
}

impl ChangeSet {
    /// Records moves: `files` maps each moved file to the path that it came from.
    ///
    /// A guest moves a directory entry by entry, and cannot set a mode. A new directory that takes
    /// over the files of a removed one therefore counts as moved too. Otherwise a private directory
    /// would come out open to everyone.
    pub(crate) fn with_sources(mut self, files: BTreeMap<PathBuf, PathBuf>) -> Self {
        for (file, file_source) in &files {
            for (path, source) in file.ancestors().zip(file_source.ancestors()).skip(1) {
                let (Some(index), Some(removed)) = (self.position(path), self.find(source)) else {
                    break;
                };
                let Content::Directory { mode } = removed.before else {
                    break;
                };
                if removed.after.exists()
                    || self.changes[index].before.exists()
                    || self.sources.contains_key(path)
                {
                    break;
                }

                // The owner must be able to fill the new directory.
                self.changes[index].after = Content::Directory { mode: mode | 0o300 };
                self.sources.insert(path.to_owned(), source.to_owned());
            }
        }

        self.sources.extend(files);
        self
    }

    /// Reads the attributes of everything that the set moves or displaces. Attributes follow a
    /// moved file, and are restored when the set is undone or rolled back.
    pub fn keep_attributes(&mut self) -> Result<(), CommitError> {
        let read = |path: &Path| {
            EntryHandle::at(path)
                .and_then(|entry| entry.attributes())
                .map_err(CommitError::of("read", path))
        };

        let [before, after] = &mut self.attributes;
        for change in &self.changes {
            let path = &change.path;
            if let Some(source) = self.sources.get(path) {
                after.insert(path.clone(), read(source)?);
            }

            let is_displaced = !change.keeps_kind() || after.contains_key(path);
            let has_attributes = matches!(
                change.before,
                Content::File { .. } | Content::Directory { .. }
            );
            if is_displaced && has_attributes {
                before.insert(path.clone(), read(path)?);
            }
        }

        self.sources.clear();
        Ok(())
    }
}

impl Attributes {
    pub fn read(file: &File) -> io::Result<Self> {
        let metadata = file.metadata()?;
        Ok(Self {
            owner: metadata.uid(),
            group: metadata.gid(),
            extended: read_xattrs(file)?,
        })
    }

    /// Gives `file` exactly this access control list, and as much of the rest as this process may.
    pub fn apply_to(&self, file: &File) -> io::Result<()> {
        // Only root can give a file away, but a member of the file's group can keep the group.
        if fchown(file, Some(self.owner), Some(self.group)).is_err() {
            let _ = fchown(file, None, Some(self.group));
        }

        // A new file starts with its directory's default access control list.
        let inherited = read_xattrs(file)?;
        for (name, _) in &inherited {
            if is_access_list(name) && !self.extended.iter().any(|(own, _)| own == name) {
                fs::fremovexattr(file, name.as_slice())?;
            }
        }

        for xattr in &self.extended {
            if inherited.contains(xattr) {
                continue;
            }
            let (name, value) = xattr;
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

fn read_xattrs(file: &File) -> io::Result<Vec<Xattr>> {
    let names = match fs::flistxattr_query(file) {
        Err(Errno::NOTSUP | Errno::NOSYS) => Vec::new(),
        size => read_sized(size?, |buffer| fs::flistxattr(file, buffer))?,
    };

    let mut xattrs = Vec::new();
    for name in names.split(|&byte| byte == 0) {
        if name.is_empty() || TIED_TO_BYTES.contains(&name) {
            continue;
        }
        let size = fs::fgetxattr_query(file, name)?;
        let value = read_sized(size, |buffer| fs::fgetxattr(file, name, buffer))?;
        xattrs.push((name.to_vec(), value));
    }

    // An access control list goes last, because it can take away the right to set the others.
    xattrs.sort_by_key(|(name, _)| is_access_list(name));
    Ok(xattrs)
}

/// Calls `fill` with a buffer of `size` bytes, and returns the part that was filled.
fn read_sized(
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
