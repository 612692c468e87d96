//! `toolpen:plugin/state`: a plugin's key-value state, which commits with the call that changed it.

mod draft;

use std::sync::Arc;

use bytesize::ByteSize;
use wasmtime::component::Linker;

use self::draft::Draft;
use super::bindings::toolpen::plugin::state::{self, Scope};
use super::context::{GetView, HasView, ServiceView};
use super::{Guest, ServiceSetup};
use crate::store::{StateChanges, StateKey, Store};
use crate::types::caller::Caller;
use crate::types::error::{CommitFailure, Error};
use crate::types::limits::Limits;
use crate::types::plugin::PluginVersion;
use crate::types::stop::Stop;

pub(super) struct States {
    store: Store,
    limit: ByteSize,
}

/// A call's draft of its plugin's state. Outside a call there is none.
#[derive(Default)]
pub(super) struct CallDraft(Option<Draft>);

pub(super) fn add_to_linker(
    linker: &mut Linker<Guest>,
    view: GetView<CallDraft>,
) -> wasmtime::Result<()> {
    state::add_to_linker::<_, HasView<CallDraft>>(linker, view)
}

impl States {
    pub fn new(setup: &ServiceSetup, limits: &Limits) -> Self {
        Self {
            store: setup.store.clone(),
            limit: limits.state,
        }
    }

    pub fn for_call(&self, plugin: &Arc<PluginVersion>, caller: &Arc<Caller>) -> CallDraft {
        CallDraft(Some(Draft::new(
            self.store.clone(),
            self.limit,
            plugin.clone(),
            caller.clone(),
        )))
    }
}

impl CallDraft {
    /// What the call wrote, if it wrote anything.
    pub async fn seal(&mut self) -> Result<Option<StateChanges>, Stop> {
        match self.0.take_if(|draft| draft.has_writes()) {
            Some(draft) => Box::pin(draft.seal()).await.map(Some).map_err(stop),
            None => Ok(None),
        }
    }

    /// Drops a draft that was not sealed, which releases the plugin's lock.
    pub fn finish(&mut self) {
        self.0 = None;
    }
}

impl ServiceView<'_, CallDraft> {
    fn draft(&mut self) -> Result<&mut Draft, Stop> {
        self.context.deadline.check()?;
        self.service
            .0
            .as_mut()
            .ok_or_else(|| Stop::Trapped("it used its state outside a call".into()))
    }
}

impl state::Host for ServiceView<'_, CallDraft> {
    async fn get(&mut self, scope: Scope, name: String) -> wasmtime::Result<Option<String>> {
        Ok(self.draft()?.get(key(scope, name)).await.map_err(stop)?)
    }

    async fn set(
        &mut self,
        scope: Scope,
        name: String,
        value: Option<String>,
    ) -> wasmtime::Result<()> {
        Ok(self
            .draft()?
            .set(key(scope, name), value)
            .await
            .map_err(stop)?)
    }

    async fn keys(&mut self, scope: Scope, prefix: String) -> wasmtime::Result<Vec<String>> {
        Ok(self.draft()?.keys(key(scope, prefix)).await.map_err(stop)?)
    }
}

fn key(scope: Scope, name: String) -> StateKey {
    StateKey {
        durable: scope == Scope::Durable,
        name,
    }
}

fn stop(error: Error) -> Stop {
    match error {
        Error::NotCommitted(limit @ CommitFailure::StateTooLarge(_)) => {
            Stop::OverLimit(limit.to_string())
        }
        Error::NotCommitted(failure) => Stop::Trapped(failure.to_string()),
        fault => Stop::Trapped(format!("its state cannot be used: {fault}")),
    }
}
