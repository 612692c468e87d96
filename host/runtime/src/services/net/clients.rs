//! The HTTP clients that all calls share.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::OnceLock;

use hyper_util::client::proxy::matcher::Matcher;
use parking_lot::Mutex;
use reqwest::Client;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use toolpen_policy::is_loopback;
use url::Url;

use super::addresses::AddressFilter;
use crate::services::http_client::{ClientError, build};

#[derive(Default)]
pub(super) struct Clients {
    /// There is a client for each filter, so that a pooled connection is reused only by requests
    /// that could have made it.
    direct: Mutex<HashMap<AddressFilter, Result<Client, ClientError>>>,
    proxied: OnceLock<Result<Client, ClientError>>,
    proxies: OnceLock<Matcher>,
    /// When this is set, no client is ever used.
    pub(super) canned: Option<CannedResponses>,
}

/// A stand-in for the network, which gives the response to a method and URL if it has one.
pub(crate) type CannedResponses =
    Box<dyn Fn(&str, &str) -> Option<http::Response<Vec<u8>>> + Send + Sync>;

impl Clients {
    pub fn new(canned: Option<CannedResponses>) -> Self {
        Self {
            canned,
            ..Self::default()
        }
    }

    pub(super) fn is_proxied(&self, url: &Url) -> bool {
        let proxies = self.proxies.get_or_init(Matcher::from_env);
        if url.host().is_some_and(|host| is_loopback(&host)) {
            return false;
        }

        let origin = url.origin().ascii_serialization().parse();
        origin.is_ok_and(|origin| proxies.intercept(&origin).is_some())
    }

    /// A client that resolves names only to addresses that `filter` allows. A literal address is
    /// not resolved, so the caller must have checked it.
    pub(super) fn direct(&self, filter: &AddressFilter) -> Result<Client, ClientError> {
        let new = || build(|builder| builder.no_proxy().dns_resolver(filter.clone()));
        self.direct
            .lock()
            .entry(filter.clone())
            .or_insert_with(new)
            .clone()
    }

    pub(super) fn proxied(&self) -> Result<Client, ClientError> {
        self.proxied
            .get_or_init(|| build(|builder| builder))
            .clone()
    }
}

impl Resolve for AddressFilter {
    fn resolve(&self, name: Name) -> Resolving {
        let filter = self.clone();
        Box::pin(async move {
            let addresses = filter.resolve_allowed(name.as_str()).await?;
            let addresses = addresses
                .into_iter()
                .map(|address| SocketAddr::new(address, 0));
            Ok(Box::new(addresses) as Addrs)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::super::addresses::BlockedAddress;
    use super::*;

    #[tokio::test]
    async fn the_public_client_connects_to_no_name_that_leads_to_this_machine() {
        let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        server.set_nonblocking(true).unwrap();
        let url = format!("http://localhost:{}/", server.local_addr().unwrap().port());

        let client = Clients::default()
            .direct(&AddressFilter::default())
            .unwrap();
        let error = client
            .get(url)
            .timeout(std::time::Duration::from_secs(5))
            .send()
            .await
            .unwrap_err();

        assert_eq!(
            BlockedAddress::find_in(&error),
            Some(BlockedAddress::NotPublic)
        );
        assert!(server.accept().is_err());
    }
}
