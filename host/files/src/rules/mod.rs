//! What holds for every call, whatever it was granted.

mod defaults;
mod patterns;

use std::path::{Path, PathBuf};

use self::defaults::Table;
use self::patterns::Globs;
pub use self::patterns::{PatternError, Patterns};
use crate::Reason;
use crate::fold::{fold_path, within, within_folded};

/// These expose the host's environment, memory and devices.
const SYSTEM: [&str; 3] = ["/proc", "/sys", "/dev"];

/// The hidden and unwritable lists and Toolpen's own paths, compiled once for a host.
#[derive(Debug)]
pub struct Rules {
    hidden: List,
    unwritable: List,
    workspace: Option<PathBuf>,
    folded_workspace_len: usize,
    own: Vec<String>,
    /// `own` as it is spelled on disk.
    own_paths: Vec<PathBuf>,
    /// The patterns under `protect` that have no wildcard.
    protected: Vec<String>,
}

impl Rules {
    /// Compiles the default lists together with `patterns`. Touches no file.
    ///
    /// `workspace` is a real path. What lies in it is judged only by the names below it, so it may
    /// itself be under a hidden directory. `own` holds the real paths of Toolpen's config, plugins,
    /// store and cache, which no grant or exemption brings into reach.
    pub fn new(
        patterns: &Patterns,
        workspace: Option<&Path>,
        own: Vec<PathBuf>,
    ) -> Result<Self, PatternError> {
        Ok(Self {
            hidden: List {
                defaults: &defaults::HIDDEN,
                added: Globs::new("hide", &patterns.hide)?,
                exempt: Globs::new("show", &patterns.show)?,
            },
            unwritable: List {
                defaults: &defaults::UNWRITABLE,
                added: Globs::new("protect", &patterns.protect)?,
                exempt: Globs::new("unprotect", &patterns.unprotect)?,
            },
            workspace: workspace.map(Path::to_owned),
            folded_workspace_len: workspace.map_or(0, |path| fold_path(path).len()),
            own: own.iter().map(|path| fold_path(path)).collect(),
            own_paths: own,
            protected: (patterns
                .protect
                .iter()
                .map(|pattern| pattern.trim_end_matches("/**").to_owned()))
            .filter(|pattern| !pattern.contains(['*', '?', '[', '{', '\\', '\0']))
            .collect(),
        })
    }

    pub(crate) fn workspace(&self) -> Option<&Path> {
        self.workspace.as_deref()
    }

    /// Prepares a resolved path to be judged.
    pub(crate) fn subject(&self, path: &Path) -> Subject {
        let inside = self
            .workspace()
            .is_some_and(|workspace| within(path, workspace));
        Subject {
            folded: fold_path(path),
            judged_from: if inside { self.folded_workspace_len } else { 0 },
        }
    }

    /// Why no call may reach `subject`, if none may.
    pub(crate) fn out_of_reach(&self, subject: &Subject) -> Option<Reason> {
        if subject.is_within(&self.own) {
            Some(Reason::Own)
        } else if subject.is_within(&SYSTEM) {
            Some(Reason::Special)
        } else {
            self.hidden.covers(subject).then_some(Reason::Hidden)
        }
    }

    pub(crate) fn is_unwritable(&self, subject: &Subject) -> bool {
        self.unwritable.covers(subject)
    }

    /// Whether `path` is on either list in its own right.
    pub(crate) fn lists(&self, path: &Path) -> bool {
        let Subject {
            folded,
            judged_from,
        } = self.subject(path);
        let judged = folded.get(judged_from..).unwrap_or_default();
        self.hidden.names(&folded, judged) || self.unwritable.names(&folded, judged)
    }

    /// The paths that are out of reach whatever their names.
    pub(crate) fn landmarks(&self) -> impl Iterator<Item = &Path> {
        self.own_paths
            .iter()
            .map(PathBuf::as_path)
            .chain(SYSTEM.iter().map(Path::new))
    }

    pub(crate) fn protected_names(&self) -> Vec<PathBuf> {
        let Some(workspace) = self.workspace() else {
            return Vec::new();
        };
        let added = self.protected.iter().map(|name| workspace.join(name));
        let defaults = self
            .unwritable
            .defaults
            .literals()
            .map(|name| workspace.join(name));
        defaults
            .chain(added)
            .map(|path| path.components().collect())
            .collect()
    }
}

/// A resolved path in the form that refusals are matched against.
pub(crate) struct Subject {
    folded: String,
    /// Where the names that the lists judge begin: after the workspace, for a path inside it.
    judged_from: usize,
}

impl Subject {
    /// Whether this is one of the folded `roots` or lies under one.
    pub fn is_within(&self, roots: &[impl AsRef<str>]) -> bool {
        roots
            .iter()
            .any(|root| within_folded(&self.folded, root.as_ref()))
    }
}

#[derive(Debug)]
struct List {
    defaults: &'static Table,
    added: Globs,
    exempt: Globs,
}

impl List {
    /// Whether the folded `path`, of which `judged` is the end that counts, is itself on the list.
    fn names(&self, path: &str, judged: &str) -> bool {
        (self.defaults.matches(judged) || self.added.matches(path, judged))
            && !self.exempt.matches(path, judged)
    }

    /// Whether `subject` or a directory above it is on the list.
    fn covers(&self, subject: &Subject) -> bool {
        let mut path = subject.folded.as_str();
        while let Some(judged) = path
            .get(subject.judged_from..)
            .filter(|end| !end.is_empty())
        {
            if self.names(path, judged) {
                return true;
            }
            path = path.rsplit_once('/').map_or("", |(parent, _)| parent);
        }
        false
    }
}
