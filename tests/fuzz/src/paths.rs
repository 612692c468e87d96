//! A path either resolves as the kernel would resolve it or is refused for a valid reason, and no
//! answer reveals what lies out of reach.
//!
//! The input's first lines are the targets of [`LINKS`], and the others are paths to look up.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use toolpen_files::{
    Access, Error, Kind, Meter, OpenOptions, Opened, Patterns, Quota, Rules, View, real_path,
};

/// The workspace is `w`, which is the only grant. The name `h` is hidden.
const IN_REACH: [&str; 3] = ["w/f", "w/a/f", "w/a/b/f"];
const OUT_OF_REACH: [&str; 3] = ["w/h/f", "o/f", "o/a/f"];
const LINKS: [&str; 3] = ["w/l", "w/a/m", "w/a/b/n"];
/// Every byte is read as one of these, so that most names exist.
const ALPHABET: &[u8] = b"\n/.abfhlmnow";

thread_local! {
    /// Two trees that differ only in what is out of reach.
    static TREES: [Tree; 2] = [Tree::new(&[IN_REACH, OUT_OF_REACH].concat()), Tree::new(&IN_REACH)];
}

pub fn check(input: &[u8]) -> bool {
    let letter = |&byte: &u8| {
        if ALPHABET.contains(&byte) {
            byte
        } else {
            ALPHABET[usize::from(byte) % ALPHABET.len()]
        }
    };
    let text: String = input.iter().map(letter).map(char::from).collect();

    let lines: Vec<_> = text
        .lines()
        .filter(|line| !line.is_empty())
        .take(LINKS.len() + 8)
        .collect();
    let Some((targets, paths)) = lines.split_at_checked(LINKS.len()) else {
        return false;
    };

    TREES.with(|trees| {
        trees.iter().for_each(|tree| tree.point_links_at(targets));
        let mut any_found = false;
        for (path, follow) in paths.iter().flat_map(|path| [(path, true), (path, false)]) {
            let [full, sparse] = trees.each_ref().map(|tree| tree.look_up(path, follow));
            assert_eq!(full, sparse, "{path} with links to {targets:?}");
            any_found |= matches!(full, Some(Ok(Kind::File)));
        }
        any_found
    })
}

struct Tree {
    root: PathBuf,
    workspace: PathBuf,
    rules: Arc<Rules>,
    _guard: tempfile::TempDir,
}

impl Tree {
    /// Each file holds its own real path.
    fn new(files: &[&str]) -> Self {
        let guard = tempfile::tempdir().unwrap();
        let root = guard.path().canonicalize().unwrap();
        for file in files.iter().map(|file| root.join(file)) {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(&file, file.to_str().unwrap()).unwrap();
        }

        let workspace = root.join("w");
        let patterns = Patterns {
            hide: vec!["h".into()],
            ..Patterns::default()
        };
        let rules = Arc::new(Rules::new(&patterns, Some(&workspace), Vec::new()).unwrap());
        Self {
            root,
            workspace,
            rules,
            _guard: guard,
        }
    }

    /// Makes an absolute path start at the root of the tree.
    fn rooted(&self, path: &str) -> String {
        if path.starts_with('/') {
            format!("{}{path}", self.root.display())
        } else {
            path.into()
        }
    }

    fn point_links_at(&self, targets: &[&str]) {
        for (link, target) in LINKS.map(|link| self.root.join(link)).iter().zip(targets) {
            _ = fs::remove_file(link);
            symlink(self.rooted(target), link).unwrap();
        }
    }

    fn is_in_reach(&self, real: &Path) -> bool {
        real.strip_prefix(&self.workspace)
            .is_ok_and(|inside| inside.iter().all(|name| name != "h"))
    }

    /// Checks what a guest learns against the kernel, and returns it. `None` is a refusal.
    fn look_up(&self, path: &str, follow: bool) -> Option<Result<Kind, io::ErrorKind>> {
        let access = Access {
            read: vec![self.workspace.clone()],
            ..Access::default()
        };
        let quota = Quota {
            bytes: 0,
            files: 0,
            meter: Arc::new(EmptyMeter),
        };
        let mut view = View::new(self.rules.clone(), access, quota);

        let path = self.rooted(path);
        let ours = match view.metadata(&self.workspace, &path, follow) {
            Ok(metadata) => Ok(metadata.kind),
            Err(Error::Io(error)) => Err(error.kind()),
            Err(Error::Refused) => {
                assert!(
                    !self.is_in_reach(&view.record().refused[0].resolved),
                    "{path}: {:?}",
                    view.record()
                );
                return None;
            }
        };

        let whole = self.workspace.join(&path);
        let expected = if follow {
            whole.metadata()
        } else {
            whole.symlink_metadata()
        };
        assert_eq!(
            ours,
            expected.map(kind_of).map_err(|error| error.kind()),
            "{path}"
        );

        let options = OpenOptions {
            follow,
            ..OpenOptions::default()
        };
        if let Ok(Opened::File(file)) = view.open(&self.workspace, &path, options) {
            let real = whole.canonicalize().unwrap();
            assert!(self.is_in_reach(&real), "{path}");
            assert_eq!(
                file.read(4096, 0).unwrap(),
                real.to_str().unwrap().as_bytes(),
                "{path}"
            );
            assert_eq!(real_path(&whole, Some(&self.workspace)), real, "{path}");
        } else {
            assert_ne!(ours, Ok(Kind::File), "{path}");
        }
        Some(ours)
    }
}

fn kind_of(metadata: fs::Metadata) -> Kind {
    match metadata.file_type() {
        kind if kind.is_file() => Kind::File,
        kind if kind.is_dir() => Kind::Directory,
        _ => Kind::Link,
    }
}

struct EmptyMeter;

impl Meter for EmptyMeter {
    fn take(&self, _: usize) -> bool {
        false
    }

    fn give_back(&self, _: usize) {}
}
