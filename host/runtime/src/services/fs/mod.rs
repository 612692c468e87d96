//! Files. The guest's `wasi:filesystem` is bound to a [`View`], which makes every decision and
//! stages every write.

mod binding;
mod descriptor;
mod streams;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolpen_files::{
    Access, ChangeSet, Patterns, Quota, QuotaMet, ReadSet, Reason, Rules, Stale, View,
};
use toolpen_policy::Capability;

pub(super) use self::binding::{add_to_linker, handle_weight};
use super::context::Refusal;
use super::{Activity, CallPermissions, CallSetup, MemoryBudget, ServiceSetup};
use crate::config::ConfigFile;
use crate::types::error::ConfigError;
use crate::types::limits::{Limits, exceeded};
use crate::types::stop::Stop;

/// The service, as `[files]` sets it up.
#[derive(Clone)]
pub(super) struct Files {
    rules: Arc<Rules>,
    limits: Arc<Limits>,
    budget: Arc<MemoryBudget>,
}

/// The files as one call sees them.
pub(super) struct CallFiles {
    files: Files,
    view: View,
    /// Directories, with the names that the guest knows them by. With none, the guest has `/`.
    preopens: Option<Vec<(PathBuf, String)>>,
}

impl Files {
    pub fn take(
        file: &mut ConfigFile<'_>,
        setup: &ServiceSetup,
        limits: &Arc<Limits>,
    ) -> Result<Self, ConfigError> {
        const TABLE: &str = "files";

        let patterns: Patterns = file.take(TABLE)?;
        let rules = Rules::new(
            &patterns,
            setup.places.workspace.as_deref(),
            setup.own_paths.clone(),
        )
        .map_err(|error| ConfigError::Table {
            table: TABLE,
            cause: error.into(),
        })?;

        Ok(Self {
            rules: rules.into(),
            limits: limits.clone(),
            budget: setup.budget.clone(),
        })
    }

    pub fn for_call(&self, setup: &CallSetup<'_>) -> CallFiles {
        let is_foreign = setup.plugin.kind.is_foreign();

        CallFiles {
            files: self.clone(),
            view: self.view(&setup.permissions),
            preopens: is_foreign
                .then(|| foreign_preopens(setup.workspace, &setup.permissions.allowed)),
        }
    }

    pub fn outside_call(&self) -> CallFiles {
        CallFiles {
            files: self.clone(),
            view: self.view(&CallPermissions::default()),
            preopens: None,
        }
    }

    /// The first of `changes` that `[files]` or one of `denies` forbids, and why.
    pub fn first_forbidden<'a>(
        &self,
        changes: &'a ChangeSet,
        denies: Vec<Capability>,
    ) -> Option<(&'a Path, Reason)> {
        let everywhere = CallPermissions {
            allowed: vec![Capability::Write("/".into())],
            denied: denies,
            dry_run: false,
        };
        let policy = self.view(&everywhere).path_policy(Vec::new(), true);

        let mut paths = changes.changes().iter().map(|change| change.path.as_path());
        paths.find_map(|path| Some((path, policy.check_write(path).err()?)))
    }

    /// A new view of the files that `permissions` cover.
    pub fn view(&self, permissions: &CallPermissions) -> View {
        let (read, write) = paths(&permissions.allowed);
        let (deny_read, deny_write) = paths(&permissions.denied);
        let quota = Quota {
            bytes: self.limits.staged.as_u64(),
            files: self.limits.staged_files as usize,
            meter: self.budget.clone(),
        };

        View::new(
            self.rules.clone(),
            Access {
                read,
                write,
                deny_read,
                deny_write,
            },
            quota,
        )
    }
}

impl CallFiles {
    /// The limit on staged changes that the call passed, if it did.
    pub fn limit_passed(&self) -> Option<Stop> {
        let Files { limits, budget, .. } = &self.files;

        Some(match self.view.quota_met()? {
            QuotaMet::Bytes => {
                Stop::OverLimit(exceeded("the size of its changes", limits.staged, "staged"))
            }
            QuotaMet::Files => Stop::OverLimit(exceeded(
                "the number of files that it changed",
                limits.staged_files,
                "staged_files",
            )),
            QuotaMet::Meter => budget.exhausted(),
        })
    }

    pub fn seal(&mut self) -> Result<(ChangeSet, ReadSet), Stale> {
        self.view.seal()
    }

    /// Adds to `activity` what the call read and was refused.
    pub fn finish(&self, activity: &mut Activity) {
        let record = self.view.record();
        activity.read.clone_from(&record.read);
        activity.read_count = record.read_count;
        activity.more_under.clone_from(&record.more_under);

        activity.refused_count += record.refused_count;
        for refusal in &record.refused {
            let capability = if refusal.write {
                Capability::Write
            } else {
                Capability::Read
            };
            let lacks_grant = refusal.reason == Reason::NotGranted;

            activity.refused.push(Refusal {
                attempt: capability(refusal.path.clone()),
                reason: refusal.reason.to_string(),
                missing_grant: lacks_grant.then(|| capability(refusal.resolved.clone())),
            });
        }
    }
}

/// The paths of the `read:` capabilities, and those of the `write:` capabilities.
fn paths(capabilities: &[Capability]) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let (mut read, mut write) = (Vec::new(), Vec::new());
    for capability in capabilities {
        match capability {
            Capability::Read(path) => read.push(path.clone()),
            Capability::Write(path) => write.push(path.clone()),
            _ => {}
        }
    }

    (read, write)
}

/// A foreign guest cannot be made to change directory, so its root is the workspace. It also finds
/// the workspace, and what it was granted elsewhere, by their absolute names. The view still judges
/// every path.
fn foreign_preopens(workspace: Option<&Path>, allowed: &[Capability]) -> Vec<(PathBuf, String)> {
    let root = workspace.unwrap_or(Path::new("/"));
    let granted = allowed.iter().filter_map(|capability| match capability {
        Capability::Read(path) | Capability::Write(path) if !path.starts_with(root) => {
            path.ancestors().find(|path| path.is_dir())
        }
        _ => None,
    });

    // To the guest, `app/x` and `/app/x` are one path. Where the workspace has an `app`, that is
    // the one that the guest means.
    let is_unambiguous = |path: &&Path| {
        path.strip_prefix("/")
            .is_ok_and(|relative| !root.join(relative).exists())
    };
    let directories: BTreeSet<_> = granted.chain([root]).filter(is_unambiguous).collect();

    let by_name = directories
        .into_iter()
        .map(|path| (path.into(), path.to_string_lossy().into()));
    [(root.into(), "/".into())]
        .into_iter()
        .chain(by_name)
        .collect()
}
