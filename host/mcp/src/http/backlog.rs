//! Reads a caller's request bodies, and bounds how many of their bytes are in memory at once.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use axum::body::{Body, HttpBody};
use futures::StreamExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use super::rejection::Rejection;

const CAPACITY_BYTES: usize = 128 << 20;
/// One permit stands for this many bytes, and one more for what a request costs beyond its bytes.
const BYTES_PER_PERMIT: usize = 16 << 10;
const PERMIT_TIMEOUT: Duration = Duration::from_secs(5);
const BODY_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Backlog {
    permits: Arc<Semaphore>,
    /// How many permits exist, free or held.
    capacity: AtomicU32,
}

impl Backlog {
    pub fn new() -> Self {
        Self::with_capacity(permits_for(CAPACITY_BYTES))
    }

    fn with_capacity(permits: u32) -> Self {
        Self {
            permits: Arc::new(Semaphore::new(permits as usize)),
            capacity: AtomicU32::new(permits),
        }
    }

    /// Makes the backlog hold two messages at least, since an edit to the config can raise `limit`.
    fn grow_for(&self, limit: usize) {
        let needed = permits_for(limit.saturating_mul(2));
        let capacity = self.capacity.fetch_max(needed, Ordering::Relaxed);
        if needed > capacity {
            self.permits.add_permits((needed - capacity) as usize);
        }
    }

    /// Reads a body of `limit` bytes at most, which counts until its permit is dropped.
    pub async fn read(
        &self,
        body: Body,
        limit: usize,
    ) -> Result<(Vec<u8>, OwnedSemaphorePermit), Rejection> {
        self.grow_for(limit);

        let declared = body.size_hint().exact();
        let declared = declared.map(|length| usize::try_from(length).unwrap_or(usize::MAX));
        let max_length = declared.unwrap_or(limit);
        if max_length > limit {
            return Err(Rejection::TooLarge { limit });
        }

        let reserved = permits_for(max_length);
        let acquiring = self.permits.clone().acquire_many_owned(reserved);
        let Ok(Ok(mut permit)) = timeout(PERMIT_TIMEOUT, acquiring).await else {
            return Err(Rejection::BacklogFull);
        };

        let reading = collect(body, declared.unwrap_or(0), limit);
        let message = timeout(BODY_TIMEOUT, reading)
            .await
            .unwrap_or(Err(Rejection::BodyTimeout))?;

        // A body of unknown length reserved enough for the longest message.
        let unused = reserved.saturating_sub(permits_for(message.len()));
        drop(permit.split(unused as usize));
        Ok((message, permit))
    }
}

async fn collect(body: Body, expected: usize, limit: usize) -> Result<Vec<u8>, Rejection> {
    let mut message = Vec::with_capacity(expected);
    let mut chunks = body.into_data_stream();

    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|_| Rejection::UnreadableBody)?;
        if message.len() + chunk.len() > limit {
            return Err(Rejection::TooLarge { limit });
        }
        message.extend_from_slice(&chunk);
    }
    Ok(message)
}

fn permits_for(bytes: usize) -> u32 {
    u32::try_from(bytes / BYTES_PER_PERMIT + 1).unwrap_or(u32::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_full_backlog_refuses_until_a_request_ends() {
        let backlog = Backlog::with_capacity(3);
        let read = async || {
            backlog
                .read(vec![0; BYTES_PER_PERMIT].into(), BYTES_PER_PERMIT)
                .await
        };

        let first = read().await.unwrap();
        assert_eq!(read().await.err(), Some(Rejection::BacklogFull));

        drop(first);
        assert!(read().await.is_ok());
    }

    #[tokio::test]
    async fn a_raised_limit_makes_room_for_its_messages() {
        let backlog = Backlog::with_capacity(1);
        let limit = 8 * BYTES_PER_PERMIT;
        assert!(backlog.read(vec![0; limit].into(), limit).await.is_ok());
    }

    #[tokio::test]
    async fn a_body_of_unknown_length_is_limited_and_keeps_only_the_permits_that_it_needs() {
        let limit = 4 * BYTES_PER_PERMIT;
        let backlog = Backlog::new();
        let read_chunks = async |count| {
            let chunk = Ok::<_, String>(vec![0; BYTES_PER_PERMIT]);
            let body = Body::from_stream(futures::stream::repeat(chunk).take(count));
            backlog.read(body, limit).await
        };

        let (_, permit) = read_chunks(1).await.unwrap();
        assert_eq!(permit.num_permits(), 2);
        assert_eq!(
            read_chunks(5).await.err(),
            Some(Rejection::TooLarge { limit })
        );
    }
}
