//! Keeping the start and the end of a command's output.

use std::collections::VecDeque;

use tokio::io::{AsyncRead, AsyncReadExt};

/// How many bytes are kept of each end of each stream.
const KEPT_BYTES: usize = 256 << 10;

#[derive(Default)]
pub(super) struct Output {
    start: Vec<u8>,
    end: VecDeque<u8>,
    left_out: u64,
}

impl Output {
    /// Reads `stream` to its end, which a terminal reports as an error.
    pub async fn collect(&mut self, stream: Option<impl AsyncRead + Unpin>) {
        let Some(mut stream) = stream else { return };
        let mut buffer = vec![0; 64 << 10];

        while let Ok(length @ 1..) = stream.read(&mut buffer).await {
            let (start, end) = buffer[..length].split_at(length.min(KEPT_BYTES - self.start.len()));
            self.start.extend(start);
            self.end.extend(end);

            let excess = self.end.len().saturating_sub(KEPT_BYTES);
            self.end.drain(..excess);
            self.left_out += excess as u64;
        }
    }

    pub fn is_truncated(&self) -> bool {
        self.left_out > 0
    }

    pub fn into_text(mut self) -> String {
        if self.is_truncated() {
            self.start
                .extend(format!("\n[{} bytes left out]\n", self.left_out).bytes());
        }

        self.start.extend(self.end);
        String::from_utf8_lossy(&self.start).into_owned()
    }
}
