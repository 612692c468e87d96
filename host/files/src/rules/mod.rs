//! The restrictions that apply to every call, whatever the call was granted.

mod defaults;
mod patterns;

use std::path::{Path, PathBuf};

use self::defaults::BuiltinList;
use self::patterns::Globs;
pub use self::patterns::{PatternError, PatternProblem, Patterns};
use crate::Reason;
use crate::fold::{fold_all, fold_path, within, within_folded};

/// These directories expose the host's environment, memory and devices.
const SYSTEM_DIRECTORIES: [&str; 3] = ["/proc", "/sys", "/dev"];

/// The hidden and unwritable lists and Toolpen's own paths, compiled once for a host.
#[derive(Debug)]
pub struct Rules {
    hidden: PathList,
    unwritable: PathList,
    workspace: Option<PathBuf>,
    folded_workspace_len: usize,
    own: Vec<PathBuf>,
    folded_own: Vec<String>,
    /// The patterns under `protect` that have no wildcard.
    protected_literals: Vec<String>,
}

impl Rules {
    /// Compiles the default lists together with `patterns`. Touches no file.
    ///
    /// `workspace` is a real path. A path inside it is matched only by its names below the
    /// workspace, so the workspace may itself be under a hidden directory. `own` holds the real
    /// paths of Toolpen's config, plugins, store and cache, which no grant or exemption can open.
    pub fn new(
        patterns: &Patterns,
        workspace: Option<&Path>,
        own: Vec<PathBuf>,
    ) -> Result<Self, PatternError> {
        let hidden = PathList {
            defaults: &defaults::HIDDEN,
            added: Globs::new("hide", &patterns.hide)?,
            exempt: Globs::new("show", &patterns.show)?,
        };
        let unwritable = PathList {
            defaults: &defaults::UNWRITABLE,
            added: Globs::new("protect", &patterns.protect)?,
            exempt: Globs::new("unprotect", &patterns.unprotect)?,
        };

        let protected_literals = patterns
            .protect
            .iter()
            .map(|pattern| pattern.trim_end_matches("/**").to_owned())
            .filter(|pattern| !pattern.contains(['*', '?', '[', '{', '\\', '\0']))
            .collect();

        Ok(Self {
            hidden,
            unwritable,
            workspace: workspace.map(Path::to_owned),
            folded_workspace_len: workspace.map_or(0, |path| fold_path(path).len()),
            folded_own: fold_all(&own),
            own,
            protected_literals,
        })
    }

    pub(crate) fn workspace(&self) -> Option<&Path> {
        self.workspace.as_deref()
    }

    /// Prepares a resolved path for matching.
    pub(crate) fn fold(&self, path: &Path) -> FoldedPath {
        let relative_start = match self.workspace() {
            Some(workspace) if within(path, workspace) => self.folded_workspace_len,
            _ => 0,
        };

        FoldedPath {
            text: fold_path(path),
            relative_start,
        }
    }

    /// Why no call may reach `path`, or `None` if a call may.
    pub(crate) fn out_of_reach(&self, path: &FoldedPath) -> Option<Reason> {
        if path.is_within(&self.folded_own) {
            Some(Reason::Own)
        } else if path.is_within(&SYSTEM_DIRECTORIES) {
            Some(Reason::Special)
        } else if self.hidden.covers(path) {
            Some(Reason::Hidden)
        } else {
            None
        }
    }

    pub(crate) fn is_unwritable(&self, path: &FoldedPath) -> bool {
        self.unwritable.covers(path)
    }

    /// Whether `path` itself, rather than a directory above it, is on either list.
    pub(crate) fn is_listed(&self, path: &Path) -> bool {
        let folded = self.fold(path);
        let relative = folded.text.get(folded.relative_start..).unwrap_or_default();

        self.hidden.contains(&folded.text, relative)
            || self.unwritable.contains(&folded.text, relative)
    }

    /// The paths that are out of reach whatever their names.
    pub(crate) fn reserved_paths(&self) -> impl Iterator<Item = &Path> {
        let system = SYSTEM_DIRECTORIES.iter().map(Path::new);
        self.own.iter().map(PathBuf::as_path).chain(system)
    }

    /// The paths at the top of the workspace that the unwritable list names without a wildcard.
    pub(crate) fn protected_names(&self) -> Vec<PathBuf> {
        let Some(workspace) = self.workspace() else {
            return Vec::new();
        };

        let in_workspace = |name: &str| workspace.join(name).components().collect();
        let defaults = self.unwritable.defaults.literals().map(in_workspace);
        let added = self.protected_literals.iter().map(String::as_str);
        defaults.chain(added.map(in_workspace)).collect()
    }
}

/// A resolved path in the form that the lists and the deny rules are matched against.
pub(crate) struct FoldedPath {
    text: String,
    /// Where the part below the workspace begins in `text`, or 0 for a path outside the workspace.
    relative_start: usize,
}

impl FoldedPath {
    /// Whether this path is one of the folded `roots` or lies under one.
    pub fn is_within(&self, roots: &[impl AsRef<str>]) -> bool {
        roots
            .iter()
            .any(|root| within_folded(&self.text, root.as_ref()))
    }
}

/// A built-in list, with the user's additions and exemptions.
#[derive(Debug)]
struct PathList {
    defaults: &'static BuiltinList,
    added: Globs,
    exempt: Globs,
}

impl PathList {
    /// Whether the folded `path` is itself on the list. `relative` is the part of `path` below the
    /// workspace, or all of a path outside the workspace.
    fn contains(&self, path: &str, relative: &str) -> bool {
        (self.defaults.matches(relative) || self.added.matches(path, relative))
            && !self.exempt.matches(path, relative)
    }

    /// Whether `folded` or a directory above it is on the list.
    fn covers(&self, folded: &FoldedPath) -> bool {
        let mut path = folded.text.as_str();
        while let Some(relative) = path.get(folded.relative_start..)
            && !relative.is_empty()
        {
            if self.contains(path, relative) {
                return true;
            }
            path = path.rsplit_once('/').map_or("", |(parent, _)| parent);
        }
        false
    }
}
