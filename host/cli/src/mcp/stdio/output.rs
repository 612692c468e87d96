//! Writing to stdout without blocking, and holding up stdin while too much is unread.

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
use super::pipes::Widening;

#[derive(Clone)]
pub struct Output(Arc<Shared>);

struct Shared {
    stdout: tokio::sync::Mutex<Box<dyn AsyncWrite + Send + Unpin>>,
    widening: Widening,
    unread: Arc<Backlog>,
}

impl Output {
    pub fn open() -> io::Result<Self> {
        let file = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        let kind = file.metadata()?.file_type();
        let stdout: Box<dyn AsyncWrite + Send + Unpin> = if kind.is_fifo() {
            Box::new(pipe::Sender::from_file(file)?)
        } else if kind.is_socket() {
            // Node gives its children sockets.
            let socket = std::os::unix::net::UnixStream::from(OwnedFd::from(file));
            socket.set_nonblocking(true)?;
            Box::new(UnixStream::from_std(socket)?)
        } else {
            Box::new(tokio::io::stdout())
        };
        Ok(Self(Arc::new(Shared {
            stdout: stdout.into(),
            widening: Widening::default(),
            unread: Arc::default(),
        })))
    }

    pub fn send(
        &self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + use<> {
        let line = sonic_rs::to_vec(&message);
        let (shared, load) = (
            self.0.clone(),
            self.0.unread.add(line.as_ref().map_or(0, Vec::len)),
        );
        async move {
            let (mut line, _load) = (line?, load);
            line.push(b'\n');
            shared.widening.carry(io::stdout(), line.len());
            let mut stdout = shared.stdout.lock().await;
            stdout.write_all(&line).await?;
            stdout.flush().await
        }
    }

    pub fn wait_for_room(&self) {
        self.0.unread.wait_for_room();
    }
}
