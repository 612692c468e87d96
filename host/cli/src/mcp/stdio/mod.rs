//! MCP over stdin and stdout.
//!
//! rmcp's service loop takes every request through three tasks, which costs more than a small tool does. So a loop
//! of our own reads requests and gives them to the handler. rmcp opens the session, and carries what is no request
//! of the client's: notifications, and the server's questions with their answers.

mod backlog;
mod framing;
mod output;
mod pipes;
mod requests;

use std::io::{self, BufReader};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Result;
use rmcp::model::{ClientJsonRpcMessage, ClientNotification, ServerJsonRpcMessage};
use rmcp::service::ServerInitializeError;
use rmcp::transport::Transport;
use rmcp::{Peer, RoleServer, ServiceExt};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use toolpen_runtime::Host;

use self::framing::Frames;
use self::output::Output;
use self::pipes::Stdin;
use self::requests::Requests;
use super::server::{Server, Style};

/// How long calls in flight may take to finish once stdin has closed.
const GRACE: Duration = Duration::from_secs(1);
const BUFFER: usize = 256 << 10;

pub async fn serve(host: Host, style: Style) -> Result<()> {
    let stopping = CancellationToken::new();
    let server = Server::new(host.session(), style, stopping.clone())?;
    let (output, peer) = (Output::open()?, Arc::new(OnceLock::new()));
    let (others, incoming) = mpsc::channel(1);
    let reader = Reader {
        requests: Requests::new(server.clone(), output.clone()),
        peer: peer.clone(),
        others,
        output: output.clone(),
    };
    let frames = Frames::new(
        BufReader::with_capacity(BUFFER, Stdin::default()),
        super::message_limit(&host),
    );

    let runtime = Handle::current();
    std::thread::Builder::new()
        .name("toolpen-stdin".into())
        .spawn(move || {
            let _runtime = runtime.enter();
            reader.run(frames);
            runtime.spawn(async move {
                tokio::time::sleep(GRACE).await;
                stopping.cancel();
            });
            runtime.block_on(reader.requests.finish());
        })?;

    match server.serve(Others { incoming, output }).await {
        Err(ServerInitializeError::ConnectionClosed(_)) => {}
        running => {
            let running = running?;
            peer.get_or_init(|| running.peer().clone());
            running.waiting().await?;
        }
    }
    Ok(())
}

struct Reader {
    requests: Requests,
    /// Set once rmcp has opened the session, in whichever era the client speaks.
    peer: Arc<OnceLock<Peer<RoleServer>>>,
    others: mpsc::Sender<ClientJsonRpcMessage>,
    output: Output,
}

impl Reader {
    fn run(&self, mut frames: Frames<Stdin>) {
        while let Ok(Some(frame)) = frames.next() {
            match (frame, self.peer.get()) {
                (Ok((ClientJsonRpcMessage::Request(request), size)), Some(peer)) => {
                    self.requests
                        .start(request, size, peer, frames.is_caught_up());
                }
                (Ok((other, _)), _) => {
                    if let ClientJsonRpcMessage::Notification(notice) = &other
                        && let ClientNotification::CancelledNotification(cancelled) =
                            &notice.notification
                        && let Some(id) = &cancelled.params.request_id
                    {
                        self.requests.cancel(id);
                    }
                    if self.others.blocking_send(other).is_err() {
                        return;
                    }
                }
                (Err(complaint), _) => drop(tokio::spawn(self.output.send(*complaint))),
            }
            self.output.wait_for_room();
        }
    }
}

/// The messages that are left to rmcp.
struct Others {
    incoming: mpsc::Receiver<ClientJsonRpcMessage>,
    output: Output,
}

impl Transport<RoleServer> for Others {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.output.send(message)
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        self.incoming.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
