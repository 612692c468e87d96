//! A change set as a git-style diff, for a person to approve.

use std::collections::{HashMap, HashSet, VecDeque};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, Instant};

use super::hunks::Hunks;
use super::summary::{name, spell};
use super::{Change, ChangeSet, Content};

/// How long the search for small hunks may take. Only pathological texts come near it.
const TIME_PER_FILE: Duration = Duration::from_secs(1);
const TIME_PER_SET: Duration = Duration::from_secs(5);
/// As in git, a file is binary when it has a NUL this near its start.
const SNIFF: usize = 8000;

impl ChangeSet {
    /// A unified diff in git's style, safe to print.
    ///
    /// It names every changed path, relative to `workspace` when inside it. The hunks take about
    /// `limit` bytes, shared fairly, and a line in brackets marks each cut. An exact move is a rename.
    /// What would be invisible is spelled out: CR as `␍`, other controls likewise or as `<U+202E>`,
    /// and a byte that is not UTF-8 as `<E9>`.
    pub fn diff(&self, workspace: Option<&Path>, limit: usize) -> String {
        let mut diff = Diff::new(workspace, limit);
        let sources = self.renames();
        let moved: HashSet<&Path> = sources.values().copied().collect();
        for change in self
            .changes
            .iter()
            .filter(|change| !moved.contains(change.path.as_path()))
        {
            match sources.get(change.path.as_path()) {
                Some(source) => diff.rename(source, &change.path),
                None => diff.change(change, Some(&change.path)),
            }
        }
        diff.finish()
    }

    /// For each new file that is exactly a deleted one, where it came from.
    fn renames(&self) -> HashMap<&Path, &Path> {
        let mut deleted: HashMap<_, VecDeque<&Path>> = HashMap::new();
        for change in self.changes.iter().filter(|change| !change.after.exists()) {
            if let Some(blob) = blob(&change.before) {
                deleted.entry(blob).or_default().push_back(&change.path);
            }
        }
        (self.changes.iter().filter(|change| !change.before.exists()))
            .filter_map(|change| {
                Some((
                    change.path.as_path(),
                    deleted.get_mut(&blob(&change.after)?)?.pop_front()?,
                ))
            })
            .collect()
    }
}

impl Change {
    /// This path's part of [`ChangeSet::diff`], without the lines that only name it.
    pub fn hunks(&self, limit: usize) -> String {
        let mut diff = Diff::new(None, limit);
        diff.change(self, None);
        diff.finish()
    }
}

/// A file or a link as git sees it: a mode with the kind in it, and bytes.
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
    /// Lines that are never cut, and the hunks that follow them.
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

    fn rename(&mut self, from: &Path, to: &Path) {
        let (a, b) = self.sides(from, to);
        let (from, to) = (name(from, self.workspace), name(to, self.workspace));
        self.note(format!(
            "diff --git {a} {b}\nsimilarity index 100%\nrename from {from}\nrename to {to}\n"
        ));
    }

    fn change(&mut self, Change { before, after, .. }: &Change, path: Option<&Path>) {
        let directory = |workspace| {
            path.map_or(String::new(), |path| {
                format!(" {}", spell("", path, "/", workspace))
            })
        };
        match (before, after) {
            (Content::Absent, Content::Absent) => {}
            (Content::Directory { mode: old }, Content::Directory { mode: new }) => {
                self.note(format!(
                    "changed directory{} (mode {old:o} to {new:o})\n",
                    directory(self.workspace)
                ));
            }
            (Content::File { .. }, Content::File { .. })
            | (Content::Link { .. }, Content::Link { .. }) => {
                self.file(path, blob(before), blob(after));
            }
            // A change of kind is a deletion and a creation.
            _ => {
                for (content, verb, old, new) in [
                    (before, "deleted", blob(before), None),
                    (after, "new", None, blob(after)),
                ] {
                    match content {
                        Content::Absent => {}
                        Content::Directory { mode } => {
                            self.note(format!(
                                "{verb} directory{} (mode {mode:o})\n",
                                directory(self.workspace)
                            ));
                        }
                        Content::File { .. } | Content::Link { .. } => self.file(path, old, new),
                    }
                }
            }
        }
    }

    fn file(&mut self, path: Option<&Path>, old: Option<Blob>, new: Option<Blob>) {
        let sides = path.map(|path| self.sides(path, path));
        let mut head = sides
            .as_ref()
            .map_or(String::new(), |(a, b)| format!("diff --git {a} {b}\n"));
        match (old, new) {
            (None, Some((mode, _))) => head += &format!("new file mode {mode:o}\n"),
            (Some((mode, _)), None) => head += &format!("deleted file mode {mode:o}\n"),
            (Some((old, _)), Some((new, _))) if old != new => {
                head += &format!("old mode {old:o}\nnew mode {new:o}\n")
            }
            _ => {}
        }
        let [from, to] = [old, new].map(|blob| blob.map_or(&[][..], |(_, bytes)| bytes));
        if from == to {
            return self.note(head);
        }
        if [from, to]
            .iter()
            .any(|bytes| bytes.get(..SNIFF).unwrap_or(bytes).contains(&0))
        {
            return self.note(format!(
                "{head}Binary file: {} bytes before, {} after\n",
                from.len(),
                to.len()
            ));
        }
        if let Some((a, b)) = &sides {
            head += &format!(
                "--- {}\n+++ {}\n",
                old.map_or("/dev/null", |_| a),
                new.map_or("/dev/null", |_| b)
            );
        }
        let deadline = self.deadline.min(Instant::now() + TIME_PER_FILE);
        self.parts
            .push((head, Hunks::new(from, to, self.limit, deadline)));
    }

    fn sides(&self, from: &Path, to: &Path) -> (String, String) {
        (
            spell("a/", from, "", self.workspace),
            spell("b/", to, "", self.workspace),
        )
    }

    fn note(&mut self, lines: String) {
        self.parts.push((lines, Hunks::default()));
    }

    fn finish(self) -> String {
        let share = fair_share(
            self.parts.iter().map(|(_, hunks)| hunks.size()).collect(),
            self.limit,
        );
        self.parts
            .into_iter()
            .flat_map(|(head, hunks)| [head, hunks.cut(share)])
            .collect()
    }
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
