//! The reply of `web_fetch`.

use toolpen_common::BUDGET;
use toolpen_sdk::http::Response;
use toolpen_sdk::{Failure, Result};

use crate::content::ContentType;
use crate::markdown;

/// How much of an error page a failure quotes.
const QUOTED_BYTES: usize = 1000;

/// The part of a response's text that starts at `offset`.
pub fn read(response: Response, offset: u64) -> Result<String> {
    let (url, status) = (response.url().to_owned(), response.status());
    let text = text(response);
    if !(200..300).contains(&status) {
        let text = text.unwrap_or_default();
        let message = format!(
            "{url} answered with status {status}.\n{}",
            &text[..text.floor_char_boundary(QUOTED_BYTES)]
        );
        return Err(Failure::new("http_status", message.trim_end()));
    }
    part(&text?, usize::try_from(offset).unwrap_or(usize::MAX))
}

fn text(response: Response) -> Result<String> {
    let (url, content_type) = (crate::parse(response.url())?, ContentType::of(&response));
    let body = response.bytes()?;
    match content_type.decode(&body) {
        Some(html) if content_type.is_html(&body) => markdown::from_html(&html, &url),
        Some(text) => Ok(text.into()),
        None => {
            Err(Failure::new("binary", content_type.describe_binary(body.len() as u64)).about(url))
        }
    }
}

fn part(text: &str, offset: usize) -> Result<String> {
    let length = text.len();
    if offset > 0 && offset >= length {
        return Err(Failure::new(
            "past_end",
            format!("The text has {length} bytes. Use a smaller `offset`."),
        ));
    }
    if text.trim().is_empty() {
        return Ok("[The page has no text. It may need scripts, which are not run.]\n".into());
    }
    let start = text.floor_char_boundary(offset);
    let rest = &text[start..];
    if rest.len() <= BUDGET {
        return Ok(rest.into());
    }
    let most = &rest[..rest.floor_char_boundary(BUDGET)];
    let shown = most
        .rfind('\n')
        .filter(|&end| end > BUDGET / 2)
        .map_or(most, |end| &most[..=end]);
    let end = start + shown.len();
    Ok(format!(
        "{shown}\n[Bytes {start} to {end} of {length}. For more, use offset={end}.]\n"
    ))
}
