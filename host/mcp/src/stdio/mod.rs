//! MCP over stdin and stdout.
//!
//! rmcp's service loop takes every request through three tasks, which costs more than a small tool
//! does. So a thread of our own reads the client's requests and gives them to the handler. rmcp
//! opens the session and carries the other messages: notifications, and the server's questions with
//! their answers.

mod backlog;
mod framing;
mod output;
mod pipes;
mod reader;
mod requests;

use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::FutureExt;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::service::ServerInitializeError;
use rmcp::transport::Transport;
use rmcp::{Peer, RoleServer, ServiceExt};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use toolpen_runtime::Host;

use self::output::Output;
use self::reader::Reader;
use self::requests::Requests;
use crate::handler::{Handler, ServerOptions};
use crate::{Error, message_limit};

/// How long the calls in flight may take to finish once the input has ended.
const GRACE: Duration = Duration::from_secs(1);
/// How long their replies may take to leave, counted from the same moment. A client that has
/// stopped reading would otherwise keep the server alive.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);

/// Serves one client on this process's stdin and stdout, until stdin closes or `shutdown` is
/// cancelled. Calls in flight then have one second to finish. The host is flushed before this
/// returns.
///
/// Nothing else in the process may use stdin or stdout. A thread reads stdin, and after a shutdown
/// it ends with the next line or with the process.
pub fn serve_stdio(
    host: Host,
    options: ServerOptions,
    shutdown: CancellationToken,
) -> impl Future<Output = Result<(), Error>> + Send {
    let serving = async move {
        // The session has been dropped by the time of the flush, which so waits for its end too.
        let result = serve(&host, options, shutdown).await;
        host.flush().await;
        result
    };

    // Once boxed, the future is compiled in this crate, and not again in the caller's.
    serving.boxed()
}

async fn serve(
    host: &Host,
    options: ServerOptions,
    shutdown: CancellationToken,
) -> Result<(), Error> {
    let stopping = CancellationToken::new();
    let handler = Handler::new(host.session(), options, stopping.clone())?;
    let output = Output::open().map_err(Error::Stdio)?;
    let requests = Requests::new(handler.clone(), output.clone());

    let peer = Arc::new(OnceLock::new());
    let input_ended = shutdown.child_token();
    let (to_rmcp, incoming) = mpsc::channel(1);
    let reader = Reader {
        requests: Arc::downgrade(&requests),
        peer: peer.clone(),
        to_rmcp,
        output: output.clone(),
        input_ended: input_ended.clone(),
    };
    reader.spawn(message_limit(host)).map_err(Error::Stdio)?;

    let drained = CancellationToken::new();
    let transport = RmcpTransport {
        incoming,
        output,
        drained: drained.clone(),
    };

    let cancel_late_calls = async {
        input_ended.cancelled().await;
        sleep(GRACE).await;
        stopping.cancel();
    };
    let drain = async {
        input_ended.cancelled().await;
        let _ = timeout(DRAIN_TIMEOUT, requests.finish()).await;
        drained.cancel();
    };
    let wind_down = async {
        tokio::join!(cancel_late_calls, drain);
        std::future::pending().await
    };

    let _stop_on_exit = stopping.clone().drop_guard();
    tokio::select! {
        result = run_session(handler, transport, &peer) => result,
        never = wind_down => never,
    }
}

/// Lets rmcp open the session, publishes its peer, and waits for the session to end.
async fn run_session(
    handler: Handler,
    transport: RmcpTransport,
    peer: &OnceLock<Peer<RoleServer>>,
) -> Result<(), Error> {
    let running = match handler.serve(transport).await {
        Ok(running) => running,
        Err(ServerInitializeError::ConnectionClosed(_)) => return Ok(()),
        Err(error) => return Err(Error::Handshake(Box::new(error))),
    };

    peer.get_or_init(|| running.peer().clone());
    running.waiting().await?;
    Ok(())
}

/// Carries the messages that the reader leaves to rmcp.
struct RmcpTransport {
    incoming: mpsc::Receiver<ClientJsonRpcMessage>,
    output: Output,
    /// The transport outlives the input until this is cancelled, because the calls in flight send
    /// their progress through it.
    drained: CancellationToken,
}

impl Transport<RoleServer> for RmcpTransport {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.output.send(message)
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        tokio::select! {
            biased;
            Some(message) = self.incoming.recv() => Some(message),
            () = self.drained.cancelled() => None,
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
