//! Reading the audit log from its end, and parsing no more of it than is needed.

use std::fs::File;
use std::io;
use std::ops::ControlFlow;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use memchr::memmem::Finder;
use serde_json::Value;

use super::{AuditLog, FILES};
use crate::types::audit::AuditEntry;
use crate::types::error::{Error, IoContext};

const BLOCK_BYTES: usize = 64 << 10;
const READ_ACTION: &str = "read the audit log";

/// What every wanted entry has. Testing a line for these is many times faster than parsing it.
#[derive(Clone, Debug, Default)]
pub struct LogFilter {
    /// Each of these texts is somewhere in the entry.
    pub texts: Vec<String>,
    /// The entry has this name in a path, or leaves some of its paths out.
    pub file_name: Option<String>,
    /// The entry's time is no earlier than this.
    pub since: Option<Timestamp>,
}

impl AuditLog {
    /// The newest `limit` entries that fit `filter` and that `keep` accepts, newest first.
    pub fn newest(
        &self,
        filter: &LogFilter,
        limit: usize,
        mut keep: impl FnMut(&AuditEntry) -> bool,
    ) -> Result<Vec<AuditEntry>, Error> {
        let matcher = LineMatcher::new(filter);
        let mut entries = Vec::new();

        for (path, file) in self.open_all()? {
            if entries.len() == limit {
                break;
            }

            let take = |line: &[u8]| {
                // A line that does not parse was cut short by a crash or a full disk.
                let entry = matcher
                    .entry_in(line)
                    .and_then(|json| serde_json::from_slice(json).ok());
                entries.extend(entry.filter(&mut keep));

                if entries.len() == limit {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            };
            lines_backwards(&file, take).cannot(READ_ACTION, &path)?;
        }

        Ok(entries)
    }

    /// The log's files, newest first, as they were at one moment between rotations.
    fn open_all(&self) -> Result<Vec<(PathBuf, File)>, Error> {
        let open = |path: &Path| match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            opened => opened.map(Some).cannot(READ_ACTION, path),
        };

        let Some(directory) = open(&self.directory)? else {
            return Ok(Vec::new());
        };
        directory
            .lock_shared()
            .cannot(READ_ACTION, &self.directory)?;

        let mut files = Vec::new();
        for path in (0..FILES).map(|age| self.path(age)) {
            files.extend(open(&path)?.map(|file| (path, file)));
        }

        Ok(files)
    }
}

/// A [`LogFilter`], prepared for testing lines without parsing them.
struct LineMatcher {
    texts: Vec<Finder<'static>>,
    file_name: Option<Finder<'static>>,
    since: Option<Timestamp>,
    entry_start: Finder<'static>,
    time_key: Finder<'static>,
    more_under_key: Finder<'static>,
}

impl LineMatcher {
    fn new(filter: &LogFilter) -> Self {
        // A text is looked for as JSON spells it, without the quotes around it.
        let escaped = |text: &String| {
            let json = Value::from(text.as_str()).to_string();
            Finder::new(&json[1..json.len() - 1]).into_owned()
        };

        Self {
            texts: filter.texts.iter().map(escaped).collect(),
            file_name: filter.file_name.as_ref().map(escaped),
            since: filter.since,
            // The quotes in a value are escaped, so only keys can match these.
            entry_start: Finder::new(r#"{"format":"#),
            time_key: Finder::new(r#""time":""#),
            more_under_key: Finder::new(r#""more_under":"#),
        }
    }

    /// The JSON of the entry in `line`, if it fits the filter.
    fn entry_in<'a>(&self, line: &'a [u8]) -> Option<&'a [u8]> {
        let contains = |text: &Finder<'_>| text.find(line).is_some();
        if !self.texts.iter().all(contains) {
            return None;
        }
        if let Some(name) = &self.file_name
            && !contains(name)
            && !contains(&self.more_under_key)
        {
            return None;
        }

        // One process can append its entry to a line that another left unfinished.
        let entry = &line[self.entry_start.find_iter(line).last()?..];
        if let Some(since) = self.since
            && self.time_of(entry)? < since
        {
            return None;
        }

        Some(entry)
    }

    fn time_of(&self, entry: &[u8]) -> Option<Timestamp> {
        let start = self.time_key.find(entry)? + self.time_key.needle().len();
        let rest = &entry[start..];
        let value = &rest[..memchr::memchr(b'"', rest)?];

        str::from_utf8(value).ok()?.parse().ok()
    }
}

/// Gives each line of `file` to `take`, the last first, until `take` breaks.
fn lines_backwards(file: &File, mut take: impl FnMut(&[u8]) -> ControlFlow<()>) -> io::Result<()> {
    let mut unread = file.metadata()?.len();
    let mut block = vec![0; BLOCK_BYTES];

    while unread > 0 {
        let start = unread.saturating_sub(block.len() as u64);
        let mut end = (unread - start) as usize;
        file.read_exact_at(&mut block[..end], start)?;

        // What comes before the block's first newline is read again, with the start of its line.
        while let Some(newline) = memchr::memrchr(b'\n', &block[..end]) {
            if take(&block[newline + 1..end]).is_break() {
                return Ok(());
            }
            end = newline;
        }

        if start == 0 {
            let _ = take(&block[..end]);
            break;
        }

        // A block with no newline is too small for its line.
        if end == block.len() {
            block.resize(2 * end, 0);
        }
        unread = start + end as u64;
    }

    Ok(())
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use bytesize::ByteSize;

    use super::*;
    use crate::types::audit::Event;

    #[test]
    fn lines_come_whole_wherever_the_blocks_fall() {
        let lengths = [
            3,
            BLOCK_BYTES - 1,
            0,
            BLOCK_BYTES,
            5 * BLOCK_BYTES,
            700,
            BLOCK_BYTES + 1,
            BLOCK_BYTES / 2,
            BLOCK_BYTES / 2,
            1,
        ];
        let lines: Vec<_> = (b'a'..)
            .zip(lengths)
            .map(|(letter, length)| vec![letter; length])
            .collect();
        let (mut file, mut found) = (tempfile::tempfile().unwrap(), Vec::new());
        file.write_all(&lines.join(&b'\n')).unwrap();
        lines_backwards(&file, |line| {
            found.insert(0, line.to_vec());
            ControlFlow::Continue(())
        })
        .unwrap();
        assert!(found == lines);
    }

    #[test]
    fn a_filter_finds_text_that_is_escaped_and_times_that_are_out_of_order() {
        let directory = tempfile::tempdir().unwrap();
        let audit = AuditLog::new(directory.path().into(), ByteSize::mib(1));
        let at = |second| Timestamp::from_second(second).unwrap();
        for (id, second) in [("late", 30), ("\"é\\\n", 10), ("exact", 20)] {
            audit
                .append(&AuditEntry {
                    id: id.into(),
                    time: at(second),
                    ..AuditEntry::new(Event::Call)
                })
                .unwrap();
        }

        let ids = |filter| {
            audit
                .newest(&filter, 9, |_| true)
                .unwrap()
                .into_iter()
                .map(|entry| entry.id)
                .collect::<Vec<_>>()
        };
        assert_eq!(
            ids(LogFilter {
                texts: vec!["\"é\\\n".into()],
                ..LogFilter::default()
            }),
            ["\"é\\\n"]
        );
        assert_eq!(
            ids(LogFilter {
                since: Some(at(20)),
                ..LogFilter::default()
            }),
            ["exact", "late"]
        );
    }
}
