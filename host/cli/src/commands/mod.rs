//! The commands. Each is a thin layer over the libraries.

mod add;
mod build;
mod call;
mod changes;
mod completions;
mod dev;
mod doctor;
mod grants;
mod list;
mod log;
mod new;
mod publish;
mod questions;
mod remove;
mod secret;
mod serve;
mod setup;
mod sync;
mod test;
mod ui;
mod update;

use anyhow::Result;
use tokio::runtime::Builder;
use toolpen_runtime::{Home, Host};

use crate::options::HostOptions;
use crate::progress::note_recovery;
use crate::shutdown::uncancellable;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the tools
    List(list::List),
    /// Show a plugin: its tools, what it requests and what it holds
    Inspect(list::Inspect),
    /// Call a tool
    Call(call::Call),
    /// Serve the tools to an MCP client
    Serve(serve::Serve),
    /// Add Toolpen to an MCP client's config
    Setup(setup::Setup),
    /// List the questions that wait for an answer
    Pending(questions::Pending),
    /// Answer a question with yes
    Approve(questions::Approve),
    /// Answer a question with no
    Deny(questions::Deny),
    /// List what plugins have been granted
    Grants(grants::Grants),
    /// Grant a capability to a plugin, in this workspace
    Grant(grants::Grant),
    /// Take a plugin's grants back
    Revoke(grants::Revoke),
    /// Keep the credentials that plugins use without seeing them
    #[command(subcommand)]
    Secret(secret::Secret),
    /// List the changes that tools made to files, or show one as a diff
    Changes(changes::Changes),
    /// Take a change back
    Undo(changes::Undo),
    /// Show the audit log
    Log(log::Log),
    /// Review questions, activity and plugins in a browser
    Ui(ui::Ui),
    /// Start a plugin, in a new folder
    New(new::New),
    /// Build a plugin and stamp its manifest into it
    Build(build::Build),
    /// Run a plugin's cases.toml in the sandbox
    Test(test::Test),
    /// Build and install a plugin whenever its sources are saved
    Dev(dev::Dev),
    /// Push a plugin to an OCI registry
    Publish(publish::Publish),
    /// Make a key pair for signing plugins
    Keygen(publish::Keygen),
    /// Check the config, store, plugins, secrets, OS sandbox and toolchains
    Doctor,
    /// Print a script that completes these commands in a shell
    Completions(completions::Completions),
    /// Install a plugin from a path, a URL or a registry
    Add(add::Add),
    /// Show what a plugin's new version changes, and move to it or back
    Update(update::Update),
    /// Remove a plugin and its grants
    Remove(remove::Remove),
    /// Install the plugins that a lockfile names
    Sync(sync::Sync),
}

/// The process's exit code.
#[derive(Clone, Copy)]
pub enum Exit {
    Done = 0,
    /// A tool failed, a change could not be committed or undone, or `doctor` found a fault.
    ToolFailed = 1,
    /// The command line or the arguments are invalid, or the host cannot start.
    Usage = 2,
    /// A question was denied, or still waits for an answer.
    NotApproved = 3,
    /// The tool trapped, timed out or went over a limit.
    Stopped = 4,
    Interrupted = 130,
}

impl Command {
    pub fn run(self, options: HostOptions) -> Result<Exit> {
        // A command that needs the home reports for itself that there is none.
        if let Ok(home) = Home::locate()
            && toolpen_install::recover_legacy_install(&home)?
        {
            note_recovery();
        }

        // Only a server has enough to do for more threads to repay their start.
        let mut builder = if matches!(self, Self::Serve(_) | Self::Ui(_)) {
            Builder::new_multi_thread()
        } else {
            Builder::new_current_thread()
        };
        let runtime = builder.enable_all().build()?;

        let exit = runtime.block_on(self.dispatch(options));
        // Waiting for a thread that is reading the terminal would never end.
        runtime.shutdown_background();
        exit
    }

    async fn dispatch(self, options: HostOptions) -> Result<Exit> {
        match self {
            Self::Call(command) => return command.run(options).await,
            Self::Serve(command) => command.run(options).await,
            Self::Ui(command) => command.run(options.open_for_server()?).await,
            Self::New(command) => command.run(),
            Self::Build(command) => command.run(options).await,
            Self::Test(command) => return command.run(options).await,
            Self::Dev(command) => command.run(options).await,
            Self::Doctor => return doctor::run(options).await,
            Self::Completions(command) => command.run(),
            Self::Add(command) => return command.run(options.installer().await?).await,
            Self::Update(command) => return command.run(options.installer().await?).await,
            Self::Remove(command) => return command.run(options.installer().await?).await,
            Self::Sync(command) => command.run(options.installer().await?).await,
            Self::Setup(command) => command.run(),
            Self::Publish(command) => command.run().await,
            Self::Keygen(command) => command.run(),
            Self::List(command) => command.run(&options.open()?).await,
            Self::Inspect(command) => command.run(&options.open()?).await,
            Self::Pending(command) => command.run(&options.open()?).await,
            Self::Approve(command) => writing(options, async |host| command.run(host).await).await,
            Self::Deny(command) => writing(options, async |host| command.run(host).await).await,
            Self::Grants(command) => command.run(&options.open()?).await,
            Self::Grant(command) => writing(options, async |host| command.run(host).await).await,
            Self::Revoke(command) => writing(options, async |host| command.run(host).await).await,
            Self::Secret(command) => command.run(&options.open()?).await,
            Self::Changes(command) => command.run(&options.open()?).await,
            Self::Undo(command) => writing(options, async |host| command.run(host).await).await,
            Self::Log(command) => command.run(&options.open()?),
        }
        .map(|()| Exit::Done)
    }
}

/// Runs a command that writes and asks nothing, so that Ctrl-C does not cut its write short.
async fn writing(options: HostOptions, run: impl AsyncFnOnce(&Host) -> Result<()>) -> Result<()> {
    let host = options.open()?;
    uncancellable(&host, run(&host)).await
}
