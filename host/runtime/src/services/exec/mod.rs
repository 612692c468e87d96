//! Native commands, in an OS sandbox.
//!
//! `layout` works out what a command may see, `bubblewrap` turns that into the sandbox's arguments,
//! and `child` runs the result. `usage` holds the command to its limits. Afterwards a `reaper`
//! kills what is left, even if the host has died, and a `sweep` renames the files that the command
//! was not allowed to create.

mod bubblewrap;
mod child;
mod config;
mod diagnose;
mod error;
mod git;
mod layout;
mod output;
mod reaper;
mod request;
mod seccomp;
mod sweep;
mod usage;

use std::io;
use std::path::{Path, PathBuf};

use tokio::process::Command;
use tokio_util::sync::CancellationToken;
use toolpen_files::Survey;
use toolpen_policy::Places;

use self::child::CommandResult;
pub(crate) use self::config::ExecConfig;
pub(crate) use self::error::{CommandError, SandboxError};
use self::layout::Layout;
use self::reaper::{Reaper, WriteLock};
pub use self::request::{CommandApproval, SandboxException};
pub(crate) use self::request::{CommandRequest, without_denied_writes};
use self::sweep::Sweep;

/// Runs the commands of one call.
pub(crate) struct Runner {
    pub config: ExecConfig,
    pub places: Places,
    /// What a person has approved for this call. Each approval is good for one run.
    pub approvals: Vec<CommandApproval>,
}

impl Runner {
    /// Uses up an approval to run `request` with `exception`, and says whether there was one.
    pub fn take_approval(&mut self, request: &CommandRequest, exception: SandboxException) -> bool {
        let matches = |approval: &CommandApproval| {
            approval.liberty == exception && request.is_covered_by(approval)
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

    /// Runs `request` where it sees only what `survey` allows. Dropping the future kills the
    /// command and all that it started.
    ///
    /// However the command ends, `notes` gets a message about any files that were set aside.
    pub async fn confined(
        &self,
        request: &CommandRequest,
        survey: Survey,
        env: &[(String, String)],
        notes: &mut Vec<String>,
    ) -> Result<CommandResult, CommandError> {
        let sandbox = self.sandbox()?;
        let workdir = self.workdir(request)?;
        let lock = if request.writes() {
            Some(WriteLock::acquire(self.root()).await?)
        } else {
            None
        };

        let cancelled = CancellationToken::new();
        let _cancel_on_drop = cancelled.clone().drop_guard();
        let places = self.places.clone();
        let layout = tokio::task::spawn_blocking(move || {
            Layout::of(&survey, &places, &cancelled).map(|layout| (layout, survey))
        });
        let (layout, survey) = layout.await.map_err(io::Error::other)??;
        if request.workdir.is_some() && !layout.shows(&workdir) {
            return Err(no_workdir(request));
        }

        let (reaper, sandbox_alive) = Reaper::start(lock.as_ref(), &layout.placeholders)?;
        let (mut command, files) = bubblewrap::command(
            &sandbox,
            &layout,
            &workdir,
            self.environment(env),
            self.config.scratch,
            sandbox_alive,
        )?;
        command.args(&request.command);

        let sandbox_end = reaper.sandbox_end()?;
        let _sweep = lock.map(|_lock| Sweep {
            survey: &survey,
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
        env: &[(String, String)],
    ) -> Result<CommandResult, CommandError> {
        let mut command = Command::new(request.program());
        command
            .args(&request.command[1..])
            .current_dir(self.workdir(request)?)
            .env_clear()
            .envs(self.environment(env));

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

    fn environment(&self, granted: &[(String, String)]) -> Vec<(String, String)> {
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
            .chain(granted.iter().cloned())
            .collect()
    }
}

/// The host's `PATH`, less the relative entries, by which a file in the workspace could pass for a
/// granted program.
fn search_path() -> Vec<String> {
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
