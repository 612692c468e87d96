//! The callers that a server admits, which follow the config as it is edited.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::http::HeaderMap;
use parking_lot::RwLock;
use toolpen_runtime::{Host, Token};

use super::caller::{Access, Caller, CallerContext};
use super::options::Auth;
use super::tokens::BearerToken;
use crate::Error;

/// The name of the entry under `[tokens]` that reads the metrics whatever its toolset.
const METRICS_ENTRY: &str = "metrics";

/// The entries under `[tokens]`. The host makes a new `Arc` each time that it loads the config.
type TokenEntries = Arc<BTreeMap<String, Token>>;

/// Where callers come from is settled at the start, so no edit can make a server open.
pub struct Callers {
    /// The caller that does not come from the config.
    fixed: Option<Arc<Caller>>,
    configured: Option<ConfiguredCallers>,
}

struct ConfiguredCallers {
    current: RwLock<Snapshot>,
    /// The lock is held for a whole update, so that an older config never replaces a newer one.
    updating: tokio::sync::Mutex<()>,
    on_error: fn(Error),
}

/// The callers of one version of the config.
struct Snapshot {
    entries: TokenEntries,
    callers: Vec<Arc<Caller>>,
}

impl Callers {
    /// An entry that cannot be used is an error now. After an edit, it goes to `on_error` instead.
    pub async fn new(
        context: &CallerContext,
        auth: Auth,
        on_error: fn(Error),
    ) -> Result<Self, Error> {
        let (access, follows_config) = match auth {
            Auth::Config => (None, true),
            Auth::ConfigAndToken(token) => (Some(Access::unrestricted(Some(token))), true),
            Auth::Token(token) => (Some(Access::unrestricted(Some(token))), false),
            Auth::Open => (Some(Access::unrestricted(None)), false),
        };

        let mut callers = Self {
            fixed: None,
            configured: None,
        };
        if let Some(access) = access {
            callers.fixed = Some(Arc::new(Caller::new(context, access)?));
        }
        if follows_config {
            callers.configured = Some(ConfiguredCallers::new(context, on_error).await?);
        }
        Ok(callers)
    }

    /// The caller whose token is in `headers`, by the config as it is now.
    pub async fn find(&self, context: &CallerContext, headers: &HeaderMap) -> Option<Arc<Caller>> {
        // This reloads an edited config, which every server needs for the limit on a message.
        let entries = context.host.tokens().await;
        let shown = BearerToken::from_headers(headers);

        // The config comes first, so that its toolset holds if it takes over the fixed token.
        if let Some(configured) = &self.configured {
            if !configured.is_made_from(&entries) {
                configured.update(context).await;
            }
            if let Some(caller) = find_caller(&configured.current.read().callers, shown) {
                return Some(caller);
            }
        }
        find_caller(self.fixed.as_slice(), shown)
    }
}

fn find_caller(callers: &[Arc<Caller>], shown: Option<BearerToken>) -> Option<Arc<Caller>> {
    let caller = callers.iter().find(|caller| caller.access.admits(shown));
    caller.cloned()
}

impl ConfiguredCallers {
    async fn new(context: &CallerContext, on_error: fn(Error)) -> Result<Self, Error> {
        let (snapshot, errors) = Snapshot::new(context, context.host.tokens().await, &[]);
        if let Some(error) = errors.into_iter().next() {
            return Err(error);
        }

        Ok(Self {
            current: RwLock::new(snapshot),
            updating: tokio::sync::Mutex::default(),
            on_error,
        })
    }

    fn is_made_from(&self, entries: &TokenEntries) -> bool {
        Arc::ptr_eq(&self.current.read().entries, entries)
    }

    /// Brings the callers in line with the config, and revokes those that it no longer has.
    async fn update(&self, context: &CallerContext) {
        let _updating = self.updating.lock().await;
        let entries = context.host.tokens().await;
        if self.is_made_from(&entries) {
            return;
        }

        let previous = self.current.read().callers.clone();
        let (next, errors) = Snapshot::new(context, entries, &previous);
        for caller in &previous {
            if !next.callers.iter().any(|kept| Arc::ptr_eq(kept, caller)) {
                caller.revoke();
            }
        }
        *self.current.write() = next;

        errors.into_iter().for_each(self.on_error);
    }
}

impl Snapshot {
    /// The callers for `entries`, and an error for each entry that admits nobody.
    ///
    /// A caller in `previous` whose entry still gives the same access is kept, with its sessions.
    fn new(
        context: &CallerContext,
        entries: TokenEntries,
        previous: &[Arc<Caller>],
    ) -> (Self, Vec<Error>) {
        let mut errors = Vec::new();
        let mut usable = Vec::new();
        for (name, entry) in entries.iter() {
            match read_entry(&context.host, name, entry) {
                Ok(access) => usable.push((name, access)),
                Err(error) => errors.push(error),
            }
        }

        let mut callers: Vec<Arc<Caller>> = Vec::new();
        for (name, access) in &usable {
            let is_taken = callers.iter().any(|caller| caller.access == *access);
            let existing = previous.iter().find(|caller| caller.access == *access);
            let sharers = usable
                .iter()
                .filter(|(_, other)| other.token == access.token);

            // Of the entries that share a token, only one that was in use already still counts.
            // Picking among new entries could give the token more than was meant.
            let caller = match existing {
                Some(caller) if !is_taken => Ok(caller.clone()),
                _ if sharers.count() > 1 => Err(Error::DuplicateToken {
                    name: name.to_string(),
                }),
                _ => Caller::new(context, access.clone()).map(Arc::new),
            };
            match caller {
                Ok(caller) => callers.push(caller),
                Err(error) => errors.push(error),
            }
        }

        (Self { entries, callers }, errors)
    }
}

fn read_entry(host: &Host, name: &str, entry: &Token) -> Result<Access, Error> {
    let token = BearerToken::from_source(&entry.source).map_err(|source| Error::UnusableToken {
        name: name.to_owned(),
        source,
    })?;
    let access = Access {
        token: Some(token),
        toolset: entry.toolset.clone(),
        // The metrics name every tool that was called, and a toolset hides that other tools exist.
        reads_metrics: entry.toolset.is_none() || name == METRICS_ENTRY,
    };

    // An edit can remove the toolset of an entry that has not itself changed.
    access
        .open_session(host)
        .map_err(|source| Error::UnusableToolset {
            name: name.to_owned(),
            source,
        })?;
    Ok(access)
}
