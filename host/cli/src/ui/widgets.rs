//! Small pieces of markup that the views share.

use maud::{Markup, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use toolpen_runtime::{Status, visible, visible_lines};

/// The characters that are escaped in one segment of a path.
const PATH_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// One line from a plugin, a model or a file, with its invisible characters spelled out.
pub fn text(text: &str) -> Markup {
    html! { (visible(text)) }
}

/// Like [`text`], for several lines.
pub fn lines(text: &str) -> Markup {
    html! { pre { (visible_lines(text)) } }
}

/// What a view shows when it has nothing to list.
pub fn empty_state(title: &str, hint: &str) -> Markup {
    html! {
        div.empty {
            h2 { (text(title)) }
            p { (text(hint)) }
        }
    }
}

/// `label` in the colour of `status`.
pub fn status_badge(status: Option<Status>, label: &str) -> Markup {
    let colour = match status {
        None => "",
        Some(Status::Done) => "ok",
        Some(Status::Waiting | Status::Cancelled) => "warn",
        Some(_) => "bad",
    };
    html! { span class={ "badge " (colour) } { (label.replace('_', " ")) } }
}

/// The path of the item `name` under a prefix such as `/plugins`, whatever characters it has.
pub fn item_path(prefix: &str, name: &str) -> String {
    format!("{prefix}/{}", utf8_percent_encode(name, PATH_SEGMENT))
}
