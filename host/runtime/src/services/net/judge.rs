//! Judging a request or a connection by its URL, before any lookup.

use std::net::IpAddr;

use toolpen_policy::{Capability, NetRule, is_loopback, is_public};
use url::{Host, Url};

use super::context::{NetContext, has_effects};
use super::reach::{Barred, Reach};
use crate::services::context::Refusal;

const OWN_PORT: &str = "Toolpen itself listens on that port, and no grant reaches it";

/// Leave to make one request or connection.
pub(super) struct Pass {
    rule: NetRule,
    port: Option<u16>,
    pub reach: Reach,
}

impl NetContext {
    /// Judges a request, or with no `method` a connection. A refusal is not recorded.
    pub(super) fn judge(
        &self,
        method: Option<&str>,
        url: &Url,
    ) -> Result<Pass, Option<Box<Refusal>>> {
        let rule = NetRule::for_url(method, url)
            .map_err(|error| self.problem(error.to_string()))
            .map_err(|()| None)?;
        let attempt = Capability::Net(rule.clone());
        let refusal = |reason: String, missing_grant| {
            Err(Some(Box::new(Refusal {
                attempt: attempt.clone(),
                reason,
                missing_grant,
            })))
        };
        if let Some(denial) = self.denied.iter().find(|denial| denial.forbids(&attempt)) {
            return refusal(format!("the user's rules deny {denial}"), None);
        }
        let literal = literal_address(url);
        let denied = rules(&self.denied)
            .flat_map(|denial| denial.forbidden_addresses(&rule))
            .collect();
        let mut reach = Reach {
            private: false,
            denied,
        };
        if let Some(Err(barred)) = literal.map(|address| reach.check_denied(address)) {
            return refusal(barred.to_string(), None);
        }
        if self.dry_run && has_effects(method) {
            return refusal("this is a dry run, and that cannot be staged".into(), None);
        }
        if method.is_none() && self.clients.canned.is_some() {
            return refusal("this is a test, and a test has no network".into(), None);
        }
        let port = url.port_or_known_default();
        let is_plainly_private = literal.map_or_else(
            || url.host().is_none_or(|name| is_loopback(&name)),
            |address| !is_public(address),
        );
        if is_plainly_private && self.is_own(port) {
            return refusal(OWN_PORT.into(), None);
        }
        let mut grants = self
            .allowed
            .iter()
            .filter(|grant| grant.covers(&attempt))
            .peekable();
        if grants.peek().is_none() {
            return refusal(
                format!("not granted; {} would allow it", attempt.widened()),
                Some(attempt.clone()),
            );
        }
        // Any other name may lead here too, so on a port of Toolpen's it is kept to its public addresses.
        reach.private = rules(grants).any(NetRule::allows_private)
            && (is_plainly_private || !self.is_own(port));
        Ok(Pass { rule, port, reach })
    }

    /// Judges a request or a connection, and records a refusal.
    pub(super) fn pass(&self, method: Option<&str>, url: &Url) -> Option<Pass> {
        self.judge(method, url)
            .map_err(|refusal| refusal.map(|refusal| self.activity.lock().refuse(*refusal)))
            .ok()
    }

    /// Records that a granted name led out of its reach.
    pub(super) fn refuse_address(&self, pass: &Pass, barred: Barred) {
        let (reason, missing_grant) = match barred {
            Barred::Denied(_) => (barred.to_string(), None),
            _ if self.is_own(pass.port) => (OWN_PORT.into(), None),
            Barred::NotPublic | Barred::Unknown => {
                let missing_grant = Capability::Net(pass.rule.clone().with_private(true));
                (
                    format!("{barred}; `{}` would allow it", missing_grant.widened()),
                    Some(missing_grant),
                )
            }
        };
        self.activity.lock().refuse(Refusal {
            attempt: Capability::Net(pass.rule.clone()),
            reason,
            missing_grant,
        });
    }

    fn is_own(&self, port: Option<u16>) -> bool {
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
                .judge(Some("GET"), &origin.parse().unwrap())
                .ok()
                .map(|pass| pass.reach.private)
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
