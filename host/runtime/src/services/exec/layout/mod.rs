//! What a command sees: a mount wherever a path's access differs from that of the directory above
//! it.

mod walk;

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use tokio_util::sync::CancellationToken;
use toolpen_files::{PathAccess, PathPolicy, Reason};
use toolpen_policy::Places;

use super::git;
use super::reaper::is_placeholder;

const SYSTEM_DIRECTORIES: [&str; 9] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/etc",
    "/nix/store",
];
/// Bubblewrap takes 9,000 arguments at most, and each mount costs it more than the last.
const MAX_MOUNTS: usize = 2000;
/// Fewer directories than this are not worth another thread.
pub(super) const DIRECTORIES_PER_THREAD: usize = 16;

#[derive(Debug, PartialEq)]
pub(super) enum Mount {
    ReadOnly,
    Writable,
    /// An empty directory that cannot be written.
    Empty,
    /// A file that cannot be opened.
    Sealed,
    /// A read-only file with this text in place of its own.
    Text(Vec<u8>),
    /// An empty directory whose contents are thrown away.
    Scratch,
    Link(PathBuf),
    Processes,
    Devices,
}

#[derive(Default)]
pub(super) struct Layout {
    /// The mounts, in the order that they are made: a directory comes before what is in it.
    pub mounts: BTreeMap<PathBuf, Mount>,
    /// Paths that must not come to exist. Only what exists can be mounted over, so each needs an
    /// empty directory.
    pub placeholders: Vec<PathBuf>,
}

impl Layout {
    /// Lists every directory that `path_policy` shows, once, and examines only the entries whose
    /// access may differ from their directory's.
    pub fn of(
        path_policy: &PathPolicy,
        places: &Places,
        cancelled: &CancellationToken,
    ) -> io::Result<Self> {
        let workspace = places.workspace.as_deref();
        let rule_paths: BTreeSet<_> = path_policy.named_paths().chain(workspace).collect();
        let mut layout = Self::base(path_policy, places.home.as_deref());

        let links = walk::add_mounts(&mut layout, path_policy, workspace, &rule_paths, cancelled)?;
        for link in &links {
            layout.guard_target(link, path_policy.access_to(link));
        }

        if layout
            .mounts
            .values()
            .any(|mount| *mount == Mount::Writable)
        {
            let names = path_policy.protected_names();
            for path in names.iter().map(PathBuf::as_path).chain(rule_paths) {
                if path_policy.access_to(path) != PathAccess::Writable {
                    layout.reserve(path);
                }
            }
            layout.pin_directories();
        }

        let kernel_mounts = [
            ("/proc", Mount::Processes),
            ("/dev", Mount::Devices),
            ("/dev/shm", Mount::Scratch),
        ];
        layout
            .mounts
            .extend(kernel_mounts.map(|(path, mount)| (path.into(), mount)));
        if let Some(start) = workspace.filter(|workspace| !layout.shows(workspace)) {
            layout.mounts.insert(start.into(), Mount::Empty);
        }

        if layout.mounts.len() > MAX_MOUNTS {
            return Err(io::Error::other(format!(
                "over {MAX_MOUNTS} hidden or protected paths would have to be masked. \
                 The user can exempt some under [files] in the config, \
                 or deny reading the directory that holds them"
            )));
        }
        Ok(layout)
    }

    /// Whether the command sees the host's own `path`.
    pub fn shows(&self, path: &Path) -> bool {
        matches!(
            self.enclosing_mount(path),
            Some(Mount::ReadOnly | Mount::Writable)
        )
    }

    fn base(path_policy: &PathPolicy, home: Option<&Path>) -> Self {
        let mut layout = Self::default();
        // The home directory and `/tmp` are scratch space, unless a grant shows the real ones.
        for scratch in home
            .into_iter()
            .filter(|home| home.parent().is_some())
            .chain([Path::new("/tmp")])
        {
            if matches!(path_policy.access_to(scratch), PathAccess::Refused(_)) {
                layout.mounts.insert(scratch.into(), Mount::Scratch);
            }
        }

        if path_policy.access_to(Path::new("/")) == PathAccess::Refused(Reason::NotGranted) {
            for path in SYSTEM_DIRECTORIES
                .iter()
                .map(Path::new)
                .filter(|path| path.exists())
            {
                layout.mounts.insert(
                    path.into(),
                    fs::read_link(path).map_or(Mount::ReadOnly, Mount::Link),
                );
            }
            layout.mask_private(Path::new("/etc"));
        }
        layout
    }

    /// Masks what not every user may read, which matters when the host runs as root.
    fn mask_private(&mut self, directory: &Path) {
        let entries = fs::read_dir(directory).into_iter().flatten().flatten();
        // Most entries are links, whose own modes say nothing.
        for entry in entries.filter(|entry| !entry.file_type().is_ok_and(|kind| kind.is_symlink()))
        {
            match entry.metadata() {
                Ok(metadata) if metadata.mode() & 0o004 == 0 => {
                    self.mask(&entry.path(), metadata.is_dir())
                }
                Ok(metadata) if metadata.is_dir() => self.mask_private(&entry.path()),
                _ => {}
            }
        }
    }

    /// The mount that `path` lies in.
    fn enclosing_mount(&self, path: &Path) -> Option<&Mount> {
        path.ancestors()
            .find_map(|ancestor| self.mounts.get(ancestor))
    }

    fn show(&mut self, path: &Path, mount: Mount) {
        if self.enclosing_mount(path) != Some(&mount) {
            self.mounts.insert(path.into(), mount);
        }
    }

    fn mask(&mut self, path: &Path, is_directory: bool) {
        if !self.shows(path) {
            return;
        }

        if is_directory {
            self.mounts.retain(|inner, _| !inner.starts_with(path));
            self.mounts.insert(path.into(), Mount::Empty);
        } else {
            self.mounts.insert(path.into(), Mount::Sealed);
        }
    }

    /// Makes `path` read-only, with all that is in it.
    fn freeze(&mut self, path: &Path) {
        self.mounts.retain(|inner, mount| {
            *mount != Mount::Writable || !inner.starts_with(path) || inner == path
        });
        if self.enclosing_mount(path) == Some(&Mount::Writable) {
            self.mounts.insert(path.into(), Mount::ReadOnly);
        }
    }

    /// Applies the rule for a link's name to its target, since the kernel follows the link unasked.
    fn guard_target(&mut self, link: &Path, access: PathAccess) {
        let Ok(text) = fs::read_link(link) else {
            return;
        };

        let target = toolpen_files::real_path(&link.with_file_name(text), None);
        let is_secret = matches!(access, PathAccess::Refused(_)) && !link.ends_with(".git");
        // A link such as `ca.pem` may lead to the system's certificates, which are nobody's secret.
        let is_system = SYSTEM_DIRECTORIES
            .iter()
            .any(|system| target.starts_with(system) && !link.starts_with(system));

        match fs::metadata(&target) {
            Err(_) => self.reserve(&target),
            Ok(found) if is_secret && !is_system && !link.starts_with(&target) => {
                self.mask(&target, found.is_dir())
            }
            Ok(found) => {
                self.freeze(&target);
                if link.ends_with(".git") && found.is_dir() && self.shows(&target) {
                    self.mounts.extend(git::masks(&target));
                }
            }
        }
    }

    /// Keeps `path` from being created, by taking the place of the first part of it that is
    /// missing.
    fn reserve(&mut self, path: &Path) {
        let is_vacant =
            |path: &&Path| fs::symlink_metadata(path).map_or(true, |found| is_placeholder(&found));
        let Some(vacant) = path.ancestors().take_while(is_vacant).last() else {
            return;
        };
        let Some(parent) = vacant
            .parent()
            .filter(|parent| self.enclosing_mount(parent) == Some(&Mount::Writable))
        else {
            return;
        };
        if !parent.canonicalize().is_ok_and(|real| real == parent) || !parent.is_dir() {
            return;
        }

        if parent.ends_with(".cargo") {
            // Cargo gives up when it finds a directory in the place of a config file.
            self.freeze(parent);
        } else if self.shows(vacant) {
            self.mask(vacant, true);
            self.placeholders.push(vacant.into());
        }
    }

    /// A mount point cannot be renamed, but a directory above it can, which would carry it away
    /// from its rule.
    fn pin_directories(&mut self) {
        let above = self.mounts.keys().flat_map(|path| path.ancestors().skip(1));
        let unpinned: BTreeSet<_> = above
            .filter(|path| self.enclosing_mount(path) == Some(&Mount::Writable))
            .map(Path::to_owned)
            .collect();
        self.mounts
            .extend(unpinned.into_iter().map(|path| (path, Mount::Writable)));
    }
}
