//! What a body is, and its text.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use htmd::HtmlToMarkdown;
use htmd::node::Node;
use toolpen_sdk::http::Response;

/// How far to look for a `meta` tag. The standard says 1024, but real pages put it later.
const PRESCAN_BYTES: usize = 32 * 1024;

/// A response's `Content-Type`.
pub struct ContentType {
    /// Such as `text/html`, in lower case. Empty when the server named none.
    essence: String,
    charset: Option<&'static Encoding>,
}

impl ContentType {
    pub fn of(response: &Response) -> Self {
        Self::parse(response.header("content-type").unwrap_or_default())
    }

    fn parse(value: &str) -> Self {
        let mut parameters = value
            .split(';')
            .filter_map(|parameter| parameter.split_once('='));
        let label = parameters.find(|(name, _)| name.trim().eq_ignore_ascii_case("charset"));
        Self {
            essence: value
                .split(';')
                .next()
                .unwrap_or_default()
                .trim()
                .to_ascii_lowercase(),
            charset: label.and_then(|(_, label)| encoding(label.trim().trim_matches(['"', '\'']))),
        }
    }

    pub fn is_html(&self, body: &[u8]) -> bool {
        match &*self.essence {
            "text/html" | "application/xhtml+xml" => true,
            "" => body.trim_ascii_start().get(..5).is_some_and(|start| {
                start.eq_ignore_ascii_case(b"<!doc") || start.eq_ignore_ascii_case(b"<html")
            }),
            _ => false,
        }
    }

    /// The text of a body or of its start, unless it is binary.
    ///
    /// As in browsers, a byte order mark beats the header, which beats a `meta` tag.
    pub fn decode<'a>(&self, body: &'a [u8]) -> Option<Cow<'a, str>> {
        let is_html = self.is_html(body);
        let is_text = is_html || self.essence.starts_with("text/") || self.essence.ends_with("xml");
        let encoding = Encoding::for_bom(body)
            .map(|(encoding, _)| encoding)
            .or(self.charset);
        let encoding = encoding
            .or_else(|| is_html.then(|| declared_in_meta(body))?)
            .or_else(|| is_utf8(body).then_some(UTF_8))
            .or_else(|| is_text.then_some(WINDOWS_1252))?;
        let (text, _) = encoding.decode_with_bom_removal(body);
        (is_html || !text.contains('\0')).then_some(text)
    }

    /// Stands in for a body that is not text.
    pub fn describe_binary(&self, length: u64) -> String {
        let kind = if self.essence.is_empty() {
            "no stated type"
        } else {
            &self.essence
        };
        format!(
            "The body is {length} bytes of binary data ({kind}), which cannot be shown as text."
        )
    }
}

fn encoding(label: &str) -> Option<&'static Encoding> {
    Encoding::for_label_no_replacement(label.as_bytes())
}

/// Allows for a cut in the middle of the last character.
fn is_utf8(bytes: &[u8]) -> bool {
    str::from_utf8(bytes)
        .err()
        .is_none_or(|error| error.error_len().is_none() && error.valid_up_to() >= PRESCAN_BYTES)
}

fn declared_in_meta(html: &[u8]) -> Option<&'static Encoding> {
    let start = String::from_utf8_lossy(&html[..html.len().min(PRESCAN_BYTES)]);
    let tree = HtmlToMarkdown::new().html_to_tree(&start).ok()?;
    let meta = tree.root().find(|node| charset_of(node).is_some())?;
    // A tag that was legible as ASCII is not in UTF-16, whatever it says.
    charset_of(&meta).map(Encoding::output_encoding)
}

fn charset_of(node: &Node) -> Option<&'static Encoding> {
    node.tag_name().filter(|&tag| tag == "meta")?;
    if let Some(label) = node.attr("charset") {
        return encoding(&label);
    }
    node.attr("http-equiv")
        .filter(|name| name.eq_ignore_ascii_case("content-type"))?;
    ContentType::parse(&node.attr("content")?).charset
}
