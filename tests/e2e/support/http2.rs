//! A server on loopback that speaks only HTTP/2, over TLS, and echoes each request.

use std::error::Error;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;

use super::web::tls_config;

/// Its response has the request's body, the header `x-echo` with its `authorization`, and 20 KB of
/// further headers.
pub struct Http2 {
    pub origin: String,
    connections: Arc<AtomicUsize>,
    _runtime: Runtime,
}

impl Http2 {
    /// Writes the certificate of a new CA to `authority`, for `SSL_CERT_FILE`.
    pub fn start(authority: &Path) -> Self {
        let mut config = Arc::unwrap_or_clone(tls_config(authority));
        config.alpn_protocols = vec![b"h2".into()];
        let (tls, runtime) = (TlsAcceptor::from(Arc::new(config)), Runtime::new().unwrap());
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let origin = format!(
            "https://localhost:{}",
            listener.local_addr().unwrap().port()
        );
        let connections = Arc::new(AtomicUsize::new(0));
        let counted = connections.clone();
        runtime.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                counted.fetch_add(1, Relaxed);
                tokio::spawn(serve_connection(tls.clone(), stream));
            }
        });
        Self {
            origin,
            connections,
            _runtime: runtime,
        }
    }

    pub fn connections(&self) -> usize {
        self.connections.load(Relaxed)
    }
}

type Outcome = Result<(), Box<dyn Error + Send + Sync>>;

async fn serve_connection(tls: TlsAcceptor, stream: TcpStream) -> Outcome {
    stream.set_nodelay(true)?;
    let mut connection = h2::server::handshake(tls.accept(stream).await?).await?;
    while let Some((request, mut reply)) = connection.accept().await.transpose()? {
        tokio::spawn(async move {
            let (head, mut body) = request.into_parts();
            let mut received = Vec::new();
            while let Some(chunk) = body.data().await.transpose()? {
                body.flow_control().release_capacity(chunk.len())?;
                received.extend_from_slice(&chunk);
            }
            let mut response = http::Response::builder().header("x-long", "x".repeat(20_000));
            if let Some(credential) = head.headers.get("authorization") {
                response = response.header("x-echo", credential);
            }
            reply
                .send_response(response.body(())?, false)?
                .send_data(received.into(), true)?;
            Outcome::Ok(())
        });
    }
    Ok(())
}
