//! The audit log: lines of JSON, appended by every process and rotated by size.

mod reading;

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

use bytesize::ByteSize;
use parking_lot::Mutex;

pub use self::reading::LogFilter;
use crate::config::home::create_private;
use crate::types::audit::AuditEntry;
use crate::types::error::{Error, IoContext};

/// The log is split in this many files, so that rotation drops little.
const FILES: u64 = 16;

/// The log's files on this machine. An append is one `write`, and is made on the caller's thread.
pub(crate) struct AuditLog {
    directory: PathBuf,
    /// The size of all the files together, in bytes.
    capacity: AtomicU64,
    current: Mutex<Option<File>>,
}

impl AuditLog {
    pub fn new(directory: PathBuf, capacity: ByteSize) -> Self {
        Self {
            directory,
            capacity: capacity.as_u64().into(),
            current: Mutex::new(None),
        }
    }

    pub fn set_capacity(&self, capacity: ByteSize) {
        self.capacity.store(capacity.as_u64(), Ordering::Relaxed);
    }

    /// Appends `entry` with one write, so that the lines of several processes never mix.
    pub fn append(&self, entry: &AuditEntry) -> Result<(), Error> {
        let mut current = self.current.lock();
        if current.is_none() {
            create_private(&self.directory)?;
        }

        // The path is made only for an error, since every call comes through here.
        self.try_append(&mut current, entry)
            .or_else(|error| Err(error).cannot("write the audit log", &self.path(0)))
    }

    fn try_append(&self, current: &mut Option<File>, entry: &AuditEntry) -> io::Result<()> {
        let mut line = Vec::with_capacity(512);
        serde_json::to_writer(&mut line, entry)?;
        line.push(b'\n');

        // Only a full file is ever rotated, so this also notices another process's rotation.
        let has_room = |file: &File| {
            size_and_links(file).is_ok_and(|(size, links)| size < self.file_size() && links > 0)
        };
        let mut file = current
            .take()
            .filter(has_room)
            .map_or_else(|| self.open(), Ok)?;

        file.write_all(&line)?;
        *current = Some(file);
        Ok(())
    }

    /// Opens the newest file, after rotating the files if that one is full.
    fn open(&self) -> io::Result<File> {
        let directory = File::open(&self.directory)?;
        directory.lock()?;

        if fs::metadata(self.path(0)).is_ok_and(|newest| newest.len() >= self.file_size()) {
            for age in (0..FILES - 1).rev().filter(|&age| self.path(age).exists()) {
                fs::rename(self.path(age), self.path(age + 1))?;
            }
        }

        let mut file = OpenOptions::new()
            .read(true)
            .append(true)
            .create(true)
            .mode(0o600)
            .open(self.path(0))?;
        if ends_mid_line(&file)? {
            file.write_all(b"\n")?;
        }

        Ok(file)
    }

    fn file_size(&self) -> u64 {
        (self.capacity.load(Ordering::Relaxed) / FILES).max(1)
    }

    fn path(&self, age: u64) -> PathBuf {
        self.directory.join(if age == 0 {
            "audit.jsonl".into()
        } else {
            format!("audit.{age}.jsonl")
        })
    }
}

/// Asking for a file's times too would make Linux journal a new one at each write, which doubles an
/// append's cost.
#[cfg(target_os = "linux")]
fn size_and_links(file: &File) -> io::Result<(u64, u64)> {
    use rustix::fs::{AtFlags, StatxFlags, statx};
    let status = statx(
        file,
        c"",
        AtFlags::EMPTY_PATH,
        StatxFlags::SIZE | StatxFlags::NLINK,
    )?;
    Ok((status.stx_size, status.stx_nlink.into()))
}

#[cfg(not(target_os = "linux"))]
fn size_and_links(file: &File) -> io::Result<(u64, u64)> {
    file.metadata()
        .map(|it| (it.len(), std::os::unix::fs::MetadataExt::nlink(&it)))
}

/// Whether the last write was cut short, so that the next entry would be lost in its line.
fn ends_mid_line(file: &File) -> io::Result<bool> {
    let mut last = [b'\n'];
    std::os::unix::fs::FileExt::read_at(file, &mut last, file.metadata()?.len().saturating_sub(1))?;
    Ok(last != [b'\n'])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::types::audit::Event;

    fn numbered(number: usize) -> AuditEntry {
        AuditEntry {
            id: number.to_string(),
            ..AuditEntry::new(Event::Call)
        }
    }

    fn numbers(audit: &AuditLog) -> Vec<usize> {
        audit
            .newest(&LogFilter::default(), usize::MAX, |_| true)
            .unwrap()
            .iter()
            .map(|entry| entry.id.parse().unwrap())
            .collect()
    }

    #[test]
    fn two_writers_rotate_without_a_gap_and_drop_the_oldest() {
        let directory = tempfile::tempdir().unwrap();
        let writers = [(); 2].map(|()| AuditLog::new(directory.path().into(), ByteSize::kib(16)));
        for number in 0..1000 {
            writers[number / 50 % 2].append(&numbered(number)).unwrap();
        }
        let kept = numbers(&writers[0]);
        assert!((100..300).contains(&kept.len()), "{}", kept.len());
        assert_eq!(kept, (0..1000).rev().take(kept.len()).collect::<Vec<_>>());
    }

    #[test]
    fn a_reader_sees_each_entry_once_while_the_files_rotate() {
        let directory = tempfile::tempdir().unwrap();
        let audit = AuditLog::new(directory.path().into(), ByteSize::kib(16));
        (0..50).for_each(|number| audit.append(&numbered(number)).unwrap());
        let read = audit
            .newest(&LogFilter::default(), usize::MAX, |_| {
                audit.append(&numbered(99)).is_ok()
            })
            .unwrap();
        assert!(
            read.iter()
                .map(|entry| entry.id.parse::<usize>().unwrap())
                .eq((0..50).rev())
        );
    }

    #[test]
    fn a_cut_off_line_costs_no_later_entry() {
        let directory = tempfile::tempdir().unwrap();
        fs::write(directory.path().join("audit.jsonl"), r#"{"format":1,"ti"#).unwrap();
        let audit = AuditLog::new(directory.path().into(), ByteSize::mib(1));
        audit.append(&numbered(7)).unwrap();
        // Another process is cut off while this one has the file open.
        OpenOptions::new()
            .append(true)
            .open(audit.path(0))
            .unwrap()
            .write_all(br#"{"format":1,"time":"20"#)
            .unwrap();
        audit.append(&numbered(8)).unwrap();
        assert_eq!(numbers(&audit), [8, 7]);
    }
}
