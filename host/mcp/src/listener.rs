//! Accepts and serves the connections of an HTTP server.

use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::Request;
use axum::http::header::{CONNECTION, HeaderValue};
use axum::http::request::Parts;
use axum::serve::{Listener as _, ListenerExt};
use futures::{FutureExt, TryFutureExt};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use toolpen_runtime::{Host, PortClaim};

use crate::Error;

const ACCEPT_BACKLOG: u32 = 1024;
const MAX_ANONYMOUS_CONNECTIONS: usize = 128;
/// How long a connection is safe from being closed for the sake of another that waits.
const CONTENDED_TIMEOUT: Duration = Duration::from_secs(1);
/// How long an anonymous connection may stay open when no other waits.
const ANONYMOUS_TIMEOUT: Duration = Duration::from_secs(5);
/// How long an authenticated connection may idle. Clients close their idle connections sooner.
const IDLE_TIMEOUT: Duration = Duration::from_mins(5);

/// A listening port that no plugin can reach, and that bounds what a client with no token can hold.
///
/// A connection is anonymous until a handler passes one of its requests to [`mark_authenticated`].
/// Anonymous connections are few and are closed within seconds, so a client with no token can
/// neither use up the file descriptors nor shut others out by idling.
///
/// Connections take at most half of the process's file descriptors, because calls need the rest.
/// Further clients wait to be accepted, and idle connections are closed for them.
#[derive(Debug)]
pub struct Listener {
    address: SocketAddr,
    socket: TcpListener,
    claim: PortClaim,
}

/// Lets the connection that carried `request` stay open, because the request has shown a token.
///
/// This does nothing for a request that did not come through a [`Listener`].
pub fn mark_authenticated(request: &Parts) {
    if let Some(permit) = request.extensions.get::<AnonymousPermit>() {
        permit.release();
    }
}

impl Listener {
    /// Listens on `address`, and keeps the plugins of `host` away from its port.
    pub fn bind(host: &Host, address: SocketAddr) -> Result<Self, Error> {
        let cannot_listen = |source| Error::Listen { address, source };
        let socket = bind_socket(address).map_err(cannot_listen)?;
        let bound = socket.local_addr().map_err(cannot_listen)?;

        // The port is claimed before it takes a connection, so that none can come from a plugin.
        let claim = host.claim_port(bound.port())?;
        let socket = socket.listen(ACCEPT_BACKLOG).map_err(cannot_listen)?;

        Ok(Self {
            address: bound,
            socket,
            claim,
        })
    }

    /// The address that was bound, with the port that the system chose if 0 was asked for.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves `router` until `shutdown` is cancelled. It then closes the port, and returns once the
    /// requests in flight have been answered.
    pub fn serve(
        self,
        router: Router,
        shutdown: CancellationToken,
    ) -> impl Future<Output = ()> + Send {
        // Once boxed, the future is compiled in this crate, and not again in the caller's.
        self.accept_until(shutdown, router).boxed()
    }

    async fn accept_until(self, shutdown: CancellationToken, router: Router) {
        let _claim = self.claim;
        let mut socket = self.socket.tap_io(|stream| drop(stream.set_nodelay(true)));
        let slots = Arc::new(Semaphore::new(max_connections()));
        let permits = Arc::new(Semaphore::new(MAX_ANONYMOUS_CONNECTIONS));
        let contention = watch::Sender::new(Contention::None);
        let connections = TaskTracker::new();

        let accept = async {
            loop {
                let (stream, _) = socket.accept().await;
                let slot = acquire(&slots, &contention, Contention::AllConnections).await;
                let permit = acquire(&permits, &contention, Contention::Anonymous).await;

                let serving = serve_connection(
                    stream,
                    router.clone(),
                    AnonymousPermit::new(permit),
                    contention.subscribe(),
                    shutdown.child_token(),
                );
                connections.spawn(async move {
                    serving.await;
                    drop(slot);
                });
            }
        };
        shutdown.run_until_cancelled(accept).await;

        drop(socket);
        connections.close();
        connections.wait().await;
    }
}

/// The limit at which a new connection waits.
#[derive(Clone, Copy, PartialEq)]
enum Contention {
    None,
    Anonymous,
    AllConnections,
}

fn max_connections() -> usize {
    let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    let half = usize::try_from(descriptors / 2).unwrap_or(usize::MAX);
    half.clamp(1, Semaphore::MAX_PERMITS)
}

/// Takes a permit. For as long as there is none, `contention` is set to `limit`.
async fn acquire(
    permits: &Arc<Semaphore>,
    contention: &watch::Sender<Contention>,
    limit: Contention,
) -> Option<OwnedSemaphorePermit> {
    if let Ok(permit) = permits.clone().try_acquire_owned() {
        return Some(permit);
    }

    contention.send_replace(limit);
    let permit = permits.clone().acquire_owned().await.ok();
    contention.send_replace(Contention::None);
    permit
}

fn bind_socket(address: SocketAddr) -> io::Result<TcpSocket> {
    let socket = match address {
        SocketAddr::V4(_) => TcpSocket::new_v4()?,
        SocketAddr::V6(_) => TcpSocket::new_v6()?,
    };
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    Ok(socket)
}

async fn serve_connection(
    stream: TcpStream,
    router: Router,
    permit: AnonymousPermit,
    contention: watch::Receiver<Contention>,
    shutdown: CancellationToken,
) {
    let router = TowerToHyperService::new(router);
    let permit = &permit;
    let service = service_fn(move |mut request: Request<Incoming>| {
        request.extensions_mut().insert(permit.clone());
        router.call(request).map_ok(move |mut response| {
            // A health check that reused an anonymous connection could be cut off by its timeout.
            if permit.is_held() {
                let close = HeaderValue::from_static("close");
                response.headers_mut().insert(CONNECTION, close);
            }
            response
        })
    });

    let mut builder = http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(IDLE_TIMEOUT);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));

    let serve = async {
        tokio::select! {
            biased;
            _ = &mut connection => return,
            () = slot_is_wanted(contention.clone()) => {}
            () = shutdown.cancelled() => {}
        }

        // This closes an idle connection at once, and a busy one after its reply.
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    };

    tokio::select! {
        biased;
        () = serve => {}
        () = permit.expired(contention.clone()) => {}
    }
}

async fn slot_is_wanted(mut contention: watch::Receiver<Contention>) {
    sleep(CONTENDED_TIMEOUT).await;
    let _ = contention
        .wait_for(|limit| *limit == Contention::AllConnections)
        .await;
}

/// The permit that a connection holds while it is anonymous. Each of its requests carries a clone.
#[derive(Clone)]
struct AnonymousPermit(Arc<Mutex<Option<OwnedSemaphorePermit>>>);

impl AnonymousPermit {
    fn new(permit: Option<OwnedSemaphorePermit>) -> Self {
        Self(Arc::new(Mutex::new(permit)))
    }

    fn release(&self) {
        *self.0.lock() = None;
    }

    fn is_held(&self) -> bool {
        self.0.lock().is_some()
    }

    /// Waits until the permit has been held for too long. If it is released in time, this never
    /// returns.
    async fn expired(&self, mut contention: watch::Receiver<Contention>) {
        sleep(CONTENDED_TIMEOUT).await;
        let contended = contention.wait_for(|limit| *limit != Contention::None);
        let _ = timeout(ANONYMOUS_TIMEOUT - CONTENDED_TIMEOUT, contended).await;

        if !self.is_held() {
            std::future::pending().await
        }
    }
}
