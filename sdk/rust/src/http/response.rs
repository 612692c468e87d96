use std::fmt;
use std::io::{self, BufRead, Cursor, Read};

use serde::de::DeserializeOwned;

use super::find_header;
use crate::{Failure, Result};

/// How much of an error's body [`Response::error_for_status`] quotes.
const QUOTED_BYTES: u64 = 1000;

/// A response, whose body arrives as it is read: stream it through [`Read`] or [`BufRead`], or
/// take it whole.
pub struct Response {
    pub(super) url: String,
    pub(super) status: u16,
    pub(super) headers: Vec<(String, String)>,
    pub(super) body: Box<dyn BufRead>,
}

impl Response {
    /// Makes up a response, for a test.
    pub fn new(url: &str, status: u16, headers: &[(&str, &str)], body: impl Into<Vec<u8>>) -> Self {
        let headers = headers
            .iter()
            .map(|&(name, value)| (name.into(), value.into()))
            .collect();
        Self {
            url: url.into(),
            status,
            headers,
            body: Box::new(Cursor::new(body.into())),
        }
    }

    /// The URL that answered, after any redirects.
    pub fn url(&self) -> &str {
        self.header("toolpen-url").unwrap_or(&self.url)
    }

    /// The status code, such as 200.
    pub fn status(&self) -> u16 {
        self.status
    }

    /// Every header's name and value. Bytes that are not UTF-8 become U+FFFD.
    pub fn headers(&self) -> &[(String, String)] {
        &self.headers
    }

    /// The first header of this name, in any case.
    pub fn header(&self, name: &str) -> Option<&str> {
        find_header(&self.headers, name)
    }

    /// Turns a status outside 200 to 299 into an `http_status` failure that quotes the start of the body.
    pub fn error_for_status(self) -> Result<Self> {
        if (200..300).contains(&self.status) {
            return Ok(self);
        }
        let mut message = format!("{} answered with status {}", self.url(), self.status);
        let mut start = Vec::new();
        if self
            .take(QUOTED_BYTES)
            .read_to_end(&mut start)
            .is_ok_and(|length| length > 0)
        {
            message.extend([": ", String::from_utf8_lossy(&start).trim()]);
        }
        Err(Failure::new("http_status", message))
    }

    /// The rest of the body. Unlike [`Read::bytes`], it reads it all at once.
    pub fn bytes(mut self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.body
            .read_to_end(&mut bytes)
            .map_err(|error| Failure::from(error).about(self.url()))?;
        Ok(bytes)
    }

    /// The rest of the body as UTF-8. Other bytes become U+FFFD.
    pub fn text(self) -> Result<String> {
        Ok(String::from_utf8(self.bytes()?)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into()))
    }

    /// The rest of the body, parsed as JSON. It may start with a byte order mark.
    pub fn json<T: DeserializeOwned>(self) -> Result<T> {
        let (url, bytes) = (self.url().to_owned(), self.bytes()?);
        serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes)).map_err(
            |error| {
                Failure::new(
                    "invalid_response",
                    format!("{url} did not send the expected JSON: {error}"),
                )
            },
        )
    }
}

impl Read for Response {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.body.read(buffer)
    }
}

impl BufRead for Response {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.body.fill_buf()
    }

    fn consume(&mut self, amount: usize) {
        self.body.consume(amount);
    }
}

impl fmt::Debug for Response {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Response")
            .field("url", &self.url())
            .field("status", &self.status)
            .finish_non_exhaustive()
    }
}
