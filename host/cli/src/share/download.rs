//! HTTP downloads that are encrypted, bounded in size, and never wait for ever.

use std::fmt;
use std::time::Duration;

use anyhow::{Error, Result, anyhow, ensure};
use http::HeaderMap;
use indicatif::{HumanBytes, ProgressBar, ProgressFinish, ProgressStyle};
use reqwest::redirect::Policy;
use reqwest::{Client, Response};
use url::{Host, Url};

/// How long a server may stay silent.
pub const STALL: Duration = Duration::from_secs(30);
pub const USER_AGENT: &str = concat!("toolpen/", env!("CARGO_PKG_VERSION"));
const MAX_REDIRECTS: usize = 10;

/// The status of a server that answered with something other than the file.
#[derive(Debug)]
pub struct Refused(pub u16);

pub struct Downloader(Client);

impl Downloader {
    /// For files on `server`. An `Authorization` among `headers` does not follow a redirect to another.
    pub fn new(server: &Url, headers: HeaderMap) -> Result<Self> {
        toolpen_runtime::install_crypto();
        let redirects =
            Policy::custom(
                |attempt| match check_redirect(attempt.previous(), attempt.url()) {
                    Ok(()) => attempt.follow(),
                    Err(error) => attempt.error(error),
                },
            );
        let builder = Client::builder()
            .user_agent(USER_AGENT)
            .default_headers(headers)
            .redirect(redirects);
        let builder = builder
            .referer(false)
            .connect_timeout(STALL)
            .read_timeout(STALL);
        Ok(Self(
            if is_loopback(server) {
                builder.no_proxy()
            } else {
                builder
            }
            .build()?,
        ))
    }

    /// The whole body, or an error. An unsuccessful status is a [`Refused`].
    pub async fn get(&self, url: Url, limit: u64) -> Result<Vec<u8>> {
        let mut response = self.send(url).await?;
        ensure!(
            response.status() == 200,
            Refused(response.status().as_u16())
        );
        let length = response.content_length();
        check_size(length.unwrap_or(0), limit)?;
        let bar = progress_bar(length)?;
        let mut body = Vec::new();
        let cut_off = |error| failure(error, "the download was cut off. Try again");
        while let Some(chunk) = response.chunk().await.map_err(cut_off)? {
            check_size((body.len() + chunk.len()) as u64, limit)?;
            body.extend_from_slice(&chunk);
            bar.inc(chunk.len() as u64);
        }
        Ok(body)
    }

    /// The headers of the reply, whatever its status.
    pub async fn headers(&self, url: Url) -> Result<HeaderMap> {
        Ok(self.send(url).await?.headers().clone())
    }

    async fn send(&self, url: Url) -> Result<Response> {
        self.0
            .get(url)
            .send()
            .await
            .map_err(|error| failure(error, "the request failed"))
    }
}

fn failure(error: reqwest::Error, words: &'static str) -> Error {
    if error.is_timeout() {
        return anyhow!(
            "the server sent nothing for {} s. Try again",
            STALL.as_secs()
        );
    }
    Error::new(error.without_url()).context(words)
}

fn progress_bar(length: Option<u64>) -> Result<ProgressBar> {
    let (bar, template) = match length {
        Some(length) => (
            ProgressBar::new(length),
            "Downloading {bar:30} {bytes} of {total_bytes}",
        ),
        None => (ProgressBar::no_length(), "Downloading {bytes}"),
    };
    Ok(bar
        .with_style(ProgressStyle::with_template(template)?)
        .with_finish(ProgressFinish::AndClear))
}

pub fn check_size(size: u64, limit: u64) -> Result<()> {
    ensure!(
        size <= limit,
        "it is larger than the limit of {}",
        HumanBytes(limit)
    );
    Ok(())
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// Refuses a URL that others could tamper with, or that would put a credential in the lockfile.
pub fn check_url(url: &Url) -> Result<()> {
    ensure!(
        url.username().is_empty() && url.password().is_none(),
        "a URL may not hold credentials. Download the file yourself, or use a registry and `docker login`"
    );
    ensure!(
        url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url)),
        "a URL must be https, or http on loopback"
    );
    Ok(())
}

/// Refuses to be sent on to where a request could be overheard, or from elsewhere to this machine.
pub fn check_redirect(previous: &[Url], next: &Url) -> Result<()> {
    ensure!(
        previous.len() <= MAX_REDIRECTS,
        "there were more than {MAX_REDIRECTS} redirects"
    );
    ensure!(
        !is_loopback(next) || previous.iter().all(is_loopback),
        "a remote server may not redirect to loopback"
    );
    check_url(next)
}

impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            404 => write!(f, "not found (404). Check the name and the version"),
            status @ (401 | 403) => write!(
                f,
                "access was refused ({status}). Download the file yourself, or use a registry and `docker login`"
            ),
            status => write!(f, "the server answered with status {status}"),
        }
    }
}

impl std::error::Error for Refused {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn redirects_stay_encrypted_and_off_this_machine() {
        let follows = |from: &str, times, to: &str| {
            check_redirect(&vec![from.parse().unwrap(); times], &to.parse().unwrap()).is_ok()
        };
        assert!(follows("https://example.org", 1, "https://example.net"));
        assert!(follows("http://localhost:1", 1, "http://127.0.0.1:2"));
        assert!(!follows("https://example.org", 1, "http://example.org"));
        assert!(!follows("https://example.org", 1, "http://localhost"));
        assert!(!follows("https://example.org", 11, "https://example.org"));
    }
}
