//! HTML as Markdown.

use htmd::element_handler::{Context, ContextKind, HandlerResult, Handlers};
use htmd::options::{BulletListMarker, NestingDepthLimit, Options};
use htmd::{Element, HtmlToMarkdown};
use toolpen_sdk::{Failure, Result};
use url::Url;

const UNREADABLE_TAGS: [&str; 6] = ["script", "style", "template", "svg", "iframe", "select"];
/// The converter recurses, and fills the sandbox's stack at about 300 levels.
const MAX_DEPTH: usize = 200;

/// Converts the page at `url`, making its links absolute.
pub fn from_html(html: &str, url: &Url) -> Result<String> {
    let tree = HtmlToMarkdown::builder()
        .scripting_enabled(false)
        .build()
        .html_to_tree(html)?;
    let base = tree
        .root()
        .find(|node| node.tag_name() == Some("base") && node.attr("href").is_some());
    let base = base
        .and_then(|base| url.join(&base.attr("href")?).ok())
        .unwrap_or_else(|| url.clone());
    let converter = HtmlToMarkdown::builder()
        .options(Options {
            bullet_list_marker: BulletListMarker::Dash,
            ul_bullet_spacing: 1,
            ol_number_spacing: 1,
            pad_table_cells: false,
            bare_pre_as_code_block: true,
            nesting_depth_limit: NestingDepthLimit::Error(MAX_DEPTH),
            ..Options::default()
        })
        .skip_tags(UNREADABLE_TAGS.into())
        .add_handler(
            vec!["a", "img"],
            move |handlers: &dyn Handlers, element: &Element| match element.tag {
                "a" => Some(link(handlers, element, &base)),
                _ => image(element, &base),
            },
        )
        .build();
    converter.convert(&tree).map_err(|error| {
        Failure::new(
            "invalid_response",
            format!("{url} cannot be made Markdown: {error}. Use http_request for its HTML."),
        )
    })
}

fn link(handlers: &dyn Handlers, element: &Element, base: &Url) -> HandlerResult {
    let Some(target) = target(element, "href", base).filter(|_| !element.context.literal) else {
        return handlers.walk_children(element.node, element.context);
    };
    let content = handlers.walk_children_content(
        element.node,
        Context {
            kind: ContextKind::Inline,
            ..element.context
        },
    );
    let words = one_line(&content);
    if words.is_empty() {
        return content.into();
    }
    let space = |edge: Option<char>| {
        if edge.is_some_and(char::is_whitespace) {
            " "
        } else {
            ""
        }
    };
    format!(
        "{}[{words}]({target}){}",
        space(content.chars().next()),
        space(content.chars().last())
    )
    .into()
}

fn image(element: &Element, base: &Url) -> Option<HandlerResult> {
    let words = one_line(element.node.attr("alt").as_deref().unwrap_or_default());
    let words = words
        .replace('\\', r"\\")
        .replace('[', r"\[")
        .replace(']', r"\]");
    match target(element, "src", base) {
        Some(target) => Some(format!("![{words}]({target})").into()),
        None => (!words.is_empty()).then(|| words.into()),
    }
}

/// Where an attribute leads, as a Markdown destination. Scripts and inline data lead nowhere.
fn target(element: &Element, attribute: &str, base: &Url) -> Option<String> {
    let url = base.join(&element.node.attr(attribute)?).ok()?;
    let escaped = || {
        url.as_str()
            .replace('(', "%28")
            .replace(')', "%29")
            .replace(' ', "%20")
    };
    (!matches!(url.scheme(), "javascript" | "data")).then(escaped)
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
