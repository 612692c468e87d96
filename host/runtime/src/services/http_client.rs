//! What every HTTP client of the host has in common.

use std::sync::Arc;

use reqwest::{Client, ClientBuilder};
use rustls::crypto::CryptoProvider;

use crate::types::text::causes;

const USER_AGENT: &str = concat!("toolpen/", env!("CARGO_PKG_VERSION"));
const MAX_IDLE_PER_HOST: usize = 16;

/// How much of a response an HTTP/2 server may send before any is read.
const STREAM_WINDOW: u32 = 1 << 20;

/// This is the largest window that HTTP/2 allows. Calls share a connection, and the responses that
/// one call leaves unread must not use the window up.
const CONNECTION_WINDOW: u32 = (1 << 31) - 1;

/// HTTP/2's default of 16 KiB would refuse responses that arrive over HTTP/1.1.
const MAX_HEADER_BYTES: u32 = 256 << 10;

/// Why a client could not be made. It is cached in place of the client, so it can be cloned.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", causes(.0.as_ref()))]
pub(crate) struct ClientError(Arc<reqwest::Error>);

/// The cryptography behind TLS.
pub(crate) fn crypto() -> CryptoProvider {
    #[expect(
        deprecated,
        reason = "ring lacks post-quantum key exchange, and builds in a fraction of aws-lc's time"
    )]
    rustls::crypto::ring::default_provider()
}

/// Gives HTTP clients their cryptography, unless the program has chosen some already.
///
/// The host calls this before it makes a client. Call it before you make a `reqwest` client of your
/// own that is built without a provider.
pub fn install_crypto_provider() {
    let _ = crypto().install_default();
}

/// Builds a client that follows no redirect, since that would be an unauthorized request.
pub(crate) fn build(
    configure: impl FnOnce(ClientBuilder) -> ClientBuilder,
) -> Result<Client, ClientError> {
    install_crypto_provider();

    let builder = Client::builder()
        .user_agent(USER_AGENT)
        .redirect(reqwest::redirect::Policy::none())
        .pool_max_idle_per_host(MAX_IDLE_PER_HOST)
        .http2_initial_stream_window_size(STREAM_WINDOW)
        .http2_initial_connection_window_size(CONNECTION_WINDOW)
        .http2_max_header_list_size(MAX_HEADER_BYTES);

    configure(builder)
        .build()
        .map_err(|error| ClientError(error.into()))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use bytes::Bytes;

    use super::*;

    #[tokio::test]
    async fn unread_responses_hold_up_no_other_on_their_connection() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        let body = Bytes::from(vec![b'x'; 3 << 20]);
        let served = body.clone();
        tokio::spawn(async move {
            let mut connection = h2::server::handshake(listener.accept().await.unwrap().0)
                .await
                .unwrap();
            while let Some(Ok((_, mut reply))) = connection.accept().await {
                reply
                    .send_response(http::Response::new(()), false)
                    .unwrap()
                    .send_data(served.clone(), true)
                    .unwrap();
            }
        });

        let client = build(|builder| builder.no_proxy().http2_prior_knowledge()).unwrap();
        let mut unread = Vec::new();
        for _ in 0..8 {
            unread.push(client.get(&url).send().await.unwrap());
        }

        let last = client
            .get(&url)
            .timeout(Duration::from_secs(20))
            .send()
            .await
            .unwrap();
        assert!(last.bytes().await.unwrap() == body);
    }
}
