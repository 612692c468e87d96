//! The audit log: lines of JSON, appended by every process and rotated by size.

mod reading;

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

pub use self::reading::LogFilter;
use crate::call::Status;
use crate::config::home::create_private;
use crate::types::error::{Error, IoContext};
use crate::types::question::Answer;
use crate::types::text::new_id;

const FORMAT: u32 = 1;
/// The log is split in this many files, so that rotation drops little.
const FILES: u64 = 16;

/// One line of the audit log. It never holds arguments, results or a secret's value.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
#[non_exhaustive]
pub struct AuditEntry {
    /// The version of this format.
    pub format: u32,
    /// When the event began.
    pub time: Timestamp,
    /// The id of the call, or of this entry when it is about none.
    pub id: String,
    /// What happened.
    pub event: Event,
    /// The tool, as listed.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub tool: String,
    /// The tool's plugin.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub plugin: String,
    /// The SHA-256 of the plugin.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub digest: String,
    /// What relative paths are relative to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace: Option<String>,
    /// The session that made the call.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub caller: String,
    /// What was decided.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision: Option<Verdict>,
    /// Who decided: a grant's source, or whoever answered.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub by: Vec<String>,
    /// The capabilities that the decision was about.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub capabilities: Vec<String>,
    /// The question that was asked or answered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub question: Option<String>,
    /// The answer that was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answer: Option<Answer>,
    /// The first files opened and directories listed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub read: Vec<String>,
    /// How many there were in all, when `read` does not hold them all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_count: Option<u64>,
    /// The deepest path that covers every one that `read` and `refused` leave out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub more_under: Option<String>,
    /// Every path that was changed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub written: Vec<String>,
    /// The id of the change set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<String>,
    /// The first requests and connections, without their queries.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub requests: Vec<String>,
    /// The first native commands that were started.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub commands: Vec<String>,
    /// The names of the secrets that were sent.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<String>,
    /// The first SQL queries, each after its database's name and without its parameters.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub queries: Vec<String>,
    /// What the sandbox refused, spelled as capabilities.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub refused: Vec<String>,
    /// How many refusals there were in all, when `refused` does not hold them all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refused_count: Option<u64>,
    /// How the call ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Status>,
    /// How long it took, in microseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_us: Option<u64>,
}

/// What an [`AuditEntry`] records.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// A call that can have effects is about to run, or one is about to commit its state.
    Start,
    /// A call has ended.
    #[default]
    Call,
    /// A person answered a question.
    Answer,
    /// A change set is about to be committed.
    Commit,
    /// A change set is about to be undone.
    Undo,
    /// A commit or an undo that had begun has been taken back.
    RollBack,
    /// A commit or an undo was refused, or failed.
    NotCommitted,
    /// A person granted a capability.
    Grant,
    /// A person took grants back.
    Revoke,
    /// A rebuilt plugin took over the grants of its last build.
    Carry,
    /// A person installed a plugin, which took over nothing.
    Install,
    /// A person confirmed another version of a plugin, which took over its grants and state.
    Update,
    /// A person removed a plugin, and its grants with it.
    Remove,
    /// A person set a secret.
    SetSecret,
    /// A person removed a secret.
    RemoveSecret,
}

/// A decision, in a word.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// It may go ahead.
    Allow,
    /// A person must decide.
    Ask,
    /// It may not.
    Deny,
}

impl AuditEntry {
    pub(crate) fn new(event: Event) -> Self {
        Self {
            format: FORMAT,
            time: Timestamp::now(),
            id: new_id(),
            event,
            ..Self::default()
        }
    }
}

/// A path as entries spell it: relative to the workspace, when it is inside.
pub(crate) fn logged_path(path: &Path, workspace: Option<&Path>) -> String {
    let path = workspace
        .and_then(|workspace| path.strip_prefix(workspace).ok())
        .unwrap_or(path);
    if path.as_os_str().is_empty() {
        ".".into()
    } else {
        path.to_string_lossy().into_owned()
    }
}

pub(crate) struct Audit {
    directory: PathBuf,
    file_size: u64,
    current: Mutex<Option<File>>,
}

impl Audit {
    pub fn new(directory: PathBuf, size: ByteSize) -> Self {
        Self {
            directory,
            file_size: (size.as_u64() / FILES).max(1),
            current: Mutex::new(None),
        }
    }

    /// Appends `entry` with one write, so that the lines of several processes never mix.
    pub fn append(&self, entry: &AuditEntry) -> Result<(), Error> {
        let mut current = self.current.lock();
        if current.is_none() {
            create_private(&self.directory)?;
        }
        self.try_append(&mut current, entry)
            .or_else(|error| Err(error).cannot("write the audit log", &self.path(0)))
    }

    fn try_append(&self, current: &mut Option<File>, entry: &AuditEntry) -> io::Result<()> {
        let mut line = Vec::with_capacity(512);
        serde_json::to_writer(&mut line, entry)?;
        line.push(b'\n');

        // Only a full file is ever rotated, so this also notices another process's rotation.
        let has_room = |file: &File| {
            size_and_links(file).is_ok_and(|(size, links)| size < self.file_size && links > 0)
        };
        let mut file = current
            .take()
            .filter(has_room)
            .map_or_else(|| self.open(), Ok)?;
        file.write_all(&line)?;
        *current = Some(file);
        Ok(())
    }

    fn open(&self) -> io::Result<File> {
        let directory = File::open(&self.directory)?;
        directory.lock()?;
        if fs::metadata(self.path(0)).is_ok_and(|newest| newest.len() >= self.file_size) {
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

    fn path(&self, age: u64) -> PathBuf {
        self.directory.join(if age == 0 {
            "audit.jsonl".into()
        } else {
            format!("audit.{age}.jsonl")
        })
    }
}

/// Asking for a file's times too would make Linux journal a new one at each write, which doubles an append's cost.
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

    fn numbered(number: usize) -> AuditEntry {
        AuditEntry {
            id: number.to_string(),
            ..AuditEntry::new(Event::Call)
        }
    }

    fn numbers(audit: &Audit) -> Vec<usize> {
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
        let writers = [(); 2].map(|()| Audit::new(directory.path().into(), ByteSize::kib(16)));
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
        let audit = Audit::new(directory.path().into(), ByteSize::kib(16));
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
        let audit = Audit::new(directory.path().into(), ByteSize::mib(1));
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
