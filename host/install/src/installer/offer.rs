//! What a person is shown before a plugin is installed.

use std::sync::Arc;

use toolpen_runtime::{HeldGrant, Plugin, Succession};

use super::Version;
use super::local::{LocalSidecar, UserSidecar};
use crate::lockfile::LockedPlugin;

/// The result of looking for another version of a plugin.
pub enum Prepared {
    /// The installed files are that version already, apart from any sidecar of the user's.
    UpToDate(Option<UserSidecar>),
    /// That version can be installed.
    Offer(Box<Offer>),
}

/// A version of a plugin that is fetched, verified and compiled, and can be committed.
///
/// The plugin's manifest is its author's text. Pass it through [`toolpen_runtime::visible`] before
/// it reaches a terminal.
pub struct Offer {
    pub(super) plugin: Arc<Plugin>,
    pub(super) version: Version,
    pub(super) local_sidecar: LocalSidecar,
    pub(super) user_sidecar: Option<UserSidecar>,
    pub(super) replaces_installed: bool,
    pub(super) overwrites_unlocked_wasm: bool,
    pub(super) handover: Option<Handover>,
    /// The version that a rollback will return to.
    pub(super) previous: Option<Version>,
}

/// What an update changes, and what the new version takes over with no further question.
pub struct Handover {
    pub(super) differences: Vec<String>,
    pub(super) succession: Succession,
}

impl Offer {
    /// The plugin exactly as it will load, which is with the user's sidecar if there is one.
    pub fn plugin(&self) -> &Plugin {
        &self.plugin
    }

    /// The entry that the lockfile will have.
    pub fn locked(&self) -> &LockedPlugin {
        &self.version.locked
    }

    /// The user's own sidecar, which stays in force.
    pub fn user_sidecar(&self) -> Option<&UserSidecar> {
        self.user_sidecar.as_ref()
    }

    /// Whether the plugin will have no sidecar although its source has one.
    ///
    /// This happens in a rollback to a version whose sidecar the user had edited or deleted. A sync
    /// fetches the file again.
    pub fn lacks_sidecar(&self) -> bool {
        self.version.locked.toml_sha256.is_some()
            && self.version.sidecar.is_none()
            && !self.local_sidecar.is_users()
    }

    /// Whether a different plugin, or a different version, has the name now.
    pub fn replaces_installed(&self) -> bool {
        self.replaces_installed
    }

    /// Whether the `.wasm` file that is replaced is not one that the lockfile names, such as a
    /// local build. No copy of that file is kept.
    pub fn overwrites_unlocked_wasm(&self) -> bool {
        self.overwrites_unlocked_wasm
    }

    /// What the plugin takes over from the installed version.
    ///
    /// Only an update or a rollback has a handover, and only if the installed version loads.
    pub fn handover(&self) -> Option<&Handover> {
        self.handover.as_ref()
    }
}

impl Handover {
    /// One line for each change in tools, descriptions and requests.
    pub fn differences(&self) -> &[String] {
        &self.differences
    }

    /// The grants that pass to the new version.
    pub fn grants(&self) -> &[HeldGrant] {
        self.succession.grants()
    }

    /// Whether stored state passes to the new version.
    pub fn has_state(&self) -> bool {
        self.succession.has_state()
    }
}
