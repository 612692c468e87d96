//! What the store knows that bears on a call: grants, pins, and what a person has answered.

use std::sync::atomic::Ordering;

use jiff::Timestamp;
use toolpen_policy::{Grant, Kind, Want};

use super::Validated;
use crate::store::{Answered, HeldReply, Holder, Transaction};
use crate::types::error::Error;
use crate::types::question::ChangedPlugin;

#[derive(Default)]
pub(super) struct Stored {
    pub grants: Vec<Grant>,
    pub changed: Option<ChangedPlugin>,
    pub answered: Option<Answered>,
    /// The reply of an identical call, whose changes have since been approved and committed.
    pub reply: Option<HeldReply>,
}

impl Validated<'_> {
    /// Whether the defaults, config and flags give all that is wanted, to bytes that are known to be the right ones.
    pub fn is_settled_without_store(&self) -> bool {
        let is_granted = |want: &Want| match want {
            Want::Exact(wanted) | Want::Fixed(wanted) => {
                // A call that writes may have a question about its changes.
                wanted.kind() != Kind::Write
                    && self
                        .terms()
                        .grants
                        .iter()
                        .any(|grant| grant.capability.covers(wanted))
            }
            _ => false,
        };
        (self.tool().plugin().is_built_in() || self.tool().pinned.load(Ordering::Relaxed))
            && self.wants().iter().all(is_granted)
    }

    pub fn consult_store(&self) -> Result<Stored, Error> {
        let (host, plugin, now) = (self.host(), self.tool().plugin(), Timestamp::now());
        let mut changed = self.check_pins()?;
        // Changed bytes are asked only for what they would lack once confirmed.
        let digest = changed
            .as_ref()
            .map_or(plugin.digest(), |changed| &changed.previous_digest);
        let holder = Holder::new(
            plugin.name(),
            digest,
            plugin.is_built_in(),
            host.places.workspace.as_deref(),
        );
        let (grants, has_news) = host.store.read(|store| {
            // The identity is a hash of all the arguments, and is seldom needed.
            let has_news = store.has_any_news(now)? && store.has_news(self.identity())?;
            Ok((store.grants(&holder, self.session().id(), now)?, has_news))
        })?;
        if let Some(changed) = &mut changed {
            // Confirming hands over the grants of every workspace, so the question must show them all.
            let stored = host.store.read(|store| store.all_grants(now))?;
            let stored = stored
                .into_iter()
                .filter(|held| held.plugin == plugin.name())
                .map(|held| held.capability);
            changed.inherits = stored
                .chain(
                    self.terms()
                        .grants
                        .iter()
                        .map(|grant| grant.capability.clone()),
                )
                .collect();
        }
        let take = |store: &Transaction<'_>| {
            Ok((
                store.take_answer(self.identity(), now)?,
                store.take_reply(self.identity(), now)?,
            ))
        };
        let (answered, reply) = if has_news {
            host.store.write(take)?
        } else {
            (None, None)
        };
        Ok(Stored {
            grants,
            changed,
            answered,
            reply,
        })
    }

    /// Pins the config's and a server's grants to these bytes on first use, and reports a pin to other bytes.
    fn check_pins(&self) -> Result<Option<ChangedPlugin>, Error> {
        let (tool, store) = (self.tool(), &self.host().store);
        let plugin = tool.plugin();
        if plugin.is_built_in() || tool.pinned.load(Ordering::Relaxed) {
            return Ok(None);
        }
        let compare = |store: &Transaction<'_>| {
            let mut unpinned = Vec::new();
            let stored = store
                .holds_anything(plugin.name(), Timestamp::now())?
                .then_some(plugin.name());
            for name in stored
                .into_iter()
                .chain(self.terms().granted_as.iter().map(String::as_str))
            {
                match store.pin(name)? {
                    None => unpinned.push(name),
                    Some(pin) if pin.digest == plugin.digest() => {}
                    Some(pin) => {
                        let differences = pin.manifest.differences(plugin.manifest());
                        return Ok(Err(ChangedPlugin {
                            previous_digest: pin.digest,
                            differences,
                            inherits: Vec::new(),
                        }));
                    }
                }
            }
            Ok(Ok(unpinned))
        };
        let mut compared = store.read(compare)?;
        if compared.as_ref().is_ok_and(|unpinned| !unpinned.is_empty()) {
            compared = store.write(|store| {
                let compared = compare(store)?;
                compared
                    .iter()
                    .flatten()
                    .try_for_each(|name| store.set_pin(name, plugin.digest(), plugin.manifest()))?;
                Ok(compared)
            })?;
        }
        tool.pinned.store(compared.is_ok(), Ordering::Relaxed);
        Ok(compared.err())
    }
}
