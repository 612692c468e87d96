//! Which addresses a granted request may go to, once its name has been looked up.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use toolpen_policy::{is_loopback, is_public};
use url::Host;

#[derive(Clone, Default, Eq, Hash, PartialEq)]
pub(super) struct Reach {
    /// An address need not be a public one.
    pub private: bool,
    /// The addresses that deny rules name.
    pub denied: Vec<IpAddr>,
}

/// Why a host is out of reach.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(super) enum Barred {
    #[error("its address is not a public one")]
    NotPublic,
    #[error("only the proxy can look it up, so its address may not be a public one")]
    Unknown,
    #[error("the user's rules deny its address, {0}")]
    Denied(IpAddr),
}

impl Reach {
    pub fn check(&self, address: IpAddr) -> Result<(), Barred> {
        self.check_denied(address)?;
        if self.private || is_public(address) {
            Ok(())
        } else {
            Err(Barred::NotPublic)
        }
    }

    pub fn check_denied(&self, address: IpAddr) -> Result<(), Barred> {
        let denied = self
            .denied
            .iter()
            .find(|&&denied| destination(denied) == destination(address));
        denied.map_or(Ok(()), |&denied| Err(Barred::Denied(denied)))
    }

    /// The addresses of `name` that may be connected to. They are the ones that are then used, with no second lookup.
    pub async fn addresses_of(&self, name: &str) -> io::Result<Vec<IpAddr>> {
        self.admit(look_up(name).await?).map_err(io::Error::other)
    }

    /// Judges a name that a proxy will look up for itself.
    pub async fn check_for_proxy(&self, name: &str) -> Result<(), Barred> {
        if self.private && self.denied.is_empty() {
            return Ok(());
        }
        self.admit_for_proxy(look_up(name).await.ok())
    }

    fn admit(&self, mut addresses: Vec<IpAddr>) -> Result<Vec<IpAddr>, Barred> {
        // A name's other addresses are likely to be the same server's.
        addresses
            .iter()
            .try_for_each(|&address| self.check_denied(address))?;
        addresses.retain(|&address| self.check(address).is_ok());
        if addresses.is_empty() {
            Err(Barred::NotPublic)
        } else {
            Ok(addresses)
        }
    }

    /// The proxy may pick any of the addresses, and may know a name that this machine does not.
    fn admit_for_proxy(&self, addresses: Option<Vec<IpAddr>>) -> Result<(), Barred> {
        match addresses {
            Some(addresses) => addresses
                .into_iter()
                .try_for_each(|address| self.check(address)),
            None if self.private => Ok(()),
            None => Err(Barred::Unknown),
        }
    }
}

impl Barred {
    /// The one behind `error`, if there is one.
    pub fn behind(error: &(dyn std::error::Error + 'static)) -> Option<Self> {
        let mut chain = std::iter::successors(Some(error), |error| error.source());
        chain.find_map(|cause| {
            cause
                .downcast_ref::<io::Error>()?
                .get_ref()?
                .downcast_ref()
                .copied()
        })
    }
}

async fn look_up(name: &str) -> io::Result<Vec<IpAddr>> {
    if is_loopback(&Host::Domain(name)) {
        return Ok(vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]);
    }
    Ok(tokio::net::lookup_host((name, 0))
        .await?
        .map(|address| address.ip())
        .collect())
}

/// Where a connection to `address` arrives.
fn destination(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        address => address,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn addresses(text: &str) -> Vec<IpAddr> {
        text.split_whitespace()
            .map(|address| address.parse().unwrap())
            .collect()
    }

    fn private(denied: &str) -> Reach {
        Reach {
            private: true,
            denied: addresses(denied),
        }
    }

    #[test]
    fn only_a_private_grant_keeps_addresses_that_are_not_public() {
        let mixed = addresses("10.0.0.1 11.0.0.1 ::ffff:169.254.1.1");
        assert_eq!(
            Reach::default().admit(mixed.clone()),
            Ok(addresses("11.0.0.1"))
        );
        assert_eq!(
            Reach::default().admit(addresses("10.0.0.1 ::ffff:169.254.1.1")),
            Err(Barred::NotPublic)
        );
        assert_eq!(private("").admit(mixed.clone()), Ok(mixed));
    }

    #[test]
    fn a_denied_address_bars_a_name_however_it_is_spelled() {
        for (denied, found) in [
            ("11.0.0.1", "11.0.0.2 11.0.0.1"),
            ("10.0.0.1", "::ffff:10.0.0.1"),
            ("127.0.0.1", "0.0.0.0"),
            ("::1", "::"),
        ] {
            let barred = Some(Barred::Denied(denied.parse().unwrap()));
            assert_eq!(private(denied).admit(addresses(found)).err(), barred);
            assert_eq!(
                private(denied)
                    .admit_for_proxy(Some(addresses(found)))
                    .err(),
                barred
            );
        }
        assert!(private("10.0.0.1").admit(addresses("10.0.0.2")).is_ok());
    }

    #[test]
    fn a_proxy_is_given_a_name_only_if_all_of_its_addresses_are_known_to_be_in_reach() {
        let public = Reach::default();
        assert_eq!(public.admit_for_proxy(Some(addresses("11.0.0.1"))), Ok(()));
        assert_eq!(
            public.admit_for_proxy(Some(addresses("11.0.0.1 10.0.0.1"))),
            Err(Barred::NotPublic)
        );
        assert_eq!(public.admit_for_proxy(None), Err(Barred::Unknown));
        assert_eq!(private("10.0.0.1").admit_for_proxy(None), Ok(()));
    }
}
