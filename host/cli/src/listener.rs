//! The connections of an HTTP server: MCP's, and the review page's.
//!
//! A connection is a stranger until a handler vouches for one of its requests. Strangers share a few seats, and cannot
//! keep one for long, so whoever lacks a token can neither use up the descriptors nor shut others out by idling.

use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum::serve::{Listener as _, ListenerExt};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use futures::TryFutureExt;
use http::header::{CONNECTION, HeaderValue};
use http::request::Parts;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use toolpen_runtime::{Host, PortClaim};

const ACCEPT_QUEUE: u32 = 1024;
const SEATS: usize = 128;
/// How long a stranger keeps its seat when others wait for one, and when nobody does.
const SHORTEST_STAY: Duration = Duration::from_secs(1);
const LONGEST_STAY: Duration = Duration::from_secs(5);
/// Between two requests of a connection that was vouched for. Clients drop their idle ones sooner.
const IDLE: Duration = Duration::from_mins(5);

pub struct Listener {
    pub address: SocketAddr,
    socket: TcpListener,
    claim: PortClaim,
}

/// What a connection holds for as long as it is a stranger. Each of its requests carries it.
#[derive(Clone)]
struct Seat(Arc<Mutex<Option<OwnedSemaphorePermit>>>);

/// Says that this request has shown who it is from, so its connection may stay.
pub fn vouch_for(request: &Parts) {
    if let Some(Seat(seat)) = request.extensions.get() {
        *seat.lock() = None;
    }
}

/// A secret for clients to show, which is safe in a header and in a URL.
pub fn new_token() -> Result<String> {
    let mut random = [0; 32];
    getrandom::fill(&mut random).context("cannot make a token")?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(random))
}

impl Listener {
    /// The port is claimed before it takes a connection, so that none can be a plugin's.
    pub fn bind(host: &Host, address: SocketAddr) -> Result<Self> {
        let bind = || -> Result<Self> {
            let socket = if address.is_ipv4() {
                TcpSocket::new_v4()
            } else {
                TcpSocket::new_v6()
            }?;
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            let address = socket.local_addr()?;
            let claim = host.claim_port(address.port())?;
            Ok(Self {
                address,
                socket: socket.listen(ACCEPT_QUEUE)?,
                claim,
            })
        };
        bind().with_context(|| format!("cannot listen on {address}"))
    }

    /// Once `closing` is cancelled this closes the port, and ends when the requests in flight have been answered.
    pub async fn serve(self, router: Router, closing: CancellationToken) {
        let Self {
            socket,
            claim: _claim,
            ..
        } = self;
        let mut socket = socket.tap_io(|stream| drop(stream.set_nodelay(true)));
        let (seats, crowded) = (Arc::new(Semaphore::new(SEATS)), watch::Sender::new(false));
        let connections = TaskTracker::new();
        let accept = async {
            loop {
                let (stream, _) = socket.accept().await;
                crowded.send_replace(seats.available_permits() == 0);
                let seat = Seat(Arc::new(Mutex::new(
                    seats.clone().acquire_owned().await.ok(),
                )));
                crowded.send_replace(false);
                connections.spawn(converse(
                    stream,
                    router.clone(),
                    seat,
                    crowded.subscribe(),
                    closing.child_token(),
                ));
            }
        };
        closing.run_until_cancelled(accept).await;
        drop(socket);
        connections.close();
        connections.wait().await;
    }
}

async fn converse(
    stream: TcpStream,
    router: Router,
    seat: Seat,
    crowded: watch::Receiver<bool>,
    closing: CancellationToken,
) {
    let (router, seat) = (TowerToHyperService::new(router), &seat);
    let service = service_fn(move |mut request: http::Request<Incoming>| {
        request.extensions_mut().insert(seat.clone());
        router.call(request).map_ok(move |mut response| {
            // Otherwise a health check could be cut off as it reuses the connection.
            if seat.is_held() {
                response
                    .headers_mut()
                    .insert(CONNECTION, HeaderValue::from_static("close"));
            }
            response
        })
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(IDLE);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
    tokio::select! {
        biased;
        _ = &mut connection => {}
        () = seat.overstayed(crowded) => {}
        () = closing.cancelled() => {
            connection.as_mut().graceful_shutdown();
            let _ = connection.await;
        }
    }
}

impl Seat {
    fn is_held(&self) -> bool {
        self.0.lock().is_some()
    }

    /// Never ends for a connection that is vouched for in time.
    async fn overstayed(&self, mut crowded: watch::Receiver<bool>) {
        sleep(SHORTEST_STAY).await;
        let _ = timeout(
            LONGEST_STAY - SHORTEST_STAY,
            crowded.wait_for(|crowded| *crowded),
        )
        .await;
        if !self.is_held() {
            std::future::pending().await
        }
    }
}
