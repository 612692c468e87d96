//! Text from plugins, models and files, made safe to show.

use std::borrow::Cow;
use std::hash::{BuildHasher, RandomState};

use toolpen_policy::Capability;

/// `text` on one line, with control, invisible and bidirectional characters spelled as escapes.
pub fn visible(text: &str) -> Cow<'_, str> {
    escape(text, is_deceptive)
}

/// Like [`visible`], but line feeds and tabs stay as they are.
pub fn visible_lines(text: &str) -> Cow<'_, str> {
    escape(text, |c| is_deceptive(c) && !matches!(c, '\n' | '\t'))
}

/// Whether `c` could hide, reorder or redraw the text around it.
fn is_deceptive(c: char) -> bool {
    c.is_control()
        || matches!(c,
            '\u{ad}' | '\u{61c}' | '\u{180e}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{206f}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}')
}

fn escape(text: &str, needs_escape: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&needs_escape) {
        return text.into();
    }

    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if needs_escape(c) {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }

    escaped.into()
}

/// At most `limit` bytes of `text`, and a count of the bytes that were left out.
pub(crate) fn shortened(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }

    let kept = text.floor_char_boundary(limit);
    format!("{}… ({} more bytes)", &text[..kept], text.len() - kept).into()
}

/// The end of `text`: at most `limit` bytes, cut between characters.
pub(crate) fn tail(text: &str, limit: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(limit))..]
}

/// The messages of an error and of all its sources. An HTTP client's own message is often only
/// "error sending request".
pub(crate) fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    let mut messages: Vec<_> = std::iter::successors(Some(error), |error| error.source())
        .map(ToString::to_string)
        .collect();
    messages.dedup();
    messages.join(": ")
}

/// The name among `candidates` that `typed` most likely meant.
pub(crate) fn nearest<'a>(
    typed: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let typed = shortened(typed, 100);
    candidates
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(&typed, candidate), candidate))
        .filter(|(similarity, _)| *similarity > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

/// An argv as an `exec:` capability spells it.
pub(crate) fn command_line(argv: &[String]) -> String {
    Capability::Exec(argv.to_vec())
        .to_string()
        .split_off("exec:".len())
}

/// A new id, short enough to type. It is unique, not secret.
pub(crate) fn new_id() -> String {
    // Each `RandomState` has keys of its own, and making one costs no system call.
    format!("{:012x}", RandomState::new().hash_one(()) >> 16)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_could_redraw_a_prompt_is_spelled_out() {
        assert_eq!(
            visible("a\x1b[2J\r\nb\u{202e}é"),
            r"a\u{1b}[2J\r\nb\u{202e}é"
        );
        assert_eq!(visible_lines("a\n\tb\r"), "a\n\tb\\r");
    }

    #[test]
    fn text_is_cut_between_characters() {
        assert_eq!(shortened("aéb", 2), "a… (3 more bytes)");
    }
}
