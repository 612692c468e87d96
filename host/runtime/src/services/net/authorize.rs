//! Deciding from its URL whether a request or a connection may be made, before any lookup.

use std::net::IpAddr;

use toolpen_policy::{Capability, NetRule, is_loopback, is_public};
use url::{Host, Url};

use super::addresses::{AddressFilter, BlockedAddress};
use super::context::{NetContext, has_effects};
use crate::services::context::Refusal;

const OWN_PORT: &str = "Toolpen itself listens on that port, and no grant reaches it";

/// Permission to make one request or connection, to an address that `filter` allows.
pub(super) struct Authorization {
    rule: NetRule,
    port: Option<u16>,
    pub filter: AddressFilter,
}

/// Why a request or a connection may not be made.
pub(super) enum Unauthorized {
    /// No rule can name the URL. This has been recorded as a problem of the call's.
    InvalidUrl,
    /// The call's permissions do not allow it. This has not been recorded.
    Refused(Box<Refusal>),
}

impl NetContext {
    /// Decides on a request, or on a connection if there is no `method`.
    pub(super) fn authorize(
        &self,
        method: Option<&str>,
        url: &Url,
    ) -> Result<Authorization, Unauthorized> {
        let rule = NetRule::for_url(method, url).map_err(|error| {
            self.record_problem(error.to_string());
            Unauthorized::InvalidUrl
        })?;
        let attempt = Capability::Net(rule.clone());
        let refuse = |reason: String, missing_grant| {
            Err(Unauthorized::Refused(Box::new(Refusal {
                attempt: attempt.clone(),
                reason,
                missing_grant,
            })))
        };

        if let Some(denial) = self.denied.iter().find(|denial| denial.forbids(&attempt)) {
            return refuse(format!("the user's rules deny {denial}"), None);
        }

        let literal = literal_address(url);
        let denied = rules(&self.denied)
            .flat_map(|denial| denial.forbidden_addresses(&rule))
            .collect();
        let mut filter = AddressFilter {
            allows_private: false,
            denied,
        };
        if let Some(address) = literal
            && let Err(blocked) = filter.check_denied(address)
        {
            return refuse(blocked.to_string(), None);
        }

        if self.dry_run && has_effects(method) {
            return refuse("this is a dry run, and that cannot be staged".into(), None);
        }
        if method.is_none() && self.clients.canned.is_some() {
            return refuse("this is a test, and a test has no network".into(), None);
        }

        let port = url.port_or_known_default();
        let is_plainly_private = match literal {
            Some(address) => !is_public(address),
            None => url.host().is_none_or(|name| is_loopback(&name)),
        };
        if is_plainly_private && self.is_own_port(port) {
            return refuse(OWN_PORT.into(), None);
        }

        let mut grants = self
            .allowed
            .iter()
            .filter(|grant| grant.covers(&attempt))
            .peekable();
        if grants.peek().is_none() {
            let reason = format!("not granted; {} would allow it", attempt.widened());
            return refuse(reason, Some(attempt.clone()));
        }

        // Any other name may resolve to this machine too, so on one of Toolpen's own ports a name
        // is kept to its public addresses.
        filter.allows_private = rules(grants).any(NetRule::allows_private)
            && (is_plainly_private || !self.is_own_port(port));

        Ok(Authorization { rule, port, filter })
    }

    /// Decides as [`Self::authorize`] does, and records a refusal.
    pub(super) fn authorize_or_record(
        &self,
        method: Option<&str>,
        url: &Url,
    ) -> Option<Authorization> {
        match self.authorize(method, url) {
            Ok(authorization) => Some(authorization),
            Err(Unauthorized::InvalidUrl) => None,
            Err(Unauthorized::Refused(refusal)) => {
                self.activity.lock().refuse(*refusal);
                None
            }
        }
    }

    /// Records that a granted name resolved to an address that may not be connected to.
    pub(super) fn record_blocked(&self, authorization: &Authorization, blocked: BlockedAddress) {
        let (reason, missing_grant) = match blocked {
            BlockedAddress::Denied(_) => (blocked.to_string(), None),
            _ if self.is_own_port(authorization.port) => (OWN_PORT.into(), None),
            BlockedAddress::NotPublic | BlockedAddress::Unknown => {
                let missing_grant = Capability::Net(authorization.rule.clone().with_private(true));
                let reason = format!("{blocked}; `{}` would allow it", missing_grant.widened());
                (reason, Some(missing_grant))
            }
        };

        self.activity.lock().refuse(Refusal {
            attempt: Capability::Net(authorization.rule.clone()),
            reason,
            missing_grant,
        });
    }

    fn is_own_port(&self, port: Option<u16>) -> bool {
        port.is_some_and(|port| self.ports.is_claimed(port))
    }
}

/// The network rules among `capabilities`.
pub(super) fn rules<'a>(
    capabilities: impl IntoIterator<Item = &'a Capability>,
) -> impl Iterator<Item = &'a NetRule> {
    capabilities
        .into_iter()
        .filter_map(|capability| match capability {
            Capability::Net(rule) => Some(rule),
            _ => None,
        })
}

fn literal_address(url: &Url) -> Option<IpAddr> {
    // A `tcp:` URL leaves an IPv4 address unparsed.
    match Host::parse(url.host_str()?).ok()? {
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.into()),
        Host::Domain(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use bytesize::ByteSize;

    use super::NetContext;
    use crate::config::home::Home;
    use crate::services::context::OpenCount;
    use crate::services::secrets::CallSecrets;
    use crate::services::{CallPermissions, Network};
    use crate::store::ports::Ports;

    #[test]
    fn on_a_claimed_port_a_private_grant_reaches_only_public_addresses() {
        let home = tempfile::tempdir().unwrap();
        let ports = Ports::of(&Home::at(&home));
        let network = Network::new(ports.clone(), None);

        let reaches_private = |origin: &str| {
            let allowed = vec![format!("net:{origin} private").parse().unwrap()];
            let permissions = CallPermissions {
                allowed,
                ..CallPermissions::default()
            };
            let context = NetContext::new(
                &network,
                &permissions,
                &CallSecrets::default(),
                &OpenCount::new(1),
                ByteSize::b(0),
            );

            context
                .authorize(Some("GET"), &origin.parse().unwrap())
                .ok()
                .map(|authorization| authorization.filter.allows_private)
        };
        let origins = [
            "http://wiki.corp",
            "http://10.0.0.1",
            "http://[fe80::1]",
            "http://10.0.0.1:81",
        ];

        let claim = ports.claim(80).unwrap();
        assert_eq!(
            origins.map(reaches_private),
            [Some(false), None, None, Some(true)]
        );

        drop(claim);
        assert_eq!(origins.map(reaches_private), [Some(true); 4]);
    }
}
