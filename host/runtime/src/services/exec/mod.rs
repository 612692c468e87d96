//! Native commands, in an OS sandbox.
//!
//! `layout` works out what a command may see, `bubblewrap` says that to the sandbox, `child` runs
//! the result, and a `warden` clears up after it, even if the host is no longer there to. `usage` keeps it to its
//! limits, and a `sweep` sets aside what it was not to create.

mod blame;
mod bubblewrap;
mod child;
mod git;
mod layout;
mod output;
mod request;
mod seccomp;
mod settings;
mod sweep;
mod usage;
mod warden;

use std::io;
use std::path::{Path, PathBuf};

use tokio::process::Command;
use tokio_util::sync::CancellationToken;
use toolpen_files::Survey;
use toolpen_policy::Places;

use self::child::Finished;
use self::layout::Layout;
pub use self::request::{CommandApproval, SandboxException};
pub(crate) use self::request::{Request, without_denied_writes};
pub(crate) use self::settings::Settings;
use self::sweep::Sweep;
use self::warden::{Turn, Warden};

/// Why a command gave no result.
pub(crate) enum Fault {
    /// In words for the model.
    Failed(String),
    /// It was killed for passing this limit.
    OverLimit(String),
    /// It might work outside the sandbox.
    Confined {
        /// One line, for a person.
        why: String,
        /// What it printed, if it ran.
        output: Option<String>,
    },
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Failed(format!("the command could not be run: {error}"))
    }
}

/// What one call runs its commands with.
pub(crate) struct Runner {
    pub settings: Settings,
    pub places: Places,
    /// What a person has allowed this call. Each is good for one run.
    pub leaves: Vec<CommandApproval>,
}

impl Runner {
    /// Uses up a leave to run `request` with this liberty, and says whether there was one.
    pub fn take_leave(&mut self, request: &Request, liberty: SandboxException) -> bool {
        let found = self
            .leaves
            .iter()
            .position(|leave| leave.liberty == liberty && leave.is_for(request));
        found.map(|index| self.leaves.swap_remove(index)).is_some()
    }

    /// The program that makes the sandbox.
    pub fn sandbox(&self) -> Result<PathBuf, Fault> {
        self.settings
            .sandbox()
            .map_err(|why| Fault::Confined { why, output: None })
    }

    /// Runs `request` where it sees only what `survey` allows. Dropping the future kills it and all that it started.
    ///
    /// However it ends, `notes` gets the words on any files that were set aside.
    pub async fn confined(
        &self,
        request: &Request,
        survey: Survey,
        env: &[(String, String)],
        notes: &mut Vec<String>,
    ) -> Result<Finished, Fault> {
        let (sandbox, workdir) = (self.sandbox()?, self.workdir(request)?);
        let turn = if request.writes() {
            Some(Turn::take(self.top()).await?)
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

        let (warden, witness) = Warden::start(turn.as_ref(), &layout.placeholders)?;
        let (mut command, files) = bubblewrap::command(
            &sandbox,
            &layout,
            &workdir,
            self.environment(env),
            self.settings.scratch,
            witness,
        )?;
        command.args(&request.command);
        let sandbox_end = warden.sandbox_end()?;
        let _sweep = turn.map(|_turn| Sweep {
            survey: &survey,
            layout: &layout,
            sandbox_end,
            notes,
            _turn,
        });
        let finished = child::run(command, files, request, &self.settings, warden).await?;
        blame::judge(request, &finished, &workdir).map(|()| finished)
    }

    /// Runs `request` with all of the user's powers, but still with a clean environment.
    pub async fn unconfined(
        &self,
        request: &Request,
        env: &[(String, String)],
    ) -> Result<Finished, Fault> {
        let mut command = Command::new(request.program());
        command
            .args(&request.command[1..])
            .current_dir(self.workdir(request)?)
            .env_clear()
            .envs(self.environment(env));
        let (warden, _) = Warden::start(None, &[])?;
        child::run(command, Vec::new(), request, &self.settings, warden).await
    }

    fn top(&self) -> &Path {
        self.places.workspace.as_deref().unwrap_or(Path::new("/"))
    }

    fn workdir(&self, request: &Request) -> Result<PathBuf, Fault> {
        let named = self
            .top()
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
            .chain(self.settings.env.clone())
            .chain(granted.iter().cloned())
            .collect()
    }
}

/// The host's `PATH`, less the relative entries, by which a file in the workspace could pass for a granted program.
fn search_path() -> Vec<String> {
    let path = std::env::var("PATH").unwrap_or_else(|_| "/usr/local/bin:/usr/bin:/bin".into());
    path.split(':')
        .filter(|directory| directory.starts_with('/'))
        .map(String::from)
        .collect()
}

fn no_workdir(request: &Request) -> Fault {
    let workdir = request.workdir.as_deref().unwrap_or(".");
    Fault::Failed(format!(
        "`workdir` {workdir:?} is not a directory that the command may see"
    ))
}
