//! Runs AI agents' tools as WebAssembly components that can touch only what a
//! person granted.
//!
//! A [`Host`] holds the catalog of tools, the sandbox and the store. A
//! [`Session`] is one caller's line to it. Every call takes the same steps:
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

mod answers;
mod audit;
mod blocking;
mod builder;
mod call;
mod catalog;
mod changes;
mod checks;
mod config;
mod engine;
mod grants;
mod host;
mod native;
mod ports;
mod services;
mod session;
mod state;
mod store;
mod terms;
mod types;
mod versions;

pub use audit::{AuditEntry, Event, LogFilter, Verdict};
pub use builder::HostBuilder;
pub use call::{Call, Outcome, Part, Status};
pub use catalog::{Broken, Listing, Plugin, PluginKind, Tool};
pub use changes::ChangeRecord;
pub use config::home::Home;
pub use engine::{COMPILE_COMMAND, compile_child};
pub use grants::HeldGrant;
pub use host::Host;
pub use host::api::{Api, ReplyTo};
pub use native::{NativeError, NativeReply};
pub use services::exec::{CommandApproval, SandboxException};
pub use services::model::{Generation, Model, Prompt};
pub use services::secrets::{Binding, KnownSecret, SecretError, SecretSource};
pub use session::Session;
pub use terms::Subject;
pub use toolpen_files::{Action, Change, ChangeSet, Content, Summary};
pub use toolpen_policy as policy;
pub use types::error::Error;
pub use types::limits::Limits;
pub use types::progress::{Progress, StepState};
pub use types::question::{
    Answer, Approver, ChangedPlugin, Permission, Proposal, Question, Scope, Topic,
};
pub use types::text::{visible, visible_lines};

// What the `toolpen` binary needs for its servers, and an embedder does not.
#[doc(hidden)]
pub use {
    catalog::RESERVED_NAMES,
    config::tokens::{TOKEN_VARIABLE, Token, TokenSource},
    engine::with_cleanup_after,
    ports::PortClaim,
    services::http_client::install_crypto,
};
