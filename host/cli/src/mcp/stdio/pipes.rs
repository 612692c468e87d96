//! The descriptors that a client hands over.

use std::io::{self, Read};
use std::os::fd::AsFd;
use std::sync::Once;

use rustix::event::{PollFd, PollFlags, poll};

/// What a pipe holds at first.
const NARROW: usize = 64 << 10;

/// Blocks even when stdin is the same socket as stdout, which does not.
#[derive(Default)]
pub struct Stdin(Widening);

impl Read for Stdin {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let stdin = io::stdin();
        loop {
            match rustix::io::read(&stdin, &mut *buffer) {
                Err(rustix::io::Errno::AGAIN) => {
                    drop(poll(&mut [PollFd::new(&stdin, PollFlags::IN)], None)?)
                }
                read => return Ok(read.inspect(|&bytes| self.0.carry(&stdin, bytes))?),
            }
        }
    }
}

/// Makes a pipe hold more, since each time that it fills costs a switch between processes.
///
/// A user's pipes share one allowance of memory, so only a pipe that has been filled is widened.
pub struct Widening(Once);

impl Default for Widening {
    fn default() -> Self {
        Self(Once::new())
    }
}

impl Widening {
    #[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
    pub fn carry(&self, pipe: impl AsFd, bytes: usize) {
        if bytes >= NARROW {
            // It may be no pipe, or the allowance may be used up.
            self.0.call_once(|| {
                #[cfg(target_os = "linux")]
                let _ = rustix::pipe::fcntl_setpipe_size(pipe, 1 << 20);
            });
        }
    }
}
