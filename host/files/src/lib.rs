//! Toolpen's gate to the file system.
//!
//! A host compiles its [`Rules`] once. Each call gets a [`View`], which shows the part of the
//! host's file system that its [`Access`] covers and keeps a [`AccessLog`] of what was read and
//! refused.
//!
//! Every operation takes the same steps: `walk` resolves the guest's path to a real path, `gate`
//! checks that path, and `disk` acts on it through cap-std handles, without following a link.
//! Writes do not reach the disk. They are staged in the view's `overlay`, which is sealed into a
//! [`ChangeSet`] that can be shown as a diff, applied and undone.

mod change;
mod disk;
mod error;
mod file;
mod fold;
mod gate;
mod handle;
mod metadata;
mod overlay;
mod path_policy;
mod quota;
mod read_set;
mod real_path;
mod record;
mod replace;
mod rules;
mod view;
mod walk;

pub use change::{Action, Change, ChangeSet, CommitError, Content, FormatError, Summary};
pub use error::Error;
pub use file::File;
pub use gate::Access;
pub use metadata::{DirEntry, Kind, Metadata, Times};
pub use overlay::Stale;
pub use overlay::umask::apply_umask;
pub use path_policy::{PathAccess, PathPolicy};
pub use quota::{Meter, Quota, QuotaMet};
pub use read_set::ReadSet;
pub use real_path::real_path;
pub use record::{AccessLog, Reason, Refusal};
pub use replace::{Durability, replace_file};
pub use rules::{PatternError, PatternProblem, Patterns, Rules};
pub use view::{OpenOptions, Opened, View};
