//! MCP over Streamable HTTP: the listener, from its start to its graceful end.

mod backlog;
mod caller;
mod metrics;
mod options;
mod routes;
mod sessions;
mod tokens;

use std::io::{self, Write};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use toolpen_runtime::Host;

use self::caller::Caller;
pub(super) use self::metrics::Metrics;
pub use self::options::HttpOptions;
use self::routes::Site;
use self::tokens::Bearer;
use super::server::{Server, Style};
use crate::listener::Listener;

/// How long the last replies may take to leave, once every call has ended.
const FLUSH: Duration = Duration::from_secs(2);

pub async fn serve(
    host: Host,
    style: Style,
    address: SocketAddr,
    options: HttpOptions,
) -> Result<()> {
    let (bearers, new_token) = if options.needs_token(address)? {
        tokens::bearers(&host)?
    } else {
        (vec![Bearer::anyone()], None)
    };
    let listener = Listener::bind(&host, address)?;
    let address = listener.address;

    let (closing, stopping) = (CancellationToken::new(), CancellationToken::new());
    let metrics = Arc::new(Metrics::new(host.watch()?));
    let transport = options.transport(address, super::message_limit(&host));
    let mut callers = Vec::new();
    for bearer in bearers {
        let server =
            Server::new(bearer.session(&host)?, style, stopping.clone())?.metered(metrics.clone());
        callers.push((
            bearer,
            Caller::new(
                server,
                transport.clone(),
                options.rate_limit,
                stopping.clone(),
            ),
        ));
    }

    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
    let mut signalled = async || {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    if let Some(token) = new_token {
        writeln!(io::stderr(), "Token: {token}")?;
    }
    io::stderr().write_all(format!("Listening on http://{address}/mcp\n").as_bytes())?;

    let router = Site {
        callers,
        metrics: metrics.clone(),
    }
    .router();
    let serving = tokio::spawn(listener.serve(router, closing.clone()));

    signalled().await;
    closing.cancel();
    tokio::select! {
        _ = timeout(options.grace, metrics.until_idle()) => {}
        () = signalled() => {}
    }
    stopping.cancel();
    let _ = timeout(FLUSH, serving).await;
    Ok(())
}
