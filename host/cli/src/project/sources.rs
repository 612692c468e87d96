//! Telling when a project has changed.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{Project, cases};

/// The names that toolchains write, or that no build reads.
const SKIPPED_NAMES: &[&str] = &[
    "__pycache__",
    cases::FILE_NAME,
    "go.sum",
    "node_modules",
    "package-lock.json",
    "target",
];
const SKIPPED_ENDINGS: &[&str] = &[".lock", ".wasm", "~"];

impl Project {
    /// The project's source files, each with the time when it was last saved.
    pub fn sources(&self) -> BTreeMap<PathBuf, SystemTime> {
        let mut sources = BTreeMap::new();
        let mut directories = vec![self.root.clone()];
        while let Some(directory) = directories.pop() {
            for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
                let path = entry.path();
                if is_skipped(&path) {
                    continue;
                }

                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    directories.push(path);
                } else if let Some(saved) = modified(&path) {
                    sources.insert(path, saved);
                }
            }
        }
        sources
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata()
        .and_then(|metadata| metadata.modified())
        .ok()
}

fn is_skipped(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with('.')
        || SKIPPED_NAMES.contains(&&*name)
        || SKIPPED_ENDINGS.iter().any(|ending| name.ends_with(ending))
        || path.join("pyvenv.cfg").exists()
}
