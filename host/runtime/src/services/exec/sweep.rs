//! Setting aside the unwritable names that a command created. Only what exists can be mounted over,
//! so the sandbox cannot refuse them all.

use std::fs::{self, Permissions};
use std::io::{self, PipeReader};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use toolpen_files::PathPolicy;

use super::layout::{DIRECTORIES_PER_THREAD, Layout, Mount};
use super::reaper::WriteLock;
use crate::types::blocking::blocking;
use crate::types::text::new_id;

/// How long a sandbox that has been killed may take to end.
const SANDBOX_END_TIMEOUT: Timespec = Timespec {
    tv_sec: 5,
    tv_nsec: 0,
};
/// How many paths a note names.
const MAX_NAMED_PATHS: usize = 10;
/// How many characters of a name are kept, so that the new one is not too long.
const MAX_STEM_CHARS: usize = 50;
const OWNER_ALL: u32 = 0o700;

/// Renames the forbidden files when it is dropped, so that a command gains nothing by running out
/// of time.
pub(super) struct Sweep<'a> {
    pub path_policy: &'a PathPolicy,
    pub layout: &'a Layout,
    /// A pipe that ends when the sandbox has.
    pub sandbox_end: PipeReader,
    /// The call's notes, which get a message about what was set aside.
    pub notes: &'a mut Vec<String>,
    pub _lock: WriteLock,
}

#[derive(Default)]
struct Swept {
    directories: Vec<PathBuf>,
    /// What became of each unwritable path.
    reports: Vec<String>,
}

impl Drop for Sweep<'_> {
    fn drop(&mut self) {
        let reports = blocking(|| {
            let mut end = [PollFd::new(&self.sandbox_end, PollFlags::IN)];
            let _ = rustix::io::retry_on_intr(|| poll(&mut end, Some(&SANDBOX_END_TIMEOUT)));
            self.walk()
        });
        if reports.is_empty() {
            return;
        }

        let named = reports[..reports.len().min(MAX_NAMED_PATHS)].join("; ");
        let more = match reports.len().saturating_sub(MAX_NAMED_PATHS) {
            0 => String::new(),
            count => format!("; and {count} more"),
        };
        self.notes.push(format!(
            "Config that runs commands appeared while the command ran, \
             and no tool may create any, so {named}{more}"
        ));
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
        let mut reports = Vec::new();

        while !level.is_empty() {
            let results: Vec<_> = level
                .par_iter()
                .with_min_len(DIRECTORIES_PER_THREAD)
                .map(|directory| self.sweep_directory(directory))
                .collect();

            level.clear();
            for swept in results {
                level.extend(swept.directories);
                reports.extend(swept.reports);
            }
        }
        reports
    }

    fn sweep_directory(&self, directory: &Path) -> Swept {
        let mut swept = Swept::default();
        let entries: Vec<_> = as_owner(directory, &|| fs::read_dir(directory))
            .into_iter()
            .flatten()
            .flatten()
            .collect();

        for entry in entries {
            let mut path = entry.path();
            // Whatever was unwritable beforehand has a mount. A writable mount is walked
            // separately.
            if self.layout.mounts.contains_key(&path) {
                continue;
            }

            if self.path_policy.is_listed(&path) && self.path_policy.is_unwritable(&path) {
                let stem: String = entry
                    .file_name()
                    .to_string_lossy()
                    .chars()
                    .take(MAX_STEM_CHARS)
                    .collect();
                let name = format!("{stem}.refused-{}", new_id());
                let aside = directory.join(&name);

                match as_owner(directory, &|| fs::rename(&path, &aside)) {
                    Ok(()) => {
                        swept
                            .reports
                            .push(format!("{} was renamed to {name}", path.display()));
                        path = aside;
                    }
                    Err(error) => swept
                        .reports
                        .push(format!("the user must remove {} ({error})", path.display())),
                }
            }

            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                swept.directories.push(path);
            }
        }
        swept
    }
}

/// Does `work`, first giving the owner back their rights to `directory` if the command has taken
/// them away.
fn as_owner<T>(directory: &Path, work: &dyn Fn() -> io::Result<T>) -> io::Result<T> {
    match work() {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            // The directory above may be the one that cannot be entered.
            let metadata = directory.parent().map_or(Err(error), |above| {
                as_owner(above, &|| fs::metadata(directory))
            })?;
            fs::set_permissions(
                directory,
                Permissions::from_mode(metadata.permissions().mode() | OWNER_ALL),
            )?;
            work()
        }
        done => done,
    }
}
