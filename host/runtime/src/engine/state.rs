//! `toolpen:plugin/state`.

use super::Stop;
use super::bindings::toolpen::plugin::state::{Host, Scope};
use super::guest::Guest;
use crate::state::{Draft, Key, StateChanges};
use crate::types::error::Error;

impl Guest {
    pub(super) fn seal_state(&mut self) -> Result<Option<StateChanges>, Stop> {
        self.state
            .take()
            .map_or(Ok(None), Draft::seal)
            .map_err(stop)
    }

    fn draft(&mut self) -> wasmtime::Result<&mut Draft> {
        self.deadline.check()?;
        self.state
            .as_mut()
            .ok_or_else(|| Stop::Trapped("it used its state outside a call".into()).into())
    }
}

fn key(scope: Scope, name: String) -> Key {
    Key {
        durable: scope == Scope::Durable,
        name,
    }
}

fn stop(error: Error) -> Stop {
    match error {
        Error::Invalid(limit) => Stop::OverLimit(limit),
        Error::NotCommitted(why) => Stop::Trapped(why),
        fault => Stop::Trapped(format!("its state cannot be used: {fault}")),
    }
}

impl Host for Guest {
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
