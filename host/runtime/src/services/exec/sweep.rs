//! Setting aside the unwritable names that a command created. Only what exists can be mounted over, so the sandbox
//! cannot refuse them all.

use std::fs::{self, Permissions};
use std::io::{self, PipeReader};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use toolpen_files::Survey;

use super::layout::{Layout, Mount, SHARE};
use super::warden::Turn;
use crate::blocking::blocking;
use crate::types::text::new_id;

/// How long a sandbox that has been killed may take to end.
const PATIENCE: Timespec = Timespec {
    tv_sec: 5,
    tv_nsec: 0,
};
/// How many paths a note names.
const NAMED: usize = 10;
/// How many characters of a name are kept, so that the new one is not too long.
const STEM: usize = 50;
const OWNER_ALL: u32 = 0o700;

/// Acts when it is dropped, so that a command gains nothing by running out of time.
pub(super) struct Sweep<'a> {
    pub survey: &'a Survey,
    pub layout: &'a Layout,
    /// Reaches its end when the sandbox has.
    pub sandbox_end: PipeReader,
    /// Gets the words on what was set aside.
    pub notes: &'a mut Vec<String>,
    pub _turn: Turn,
}

#[derive(Default)]
struct Found {
    directories: Vec<PathBuf>,
    /// What became of each unwritable path.
    fates: Vec<String>,
}

impl Drop for Sweep<'_> {
    fn drop(&mut self) {
        let fates = blocking(|| {
            let mut end = [PollFd::new(&self.sandbox_end, PollFlags::IN)];
            let _ = rustix::io::retry_on_intr(|| poll(&mut end, Some(&PATIENCE)));
            self.walk()
        });
        if !fates.is_empty() {
            let more = if fates.len() > NAMED {
                format!("; and {} more", fates.len() - NAMED)
            } else {
                String::new()
            };
            let named = fates[..fates.len().min(NAMED)].join("; ");
            self.notes.push(format!(
                "Config that runs commands appeared while the command ran, and no tool may create any, so {named}{more}"
            ));
        }
    }
}

impl Sweep<'_> {
    fn walk(&self) -> Vec<String> {
        let writable = self
            .layout
            .mounts
            .iter()
            .filter(|(_, mount)| **mount == Mount::Writable);
        let mut level: Vec<_> = writable.map(|(path, _)| path.clone()).collect();
        let mut fates = Vec::new();
        while !level.is_empty() {
            let found: Vec<_> = level
                .par_iter()
                .with_min_len(SHARE)
                .map(|directory| self.clear(directory))
                .collect();
            level.clear();
            for found in found {
                level.extend(found.directories);
                fates.extend(found.fates);
            }
        }
        fates
    }

    fn clear(&self, directory: &Path) -> Found {
        let mut found = Found::default();
        let entries: Vec<_> = as_owner(directory, &|| fs::read_dir(directory))
            .into_iter()
            .flatten()
            .flatten()
            .collect();
        for entry in entries {
            let mut path = entry.path();
            // Whatever was unwritable beforehand has a mount. One that is writable is walked in its own turn.
            if self.layout.mounts.contains_key(&path) {
                continue;
            }
            if self.survey.is_listed(&path) && self.survey.is_unwritable(&path) {
                let stem: String = entry
                    .file_name()
                    .to_string_lossy()
                    .chars()
                    .take(STEM)
                    .collect();
                let name = format!("{stem}.refused-{}", new_id());
                let aside = directory.join(&name);
                match as_owner(directory, &|| fs::rename(&path, &aside)) {
                    Ok(()) => {
                        found
                            .fates
                            .push(format!("{} was renamed to {name}", path.display()));
                        path = aside;
                    }
                    Err(error) => found
                        .fates
                        .push(format!("the user must remove {} ({error})", path.display())),
                }
            }
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                found.directories.push(path);
            }
        }
        found
    }
}

/// Does `work`, first giving the owner back their rights to `directory` if the command has taken them away.
fn as_owner<T>(directory: &Path, work: &dyn Fn() -> io::Result<T>) -> io::Result<T> {
    match work() {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            // The directory above may be the one that cannot be entered.
            let found = directory.parent().map_or(Err(error), |above| {
                as_owner(above, &|| fs::metadata(directory))
            })?;
            fs::set_permissions(
                directory,
                Permissions::from_mode(found.permissions().mode() | OWNER_ALL),
            )?;
            work()
        }
        done => done,
    }
}
