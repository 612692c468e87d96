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

use super::reach::Reach;
use crate::services::http_client::{ClientError, build};

#[derive(Default)]
pub(super) struct Clients {
    /// One for each reach, so that a pooled connection is reused only by requests that could have made it.
    direct: Mutex<HashMap<Reach, Result<Client, ClientError>>>,
    proxied: OnceLock<Result<Client, ClientError>>,
    proxies: OnceLock<Matcher>,
    /// With this, no client is ever used.
    pub(super) canned: Option<CannedResponses>,
}

/// Stands in for the network: the response to a method and URL, if it has one.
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
        !url.host().is_some_and(|host| is_loopback(&host))
            && url
                .origin()
                .ascii_serialization()
                .parse()
                .is_ok_and(|origin| proxies.intercept(&origin).is_some())
    }

    /// Its resolver keeps names within `reach`. It is not asked about a literal address.
    pub(super) fn direct(&self, reach: &Reach) -> Result<Client, ClientError> {
        let new = || build(|builder| builder.no_proxy().dns_resolver(reach.clone()));
        self.direct
            .lock()
            .entry(reach.clone())
            .or_insert_with(new)
            .clone()
    }

    pub(super) fn proxied(&self) -> Result<Client, ClientError> {
        self.proxied
            .get_or_init(|| build(|builder| builder))
            .clone()
    }
}

impl Resolve for Reach {
    fn resolve(&self, name: Name) -> Resolving {
        let reach = self.clone();
        Box::pin(async move {
            let addresses = reach.addresses_of(name.as_str()).await?;
            Ok(Box::new(
                addresses
                    .into_iter()
                    .map(|address| SocketAddr::new(address, 0)),
            ) as Addrs)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::super::reach::Barred;
    use super::*;

    #[tokio::test]
    async fn the_public_client_connects_to_no_name_that_leads_to_this_machine() {
        let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        server.set_nonblocking(true).unwrap();
        let url = format!("http://localhost:{}/", server.local_addr().unwrap().port());
        let client = Clients::default().direct(&Reach::default()).unwrap();
        let error = client
            .get(url)
            .timeout(std::time::Duration::from_secs(5))
            .send()
            .await
            .unwrap_err();
        assert_eq!(Barred::behind(&error), Some(Barred::NotPublic));
        assert!(server.accept().is_err());
    }
}
