//! The thread that reads stdin, and decides who serves each message.

use std::io::{self, BufReader};
use std::sync::{Arc, OnceLock, Weak};

use rmcp::model::{ClientJsonRpcMessage, ClientNotification, RequestId};
use rmcp::{Peer, RoleServer};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::framing::FrameReader;
use super::output::Output;
use super::pipes::BlockingStdin;
use super::requests::Requests;

const READ_BUFFER_BYTES: usize = 256 << 10;

pub struct Reader {
    /// The reference is weak so that a thread which is blocked on stdin keeps no session alive.
    pub requests: Weak<Requests>,
    /// This is set once rmcp has opened the session. Until then rmcp serves requests too.
    pub peer: Arc<OnceLock<Peer<RoleServer>>>,
    pub to_rmcp: mpsc::Sender<ClientJsonRpcMessage>,
    pub output: Output,
    /// The thread cancels this when it ends.
    pub input_ended: CancellationToken,
}

impl Reader {
    /// Starts the thread, which runs requests in the current Tokio runtime.
    pub fn spawn(self, message_limit: usize) -> io::Result<()> {
        let runtime = Handle::current();
        let input = BufReader::with_capacity(READ_BUFFER_BYTES, BlockingStdin::default());
        let frames = FrameReader::new(input, message_limit);

        let thread = std::thread::Builder::new().name("toolpen-stdin".into());
        thread.spawn(move || {
            let _runtime = runtime.enter();
            let _input_ended = self.input_ended.clone().drop_guard();
            self.run(frames);
        })?;
        Ok(())
    }

    fn run(&self, mut frames: FrameReader<BlockingStdin>) {
        while let Ok(Some(frame)) = frames.next() {
            let Some(requests) = self.requests.upgrade() else {
                return;
            };

            match (frame, self.peer.get()) {
                (Ok((ClientJsonRpcMessage::Request(request), size)), Some(peer)) => {
                    requests.start(request, size, peer, frames.is_caught_up());
                }
                (Ok((message, _)), _) => {
                    if let Some(id) = cancelled_request(&message) {
                        requests.cancel(id);
                    }
                    if self.to_rmcp.blocking_send(message).is_err() {
                        return;
                    }
                }
                (Err(rejection), _) => {
                    tokio::spawn(self.output.send(*rejection));
                }
            }

            drop(requests);
            self.output.wait_for_room();
        }
    }
}

/// The id of the request that `message` cancels, if it is a cancellation.
fn cancelled_request(message: &ClientJsonRpcMessage) -> Option<&RequestId> {
    if let ClientJsonRpcMessage::Notification(message) = message
        && let ClientNotification::CancelledNotification(cancelled) = &message.notification
    {
        cancelled.params.request_id.as_ref()
    } else {
        None
    }
}
