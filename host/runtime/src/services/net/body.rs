//! HTTP bodies, streamed under the size limit. Secrets are removed from those that come in.

use std::sync::Arc;

use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use http_body_util::{BodyExt, StreamBody};
use wasmtime_wasi_http::{Error, WasiBody};

use super::NetContext;
use crate::services::context::{OpenPermit, add_distinct};
use crate::types::limits::exceeded;
use crate::types::text::causes;

/// An upload up to this size is buffered, so that it has a length and can follow a redirect.
const MAX_BUFFERED_UPLOAD: usize = 256 << 10;

/// The body of a request.
pub(super) enum Upload {
    Empty,
    Buffered(Bytes),
    /// A streamed body can be sent only once.
    Streamed(Option<reqwest::Body>),
}

impl Upload {
    pub fn take(&mut self) -> Option<reqwest::Body> {
        match self {
            Self::Empty => None,
            Self::Buffered(bytes) => Some(bytes.clone().into()),
            Self::Streamed(body) => body.take(),
        }
    }

    pub fn can_repeat(&self) -> bool {
        !matches!(self, Self::Streamed(_))
    }
}

impl NetContext {
    /// Reads a guest's body until it ends, or proves too large to buffer.
    pub(super) async fn upload(self: &Arc<Self>, body: WasiBody) -> Result<Upload, Error> {
        let mut chunks = self.limited(
            body.into_data_stream(),
            "a request's body",
            Error::HttpRequestBodySize,
        );

        let mut buffer = Vec::new();
        while let Some(chunk) = chunks.try_next().await? {
            buffer.extend_from_slice(&chunk);
            if buffer.len() > MAX_BUFFERED_UPLOAD {
                let whole = stream::iter([Ok(buffer.into())]).chain(chunks);
                return Ok(Upload::Streamed(Some(reqwest::Body::wrap_stream(whole))));
            }
        }

        Ok(if buffer.is_empty() {
            Upload::Empty
        } else {
            Upload::Buffered(buffer.into())
        })
    }

    /// Makes a response's body for the guest, without its trailers. The size limit counts
    /// decompressed bytes.
    pub(super) fn download(self: &Arc<Self>, body: reqwest::Body, permit: OpenPermit) -> WasiBody {
        let context = self.clone();
        let chunks = body.into_data_stream().map_err(move |error| {
            // The closure owns the permit, so the request counts as open until its body is dropped.
            let _permit = &permit;

            context.record_problem(format!(
                "A response was cut short: {}",
                causes(&error.without_url())
            ));
            Error::HttpResponseIncomplete
        });

        let chunks = self.limited(chunks, "a response's body", Error::HttpResponseBodySize);
        let chunks = match &self.redactor {
            Some(redactor) => redactor.stream(chunks).left_stream(),
            None => chunks.right_stream(),
        };

        StreamBody::new(chunks.map_ok(http_body::Frame::data)).boxed_unsync()
    }

    /// Passes `chunks` on, and fails with `too_large` once they pass the limit on a body.
    fn limited<S: Stream<Item = Result<Bytes, Error>>>(
        self: &Arc<Self>,
        chunks: S,
        what: &'static str,
        too_large: fn(Option<u64>) -> Error,
    ) -> impl Stream<Item = Result<Bytes, Error>> + use<S> {
        let context = self.clone();
        let mut size = 0;

        chunks.map(move |chunk| {
            let chunk = chunk?;
            size += chunk.len() as u64;
            if size > context.body_limit.as_u64() {
                add_distinct(
                    &mut context.activity.lock().limits_met,
                    exceeded(what, context.body_limit, "http_body"),
                );
                return Err(too_large(Some(size)));
            }

            Ok(chunk)
        })
    }
}
