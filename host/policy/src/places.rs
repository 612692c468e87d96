//! The directories that `.` and `~` stand for.

use std::path::{Path, PathBuf};

use path_clean::clean;

/// What relative paths and `~` are relative to. Both are absolute and free of `.` and `..`.
#[derive(Clone, Debug, Default)]
pub struct Places {
    /// The directory that `.` names, if there is one.
    pub workspace: Option<PathBuf>,
    /// The directory that `~` names, if there is one.
    pub home: Option<PathBuf>,
}

/// `path` with a leading `~` replaced by `home`. `None` if `path` needs a home and has none.
pub fn expand_home(path: &Path, home: Option<&Path>) -> Option<PathBuf> {
    match path.strip_prefix("~") {
        Ok(rest) => Some(home?.iter().chain(rest).collect()),
        Err(_) => Some(path.to_owned()),
    }
}

impl Places {
    /// The absolute form of a path that a person wrote, in which a leading `~` is their home.
    pub(crate) fn anchor(&self, path: &Path) -> Option<PathBuf> {
        self.anchor_literal(&expand_home(path, self.home.as_deref())?)
    }

    /// The absolute form of a path in which `~` is a name like any other.
    pub(crate) fn anchor_literal(&self, path: &Path) -> Option<PathBuf> {
        if path.is_absolute() {
            Some(clean(path))
        } else {
            Some(clean(self.workspace.as_ref()?.join(path)))
        }
    }

    /// The short form of an absolute path, which [`Self::anchor`] reverses.
    pub(crate) fn shorten(&self, path: &Path) -> PathBuf {
        let inside = |base: &Option<PathBuf>| path.strip_prefix(base.as_ref()?).ok();

        match (inside(&self.workspace), inside(&self.home)) {
            (Some(rest), _) if rest.as_os_str().is_empty() => ".".into(),
            // A directory named `~` must not read as the home directory.
            (Some(rest), _) if rest.starts_with("~") => Path::new(".").join(rest),
            (Some(rest), _) => rest.into(),
            (None, Some(rest)) => Path::new("~").iter().chain(rest).collect(),
            (None, None) => path.into(),
        }
    }
}
