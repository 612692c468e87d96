//! Reads and tunes the pipes or sockets that a client gives as stdin and stdout.

use std::io::{self, Read};
use std::os::fd::AsFd;
use std::sync::Once;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;

const DEFAULT_PIPE_BYTES: usize = 64 << 10;
#[cfg(target_os = "linux")]
const LARGE_PIPE_BYTES: usize = 1 << 20;

/// Stdin, with reads that block even when it is the same socket as the non-blocking stdout.
#[derive(Default)]
pub struct BlockingStdin {
    resizer: PipeResizer,
}

impl Read for BlockingStdin {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let stdin = io::stdin();
        loop {
            match rustix::io::read(&stdin, &mut *buffer) {
                Ok(bytes) => {
                    self.resizer.record_transfer(&stdin, bytes);
                    return Ok(bytes);
                }
                Err(Errno::AGAIN) => {
                    poll(&mut [PollFd::new(&stdin, PollFlags::IN)], None)?;
                }
                Err(error) => return Err(error.into()),
            }
        }
    }
}

/// Enlarges a pipe, since each time that a pipe fills costs a switch between processes.
///
/// A user's pipes share one allowance of memory, so a pipe is enlarged only after it has filled.
pub struct PipeResizer(Once);

impl Default for PipeResizer {
    fn default() -> Self {
        Self(Once::new())
    }
}

impl PipeResizer {
    /// Notes that one read or write moves this many `bytes` through `pipe`.
    #[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
    pub fn record_transfer(&self, pipe: impl AsFd, bytes: usize) {
        if bytes >= DEFAULT_PIPE_BYTES {
            // A failure is harmless: the descriptor is no pipe, or the allowance is used up.
            self.0.call_once(|| {
                #[cfg(target_os = "linux")]
                let _ = rustix::pipe::fcntl_setpipe_size(pipe, LARGE_PIPE_BYTES);
            });
        }
    }
}
