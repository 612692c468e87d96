//! Renders a change set, file by file.

use std::path::Path;

use maud::{Markup, html};
use serde::Deserialize;
use toolpen_runtime::{Action, Change, ChangeSet, Summary, visible_lines};

use super::App;
use super::error::PageError;
use super::widgets::text;

const FILES_PER_PAGE: usize = 50;
/// The files of a page share this many bytes of hunks equally.
const BYTES_PER_PAGE: usize = 1 << 20;

/// The query that chooses a page of a diff.
#[derive(Deserialize)]
pub struct PageQuery {
    #[serde(default)]
    pub page: usize,
}

/// One page of the diff of the question or change `id`, with links to `{path}?page=N` for the
/// others. Pages count from 1.
pub async fn load(app: &App, id: &str, page: usize, path: &str) -> Result<Markup, PageError> {
    let (changes, workspace) = app.host.diff(id).await?;

    let path = path.to_owned();
    app.blocking(move |_| render(&changes, workspace.as_deref(), page, &path))
        .await
}

fn render(changes: &ChangeSet, workspace: Option<&Path>, page: usize, path: &str) -> Markup {
    let summaries = changes.summary(workspace);
    let page_count = summaries.len().div_ceil(FILES_PER_PAGE).max(1);
    let page = page.clamp(1, page_count);
    let skipped = (page - 1) * FILES_PER_PAGE;
    let files: Vec<_> = summaries
        .iter()
        .zip(changes.changes())
        .skip(skipped)
        .take(FILES_PER_PAGE)
        .collect();

    let pager = html! {
        @if page_count > 1 {
            nav.row.pager {
                span.muted {
                    "Files " (skipped + 1) " to " (skipped + files.len()) " of " (summaries.len())
                }
                @if page > 1 { a href={ (path) "?page=" (page - 1) } { "Previous" } }
                @if page < page_count { a href={ (path) "?page=" (page + 1) } { "Next" } }
            }
        }
    };

    html! {
        (pager)
        @for (summary, change) in &files { (file(summary, change, BYTES_PER_PAGE / files.len())) }
        (pager)
    }
}

fn file(summary: &Summary, change: &Change, byte_limit: usize) -> Markup {
    let (colour, action) = match summary.action {
        Action::Created => ("ok", "created"),
        Action::Changed => ("warn", "changed"),
        Action::Deleted => ("bad", "deleted"),
    };
    let hunks = change.hunks(byte_limit);
    let mut numbers = LineNumbers::default();

    html! {
        details.file open {
            summary {
                code { (text(&summary.path)) } " " span class={ "badge " (colour) } { (action) }
            }
            div.hunks {
                @for line in visible_lines(&hunks).lines() { (numbers.render(line)) }
            }
        }
    }
}

/// The numbers of the next line in the old file and in the new file.
#[derive(Default)]
struct LineNumbers {
    old: usize,
    new: usize,
}

impl LineNumbers {
    /// Renders one line of a unified diff with its numbers, and moves past it.
    fn render(&mut self, line: &str) -> Markup {
        let (class, old, new) = match line.as_bytes() {
            [b'+', ..] => ("added", None, Some(self.new)),
            [b'-', ..] => ("removed", Some(self.old), None),
            [b' ', ..] => ("kept", Some(self.old), Some(self.new)),
            _ => ("note", None, None),
        };

        self.old += usize::from(old.is_some());
        self.new += usize::from(new.is_some());
        if let Some(start) = Self::from_hunk_header(line) {
            *self = start;
        }

        html! { div class=(class) data-old=[old] data-new=[new] { span { (line) } } }
    }

    /// The first numbers in a header such as `@@ -3,7 +3,8 @@`.
    fn from_hunk_header(header: &str) -> Option<Self> {
        let (old, new) = header.strip_prefix("@@ -")?.split_once(" +")?;
        let first_number = |range: &str| range.split([',', ' ']).next()?.parse().ok();

        Some(Self {
            old: first_number(old)?,
            new: first_number(new)?,
        })
    }
}
