//! A blocking HTTP client, on `wasi:http`. A plugin that does not use it imports nothing for it.
//!
//! ```no_run
//! use toolpen_sdk::{Result, http};
//!
//! fn zen() -> Result<String> {
//!     http::get("https://api.github.com/zen").send()?.error_for_status()?.text()
//! }
//! ```
//!
//! The host sets `Host` and `User-Agent`, adds secrets, follows redirects and decompresses.
//! Outside the sandbox everything but [`Request::send`] works, so a test can look at a request
//! and make up a [`Response`].

#[cfg(any(target_os = "wasi", test))]
mod address;
mod request;
mod response;
#[cfg(target_os = "wasi")]
mod wasi;

pub use request::Request;
pub use response::Response;

/// Starts a `GET` request.
pub fn get(url: impl Into<String>) -> Request {
    request("GET", url)
}

/// Starts a `POST` request.
pub fn post(url: impl Into<String>) -> Request {
    request("POST", url)
}

/// Starts a request with any method, which is sent as it is spelled.
pub fn request(method: impl Into<String>, url: impl Into<String>) -> Request {
    Request {
        method: method.into(),
        url: url.into(),
        headers: Vec::new(),
        body: Vec::new(),
    }
}

/// Escapes `text`, so that it is one segment of a URL's path or one value in its query.
///
/// No escape keeps a whole segment of `.` or `..` from being resolved: refuse those yourself.
pub fn escape(text: &str) -> String {
    percent_encode(text, |byte| {
        byte.is_ascii_alphanumeric() || b"-._~".contains(&byte)
    })
}

fn percent_encode(text: &str, keep: impl Fn(u8) -> bool) -> String {
    let mut encoded = String::with_capacity(text.len());
    for byte in text.bytes() {
        if keep(byte) {
            encoded.push(byte.into());
        } else {
            encoded += &format!("%{byte:02X}");
        }
    }
    encoded
}

fn find_header<'a>(headers: &'a [(String, String)], name: &str) -> Option<&'a str> {
    headers
        .iter()
        .find(|(other, _)| other.eq_ignore_ascii_case(name))
        .map(|(_, value)| value.as_str())
}
