//! Resolves a guest's path to a real path, one name at a time.
//!
//! cap-std's resolver keeps a path under one directory but does not say where the path ended up.
//! The gate must check that place, and a link may lead from one grant into another.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use rustix::io::{Errno, Result};

use crate::gate::{Gate, Visibility};
use crate::overlay::Overlay;
use crate::{Kind, Metadata, Reason};

const MAX_LINKS: u8 = 40;
pub(crate) const MAX_PATH: usize = 4096;

/// Where a walk ended.
pub(crate) struct Destination {
    /// The resolved path. If the walk stopped early, the remaining names are appended up to the
    /// first `..`, so that the gate's answer does not depend on what exists.
    pub path: PathBuf,
    /// What is at `path`. This must not reach the guest until the gate has checked `path`.
    pub found: Result<Metadata>,
    /// Whether only the last name is missing, so that the path could be created.
    pub vacant: bool,
    /// Whether the walk followed a link.
    pub through_link: bool,
}

impl Destination {
    /// Succeeds when the path exists or could be created.
    pub fn check_exists_or_vacant(&self) -> Result<()> {
        if !self.vacant {
            self.found?;
        }
        Ok(())
    }
}

/// Resolves `text` from the directory `base`. `follow` says whether to follow a final link.
pub(crate) fn walk(
    gate: &Gate,
    overlay: &mut Overlay,
    base: &Path,
    text: &[u8],
    follow: bool,
) -> Destination {
    let mut current = PathBuf::with_capacity(base.as_os_str().len() + text.len() + 1);
    if text.starts_with(b"/") {
        current.push("/");
    } else {
        current.push(base);
    }

    let mut walk = Walk {
        gate,
        overlay,
        current,
        remaining: Remaining::new(text),
        link_count: 0,
        vacant: false,
    };
    let found = walk.run(follow);

    while walk.current.as_os_str().len() < MAX_PATH
        && let Some(Step::Down(name)) = walk.remaining.next()
    {
        walk.current.push(name);
    }

    Destination {
        path: walk.current,
        found,
        vacant: walk.vacant,
        through_link: walk.link_count > 0,
    }
}

struct Walk<'a> {
    gate: &'a Gate,
    overlay: &'a mut Overlay,
    /// The part of the path that is resolved so far.
    current: PathBuf,
    remaining: Remaining<'a>,
    link_count: u8,
    vacant: bool,
}

impl Walk<'_> {
    fn run(&mut self, follow: bool) -> Result<Metadata> {
        while let Some(step) = self.remaining.next() {
            let Step::Down(name) = step else {
                self.go_to_parent()?;
                continue;
            };

            self.current.push(name);
            if self.current.as_os_str().len() >= MAX_PATH {
                return Err(Errno::NAMETOOLONG);
            }
            if !self.remaining.is_empty() {
                self.enter_directory()?;
                continue;
            }

            // Examining the last name has no effect, so only following it has to wait for the gate.
            let found = self.overlay.metadata(&self.current);
            self.vacant = found == Err(Errno::NOENT);
            let metadata = found?;
            if metadata.kind != Kind::Link || !follow {
                return Ok(metadata);
            }

            self.check_searchable()?;
            let target = self.overlay.read_link(&self.current)?;
            self.follow_link(target)?;
        }

        self.overlay.metadata(&self.current)
    }

    fn go_to_parent(&mut self) -> Result<()> {
        // Coming back out of a directory that the call may not see would prove that it exists.
        if !self.remaining.is_from_system_link() && self.gate.visibility(&self.current).is_err() {
            self.remaining = Remaining::new(b"");
            return Err(Errno::ACCESS);
        }

        self.current.pop();
        Ok(())
    }

    /// Enters the directory at `current`, or follows the link there.
    fn enter_directory(&mut self) -> Result<()> {
        if self.overlay.has_entered(&self.current) {
            return Ok(());
        }
        self.check_searchable()?;

        let Err(error) = self.overlay.enter(&self.current) else {
            return Ok(());
        };
        let target = self.overlay.read_link(&self.current).map_err(|_| error)?;
        self.follow_link(target)
    }

    /// A path that only lacks a grant may be walked through, since a link there can lead into one.
    fn check_searchable(&self) -> Result<()> {
        match self.gate.visibility(&self.current) {
            Ok(_) | Err(Reason::NotGranted) => Ok(()),
            Err(_) => Err(Errno::ACCESS),
        }
    }

    /// Continues from the link at `current` to its `target`.
    fn follow_link(&mut self, target: PathBuf) -> Result<()> {
        if self.link_count == MAX_LINKS {
            return Err(Errno::LOOP);
        }
        self.link_count += 1;

        let workspace = self.gate.workspace();
        let in_workspace = workspace.is_some_and(|root| self.current.starts_with(root));
        let is_system_link =
            !in_workspace && self.gate.visibility(&self.current) != Ok(Visibility::Full);

        self.current.pop();
        if target.is_absolute() {
            self.current.push("/");
        }
        let target = target.into_os_string().into_vec();
        self.remaining.prepend(target, is_system_link);
        Ok(())
    }
}

enum Step<'a> {
    Up,
    Down(&'a OsStr),
}

/// The part of a path that is still to be walked.
struct Remaining<'a> {
    text: Cow<'a, [u8]>,
    position: usize,
    /// The text before this offset came from system links: links outside the workspace and the
    /// grants, such as `/var/run` → `../run`. Neither a guest nor a checkout can have chosen it.
    system_link_end: usize,
}

impl<'a> Remaining<'a> {
    fn new(text: &'a [u8]) -> Self {
        Self {
            text: Cow::Borrowed(text),
            position: 0,
            system_link_end: 0,
        }
    }

    /// Whether nothing is left. A final slash counts as text, because it asks for a directory.
    fn is_empty(&self) -> bool {
        self.position == self.text.len()
    }

    /// Whether the last step came from a system link.
    fn is_from_system_link(&self) -> bool {
        self.position <= self.system_link_end
    }

    fn next(&mut self) -> Option<Step<'_>> {
        loop {
            let rest = &self.text[self.position..];
            let start = rest.iter().position(|&byte| byte != b'/')?;
            let name = rest[start..].split(|&byte| byte == b'/').next()?;
            self.position += start + name.len();

            match name {
                b"." => {}
                b".." => return Some(Step::Up),
                _ => return Some(Step::Down(OsStr::from_bytes(name))),
            }
        }
    }

    /// Puts a link's target in front of what is left.
    fn prepend(&mut self, mut target: Vec<u8>, is_system_link: bool) {
        self.system_link_end = if is_system_link {
            target.len() + self.system_link_end.saturating_sub(self.position)
        } else {
            0
        };

        target.extend_from_slice(&self.text[self.position..]);
        self.text = Cow::Owned(target);
        self.position = 0;
    }
}
