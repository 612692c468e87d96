//! A change set as bytes, for the journal and the undo history.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::attributes::Attributes;
use super::{Change, ChangeSet, Content, PERMISSIONS};

const VERSION: u8 = 1;

const ABSENT: u8 = 0;
const DIRECTORY: u8 = 1;
const FILE: u8 = 2;
const LINK: u8 = 3;

/// Why bytes are not a change set.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
pub enum FormatError {
    /// The bytes are in a format that this build does not know.
    #[error(
        "the stored change has format {0}, and this Toolpen reads format {VERSION}; upgrade it"
    )]
    Version(u8),
    /// The bytes are cut short or otherwise damaged.
    #[error("the stored change is damaged: {0}")]
    Damaged(&'static str),
}

impl ChangeSet {
    /// The set in format 1. Equal sets give equal bytes.
    ///
    /// ```text
    /// set     = 0x01 number(count) change*     sorted by path
    ///           number(count) source*
    ///           number(count) kept*            before
    ///           number(count) kept*            after
    /// change  = blob(path) content content     before, then after
    /// content = 0x00                           absent
    ///         | 0x01 number(mode)              directory
    ///         | 0x02 number(mode) blob(bytes)  file
    ///         | 0x03 blob(target)              link
    /// source  = blob(path) blob(moved from)
    /// kept    = blob(path) number(owner) number(group) number(count) (blob(name) blob(value))*
    /// blob    = number(length) byte*
    /// number  = unsigned LEB128
    /// ```
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = Writer(vec![VERSION]);

        out.number(self.changes.len() as u64);
        for change in &self.changes {
            out.path(&change.path);
            out.content(&change.before);
            out.content(&change.after);
        }

        out.number(self.sources.len() as u64);
        for (path, source) in &self.sources {
            out.path(path);
            out.path(source);
        }

        for kept in &self.attributes {
            out.number(kept.len() as u64);
            for (path, attributes) in kept {
                out.path(path);
                out.attributes(attributes);
            }
        }

        out.0
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote. No allocation trusts a length in `bytes`.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, FormatError> {
        let mut input = Reader(bytes);
        let version = input.byte()?;
        if version != VERSION {
            return Err(FormatError::Version(version));
        }

        let mut changes: Vec<Change> = Vec::new();
        for _ in 0..input.number()? {
            let change = Change {
                path: input.path()?,
                before: input.content()?,
                after: input.content()?,
            };
            require(
                changes.last().is_none_or(|last| last.path < change.path),
                "its paths are out of order",
            )?;
            require(change.before != change.after, "a change changes nothing")?;
            changes.push(change);
        }

        let mut set = Self {
            changes,
            ..Self::default()
        };
        for _ in 0..input.number()? {
            set.sources.insert(input.path()?, input.path()?);
        }
        for kept in &mut set.attributes {
            for _ in 0..input.number()? {
                kept.insert(input.path()?, input.attributes()?);
            }
        }

        require(input.0.is_empty(), "it goes on past its end")?;
        Ok(set)
    }
}

fn require(condition: bool, damage: &'static str) -> Result<(), FormatError> {
    if condition {
        Ok(())
    } else {
        Err(FormatError::Damaged(damage))
    }
}

struct Writer(Vec<u8>);

impl Writer {
    fn number(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.0.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.0.push(number as u8);
    }

    fn blob(&mut self, bytes: &[u8]) {
        self.number(bytes.len() as u64);
        self.0.extend_from_slice(bytes);
    }

    fn path(&mut self, path: &Path) {
        self.blob(path.as_os_str().as_bytes());
    }

    fn attributes(&mut self, attributes: &Attributes) {
        self.number(attributes.owner.into());
        self.number(attributes.group.into());
        self.number(attributes.extended.len() as u64);
        for (name, value) in &attributes.extended {
            self.blob(name);
            self.blob(value);
        }
    }

    fn content(&mut self, content: &Content) {
        match content {
            Content::Absent => self.0.push(ABSENT),
            Content::Directory { mode } => {
                self.0.push(DIRECTORY);
                self.number((mode & PERMISSIONS).into());
            }
            Content::File { mode, bytes } => {
                self.0.push(FILE);
                self.number((mode & PERMISSIONS).into());
                self.blob(bytes);
            }
            Content::Link { target } => {
                self.0.push(LINK);
                self.path(target);
            }
        }
    }
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    const TRUNCATED: FormatError = FormatError::Damaged("it ends early");

    fn byte(&mut self) -> Result<u8, FormatError> {
        self.0.split_off_first().copied().ok_or(Self::TRUNCATED)
    }

    fn number(&mut self) -> Result<u64, FormatError> {
        let mut number = 0;
        for shift in (0..63).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err(FormatError::Damaged("a number is too large"))
    }

    fn blob(&mut self) -> Result<&'a [u8], FormatError> {
        let length = usize::try_from(self.number()?).map_err(|_| Self::TRUNCATED)?;
        self.0.split_off(..length).ok_or(Self::TRUNCATED)
    }

    fn path(&mut self) -> Result<PathBuf, FormatError> {
        let bytes = self.blob()?;

        let is_name = |name: &[u8]| !matches!(name, b"" | b"." | b"..") && !name.contains(&0);
        let resolved = bytes
            .strip_prefix(b"/")
            .is_some_and(|rest| rest.split(|&byte| byte == b'/').all(is_name));
        require(resolved, "a path is not absolute and resolved")?;

        Ok(OsStr::from_bytes(bytes).into())
    }

    fn mode(&mut self) -> Result<u32, FormatError> {
        let mode = self.number()?;
        require(mode <= PERMISSIONS.into(), "a mode is out of range")?;
        Ok(mode as u32)
    }

    fn id(&mut self) -> Result<u32, FormatError> {
        let id = self.number()?;
        require(id < u32::MAX.into(), "an owner or a group is out of range")?;
        Ok(id as u32)
    }

    fn attributes(&mut self) -> Result<Attributes, FormatError> {
        let mut attributes = Attributes {
            owner: self.id()?,
            group: self.id()?,
            extended: Vec::new(),
        };
        for _ in 0..self.number()? {
            let name = self.blob()?.to_vec();
            let value = self.blob()?.to_vec();
            attributes.extended.push((name, value));
        }
        Ok(attributes)
    }

    fn content(&mut self) -> Result<Content, FormatError> {
        Ok(match self.byte()? {
            ABSENT => Content::Absent,
            DIRECTORY => Content::Directory { mode: self.mode()? },
            FILE => Content::File {
                mode: self.mode()?,
                bytes: self.blob()?.to_vec(),
            },
            LINK => Content::Link {
                target: OsStr::from_bytes(self.blob()?).into(),
            },
            _ => return Err(FormatError::Damaged("a kind of content is unknown")),
        })
    }
}
