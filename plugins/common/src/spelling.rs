//! Finding what a path that does not exist was meant to name.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use unicode_normalization::UnicodeNormalization;

use crate::disk::{Dir, Entry, Kind};

/// `name` with its accents composed, so that names which look the same are equal.
pub fn composed(name: &str) -> Cow<'_, str> {
    if name.is_ascii() {
        name.into()
    } else {
        Cow::Owned(name.nfc().collect())
    }
}

/// A path that exists, in place of one that does not.
pub(crate) struct Respelling {
    pub path: PathBuf,
    /// It differs only in how accents are encoded.
    pub equivalent: bool,
}

/// Follows `relative` down from `root`, taking the nearest name at each step.
pub(crate) fn respell(root: &Path, relative: &Path) -> Option<Respelling> {
    let mut found = Respelling {
        path: root.to_owned(),
        equivalent: true,
    };
    let mut names = relative.iter().peekable();
    while let Some(name) = names.next() {
        let name = name.to_str()?;
        let mut entries = Dir::open(&found.path).and_then(|dir| dir.entries()).ok()?;
        if names.peek().is_some() {
            // A link could lead out of `root`.
            entries.retain(|entry| entry.kind == Kind::Dir);
        }
        let nearest = nearest(name, &entries)?;
        found.equivalent &= composed(nearest) == composed(name);
        found.path.push(nearest);
    }
    Some(found)
}

fn nearest<'a>(name: &str, entries: &'a [Entry]) -> Option<&'a str> {
    let names = || entries.iter().map(|entry| entry.name.as_str());
    let wanted = composed(name);
    let same = names().find(|&other| other == name);
    same.or_else(|| names().find(|other| composed(other) == wanted))
        .or_else(|| {
            let wanted = wanted.to_lowercase();
            let tolerance = (wanted.chars().count() / 3).max(1);
            let distances = names().map(|other| (distance(&wanted, other), other));
            distances
                .filter(|&(distance, _)| distance <= tolerance)
                .min()
                .map(|(_, other)| other)
        })
}

/// Edits between two names, where case is free and a forgotten extension is one edit.
fn distance(lowercase: &str, other: &str) -> usize {
    let other = composed(other).to_lowercase();
    match other.rsplit_once('.') {
        Some((stem, _)) if stem == lowercase => 1,
        _ => strsim::osa_distance(lowercase, &other),
    }
}
