//! A change set, file by file.

use std::path::Path;

use maud::{Markup, html};
use serde::Deserialize;
use toolpen_runtime::{Action, Change, ChangeSet, Summary, visible_lines};

use super::page::text;

const FILES_PER_PAGE: usize = 50;
/// Shared by the files of a page.
const BYTES_PER_PAGE: usize = 1 << 20;

/// The query that chooses a page of a diff.
#[derive(Deserialize)]
pub struct Paging {
    #[serde(default)]
    pub page: usize,
}

/// One page of `changes`, counted from 1, with links to `{link}?page=N` for the others.
pub fn diff(changes: &ChangeSet, workspace: Option<&Path>, page: usize, link: &str) -> Markup {
    let summaries = changes.summary(workspace);
    let pages = summaries.len().div_ceil(FILES_PER_PAGE).max(1);
    let page = page.clamp(1, pages);
    let skipped = (page - 1) * FILES_PER_PAGE;
    let files: Vec<_> = summaries
        .iter()
        .zip(changes.changes())
        .skip(skipped)
        .take(FILES_PER_PAGE)
        .collect();
    let pager = html! {
        @if pages > 1 {
            nav.row.pager {
                span.muted { "Files " (skipped + 1) " to " (skipped + files.len()) " of " (summaries.len()) }
                @if page > 1 { a href={ (link) "?page=" (page - 1) } { "Previous" } }
                @if page < pages { a href={ (link) "?page=" (page + 1) } { "Next" } }
            }
        }
    };
    html! { (pager) @for (summary, change) in &files { (file(summary, change, BYTES_PER_PAGE / files.len())) } (pager) }
}

fn file(summary: &Summary, change: &Change, limit: usize) -> Markup {
    let (tone, action) = match summary.action {
        Action::Created => ("ok", "created"),
        Action::Changed => ("warn", "changed"),
        Action::Deleted => ("bad", "deleted"),
    };
    let hunks = change.hunks(limit);
    let (mut old, mut new) = (0, 0);
    let take = |number: &mut usize| Some(std::mem::replace(number, *number + 1));
    html! {
        details.file open {
            summary { code { (text(&summary.path)) } " " span class={ "badge " (tone) } { (action) } }
            div.hunks {
                @for line in visible_lines(&hunks).lines() {
                    @let (kind, before, after) = match line.as_bytes() {
                        [b'+', ..] => ("added", None, take(&mut new)),
                        [b'-', ..] => ("removed", take(&mut old), None),
                        [b' ', ..] => ("kept", take(&mut old), take(&mut new)),
                        _ => {
                            (old, new) = starts(line).unwrap_or((old, new));
                            ("note", None, None)
                        }
                    };
                    div class=(kind) data-old=[before] data-new=[after] { span { (line) } }
                }
            }
        }
    }
}

/// The first line numbers in a header such as `@@ -3,7 +3,8 @@`.
fn starts(header: &str) -> Option<(usize, usize)> {
    let (old, new) = header.strip_prefix("@@ -")?.split_once(" +")?;
    let first = |span: &str| span.split([',', ' ']).next()?.parse().ok();
    first(old).zip(first(new))
}
