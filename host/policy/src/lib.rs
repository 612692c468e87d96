//! What a plugin may do, as plain values. A [`Manifest`] requests each [`Capability`], a [`Grant`]
//! gives one, and [`decide`] compares a call's requests with the plugin's grants.
//!
//! Nothing here does I/O. Paths are compared as text, so resolving links is the sandbox's job.

mod address;
mod capability;
mod decision;
mod differences;
mod error;
mod manifest;
mod names;
mod net;
mod places;
mod request;
mod review;
mod spelling;

pub use address::{is_loopback, is_public};
pub use capability::{Capability, Kind};
pub use decision::{ApprovalMode, Decision, Denial, Facts, Grant, Source, UnknownMode, decide};
pub use error::CapabilityError;
pub use manifest::{Approval, Grammar, Manifest, ManifestError, ToolManifest, ToolProblem};
pub use names::{distinct_name, listed_name};
pub use net::NetRule;
pub use places::{Places, expand_home};
pub use request::{CapabilityRequest, FillError, Method, Want};
pub use review::{Review, review};
