//! Running the commands of one call.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::process::Command;
use tokio_util::sync::CancellationToken;
use toolpen_policy::Places;

use super::child::{self, CommandResult};
use super::layout::Layout;
use super::reaper::{Reaper, WriteLock};
use super::sweep::Sweep;
use super::{CommandError, CommandRequest, ExecConfig, bubblewrap, diagnose};
use crate::services::CallPermissions;
use crate::services::fs::Files;
use crate::types::question::{CommandApproval, SandboxException};

/// Runs the commands of one call.
pub(super) struct Runner {
    pub config: Arc<ExecConfig>,
    pub places: Places,
    pub files: Files,
    /// What a person has approved for this call. Each approval is good for one run.
    pub approvals: Vec<CommandApproval>,
}

impl Runner {
    /// Uses up an approval to run `request` with `exception`, and says whether there was one.
    pub fn take_approval(&mut self, request: &CommandRequest, exception: SandboxException) -> bool {
        let matches = |approval: &CommandApproval| {
            approval.exception == exception && request.is_covered_by(approval)
        };
        let Some(index) = self.approvals.iter().position(matches) else {
            return false;
        };

        self.approvals.swap_remove(index);
        true
    }

    /// The program that makes the sandbox.
    pub fn sandbox(&self) -> Result<PathBuf, CommandError> {
        Ok(self.config.sandbox()?)
    }

    /// Runs `request` where it sees only what the call may. Dropping the future kills the
    /// command and all that it started.
    ///
    /// However the command ends, `notes` gets a message about any files that were set aside.
    pub async fn confined(
        &self,
        request: &CommandRequest,
        permissions: &CallPermissions,
        notes: &mut Vec<String>,
    ) -> Result<CommandResult, CommandError> {
        let sandbox = self.sandbox()?;
        let workdir = self.workdir(request)?;
        let path_policy = self
            .files
            .view(permissions)
            .path_policy(self.config.readable(), request.writes());
        let lock = if request.writes() {
            Some(WriteLock::acquire(self.root()).await?)
        } else {
            None
        };

        let cancelled = CancellationToken::new();
        let _cancel_on_drop = cancelled.clone().drop_guard();
        let places = self.places.clone();
        let layout = tokio::task::spawn_blocking(move || {
            Layout::of(&path_policy, &places, &cancelled).map(|layout| (layout, path_policy))
        });
        let (layout, path_policy) = layout.await.map_err(io::Error::other)??;
        if request.workdir.is_some() && !layout.shows(&workdir) {
            return Err(no_workdir(request));
        }

        let (reaper, sandbox_alive) = Reaper::start(lock.as_ref(), &layout.placeholders)?;
        let (mut command, files) = bubblewrap::command(
            &sandbox,
            &layout,
            &workdir,
            self.environment(permissions),
            self.config.scratch,
            sandbox_alive,
        )?;
        command.args(&request.command);

        let sandbox_end = reaper.sandbox_end()?;
        let _sweep = lock.map(|_lock| Sweep {
            path_policy: &path_policy,
            layout: &layout,
            sandbox_end,
            notes,
            _lock,
        });
        let finished = child::run(command, files, request, &self.config, reaper).await?;
        diagnose::check(request, &finished, &workdir)?;
        Ok(finished)
    }

    /// Runs `request` with all of the user's rights, but still with a clean environment.
    pub async fn unconfined(
        &self,
        request: &CommandRequest,
        permissions: &CallPermissions,
    ) -> Result<CommandResult, CommandError> {
        let mut command = Command::new(request.program());
        command
            .args(&request.command[1..])
            .current_dir(self.workdir(request)?)
            .env_clear()
            .envs(self.environment(permissions));

        let (reaper, _) = Reaper::start(None, &[])?;
        child::run(command, Vec::new(), request, &self.config, reaper).await
    }

    fn root(&self) -> &Path {
        self.places.workspace.as_deref().unwrap_or(Path::new("/"))
    }

    fn workdir(&self, request: &CommandRequest) -> Result<PathBuf, CommandError> {
        let named = self
            .root()
            .join(request.workdir.as_deref().unwrap_or_default());
        named
            .canonicalize()
            .ok()
            .filter(|path| path.is_dir())
            .ok_or_else(|| no_workdir(request))
    }

    fn environment(&self, permissions: &CallPermissions) -> Vec<(String, String)> {
        let home = self
            .places
            .home
            .as_deref()
            .unwrap_or(Path::new("/tmp"))
            .to_string_lossy();
        let path = search_path().join(":");
        let usual = [
            ("PATH", &*path),
            ("HOME", &home),
            ("LANG", "C.UTF-8"),
            ("TERM", "dumb"),
        ];
        let usual = usual
            .into_iter()
            .map(|(name, value)| (name.into(), value.into()));

        usual
            .chain(self.config.env.clone())
            .chain(permissions.environment())
            .collect()
    }
}

/// The host's `PATH`, less the relative entries, by which a file in the workspace could pass for a
/// granted program.
pub(super) fn search_path() -> Vec<String> {
    let path = std::env::var("PATH").unwrap_or_else(|_| "/usr/local/bin:/usr/bin:/bin".into());
    path.split(':')
        .filter(|directory| directory.starts_with('/'))
        .map(String::from)
        .collect()
}

fn no_workdir(request: &CommandRequest) -> CommandError {
    let workdir = request.workdir.as_deref().unwrap_or(".");
    CommandError::NoWorkdir(workdir.to_owned())
}
