//! Which addresses a granted request may go to, once its name has been looked up.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use toolpen_policy::{is_loopback, is_public};
use url::Host;

/// The addresses that a request may connect to. The default allows every public one.
#[derive(Clone, Default, Eq, Hash, PartialEq)]
pub(super) struct AddressFilter {
    /// Whether addresses that are not public are allowed too.
    pub allows_private: bool,
    /// The addresses that deny rules name.
    pub denied: Vec<IpAddr>,
}

/// Why a host's address may not be connected to.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(super) enum BlockedAddress {
    #[error("its address is not a public one")]
    NotPublic,
    #[error("only the proxy can look it up, so its address may not be a public one")]
    Unknown,
    #[error("the user's rules deny its address, {0}")]
    Denied(IpAddr),
}

impl AddressFilter {
    pub fn check(&self, address: IpAddr) -> Result<(), BlockedAddress> {
        self.check_denied(address)?;

        if self.allows_private || is_public(address) {
            Ok(())
        } else {
            Err(BlockedAddress::NotPublic)
        }
    }

    pub fn check_denied(&self, address: IpAddr) -> Result<(), BlockedAddress> {
        let denied = self
            .denied
            .iter()
            .find(|&&denied| destination(denied) == destination(address));
        denied.map_or(Ok(()), |&denied| Err(BlockedAddress::Denied(denied)))
    }

    /// The addresses of `name` that may be connected to. The caller must use these very
    /// addresses, since a second lookup could give others.
    pub async fn resolve_allowed(&self, name: &str) -> io::Result<Vec<IpAddr>> {
        self.admit(look_up(name).await?).map_err(io::Error::other)
    }

    /// Checks a name that a proxy will look up for itself.
    pub async fn check_for_proxy(&self, name: &str) -> Result<(), BlockedAddress> {
        if self.allows_private && self.denied.is_empty() {
            return Ok(());
        }

        self.admit_for_proxy(look_up(name).await.ok())
    }

    fn admit(&self, mut addresses: Vec<IpAddr>) -> Result<Vec<IpAddr>, BlockedAddress> {
        // One denied address blocks the name, whose other addresses likely lead to the same server.
        addresses
            .iter()
            .try_for_each(|&address| self.check_denied(address))?;

        addresses.retain(|&address| self.check(address).is_ok());
        if addresses.is_empty() {
            Err(BlockedAddress::NotPublic)
        } else {
            Ok(addresses)
        }
    }

    /// The proxy may pick any of the addresses, and may know a name that this machine does not.
    fn admit_for_proxy(&self, addresses: Option<Vec<IpAddr>>) -> Result<(), BlockedAddress> {
        match addresses {
            Some(addresses) => addresses
                .into_iter()
                .try_for_each(|address| self.check(address)),
            None if self.allows_private => Ok(()),
            None => Err(BlockedAddress::Unknown),
        }
    }
}

impl BlockedAddress {
    /// Finds the blocked address among the causes of `error`, if that is what it came from.
    pub fn find_in(error: &(dyn std::error::Error + 'static)) -> Option<Self> {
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

    let found = tokio::net::lookup_host((name, 0)).await?;
    Ok(found.map(|address| address.ip()).collect())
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

    fn private(denied: &str) -> AddressFilter {
        AddressFilter {
            allows_private: true,
            denied: addresses(denied),
        }
    }

    #[test]
    fn only_a_private_grant_keeps_addresses_that_are_not_public() {
        let mixed = addresses("10.0.0.1 11.0.0.1 ::ffff:169.254.1.1");
        assert_eq!(
            AddressFilter::default().admit(mixed.clone()),
            Ok(addresses("11.0.0.1"))
        );
        assert_eq!(
            AddressFilter::default().admit(addresses("10.0.0.1 ::ffff:169.254.1.1")),
            Err(BlockedAddress::NotPublic)
        );
        assert_eq!(private("").admit(mixed.clone()), Ok(mixed));
    }

    #[test]
    fn a_denied_address_blocks_a_name_however_it_is_spelled() {
        for (denied, found) in [
            ("11.0.0.1", "11.0.0.2 11.0.0.1"),
            ("10.0.0.1", "::ffff:10.0.0.1"),
            ("127.0.0.1", "0.0.0.0"),
            ("::1", "::"),
        ] {
            let blocked = Some(BlockedAddress::Denied(denied.parse().unwrap()));
            assert_eq!(private(denied).admit(addresses(found)).err(), blocked);
            assert_eq!(
                private(denied)
                    .admit_for_proxy(Some(addresses(found)))
                    .err(),
                blocked
            );
        }
        assert!(private("10.0.0.1").admit(addresses("10.0.0.2")).is_ok());
    }

    #[test]
    fn a_proxy_is_given_a_name_only_if_all_of_its_addresses_are_known_to_be_allowed() {
        let public = AddressFilter::default();
        assert_eq!(public.admit_for_proxy(Some(addresses("11.0.0.1"))), Ok(()));
        assert_eq!(
            public.admit_for_proxy(Some(addresses("11.0.0.1 10.0.0.1"))),
            Err(BlockedAddress::NotPublic)
        );
        assert_eq!(public.admit_for_proxy(None), Err(BlockedAddress::Unknown));
        assert_eq!(private("10.0.0.1").admit_for_proxy(None), Ok(()));
    }
}
