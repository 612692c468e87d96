//! What each service holds for one call.

use std::path::Path;
use std::sync::Arc;

use toolpen_files::{ChangeSet, ReadSet, Stale};
use toolpen_policy::Want;

use super::context::{Activity, CallPermissions, OpenCount};
use super::secrets::CallSecrets;
use super::{Failure, Reply, Services, exec, fs, model, net, progress, sql, state};
use crate::store::StateChanges;
use crate::types::caller::Caller;
use crate::types::error::{Cause, Error};
use crate::types::plugin::PluginVersion;
use crate::types::progress::Listener;
use crate::types::question::EarlierAnswers;
use crate::types::stop::Stop;

/// What the services are told about a call that has been allowed.
pub(crate) struct CallSetup<'a> {
    pub plugin: &'a Arc<PluginVersion>,
    pub caller: &'a Arc<Caller>,
    pub workspace: Option<&'a Path>,
    pub permissions: CallPermissions,
    /// What the tool's manifest requests, filled in with the call's arguments.
    pub wants: &'a [Want],
    pub approved: &'a EarlierAnswers,
    pub listener: Option<Listener>,
}

/// Why a call that was allowed cannot start.
pub(crate) enum StartError {
    /// The user has yet to set up something that the call needs.
    NotSetUp(Cause),
    Host(Error),
}

/// What a guest that replied has changed. None of it is on disk or in the store yet.
pub(crate) struct Staged {
    /// The files, unless one changed on disk while the call was using it.
    pub files: Result<(ChangeSet, ReadSet), Stale>,
    pub state: Option<StateChanges>,
}

/// Each service's part of one call.
pub(crate) struct CallServices {
    pub(super) permissions: CallPermissions,
    pub(super) open: OpenCount,
    pub(super) exec: exec::CallCommands,
    pub(super) fs: fs::CallFiles,
    pub(super) model: model::CallModel,
    pub(super) net: net::CallNetwork,
    pub(super) progress: progress::CallProgress,
    pub(super) sql: Arc<sql::Databases>,
    pub(super) state: state::CallDraft,
    secrets: CallSecrets,
}

impl Services {
    /// Gives a call what its permissions allow.
    pub async fn start_call(&self, setup: CallSetup<'_>) -> Result<Box<CallServices>, StartError> {
        let secrets = self.secrets.for_call(&setup).await?;
        let open = OpenCount::new(self.limits.open_files);

        Ok(Box::new(CallServices {
            exec: self.exec.for_call(&setup, &self.fs),
            fs: self.fs.for_call(&setup),
            model: self.model.for_call(),
            net: self
                .net
                .for_call(&setup.permissions, &secrets, &open, &self.limits),
            progress: progress::CallProgress::new(setup.listener),
            sql: self.sql.clone(),
            state: self.state.for_call(setup.plugin, setup.caller),
            permissions: setup.permissions,
            open,
            secrets,
        }))
    }

    /// What a guest has outside a call, while it starts or describes itself: nothing.
    pub(super) fn outside_call(&self) -> Box<CallServices> {
        let permissions = CallPermissions::default();
        let secrets = CallSecrets::default();
        let open = OpenCount::new(self.limits.open_files);

        Box::new(CallServices {
            exec: exec::CallCommands::default(),
            fs: self.fs.outside_call(),
            model: model::CallModel::default(),
            net: self
                .net
                .for_call(&permissions, &secrets, &open, &self.limits),
            progress: progress::CallProgress::new(None),
            sql: self.sql.clone(),
            state: state::CallDraft::default(),
            permissions,
            open,
            secrets,
        })
    }
}

impl CallServices {
    pub fn is_dry_run(&self) -> bool {
        self.permissions.dry_run
    }

    /// Removes from a tool's reply what must not reach the model.
    pub fn filter_reply(&self, reply: &mut Result<Reply, Failure>) {
        self.secrets.redact_reply(reply);
    }

    /// Fixes what the call has staged.
    pub(super) async fn seal(&mut self) -> Result<Staged, Stop> {
        Ok(Staged {
            state: self.state.seal().await?,
            files: self.fs.seal(),
        })
    }

    /// Adds to `activity` what the services saw, and releases what they hold for the call.
    pub fn finish(&mut self, activity: &mut Activity) {
        // There is no `..` here, so that the author of a new service has to decide.
        let Self {
            permissions: _,
            open,
            exec: _,
            fs,
            model: _,
            net,
            progress,
            sql: _,
            state,
            secrets,
        } = self;

        net.finish(activity);
        fs.finish(activity);
        secrets.finish(activity);
        progress.finish();
        state.finish();
        activity.limits_met.extend(open.limit_met());
    }
}

impl Staged {
    pub fn nothing() -> Self {
        Self {
            files: Ok(Default::default()),
            state: None,
        }
    }
}
