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

const BLOCK: usize = 64 << 10;
const READ: &str = "read the audit log";

/// What every wanted entry has. A line is tested for these many times faster than it is parsed.
#[derive(Clone, Debug, Default)]
pub struct LogFilter {
    /// Each of these is somewhere in it.
    pub texts: Vec<String>,
    /// It has this name in a path, or it leaves some paths out.
    pub file_name: Option<String>,
    /// Its time is no earlier than this.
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
        let (mut entries, pick) = (Vec::new(), filter.picker());
        for (path, file) in self.open_all()? {
            if entries.len() == limit {
                break;
            }
            let take = |line: &[u8]| {
                // A line that does not parse was cut short by a crash or a full disk.
                entries.extend(
                    pick(line)
                        .and_then(|json| serde_json::from_slice(json).ok())
                        .filter(&mut keep),
                );
                if entries.len() == limit {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            };
            lines_backwards(&file, take).cannot(READ, &path)?;
        }
        Ok(entries)
    }

    /// The log's files, newest first, as they were at one moment between rotations.
    fn open_all(&self) -> Result<Vec<(PathBuf, File)>, Error> {
        let open = |path: &Path| match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            opened => opened.map(Some).cannot(READ, path),
        };
        let Some(directory) = open(&self.directory)? else {
            return Ok(Vec::new());
        };
        directory.lock_shared().cannot(READ, &self.directory)?;
        let mut files = Vec::new();
        for path in (0..FILES).map(|age| self.path(age)) {
            files.extend(open(&path)?.map(|file| (path, file)));
        }
        Ok(files)
    }
}

impl LogFilter {
    /// A function that gives the entry in a line, if it fits.
    fn picker(&self) -> impl Fn(&[u8]) -> Option<&[u8]> {
        let finder = |text: &String| {
            let json = Value::from(text.as_str()).to_string();
            Finder::new(&json[1..json.len() - 1]).into_owned()
        };
        let texts: Vec<_> = self.texts.iter().map(finder).collect();
        let file_name = self.file_name.as_ref().map(finder);
        // The quotes in a value are escaped, so only keys can match these.
        let [start, key, more] =
            [r#"{"format":"#, r#""time":""#, r#""more_under":"#].map(Finder::new);
        let time = move |line: &[u8]| {
            let value = &line[key.find(line)? + key.needle().len()..];
            str::from_utf8(&value[..memchr::memchr(b'"', value)?])
                .ok()?
                .parse::<Timestamp>()
                .ok()
        };
        move |line| {
            let has = |text: &Finder<'_>| text.find(line).is_some();
            if !texts.iter().all(has)
                || file_name
                    .as_ref()
                    .is_some_and(|name| !has(name) && !has(&more))
            {
                return None;
            }
            // A process that had the file open can add its entry to what another left of a line.
            let entry = &line[start.find_iter(line).last()?..];
            self.since
                .is_none_or(|since| time(entry) >= Some(since))
                .then_some(entry)
        }
    }
}

/// Gives each line of `file` to `take`, the last first, until it breaks.
fn lines_backwards(file: &File, mut take: impl FnMut(&[u8]) -> ControlFlow<()>) -> io::Result<()> {
    let (mut unread, mut block) = (file.metadata()?.len(), vec![0; BLOCK]);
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
            BLOCK - 1,
            0,
            BLOCK,
            5 * BLOCK,
            700,
            BLOCK + 1,
            BLOCK / 2,
            BLOCK / 2,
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
                .map(|it| it.id)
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
