//! The ignore files that apply in a directory, with ripgrep's precedence.

use std::io;
use std::path::Path;

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use toolpen_common::disk::{Dir, Entry, Kind};

/// Strongest first: a rule in an earlier kind of file beats any in a later kind, however deep.
const FILES: [&str; 3] = [".rgignore", ".ignore", ".gitignore"];

/// The rules of the directories that a walk is inside, for each of [`FILES`], outermost first.
#[derive(Default)]
pub struct Ignores([Vec<Rules>; FILES.len()]);

struct Rules {
    /// The length of the prefix of their directory, which every path below it starts with.
    prefix: usize,
    patterns: Gitignore,
}

impl Ignores {
    /// Adds the rules of `dir`, whose entries' paths start with `prefix`.
    ///
    /// Only files that `entries` lists are opened. One that cannot be read has no rules.
    pub fn enter(&mut self, dir: &Dir, prefix: &str, entries: &[Entry]) {
        for (name, stack) in FILES.iter().zip(&mut self.0) {
            // Like Git, leave links alone: one could lead anywhere.
            if entries
                .iter()
                .any(|entry| entry.name == *name && entry.kind == Kind::File)
                && let Ok(patterns) = dir.file(name).and_then(parse)
            {
                stack.push(Rules {
                    prefix: prefix.len(),
                    patterns,
                });
            }
        }
    }

    /// Drops what [`Self::enter`] added for `prefix`.
    pub fn leave(&mut self, prefix: &str) {
        for stack in &mut self.0 {
            stack.pop_if(|rules| rules.prefix == prefix.len());
        }
    }

    /// What the strongest rule about `path` says.
    pub fn matched(&self, path: &str, is_dir: bool) -> Match<()> {
        let rules = self.0.iter().flat_map(|stack| stack.iter().rev());
        rules
            .map(|rules| {
                rules
                    .patterns
                    .matched(Path::new(&path[rules.prefix..]), is_dir)
                    .map(drop)
            })
            .find(|verdict| !verdict.is_none())
            .unwrap_or(Match::None)
    }
}

fn parse(mut file: impl io::Read) -> io::Result<Gitignore> {
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    let mut builder = GitignoreBuilder::new(".");
    for line in String::from_utf8_lossy(&bytes)
        .trim_start_matches('\u{feff}')
        .lines()
    {
        // A malformed pattern spoils only its own line.
        builder.add_line(None, line).ok();
    }
    builder.build().map_err(io::Error::other)
}
