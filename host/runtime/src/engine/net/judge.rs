//! Judging a request or a connection by its URL, before any lookup.

use std::net::IpAddr;

use toolpen_policy::{Capability, NetRule, is_loopback, is_public};
use url::{Host, Url};

use super::reach::{Barred, Reach};
use super::{Line, has_effects};
use crate::engine::trace::Refusal;

const OWN_PORT: &str = "Toolpen itself listens on that port, and no grant reaches it";

/// Leave to make one request or connection.
pub(super) struct Pass {
    rule: NetRule,
    port: Option<u16>,
    pub reach: Reach,
}

impl Line {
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
        let refusal = |reason: String, cure| {
            Err(Some(Box::new(Refusal {
                attempt: attempt.clone(),
                reason,
                cure,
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
            .map_err(|refusal| refusal.map(|refusal| self.trace.lock().refuse(*refusal)))
            .ok()
    }

    /// Records that a granted name led out of its reach.
    pub(super) fn refuse_address(&self, pass: &Pass, barred: Barred) {
        let (reason, cure) = match barred {
            Barred::Denied(_) => (barred.to_string(), None),
            _ if self.is_own(pass.port) => (OWN_PORT.into(), None),
            Barred::NotPublic | Barred::Unknown => {
                let cure = Capability::Net(pass.rule.clone().with_private(true));
                (
                    format!("{barred}; `{}` would allow it", cure.widened()),
                    Some(cure),
                )
            }
        };
        self.trace.lock().refuse(Refusal {
            attempt: Capability::Net(pass.rule.clone()),
            reason,
            cure,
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
    use crate::engine::Powers;
    use crate::engine::net::Net;
    use crate::engine::open::OpenCount;

    #[test]
    fn on_a_claimed_port_a_private_grant_reaches_only_public_addresses() {
        let home = tempfile::tempdir().unwrap();
        let host = crate::Host::builder()
            .home(crate::Home::at(&home))
            .open()
            .unwrap();
        let reaches_private = |origin: &str| {
            let powers = Powers {
                allowed: vec![format!("net:{origin} private").parse().unwrap()],
                ..Powers::default()
            };
            let net = Net::new(&host.shared.sandbox, &powers, &OpenCount::new(1));
            net.hooks
                .0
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
        let claim = host.claim_port(80).unwrap();
        assert_eq!(
            origins.map(reaches_private),
            [Some(false), None, None, Some(true)]
        );
        drop(claim);
        assert_eq!(origins.map(reaches_private), [Some(true); 4]);
    }
}
