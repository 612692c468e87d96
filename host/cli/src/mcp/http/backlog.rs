//! Reads request bodies, and bounds how many of their bytes are in memory at once.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::{StatusCode, header};
use axum::response::{ErrorResponse, Result};
use futures::StreamExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

const CAPACITY: usize = 128 << 20;
/// Room is counted in units of this size, which also stands for what a request costs beyond its bytes.
const UNIT: usize = 16 << 10;
const WAIT_FOR_ROOM: Duration = Duration::from_secs(5);
const WAIT_FOR_BODY: Duration = Duration::from_secs(60);

pub struct Backlog {
    room: Arc<Semaphore>,
    message_limit: usize,
}

impl Backlog {
    pub fn new(message_limit: usize) -> Self {
        let capacity = units(CAPACITY.max(message_limit.saturating_mul(2)));
        Self {
            room: Arc::new(Semaphore::new(capacity as usize)),
            message_limit,
        }
    }

    /// A whole body, and the room that it takes until that is dropped.
    pub async fn read(&self, body: Body) -> Result<(Vec<u8>, OwnedSemaphorePermit)> {
        let declared = body
            .size_hint()
            .exact()
            .map(|length| usize::try_from(length).unwrap_or(usize::MAX));
        let most = declared.unwrap_or(self.message_limit);
        if most > self.message_limit {
            return Err(self.too_large());
        }
        let Ok(Ok(mut room)) = timeout(
            WAIT_FOR_ROOM,
            self.room.clone().acquire_many_owned(units(most)),
        )
        .await
        else {
            let busy = "Too many of this token's requests are in flight\n";
            return Err((
                StatusCode::SERVICE_UNAVAILABLE,
                [(header::RETRY_AFTER, "1")],
                busy,
            )
                .into());
        };
        let reading = timeout(WAIT_FOR_BODY, self.collect(body, declared.unwrap_or(0)));
        let message = reading.await.map_err(|_| StatusCode::REQUEST_TIMEOUT)??;
        drop(room.split(units(most).saturating_sub(units(message.len())) as usize));
        Ok((message, room))
    }

    async fn collect(&self, body: Body, expected: usize) -> Result<Vec<u8>> {
        let (mut message, mut chunks) = (Vec::with_capacity(expected), body.into_data_stream());
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|_| StatusCode::BAD_REQUEST)?;
            if message.len() + chunk.len() > self.message_limit {
                return Err(self.too_large());
            }
            message.extend_from_slice(&chunk);
        }
        Ok(message)
    }

    fn too_large(&self) -> ErrorResponse {
        let limit = self.message_limit;
        let advice = format!(
            "A message can be at most {limit} bytes. `arguments` under [limits] raises that\n"
        );
        (StatusCode::PAYLOAD_TOO_LARGE, advice).into()
    }
}

fn units(bytes: usize) -> u32 {
    u32::try_from(bytes / UNIT + 1).unwrap_or(u32::MAX)
}

#[cfg(test)]
mod tests {
    use axum::response::IntoResponse;

    use super::*;

    #[tokio::test]
    async fn a_full_backlog_refuses_until_a_request_ends() {
        let backlog = Backlog {
            room: Arc::new(Semaphore::new(3)),
            message_limit: 2 * UNIT,
        };
        let read = async || backlog.read(vec![0; UNIT].into()).await;
        let first = read().await.unwrap();
        assert_eq!(
            read().await.map(drop).into_response().status(),
            StatusCode::SERVICE_UNAVAILABLE
        );
        drop(first);
        assert!(read().await.is_ok());
    }

    #[tokio::test]
    async fn a_body_of_unknown_length_is_limited_and_keeps_only_the_room_that_it_needs() {
        let backlog = Backlog::new(4 * UNIT);
        let chunks = |count| {
            Body::from_stream(futures::stream::repeat(Ok::<_, String>(vec![0; UNIT])).take(count))
        };
        assert_eq!(backlog.read(chunks(1)).await.unwrap().1.num_permits(), 2);
        assert_eq!(
            backlog
                .read(chunks(5))
                .await
                .map(drop)
                .into_response()
                .status(),
            StatusCode::PAYLOAD_TOO_LARGE
        );
    }
}
