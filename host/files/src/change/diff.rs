//! A change set as a Git-style diff, for a person to approve.

use std::collections::{HashMap, HashSet, VecDeque};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, Instant};

use super::hunks::Hunks;
use super::{Change, ChangeSet, Content, display};

/// How long the search for small hunks may take. Only pathological texts come near it.
const TIME_PER_FILE: Duration = Duration::from_secs(1);
const TIME_PER_SET: Duration = Duration::from_secs(5);
/// As in Git, a file is binary when it has a NUL this near its start.
const BINARY_SNIFF_LEN: usize = 8000;

impl ChangeSet {
    /// A unified diff in Git's style, safe to print.
    ///
    /// The diff names every changed path, relative to `workspace` when inside it. The hunks take
    /// about `limit` bytes, shared fairly between files, and a line in brackets marks each cut. An
    /// exact move shows as a rename. Invisible characters are written out: CR as `␍`, other
    /// controls likewise or as `<U+202E>`, and a byte that is not UTF-8 as `<E9>`.
    pub fn diff(&self, workspace: Option<&Path>, limit: usize) -> String {
        let sources = self.renames();
        let moved: HashSet<&Path> = sources.values().copied().collect();

        let mut diff = Diff::new(workspace, limit);
        for change in &self.changes {
            let path = change.path.as_path();
            if let Some(source) = sources.get(path) {
                diff.add_rename(source, path);
            } else if !moved.contains(path) {
                diff.add_change(change, Some(path));
            }
        }
        diff.finish()
    }

    /// Maps each new file that equals a deleted file to the path of the deleted one.
    fn renames(&self) -> HashMap<&Path, &Path> {
        let mut deleted: HashMap<Blob, VecDeque<&Path>> = HashMap::new();
        for change in self.changes.iter().filter(|change| !change.after.exists()) {
            if let Some(blob) = blob(&change.before) {
                deleted.entry(blob).or_default().push_back(&change.path);
            }
        }

        let mut renames = HashMap::new();
        for change in self.changes.iter().filter(|change| !change.before.exists()) {
            if let Some(blob) = blob(&change.after)
                && let Some(source) = deleted.get_mut(&blob).and_then(VecDeque::pop_front)
            {
                renames.insert(change.path.as_path(), source);
            }
        }
        renames
    }
}

impl Change {
    /// This path's part of [`ChangeSet::diff`], without the lines that only name the path.
    pub fn hunks(&self, limit: usize) -> String {
        let mut diff = Diff::new(None, limit);
        diff.add_change(self, None);
        diff.finish()
    }
}

/// A file or a link as Git sees it: a mode that includes the type, and bytes.
type Blob<'a> = (u32, &'a [u8]);

fn blob(content: &Content) -> Option<Blob<'_>> {
    match content {
        Content::File { mode, bytes } => Some((0o100_000 | mode, bytes)),
        Content::Link { target } => Some((0o120_000, target.as_os_str().as_bytes())),
        Content::Absent | Content::Directory { .. } => None,
    }
}

struct Diff<'a> {
    workspace: Option<&'a Path>,
    limit: usize,
    deadline: Instant,
    /// Header lines, which are never cut, each with the hunks that follow them.
    parts: Vec<(String, Hunks)>,
}

impl<'a> Diff<'a> {
    fn new(workspace: Option<&'a Path>, limit: usize) -> Self {
        Self {
            workspace,
            limit,
            deadline: Instant::now() + TIME_PER_SET,
            parts: Vec::new(),
        }
    }

    fn add_rename(&mut self, from: &Path, to: &Path) {
        let (a, b) = self.labels(from, to);
        let from = display::path(from, self.workspace);
        let to = display::path(to, self.workspace);

        self.add_header(format!(
            "diff --git {a} {b}\nsimilarity index 100%\nrename from {from}\nrename to {to}\n"
        ));
    }

    /// Adds a change. Without a `path`, the lines that name the path are left out.
    fn add_change(&mut self, change: &Change, path: Option<&Path>) {
        let Change { before, after, .. } = change;
        match (before, after) {
            (Content::Directory { mode: old }, Content::Directory { mode: new }) => {
                self.add_directory(path, "changed", &format!("{old:o} to {new:o}"));
            }
            (Content::File { .. }, Content::File { .. })
            | (Content::Link { .. }, Content::Link { .. }) => {
                self.add_file(path, blob(before), blob(after));
            }
            // A change of type shows as a deletion and a creation.
            _ => {
                if let Content::Directory { mode } = before {
                    self.add_directory(path, "deleted", &format!("{mode:o}"));
                } else if before.exists() {
                    self.add_file(path, blob(before), None);
                }

                if let Content::Directory { mode } = after {
                    self.add_directory(path, "new", &format!("{mode:o}"));
                } else if after.exists() {
                    self.add_file(path, None, blob(after));
                }
            }
        }
    }

    fn add_directory(&mut self, path: Option<&Path>, action: &str, mode: &str) {
        let name = match path {
            Some(path) => format!(" {}", display::affixed_path("", path, "/", self.workspace)),
            None => String::new(),
        };
        self.add_header(format!("{action} directory{name} (mode {mode})\n"));
    }

    fn add_file(&mut self, path: Option<&Path>, old: Option<Blob>, new: Option<Blob>) {
        let labels = path.map(|path| self.labels(path, path));
        let mut header = String::new();
        if let Some((a, b)) = &labels {
            header += &format!("diff --git {a} {b}\n");
        }

        match (old, new) {
            (None, Some((mode, _))) => header += &format!("new file mode {mode:o}\n"),
            (Some((mode, _)), None) => header += &format!("deleted file mode {mode:o}\n"),
            (Some((old, _)), Some((new, _))) if old != new => {
                header += &format!("old mode {old:o}\nnew mode {new:o}\n");
            }
            _ => {}
        }

        let (_, old_bytes) = old.unwrap_or_default();
        let (_, new_bytes) = new.unwrap_or_default();
        if old_bytes == new_bytes {
            return self.add_header(header);
        }
        if is_binary(old_bytes) || is_binary(new_bytes) {
            header += &format!(
                "Binary file: {} bytes before, {} after\n",
                old_bytes.len(),
                new_bytes.len()
            );
            return self.add_header(header);
        }

        if let Some((a, b)) = &labels {
            let a = if old.is_some() { a } else { "/dev/null" };
            let b = if new.is_some() { b } else { "/dev/null" };
            header += &format!("--- {a}\n+++ {b}\n");
        }

        let deadline = self.deadline.min(Instant::now() + TIME_PER_FILE);
        let hunks = Hunks::new(old_bytes, new_bytes, self.limit, deadline);
        self.parts.push((header, hunks));
    }

    fn add_header(&mut self, lines: String) {
        self.parts.push((lines, Hunks::default()));
    }

    /// The `a/` and `b/` names of the two sides.
    fn labels(&self, from: &Path, to: &Path) -> (String, String) {
        (
            display::affixed_path("a/", from, "", self.workspace),
            display::affixed_path("b/", to, "", self.workspace),
        )
    }

    fn finish(self) -> String {
        let sizes = self.parts.iter().map(|(_, hunks)| hunks.size()).collect();
        let share = fair_share(sizes, self.limit);

        self.parts
            .into_iter()
            .flat_map(|(header, hunks)| [header, hunks.cut(share)])
            .collect()
    }
}

fn is_binary(bytes: &[u8]) -> bool {
    bytes.get(..BINARY_SNIFF_LEN).unwrap_or(bytes).contains(&0)
}

/// The largest cap on each size that keeps their sum within `limit`.
fn fair_share(mut sizes: Vec<usize>, limit: usize) -> usize {
    sizes.sort_unstable();

    let mut left = limit;
    for (index, size) in sizes.iter().enumerate() {
        let share = left / (sizes.len() - index);
        if *size > share {
            return share;
        }
        left -= size;
    }
    limit
}
