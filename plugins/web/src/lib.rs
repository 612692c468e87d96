//! The built-in tools `http_request` and `web_fetch`.

mod content;
mod markdown;
mod page;
mod report;
mod retry;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use toolpen_sdk::{Failure, Result, http, tool};
use url::Url;

toolpen_sdk::plugin!(http_request, web_fetch);

/// Sends an HTTP request, and gives the status, headers and body whatever the status is.
/// Redirects are followed. Idempotent requests are retried on 429, 502, 503 and 504.
/// Secrets that the user has set up for the origin are added for you. To read a page, use web_fetch.
#[tool(capabilities("net:{method} {url}", "net:*", "secret:*"))]
fn http_request(
    /** An absolute https or http URL. */
    url: &str,
    /** The method, such as GET, POST or DELETE. */
    #[arg(default = "GET")]
    method: String,
    /** Request headers, by name. */
    headers: Option<BTreeMap<String, String>>,
    /** The request body. Set Content-Type to go with it. */
    body: Option<String>,
) -> Result<String> {
    let mut request =
        http::request(method.to_ascii_uppercase(), parse(url)?).body(body.unwrap_or_default());
    request.headers.extend(headers.unwrap_or_default());
    let (response, remark) = retry::send(&request)?;
    report::write(response, remark.as_deref())
}

/// Reads a web page as Markdown, or any other text as it is. Runs no scripts.
/// Past about 40 KB it stops, and says which `offset` to go on from.
#[tool(capabilities("net:GET {url}", "net:*"))]
fn web_fetch(
    /** An absolute https or http URL. */
    url: &str,
    /** Where to start, in bytes of the text. */
    offset: Option<u64>,
) -> Result<String> {
    let request =
        http::get(parse(url)?).header("accept", "text/markdown, text/html;q=0.9, */*;q=0.8");
    page::read(request.send()?, offset.unwrap_or(0))
}

fn parse(url: &str) -> Result<Url> {
    Url::parse(url).map_err(|error| {
        Failure::new(
            "invalid_request",
            format!("{url} is not a valid URL: {error}. Write it as https://host/path."),
        )
    })
}
