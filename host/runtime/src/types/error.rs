//! Faults of the host. What a model can act on is an [`Outcome`](crate::Outcome) instead.

use std::io;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use toolpen_files::{CommitError, Reason};
use toolpen_policy::Capability;

use super::limits::exceeded;

/// An error whose type belongs to a later layer, or to a library.
pub(crate) type Cause = Box<dyn std::error::Error + Send + Sync>;

/// The host could not do what it was asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file or directory of the host's own cannot be used.
    #[error("cannot {action} {}: {cause}", path.display())]
    Io {
        /// What was tried.
        action: &'static str,
        /// What it was tried on.
        path: PathBuf,
        /// What the system answered.
        cause: io::Error,
    },

    /// The config file, or a setting given to the builder, is wrong.
    #[error(transparent)]
    Config(#[from] ConfigError),

    /// The store cannot be read or written.
    #[error("cannot use the store {location}: {cause}")]
    Store {
        /// Where the database is.
        location: String,
        /// What is wrong with the database.
        cause: StoreFault,
    },

    /// No waiting question has this id.
    #[error(
        "no question `{0}` is waiting: it was answered or replaced, or it expired. `toolpen pending` lists the ones that are"
    )]
    NoQuestion(String),

    /// An approved change, an undo or an install could not be committed. Every file is as it was.
    #[error("nothing was written: {0}")]
    NotCommitted(CommitFailure),

    /// An interrupted commit left files that cannot be restored yet.
    #[error(
        "the change {change} was interrupted, and cannot be taken back: {cause}. Its old contents \
         are safe in the store. Fix that problem, and the next start will restore them"
    )]
    NotRolledBack {
        /// The id of the change.
        change: String,
        /// Why its files cannot be restored.
        cause: CommitError,
    },

    /// The history has no change with this id.
    #[error("there is no change `{0}`. `toolpen changes` lists those that are kept")]
    UnknownChange(String),

    /// Every change in the workspace's history has been undone.
    #[error("there is nothing to undo in this workspace")]
    NothingToUndo,

    /// The change has been undone before.
    #[error("{change} is undone already. `toolpen undo {undo}` brings it back")]
    AlreadyUndone {
        /// The id of the change.
        change: String,
        /// The id of the change that undid it.
        undo: String,
    },

    /// No plugin or tool has this name.
    #[error("there is no plugin `{name}`. {}", suggestion(nearest.as_deref()))]
    UnknownPlugin {
        /// The name that was given.
        name: String,
        /// The name that was most likely meant.
        nearest: Option<String>,
    },

    /// A file in a plugin directory cannot be loaded.
    #[error("{} is broken: {reason}", path.display())]
    BrokenPlugin {
        /// The plugin's file.
        path: PathBuf,
        /// What is wrong with the file.
        reason: String,
    },

    /// The bytes that were offered as a plugin cannot be one.
    #[error("`{name}` cannot be {action}: {cause}")]
    UnusablePlugin {
        /// The name that the plugin would have had.
        name: String,
        /// What was to be done with the plugin, as a past participle.
        action: &'static str,
        /// What is wrong with the bytes.
        cause: Cause,
    },

    /// The plugin's grants belong to an earlier version of its file.
    #[error(
        "`{0}` has changed since it was granted. Call one of its tools, to see what changed and confirm it"
    )]
    PluginChanged(String),

    /// A capability has a relative path, and the host has no workspace.
    #[error("`{0}` is relative, and there is no workspace here. Name one with --workspace")]
    NoWorkspace(Box<Capability>),

    /// The plugin directories cannot be watched.
    #[error("cannot watch the plugin directories: {0}")]
    Watch(Cause),

    /// A service cannot work on this machine.
    #[error("{0}")]
    Service(Cause),
}

/// What is wrong with the config file, or with a setting given to the builder.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    /// The file is in another encoding.
    #[error("{}: line {line} is not UTF-8. Save the file as UTF-8", path.display())]
    NotUtf8 {
        /// The config file.
        path: PathBuf,
        /// The first line that is not UTF-8.
        line: usize,
    },

    /// A link on the way to the file has changed. Tools were kept only from the file that it led to
    /// when the host started, so one of them may have written this one.
    #[error("{} now leads to another file. Restart Toolpen to use it", .0.display())]
    Moved(PathBuf),

    /// The file is not TOML, or a value in it has the wrong form.
    #[error("{}: {report}", path.display())]
    Invalid {
        /// The config file.
        path: PathBuf,
        /// The parser's report, which quotes the line without any password in it.
        report: String,
    },

    /// The file has a top-level key that means nothing.
    #[error("{}: unknown field `{key}` at line {line}, expected one of `{}`", path.display(), known.join("`, `"))]
    UnknownKey {
        /// The config file.
        path: PathBuf,
        /// The key.
        key: String,
        /// The line that has the key.
        line: usize,
        /// The keys that there are.
        known: Vec<&'static str>,
    },

    /// A table has the right form, but cannot be used.
    #[error("under [{table}] in the config: {cause}")]
    Table {
        /// The table's name.
        table: &'static str,
        /// What is wrong in the table.
        cause: Cause,
    },

    /// `[toolsets]` has no entry of this name.
    #[error(
        "there is no toolset `{name}`. Under [toolsets], the config has: {}",
        list_or_none(known)
    )]
    UnknownToolset {
        /// The name that was given.
        name: String,
        /// The names that there are.
        known: Vec<String>,
    },

    /// A deny rule seems to misname a plugin or tool, which would then run without the rule.
    #[error("no tool runs while a deny rule is for an unknown name. {advice}")]
    MisnamedDenyRule {
        /// Which rule it is, and how to correct it.
        advice: String,
    },

    /// A native tool's manifest is wrong.
    #[error("the native tool `{name}` is wrong: {cause}")]
    NativeTool {
        /// The tool's name.
        name: String,
        /// What is wrong with its manifest.
        cause: Cause,
    },

    /// The user has no home directory to keep Toolpen's files in.
    #[error("there is no home directory: set TOOLPEN_HOME")]
    NoHome,
}

/// What is wrong with the store's database.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreFault {
    /// The database has a format that this version does not know.
    #[error("a newer Toolpen wrote it (format {0}). Upgrade Toolpen")]
    Newer(u32),

    /// The database cannot grow.
    #[error("its disk is full. Free some space")]
    Full,

    /// Another process held the database's lock for too long.
    #[error("another process keeps it locked. Try again")]
    Locked,

    /// The database, or a value in it, is damaged.
    #[error(
        "it is damaged ({0}). Restore it, or move it aside to start with no grants, state or undo history"
    )]
    Damaged(Cause),

    /// The database's driver reported some other failure.
    #[error("{0}")]
    Driver(Cause),
}

/// Why a commit did not land.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CommitFailure {
    /// This file is no longer as the call saw it.
    #[error("{} changed after the call saw it. Read it again, and make the call again", .0.display())]
    Conflict(PathBuf),

    /// This file has changed since the change that was to be undone.
    #[error("{} has changed since, and undoing would overwrite that. Undo the later changes first", .0.display())]
    UndoConflict(PathBuf),

    /// A rule that was made after the changes were staged forbids one of them.
    #[error("{} is now {reason}", path.display())]
    Forbidden {
        /// The first such path.
        path: PathBuf,
        /// Which kind of rule forbids it.
        reason: Reason,
    },

    /// The plugin's state is no longer as the call saw it.
    #[error("the plugin's state changed after the call saw it. Make the call again")]
    StateConflict,

    /// Other bytes have taken over the plugin's state.
    #[error("the plugin's state belongs to another version of it")]
    StateOfOtherVersion,

    /// The plugin's state would be larger than this limit.
    #[error("{}", exceeded("the plugin's state", .0, "state"))]
    StateTooLarge(ByteSize),

    /// The file system refused.
    #[error("{0}")]
    Files(CommitError),

    /// The old contents could not be saved, so no file was touched.
    #[error("the means to undo it cannot be saved: {0}")]
    NotJournaled(Box<Error>),

    /// The end of the commit could not be stored, so the files were restored.
    #[error("the commit cannot be recorded: {0}")]
    NotRecorded(Box<Error>),

    /// The caller gave up before the commit had ended.
    #[error("the call was cancelled")]
    Cancelled,
}

impl CommitFailure {
    /// Whether the changes rest on something that is no longer so. Trying again cannot help then.
    pub(crate) fn is_conflict(&self) -> bool {
        matches!(
            self,
            Self::Conflict(_)
                | Self::UndoConflict(_)
                | Self::StateConflict
                | Self::StateOfOtherVersion
        )
    }
}

impl From<CommitFailure> for Error {
    fn from(failure: CommitFailure) -> Self {
        Self::NotCommitted(failure)
    }
}

/// Says what an I/O error was about.
pub(crate) trait IoContext<T> {
    fn cannot(self, action: &'static str, path: &Path) -> Result<T, Error>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn cannot(self, action: &'static str, path: &Path) -> Result<T, Error> {
        self.map_err(|cause| Error::Io {
            action,
            path: path.to_owned(),
            cause,
        })
    }
}

fn suggestion(nearest: Option<&str>) -> String {
    match nearest {
        Some(name) => format!("Did you mean `{name}`?"),
        None => "`toolpen list` shows them".into(),
    }
}

fn list_or_none(names: &[String]) -> String {
    if names.is_empty() {
        "none".into()
    } else {
        names.join(", ")
    }
}
