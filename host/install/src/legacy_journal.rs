//! Taking back an install that Toolpen 0.1.0 began and never finished.
//!
//! That version kept a journal of its own, `install.journal`, which names a backup of each file
//! that the install replaced. Nothing writes one now: the runtime keeps its journal in the store.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toolpen_runtime::{Home, InstallLock};

use crate::error::Error;

const FILE_NAME: &str = "install.journal";
const FORMAT: u32 = 1;

#[derive(Deserialize)]
struct Journal {
    format: u32,
    steps: Vec<Step>,
}

/// A path, and the hidden files that hold what it was and what it was to become.
#[derive(Deserialize)]
struct Step {
    path: PathBuf,
    old: Option<PathBuf>,
    new: Option<PathBuf>,
}

/// Takes back what a killed command of Toolpen 0.1.0 left half done, and says whether it did.
///
/// Call this before a host opens, so that no plugin is loaded out of step with the lockfile.
/// [`Installer::open`](crate::Installer::open) does so itself.
pub fn recover_legacy_install(home: &Home) -> Result<bool, Error> {
    if !home.data.join(FILE_NAME).exists() {
        return Ok(false);
    }

    // If the lock is held, the command that wrote the journal is still running.
    match InstallLock::try_acquire(home)? {
        Some(lock) => take_back(home, &lock),
        None => Ok(false),
    }
}

pub(crate) fn take_back(home: &Home, _lock: &InstallLock) -> Result<bool, Error> {
    let path = home.data.join(FILE_NAME);
    restore(&path).map_err(|cause| Error::Recover(path, cause))
}

/// Every step can be repeated, so this can itself be interrupted.
fn restore(journal: &Path) -> io::Result<bool> {
    let Journal { format, steps } = match fs::read(journal) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
        bytes => serde_json::from_slice(&bytes?)?,
    };
    if format != FORMAT {
        let message = format!("a newer Toolpen began it (format {format})");
        return Err(io::Error::new(ErrorKind::InvalidData, message));
    }

    for Step { path, old, .. } in steps.iter().rev() {
        let restored = match old {
            Some(backup) => fs::rename(backup, path),
            None => fs::remove_file(path),
        };
        // A missing file means that the step was never taken, or has been taken back already.
        if let Err(error) = restored
            && error.kind() != ErrorKind::NotFound
        {
            let message = format!("cannot restore {}: {error}", path.display());
            return Err(io::Error::new(error.kind(), message));
        }
        sync_parent(path)?;
    }

    fs::remove_file(journal)?;
    sync_parent(journal)?;

    // The hidden files that were renamed into place are gone already.
    for hidden in steps
        .iter()
        .flat_map(|step| [&step.old, &step.new])
        .flatten()
    {
        let _ = fs::remove_file(hidden);
    }
    Ok(true)
}

fn sync_parent(path: &Path) -> io::Result<()> {
    File::open(path.parent().unwrap_or(path))?.sync_all()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The names and contents of the files in the plugins directory.
    fn plugins(home: &Home) -> Vec<String> {
        let mut files = Vec::new();
        for entry in fs::read_dir(&home.plugins).unwrap().flatten() {
            let text = fs::read_to_string(entry.path()).unwrap();
            files.push(format!("{}={text}", entry.file_name().display()));
        }
        files.sort();
        files
    }

    /// Leaves an install that has replaced `a`, added `b` and removed `c`, and not reached `d`.
    fn interrupt_an_install(home: &Home, format: u32) {
        let path = |name: &str| home.plugins.join(name);
        fs::create_dir_all(&home.plugins).unwrap();
        fs::create_dir_all(&home.data).unwrap();
        for (name, text) in [
            ("a", "new"),
            (".a-old", "old"),
            ("b", "new"),
            (".c-old", "old"),
            ("d", "old"),
            (".d-new", "new"),
        ] {
            fs::write(path(name), text).unwrap();
        }
        fs::hard_link(path("d"), path(".d-old")).unwrap();

        let steps = json!([
            { "path": path("a"), "old": path(".a-old"), "new": path(".a-new") },
            { "path": path("b"), "old": null, "new": path(".b-new") },
            { "path": path("c"), "old": path(".c-old"), "new": null },
            { "path": path("d"), "old": path(".d-old"), "new": path(".d-new") },
        ]);
        let journal = json!({ "format": format, "steps": steps });
        fs::write(home.data.join(FILE_NAME), journal.to_string()).unwrap();
    }

    #[test]
    fn an_install_is_taken_back_once_its_command_is_gone() {
        let directory = tempfile::tempdir().unwrap();
        let home = Home::at(&directory);
        interrupt_an_install(&home, 1);

        // Toolpen 0.1.0 holds this lock for as long as it runs.
        let lock = File::create(home.data.join("install.lock")).unwrap();
        lock.lock().unwrap();
        assert!(!recover_legacy_install(&home).unwrap());
        lock.unlock().unwrap();

        assert!(recover_legacy_install(&home).unwrap());
        assert_eq!(plugins(&home), ["a=old", "c=old", "d=old"]);
        assert!(!recover_legacy_install(&home).unwrap());
    }

    #[test]
    fn a_journal_in_another_format_is_not_followed() {
        let directory = tempfile::tempdir().unwrap();
        let home = Home::at(&directory);
        interrupt_an_install(&home, 2);
        let before = plugins(&home);

        assert!(recover_legacy_install(&home).is_err());
        assert_eq!(plugins(&home), before);
    }
}
