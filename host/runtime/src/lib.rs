//! Runs AI agents' tools as WebAssembly components that can touch only what a
//! person granted.
//!
//! A [`Host`] holds the catalog of tools, the sandbox and the store. A
//! [`Session`] is one caller's connection to it. Every call takes the same steps:
//! its arguments are validated, a decision is made before any of its code
//! runs, and it runs in a fresh instance under limits.
//!
//! ```no_run
//! use toolpen_runtime::{Call, Host};
//!
//! # async fn example() -> Result<(), toolpen_runtime::Error> {
//! let host = Host::builder().workspace("/srv/project").open()?;
//! let call = Call::new("grep", serde_json::json!({ "pattern": "fn main" }));
//! println!("{}", host.session().call(call).await?.text());
//! # Ok(())
//! # }
//! ```
//!
//! | To | Start at |
//! |---|---|
//! | Set the workspace, plugins and grants | [`HostBuilder`] |
//! | Add a trusted Rust function as a tool | [`HostBuilder::tool`] |
//! | Give a model the tools, and run its calls | [`Session::definitions`], [`Call::from_model`], [`ReplyTo::output`] |
//! | Put questions to a person | [`Approver`], [`Session::call_with`] |
//! | Follow a running tool | [`Call::on_progress`] |
//! | Let plugins generate text | [`Model`] |
//! | See what happened | [`Outcome`], [`Host::log`] |

// Each of these layers imports only those above it. `docs/architecture.md` has a map.
mod types;

mod config;

mod store;

mod services;

mod engine;

mod catalog;

mod call;

mod host;

pub use call::Call;
pub use catalog::{Broken, Listing, Plugin, RESERVED_NAMES, Tool};
pub use config::flags::Subject;
pub use config::home::Home;
pub use config::tokens::{TOKEN_VARIABLE, Token, TokenSource};
pub use engine::{COMPILE_COMMAND, NativeError, NativeReply, with_cleanup_after};
pub use host::api::{Api, ReplyTo};
pub use host::{Host, HostBuilder, Installation, PluginChange, Session, Succession, compile_child};
pub use services::{
    Binding, Generation, KnownSecret, Model, Prompt, SecretError, SecretSource,
    install_crypto_provider,
};
pub use store::InstallLock;
pub use store::audit::LogFilter;
pub use store::ports::PortClaim;
pub use toolpen_files::{Action, Change, ChangeSet, Content, Summary};
pub use toolpen_policy as policy;
pub use types::audit::{AuditEntry, Event, Verdict};
pub use types::change::ChangeRecord;
pub use types::error::{CommitFailure, ConfigError, Error, StoreFault};
pub use types::grant::HeldGrant;
pub use types::limits::Limits;
pub use types::outcome::{Outcome, Part, Status};
pub use types::plugin::PluginKind;
pub use types::progress::{Progress, StepState};
pub use types::question::{
    Answer, Approver, ChangedPlugin, CommandApproval, Detail, Permission, Proposal, Question,
    SandboxException, Scope, Topic,
};
pub use types::text::{visible, visible_lines};
