//! HTTP bodies, streamed under the size limit. Secrets are removed from those that come in.

use std::sync::Arc;

use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use http_body_util::{BodyExt, StreamBody};
use wasmtime_wasi_http::{Error, WasiBody};

use super::NetContext;
use crate::services::context::OpenPermit;
use crate::services::context::add_distinct;
use crate::types::limits::exceeded;
use crate::types::text::causes;

/// An upload up to this size is held whole, so that it has a length and can follow a redirect.
const HELD_UPLOAD: usize = 256 << 10;

pub(super) enum Upload {
    Empty,
    Whole(Bytes),
    /// It can be sent only once.
    Streamed(Option<reqwest::Body>),
}

impl Upload {
    pub fn take(&mut self) -> Option<reqwest::Body> {
        match self {
            Self::Empty => None,
            Self::Whole(bytes) => Some(bytes.clone().into()),
            Self::Streamed(body) => body.take(),
        }
    }

    pub fn can_repeat(&self) -> bool {
        !matches!(self, Self::Streamed(_))
    }
}

impl NetContext {
    pub(super) async fn upload(self: &Arc<Self>, body: WasiBody) -> Result<Upload, Error> {
        let mut chunks = self.limited(
            body.into_data_stream(),
            "a request's body",
            Error::HttpRequestBodySize,
        );
        let mut start = Vec::new();
        while let Some(chunk) = chunks.try_next().await? {
            start.extend_from_slice(&chunk);
            if start.len() > HELD_UPLOAD {
                let whole = stream::iter([Ok(start.into())]).chain(chunks);
                return Ok(Upload::Streamed(Some(reqwest::Body::wrap_stream(whole))));
            }
        }
        Ok(if start.is_empty() {
            Upload::Empty
        } else {
            Upload::Whole(start.into())
        })
    }

    /// The limit counts decompressed bytes. Trailers are dropped.
    pub(super) fn download(self: &Arc<Self>, body: reqwest::Body, held: OpenPermit) -> WasiBody {
        let line = self.clone();
        let chunks = body.into_data_stream().map_err(move |error| {
            let _open_until_dropped = &held;
            line.problem(format!(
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

    fn limited<S: Stream<Item = Result<Bytes, Error>>>(
        self: &Arc<Self>,
        chunks: S,
        what: &'static str,
        too_large: fn(Option<u64>) -> Error,
    ) -> impl Stream<Item = Result<Bytes, Error>> + use<S> {
        let (line, mut size) = (self.clone(), 0);
        chunks.map(move |chunk| {
            let chunk = chunk?;
            size += chunk.len() as u64;
            if size > line.body_limit.as_u64() {
                add_distinct(
                    &mut line.activity.lock().limits_met,
                    exceeded(what, line.body_limit, "http_body"),
                );
                return Err(too_large(Some(size)));
            }
            Ok(chunk)
        })
    }
}
