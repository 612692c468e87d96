//! Writes to stdout without blocking, and counts the bytes that the client has yet to read.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;
use std::sync::Arc;

use rmcp::model::ServerJsonRpcMessage;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::net::unix::pipe;

use super::backlog::Backlog;
use super::pipes::PipeResizer;

type Writer = Box<dyn AsyncWrite + Send + Unpin>;

/// A handle to stdout, which keeps the messages of its clones whole.
#[derive(Clone)]
pub struct Output(Arc<OutputState>);

struct OutputState {
    stdout: tokio::sync::Mutex<Writer>,
    resizer: PipeResizer,
    unread: Arc<Backlog>,
}

impl Output {
    pub fn open() -> io::Result<Self> {
        Ok(Self(Arc::new(OutputState {
            stdout: open_stdout()?.into(),
            resizer: PipeResizer::default(),
            unread: Arc::default(),
        })))
    }

    /// Counts `message` as unread at once, and returns the future that writes it.
    pub fn send(
        &self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + use<> {
        let state = self.0.clone();
        let line = sonic_rs::to_vec(&message);
        let reservation = state.unread.reserve(line.as_ref().map_or(0, Vec::len));

        async move {
            let _reservation = reservation;
            let mut line = line?;
            line.push(b'\n');
            state.resizer.record_transfer(io::stdout(), line.len());

            let mut stdout = state.stdout.lock().await;
            stdout.write_all(&line).await?;
            stdout.flush().await
        }
    }

    /// Blocks while the client has too much left to read.
    pub fn wait_for_room(&self) {
        self.0.unread.wait_for_room();
    }
}

/// Tokio's own stdout hands each write to another thread, so it is only the last resort.
fn open_stdout() -> io::Result<Writer> {
    let file = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let file_type = file.metadata()?.file_type();

    if file_type.is_fifo() {
        Ok(Box::new(pipe::Sender::from_file(file)?))
    } else if file_type.is_socket() {
        // Node gives its child processes sockets.
        let socket = std::os::unix::net::UnixStream::from(OwnedFd::from(file));
        socket.set_nonblocking(true)?;
        Ok(Box::new(UnixStream::from_std(socket)?))
    } else {
        Ok(Box::new(tokio::io::stdout()))
    }
}
