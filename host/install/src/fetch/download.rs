//! HTTP downloads that are encrypted, bounded in size, and never wait for ever.

use std::time::Duration;

use bytesize::ByteSize;
use http::HeaderMap;
use reqwest::redirect::{Action, Attempt, Policy};
use reqwest::{Client, Response};
use url::Url;

use crate::progress::{OnProgress, Progress};
use crate::source::{check_redirect, stays_local};

/// How long a server may stay silent.
pub(super) const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
pub(super) const USER_AGENT: &str = concat!("toolpen/", env!("CARGO_PKG_VERSION"));

/// A download failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DownloadError {
    /// The request was not sent or not answered, or a redirect was refused.
    #[error("the request failed")]
    Request(#[source] reqwest::Error),
    /// The server answered with this status instead of the file.
    #[error("{}", describe_status(*.0))]
    Status(u16),
    /// The server fell silent.
    #[error("the server sent nothing for {} s. Try again", IDLE_TIMEOUT.as_secs())]
    TimedOut,
    /// The body ended early.
    #[error("the download was cut off. Try again")]
    CutOff(#[source] reqwest::Error),
    /// The body is over its limit.
    #[error(transparent)]
    TooLarge(#[from] TooLarge),
}

/// A file or a download is over its limit.
#[derive(Debug, thiserror::Error)]
#[error("it is larger than the limit of {:.2}", ByteSize(*.0))]
pub struct TooLarge(u64);

pub(super) struct Downloader {
    client: Client,
}

impl Downloader {
    /// Makes a client for files on `server`.
    ///
    /// An `Authorization` among `headers` does not follow a redirect to another server.
    pub fn new(server: &Url, headers: HeaderMap) -> Result<Self, DownloadError> {
        toolpen_runtime::install_crypto_provider();

        let mut builder = Client::builder()
            .user_agent(USER_AGENT)
            .default_headers(headers)
            .redirect(Policy::custom(follow_if_safe))
            .referer(false)
            .connect_timeout(IDLE_TIMEOUT)
            .read_timeout(IDLE_TIMEOUT);
        if stays_local(server) {
            builder = builder.no_proxy();
        }

        let client = builder.build().map_err(DownloadError::Request)?;
        Ok(Self { client })
    }

    /// Downloads a whole body of at most `limit` bytes.
    pub async fn get(&self, url: Url, limit: u64) -> Result<Vec<u8>, DownloadError> {
        self.get_with_progress(url, limit, &|_| ()).await
    }

    /// Does what [`get`](Self::get) does, for a body that is large enough to wait for.
    pub async fn get_with_progress(
        &self,
        url: Url,
        limit: u64,
        on_progress: &OnProgress,
    ) -> Result<Vec<u8>, DownloadError> {
        let response = self.send(url).await?;
        if response.status() != 200 {
            return Err(DownloadError::Status(response.status().as_u16()));
        }
        check_size(response.content_length().unwrap_or(0), limit)?;

        let body = read_body(response, limit, on_progress).await;
        on_progress(Progress::DownloadEnded);
        body
    }

    /// The headers of the reply, whatever its status.
    pub async fn headers(&self, url: Url) -> Result<HeaderMap, DownloadError> {
        Ok(self.send(url).await?.headers().clone())
    }

    async fn send(&self, url: Url) -> Result<Response, DownloadError> {
        let sent = self.client.get(url).send().await;
        sent.map_err(|error| timeout_or(DownloadError::Request, error))
    }
}

async fn read_body(
    mut response: Response,
    limit: u64,
    on_progress: &OnProgress,
) -> Result<Vec<u8>, DownloadError> {
    let total = response.content_length();
    let mut body = Vec::new();
    loop {
        let received = body.len() as u64;
        on_progress(Progress::Downloading { received, total });

        let chunk = match response.chunk().await {
            Ok(Some(chunk)) => chunk,
            Ok(None) => return Ok(body),
            Err(error) => return Err(timeout_or(DownloadError::CutOff, error)),
        };
        check_size(received + chunk.len() as u64, limit)?;
        body.extend_from_slice(&chunk);
    }
}

fn follow_if_safe(attempt: Attempt) -> Action {
    match check_redirect(attempt.previous(), attempt.url()) {
        Ok(()) => attempt.follow(),
        Err(error) => attempt.error(error),
    }
}

/// The URL is left out of the error, because a redirect may have put a token in it.
fn timeout_or(wrap: fn(reqwest::Error) -> DownloadError, error: reqwest::Error) -> DownloadError {
    if error.is_timeout() {
        DownloadError::TimedOut
    } else {
        wrap(error.without_url())
    }
}

fn describe_status(status: u16) -> String {
    match status {
        404 => "not found (404). Check the name and the version".into(),
        401 | 403 => format!(
            "access was refused ({status}). \
             Download the file yourself, or use a registry and `docker login`"
        ),
        _ => format!("the server answered with status {status}"),
    }
}

pub(super) fn check_size(size: u64, limit: u64) -> Result<(), TooLarge> {
    if size > limit {
        return Err(TooLarge(limit));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_named_in_binary_units() {
        assert!(check_size(4 << 20, 4 << 20).is_ok());

        let error = check_size((4 << 20) + 1, 4 << 20).unwrap_err();
        assert_eq!(error.to_string(), "it is larger than the limit of 4.00 MiB");
    }
}
