//! Resolving a guest's text to a real path, one name at a time.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use rustix::io::{Errno, Result};

use crate::gate::{Gate, Sight};
use crate::overlay::Overlay;
use crate::{Kind, Metadata, Reason};

const MAX_LINKS: u8 = 40;
pub(crate) const MAX_PATH: usize = 4096;

/// Where a walk ended. `found` must not reach the guest until the gate has judged `path`.
pub(crate) struct Destination {
    /// The resolved path. When the walk stopped short, the names still ahead are added up to the
    /// first `..`, so the verdict on it does not depend on what exists.
    pub path: PathBuf,
    pub found: Result<Metadata>,
    /// Whether only the last name is missing, so that it could be created.
    pub vacant: bool,
    pub through_link: bool,
}

/// Resolves `text` from the directory `base`. `follow` says whether to follow a final link.
pub(crate) fn walk(
    gate: &Gate,
    overlay: &mut Overlay,
    base: &Path,
    text: &[u8],
    follow: bool,
) -> Destination {
    let mut here = PathBuf::with_capacity(base.as_os_str().len() + text.len() + 1);
    here.push(if text.starts_with(b"/") {
        Path::new("/")
    } else {
        base
    });
    let ahead = Names::new(text);
    let mut walk = Walk {
        gate,
        overlay,
        here,
        ahead,
        links: 0,
        vacant: false,
    };
    let found = walk.run(follow);
    while walk.here.as_os_str().len() < MAX_PATH
        && let Some(Step::Down(name)) = walk.ahead.next()
    {
        walk.here.push(name);
    }
    Destination {
        path: walk.here,
        found,
        vacant: walk.vacant,
        through_link: walk.links > 0,
    }
}

struct Walk<'a> {
    gate: &'a Gate,
    overlay: &'a mut Overlay,
    here: PathBuf,
    ahead: Names<'a>,
    links: u8,
    vacant: bool,
}

impl Walk<'_> {
    fn run(&mut self, follow: bool) -> Result<Metadata> {
        while let Some(step) = self.ahead.next() {
            let Step::Down(name) = step else {
                self.climb()?;
                continue;
            };
            self.here.push(name);
            if self.here.as_os_str().len() >= MAX_PATH {
                return Err(Errno::NAMETOOLONG);
            }
            if !self.ahead.is_empty() {
                self.pass_through()?;
                continue;
            }
            // Looking at a name has no effect, so only following it has to wait for the gate.
            let found = self.overlay.metadata(&self.here);
            self.vacant = found == Err(Errno::NOENT);
            let metadata = found?;
            if metadata.kind != Kind::Link || !follow {
                return Ok(metadata);
            }
            self.check_passable()?;
            let target = self.overlay.read_link(&self.here)?;
            self.follow(target)?;
        }
        self.overlay.metadata(&self.here)
    }

    fn climb(&mut self) -> Result<()> {
        // Coming back out of a directory would prove that it exists.
        if !self.ahead.is_from_system_link() && self.gate.sight(&self.here).is_err() {
            self.ahead = Names::new(b"");
            return Err(Errno::ACCESS);
        }
        self.here.pop();
        Ok(())
    }

    fn pass_through(&mut self) -> Result<()> {
        if self.overlay.has_entered(&self.here) {
            return Ok(());
        }
        self.check_passable()?;
        self.overlay.enter(&self.here).or_else(|error| {
            let target = self.overlay.read_link(&self.here).map_err(|_| error)?;
            self.follow(target)
        })
    }

    /// What merely lacks a grant may be passed, since a link there can lead into one.
    fn check_passable(&self) -> Result<()> {
        match self.gate.sight(&self.here) {
            Ok(_) | Err(Reason::NotGranted) => Ok(()),
            Err(_) => Err(Errno::ACCESS),
        }
    }

    /// Goes on from the link at `here` to its `target`.
    fn follow(&mut self, target: PathBuf) -> Result<()> {
        if self.links == MAX_LINKS {
            return Err(Errno::LOOP);
        }
        self.links += 1;
        let in_workspace = self
            .gate
            .workspace()
            .is_some_and(|root| self.here.starts_with(root));
        let system_link = !in_workspace && self.gate.sight(&self.here) != Ok(Sight::Full);
        self.here.pop();
        if target.is_absolute() {
            self.here.push("/");
        }
        self.ahead
            .prepend(target.into_os_string().into_vec(), system_link);
        Ok(())
    }
}

enum Step<'a> {
    Up,
    Down(&'a OsStr),
}

/// The text that is still to be walked.
struct Names<'a> {
    text: Cow<'a, [u8]>,
    position: usize,
    /// The text up to here came from links outside the workspace and the grants, such as
    /// `/var/run` → `../run`. Neither a guest nor a checkout can have chosen it.
    system_until: usize,
}

impl<'a> Names<'a> {
    fn new(text: &'a [u8]) -> Self {
        Self {
            text: Cow::Borrowed(text),
            position: 0,
            system_until: 0,
        }
    }

    /// False while even a slash is left, because that asks for a directory.
    fn is_empty(&self) -> bool {
        self.position == self.text.len()
    }

    /// Whether the last step came from a system link.
    fn is_from_system_link(&self) -> bool {
        self.position <= self.system_until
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

    fn prepend(&mut self, mut target: Vec<u8>, system_link: bool) {
        let still_system = self.system_until.saturating_sub(self.position);
        self.system_until = if system_link {
            target.len() + still_system
        } else {
            0
        };
        target.extend_from_slice(&self.text[self.position..]);
        self.text = Cow::Owned(target);
        self.position = 0;
    }
}
