//! The files under a directory, in the order of `rg --sort path`, never through a link.

use std::io;
use std::ops::ControlFlow;
use std::path::Path;

use ignore::Match;
use ignore::overrides::Override;
use toolpen_common::disk::{Dir, Entry, File, Kind};
use toolpen_common::{Output, Target};
use toolpen_sdk::Result;

use crate::ignores::Ignores;

/// What a walk takes, beside what ignore files decide.
pub struct Filter {
    /// Whether names that start with a dot are taken.
    pub dotfiles: bool,
    /// Globs that overrule everything else, as ripgrep's `--glob` does.
    pub globs: Override,
}

/// A file that a walk came to.
pub struct Found<'a> {
    /// Its path as it is printed.
    pub path: &'a str,
    /// Its name alone.
    pub name: &'a str,
    dir: &'a Dir,
}

impl Found<'_> {
    pub fn open(&self) -> io::Result<File> {
        self.dir.file(self.name)
    }
}

/// What a walk could not read. One bad file does not spoil a search.
#[derive(Default)]
pub struct Skipped {
    count: usize,
    first: String,
}

impl Skipped {
    fn add(&mut self, path: &str, error: &io::Error) {
        if self.count == 0 {
            self.first = format!("{path:.200}: {error}");
        }
        self.count += 1;
    }

    pub fn report(&self, output: &mut Output) {
        let Self { count, first } = self;
        if *count > 0 {
            output.note(&format!(
                "Paths that could not be searched: {count}. The first is {first}."
            ));
        }
    }
}

/// Calls `visit` for each file under `target`, until it breaks.
pub fn walk(
    target: &Target,
    workspace: Option<&Path>,
    filter: Filter,
    visit: impl FnMut(Found) -> io::Result<ControlFlow<()>>,
) -> Result<Skipped> {
    let ignores = workspace
        .and_then(|root| rules_above(target, root))
        .unwrap_or_default();
    let mut walk = Walk {
        filter,
        ignores,
        visit,
        skipped: Skipped::default(),
    };
    match Dir::open(&target.path).and_then(|dir| walk.directory(&dir, &prefix(target))) {
        Ok(_) => Ok(walk.skipped),
        Err(error) => Err(target.failure(error)),
    }
}

/// What every printed path under `target` starts with.
pub fn prefix(target: &Target) -> String {
    match target.shown.as_str() {
        "" | "/" => target.shown.clone(),
        shown => format!("{shown}/"),
    }
}

/// The rules from the workspace down to the parent of `target`.
///
/// There are none unless real directories lead there, so nothing outside is ever opened.
fn rules_above(target: &Target, workspace: &Path) -> Option<Ignores> {
    if target.shown.is_empty() || target.shown.starts_with('/') {
        return None;
    }
    let mut ignores = Ignores::default();
    let mut prefix = String::new();
    for name in target.shown.split('/') {
        let dir = Dir::open(&workspace.join(&prefix)).ok()?;
        let entries = dir.entries().ok()?;
        entries
            .iter()
            .find(|entry| entry.name == name && entry.kind == Kind::Dir)?;
        ignores.enter(&dir, &prefix, &entries);
        prefix.extend([name, "/"]);
    }
    Some(ignores)
}

struct Walk<V> {
    filter: Filter,
    ignores: Ignores,
    visit: V,
    skipped: Skipped,
}

impl<V: FnMut(Found) -> io::Result<ControlFlow<()>>> Walk<V> {
    fn directory(&mut self, dir: &Dir, prefix: &str) -> io::Result<ControlFlow<()>> {
        let entries = dir.entries()?;
        self.ignores.enter(dir, prefix, &entries);
        let flow = entries.iter().try_for_each(|entry| {
            let path = [prefix, &entry.name].concat();
            self.entry(dir, entry, &path).unwrap_or_else(|error| {
                self.skipped.add(&path, &error);
                ControlFlow::Continue(())
            })
        });
        self.ignores.leave(prefix);
        Ok(flow)
    }

    fn entry(&mut self, dir: &Dir, entry: &Entry, path: &str) -> io::Result<ControlFlow<()>> {
        let name = &entry.name;
        match entry.kind {
            Kind::File if self.takes(name, path, false) => (self.visit)(Found { path, name, dir }),
            Kind::Dir if self.takes(name, path, true) => {
                self.directory(&dir.dir(name)?, &[path, "/"].concat())
            }
            _ => Ok(ControlFlow::Continue(())),
        }
    }

    fn takes(&self, name: &str, path: &str, is_dir: bool) -> bool {
        let verdict = match self.filter.globs.matched(path, is_dir).map(drop) {
            Match::None => self.ignores.matched(path, is_dir),
            overruled => overruled,
        };
        match verdict {
            Match::None => self.filter.dotfiles || !name.starts_with('.'),
            verdict => verdict.is_whitelist(),
        }
    }
}
