//! Where one call may go on the network, and where it has gone.

use std::net::IpAddr;
use std::sync::Arc;

use bytesize::ByteSize;
use parking_lot::Mutex;
use toolpen_policy::Capability;
use url::Url;

use super::clients::Clients;
use super::{AUDIT_KEY, Network};
use crate::services::context::{Activity, CallPermissions, OpenCount, add_distinct};
use crate::services::secrets::{CallSecrets, Redactor, Secret};
use crate::store::ports::Ports;
use crate::types::text::shortened;

/// How many different effects are counted, which is more than an activity lists.
const MAX_EFFECTS: usize = 64;

/// One call's network permissions and activity. Requests in flight share it with the guest.
pub(super) struct NetContext {
    pub allowed: Vec<Capability>,
    pub denied: Vec<Capability>,
    pub dry_run: bool,
    pub secrets: Vec<Arc<Secret>>,
    pub redactor: Option<Redactor>,
    pub clients: Arc<Clients>,
    pub ports: Ports,
    pub body_limit: ByteSize,
    pub open: OpenCount,
    /// The names that sockets have looked up, with their addresses.
    pub names: Mutex<Vec<(String, IpAddr)>>,
    pub activity: Mutex<Activity>,
    /// Each effect, with how many requests for it may have arrived.
    effects: Mutex<Vec<(String, usize)>>,
}

impl NetContext {
    pub(super) fn new(
        network: &Network,
        permissions: &CallPermissions,
        secrets: &CallSecrets,
        open: &OpenCount,
        body_limit: ByteSize,
    ) -> Self {
        let net_only = |all: &[Capability]| {
            all.iter()
                .filter(|capability| matches!(capability, Capability::Net(_)))
                .cloned()
                .collect()
        };

        Self {
            allowed: net_only(&permissions.allowed),
            denied: net_only(&permissions.denied),
            dry_run: permissions.dry_run,
            secrets: secrets.held.clone(),
            redactor: secrets.redactor.clone(),
            clients: network.clients.clone(),
            ports: network.ports.clone(),
            body_limit,
            open: open.clone(),
            names: Mutex::default(),
            activity: Mutex::default(),
            effects: Mutex::default(),
        }
    }

    /// Moves what has happened on the network into `activity`.
    pub(super) fn move_activity(&self, activity: &mut Activity) {
        let own = std::mem::take(&mut *self.activity.lock());

        for (key, lines) in own.facts {
            activity.facts.entry(key).or_default().extend(lines);
        }
        for (effect, _) in self.effects.lock().drain(..) {
            add_distinct(&mut activity.effects, effect);
        }

        activity.refused.extend(own.refused);
        activity.refused_count += own.refused_count;
        activity.limits_met.extend(own.limits_met);
        activity.problems.extend(own.problems);
    }

    /// Records a request or a connection, before it is made.
    pub(super) fn record_attempt(&self, method: Option<&str>, url: &Url) {
        let target = self.describe(method, url);

        if has_effects(method) {
            let mut effects = self.effects.lock();
            match effects.iter().position(|(effect, _)| *effect == target) {
                Some(known) => effects[known].1 += 1,
                None if effects.len() < MAX_EFFECTS => effects.push((target.clone(), 1)),
                None => {}
            }
        }

        self.activity.lock().log(AUDIT_KEY, target);
    }

    /// Records that a request got no connection, and so had no effect.
    pub(super) fn retract_effect(&self, method: Option<&str>, url: &Url) {
        let target = self.describe(method, url);
        let mut effects = self.effects.lock();

        // A full list may have missed a request, so nothing is taken from it.
        if effects.len() < MAX_EFFECTS {
            effects.retain_mut(|(effect, count)| {
                *count -= usize::from(*effect == target);
                *count > 0
            });
        }
    }

    /// A request as the log shows it. A query is left out, because it so often holds a key.
    pub(super) fn describe(&self, method: Option<&str>, url: &Url) -> String {
        // Redacting comes first, because a secret that was cut short would not be recognised.
        let target = self.redacted(&url[..url::Position::AfterPath]);
        let target = shortened(&target, 500);

        method.map_or_else(|| target.to_string(), |method| format!("{method} {target}"))
    }

    /// Records a failure in more detail than the guest's error code has.
    pub(super) fn record_problem(&self, message: String) {
        add_distinct(&mut self.activity.lock().problems, self.redacted(&message));
    }

    pub(super) fn redacted(&self, text: &str) -> String {
        self.redactor.as_ref().map_or_else(
            || text.to_owned(),
            |redactor| redactor.text(text).into_owned(),
        )
    }
}

/// Whether a request may change something. A TCP connection, which has no method, always may.
pub(super) fn has_effects(method: Option<&str>) -> bool {
    !matches!(method, Some("GET" | "HEAD" | "OPTIONS"))
}
