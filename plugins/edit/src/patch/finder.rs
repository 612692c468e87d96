//! Finding runs of lines in a file, without reading through it once per chunk.

use std::cell::OnceCell;
use std::hash::{DefaultHasher, Hasher};

use crate::lines::Likeness;

/// The odd multiplier of the rolling hash.
const BASE: u64 = 0x9e37_79b9_7f4a_7c15;

pub struct Finder<'a> {
    file: &'a [&'a [u8]],
    /// One for each likeness, built when it is first needed.
    indexes: [OnceCell<Index>; Likeness::STRICTEST_FIRST.len()],
}

impl<'a> Finder<'a> {
    pub fn new(file: &'a [&'a [u8]]) -> Self {
        Self {
            file,
            indexes: Default::default(),
        }
    }

    /// Where `wanted` first starts, from line `from` on, at the strictest likeness that finds it.
    pub fn find(&self, wanted: &[&[u8]], from: usize) -> Option<usize> {
        Likeness::STRICTEST_FIRST
            .into_iter()
            .zip(&self.indexes)
            .find_map(|(likeness, index)| {
                let hashes: Vec<_> = wanted.iter().map(|line| hash(line, likeness)).collect();
                let index = index.get_or_init(|| Index::new(self.file, likeness));
                index
                    .candidates(&hashes, from)
                    .find(|&start| self.is_at(wanted, start, likeness))
            })
    }

    /// Where `wanted` starts, if it ends the file and starts no earlier than `from`.
    pub fn find_at_end(&self, wanted: &[&[u8]], from: usize) -> Option<usize> {
        let start = self.file.len().checked_sub(wanted.len())?;
        (start >= from && self.is_at(wanted, start, Likeness::Typography)).then_some(start)
    }

    fn is_at(&self, wanted: &[&[u8]], start: usize, likeness: Likeness) -> bool {
        self.file[start..]
            .iter()
            .zip(wanted)
            .all(|(a, b)| likeness.key(a) == likeness.key(b))
    }
}

struct Index {
    /// Each line's hash and position, sorted.
    lines: Vec<(u32, u32)>,
    /// The rolling hash of the lines before each position.
    prefixes: Vec<u64>,
}

impl Index {
    fn new(file: &[&[u8]], likeness: Likeness) -> Self {
        let mut lines: Vec<_> = file
            .iter()
            .map(|line| hash(line, likeness))
            .zip(0..)
            .collect();
        let mut prefixes = Vec::with_capacity(file.len() + 1);
        prefixes.push(0);
        for (position, &(hash, _)) in lines.iter().enumerate() {
            prefixes.push(roll(prefixes[position], hash));
        }
        lines.sort_unstable();
        Self { lines, prefixes }
    }

    /// The starts of runs that hash as `hashes` do, in order. Only the places of the rarest line are tried.
    fn candidates(&self, hashes: &[u32], from: usize) -> impl Iterator<Item = usize> {
        let places = hashes
            .iter()
            .enumerate()
            .map(|(offset, &hash)| (offset, self.places(hash, from + offset)));
        let (offset, places) = places
            .min_by_key(|(_, places)| places.len())
            .unwrap_or_default();
        let whole = hashes.iter().copied().fold(0, roll);
        let shift = BASE.wrapping_pow(hashes.len() as u32);
        places
            .iter()
            .map(move |&(_, position)| position as usize - offset)
            .filter(move |&start| {
                let before = self.prefixes[start].wrapping_mul(shift);
                self.prefixes
                    .get(start + hashes.len())
                    .is_some_and(|after| after.wrapping_sub(before) == whole)
            })
    }

    fn places(&self, hash: u32, from: usize) -> &[(u32, u32)] {
        let rest = &self.lines[self
            .lines
            .partition_point(|&line| line < (hash, from as u32))..];
        &rest[..rest.partition_point(|line| line.0 == hash)]
    }
}

fn hash(line: &[u8], likeness: Likeness) -> u32 {
    let mut hasher = DefaultHasher::new();
    hasher.write(&likeness.key(line));
    hasher.finish() as u32
}

fn roll(before: u64, hash: u32) -> u64 {
    before.wrapping_mul(BASE).wrapping_add(hash.into())
}
