//! Views of real temporary directories.

mod grants;
mod lists;
// Other kernels choose differently among the errors that POSIX allows.
#[cfg(target_os = "linux")]
mod model;
mod reading;
mod staging;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use toolpen_files::{
    Access, Error, Meter, OpenOptions, Opened, Patterns, Quota, Reason, Rules, View,
};

const FOLLOW: OpenOptions = OpenOptions {
    follow: true,
    directory: false,
    write: false,
    create: false,
    exclusive: false,
    truncate: false,
};

/// A temporary tree with the workspace at `ws` and Toolpen's own files at `ws/own`.
struct Tree {
    root: PathBuf,
    _guard: tempfile::TempDir,
}

impl Tree {
    /// Each entry is a file that holds its own path, or `link -> target`.
    fn new(entries: &[&str]) -> Self {
        let guard = tempfile::tempdir().unwrap();
        let tree = Self {
            root: guard.path().canonicalize().unwrap(),
            _guard: guard,
        };
        fs::create_dir(tree.path("ws")).unwrap();
        entries.iter().for_each(|entry| tree.add(entry));
        tree
    }

    fn add(&self, entry: &str) {
        let link = entry.split_once(" -> ");
        let path = self.path(link.map_or(entry, |(name, _)| name));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        match link {
            Some((_, target)) => std::os::unix::fs::symlink(target, path).unwrap(),
            None => fs::write(path, entry).unwrap(),
        }
    }

    fn path(&self, path: &str) -> PathBuf {
        self.root.join(path)
    }

    fn reading(&self, paths: &[&str]) -> Access {
        Access {
            read: paths.iter().map(|path| self.path(path)).collect(),
            ..Access::default()
        }
    }

    fn view(&self, paths: &[&str]) -> View {
        self.view_with(&Patterns::default(), "ws", self.reading(paths))
    }

    fn view_with(&self, patterns: &Patterns, workspace: &str, access: Access) -> View {
        let rules = Rules::new(
            patterns,
            Some(&self.path(workspace)),
            vec![self.path("ws/own")],
        );
        View::new(
            Arc::new(rules.unwrap()),
            access,
            Budget::of(usize::MAX).quota(1 << 20, 1000),
        )
    }

    /// Reads a file as guests do, by its whole path from `/`.
    fn read(&self, view: &mut View, path: &str) -> Result<String, Error> {
        let path = format!("{}/{path}", self.root.display());
        let Opened::File(file) = view.open(Path::new("/"), &path[1..], FOLLOW)? else {
            return Err(rustix::io::Errno::ISDIR.into());
        };
        Ok(String::from_utf8_lossy(&file.read(256, 0)?).into_owned())
    }

    fn list(&self, view: &mut View, path: &str) -> Vec<String> {
        let entries = view.read_dir(&self.path(path)).unwrap();
        entries.into_iter().map(|entry| entry.name).collect()
    }

    /// Why `view` refuses to read `path`.
    #[track_caller]
    fn refusal(&self, mut view: View, path: &str) -> Reason {
        let result = self.read(&mut view, path);
        assert!(matches!(result, Err(Error::Refused)), "{path}: {result:?}");
        view.record().refused[0].reason
    }
}

/// A meter that counts the bytes that are left.
struct Budget(AtomicUsize);

impl Budget {
    fn of(bytes: usize) -> Arc<Self> {
        Arc::new(Self(bytes.into()))
    }

    fn quota(self: &Arc<Self>, bytes: u64, files: usize) -> Quota {
        Quota {
            bytes,
            files,
            meter: self.clone(),
        }
    }
}

impl Meter for Budget {
    fn take(&self, bytes: usize) -> bool {
        self.0
            .fetch_update(Relaxed, Relaxed, |left| left.checked_sub(bytes))
            .is_ok()
    }

    fn give_back(&self, bytes: usize) {
        self.0.fetch_add(bytes, Relaxed);
    }
}

fn chmod(path: &Path, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

fn errno(error: Error) -> Option<i32> {
    match error {
        Error::Io(error) => Some(error.raw_os_error().unwrap()),
        Error::Refused => panic!("refused"),
    }
}
