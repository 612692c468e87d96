//! Random operations, run through the overlay and on a real directory, must give the same results.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use toolpen_files::{Content, File, Kind};

use super::*;

const SEEDS: u64 = 100;
const STEPS: usize = 250;
const ENTRIES: [&str; 8] = [
    "a",
    "b",
    "d/a",
    "d/d/b",
    "e/a",
    "l -> a",
    "d/l -> ../e",
    "e/l -> b",
];
const MODES: [(&str, u32); 4] = [("a", 0o755), ("d/a", 0o600), ("e/a", 0o640), ("e", 0o700)];

#[test]
fn the_overlay_acts_as_a_real_directory_and_undo_restores_it() {
    let mut changed = 0;
    for seed in 0..SEEDS {
        let tree = Tree::new(&[]);
        for side in ["ws", "real"] {
            for entry in ENTRIES {
                tree.add(&format!("{side}/{entry}"));
                if !entry.contains("->") {
                    fs::write(tree.path(side).join(entry), entry).unwrap();
                }
            }
            MODES
                .iter()
                .for_each(|&(path, mode)| chmod(&tree.path(side).join(path), mode));
        }
        let ws = tree.path("ws");
        let first = snapshot(&ws);
        let view = tree.view_with(
            &Patterns::default(),
            "ws",
            Access {
                write: vec![ws.clone()],
                ..Access::default()
            },
        );
        let real = Real {
            root: tree.path("real"),
            first: first.clone(),
            created: BTreeSet::new(),
        };
        let mut run = Run {
            random: seed,
            view,
            ws: ws.clone(),
            real,
            open: Vec::new(),
        };
        (0..STEPS).for_each(|step| run.step(&format!("seed {seed}, step {step}")));

        let (changes, _) = run.view.seal().unwrap();
        changed += changes.changes().len();
        assert_eq!(snapshot(&ws), first, "seed {seed}");
        for (changes, expected) in [
            (changes.clone(), snapshot(&run.real.root)),
            (changes.inverse(), first),
        ] {
            changes.check().unwrap();
            changes.apply("test").unwrap();
            assert_eq!(snapshot(&ws), expected, "seed {seed}");
        }
    }
    assert!(changed > 5 * SEEDS as usize, "only {changed} changes");
}

struct Run {
    random: u64,
    view: View,
    ws: PathBuf,
    real: Real,
    open: Vec<(File, fs::File)>,
}

impl Run {
    fn below(&mut self, bound: usize) -> usize {
        self.random = self
            .random
            .wrapping_mul(6364136223846793005)
            .wrapping_add(1442695040888963407);
        (self.random >> 33) as usize % bound
    }

    fn path(&mut self) -> String {
        let parents = [
            "", "", "", "", "", "d/", "d/", "e/", "e/", "d/d/", "d/l/", "a/", "n/", "d/../", "./",
        ];
        let names = [
            "a", "a", "a", "b", "b", "d", "e", "l", "n", "n/", "a/", "l/",
        ];
        format!(
            "{}{}",
            parents[self.below(parents.len())],
            names[self.below(names.len())]
        )
    }

    fn step(&mut self, label: &str) {
        let (path, to, operation) = (self.path(), self.path(), self.below(12));
        let label = &format!("{label}: operation {operation}, {path}, {to}");
        let (view, ws, real) = (&mut self.view, &self.ws, self.real.root.join(&path));
        match operation {
            0 => same(
                view.create_dir(ws, &path),
                self.real.create_dir(&real),
                label,
            ),
            1 => same(view.remove_dir(ws, &path), fs::remove_dir(&real), label),
            2 => same(view.remove_file(ws, &path), fs::remove_file(&real), label),
            3 | 4 => same(
                view.rename(ws, &path, ws, &to),
                self.real.rename(&real, &self.real.root.join(&to)),
                label,
            ),
            5 => {
                let staged = view
                    .metadata(ws, &path, true)
                    .map(|found| (found.kind == Kind::File).then_some(found.len));
                same(
                    staged,
                    fs::metadata(&real).map(|found| found.is_file().then_some(found.len())),
                    label,
                );
                let staged = view
                    .read_dir(&ws.join(&path))
                    .map(|all| all.into_iter().map(|entry| entry.name).collect());
                let names = |all: fs::ReadDir| {
                    all.map(|entry| entry.unwrap().file_name().into_string().unwrap())
                        .collect()
                };
                same::<BTreeSet<_>>(staged, fs::read_dir(&real).map(names), label);
            }
            6..9 => self.open(&path, label),
            _ => self.write(label),
        }
        for (staged, real) in &self.open {
            let mut buffer = [0; 512];
            let theirs = real
                .read_at(&mut buffer, 0)
                .map(|length| buffer[..length].to_vec());
            same(staged.read(buffer.len(), 0), theirs, label);
        }
    }

    fn open(&mut self, path: &str, label: &str) {
        let [follow, write, create, exclusive, truncate] =
            [4, 3, 2, 1, 1].map(|odds| self.below(5) < odds);
        let options = OpenOptions {
            follow,
            directory: false,
            write,
            create,
            exclusive,
            truncate,
        };
        let mut flags = if write { OFlags::RDWR } else { OFlags::RDONLY };
        flags.set(OFlags::NOFOLLOW, !follow);
        flags.set(OFlags::CREATE, create);
        flags.set(OFlags::EXCL, create && exclusive);
        flags.set(OFlags::TRUNC, truncate);
        match (
            self.view.open(&self.ws, path, options),
            self.real.open(&self.real.root.join(path), flags),
        ) {
            (Ok(Opened::File(staged)), Ok(real)) => {
                self.open.truncate(5);
                self.open.insert(0, (staged, real));
            }
            (staged, real) => {
                let real = real.map(|file| file.metadata().unwrap().is_dir());
                same(staged.map(|_| true), real, &format!("{label}, {options:?}"));
            }
        }
    }

    fn write(&mut self, label: &str) {
        let (index, kind, offset) = (self.below(6), self.below(3), self.below(40) as u64);
        let bytes = vec![self.below(256) as u8; 1 + self.below(8)];
        let Some((staged, real)) = self.open.get(index) else {
            return;
        };
        match kind {
            0 if staged.is_writable() => same(staged.set_len(offset), real.set_len(offset), label),
            1 => same(
                staged.append(&bytes),
                real.write_all_at(&bytes, real.metadata().unwrap().len()),
                label,
            ),
            _ => same(
                staged.write_at(&bytes, offset),
                real.write_all_at(&bytes, offset),
                label,
            ),
        }
    }
}

#[track_caller]
fn same<T: PartialEq + std::fmt::Debug>(
    staged: Result<T, Error>,
    real: io::Result<T>,
    label: &str,
) {
    assert_eq!(
        staged.map_err(errno),
        real.map_err(|error| error.raw_os_error()),
        "{label}"
    );
}

/// A real directory, with the overlay's two intended differences: only regular files move, and
/// what a call creates takes the mode of what it replaces.
struct Real {
    root: PathBuf,
    first: BTreeMap<PathBuf, Content>,
    /// The inodes of created files that have taken no other's mode.
    created: BTreeSet<u64>,
}

impl Real {
    fn first_at(&self, path: &Path) -> Option<&Content> {
        self.first.get(
            path.canonicalize()
                .unwrap()
                .strip_prefix(&self.root)
                .unwrap(),
        )
    }

    fn inherit_first_mode(&mut self, path: &Path) {
        if let Some(&Content::File { mode, .. }) = self.first_at(path) {
            chmod(path, mode);
            self.created.remove(&fs::metadata(path).unwrap().ino());
        }
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        fs::create_dir(path)?;
        if let Some(&Content::Directory { mode }) = self.first_at(path) {
            chmod(path, mode);
        }
        Ok(())
    }

    fn open(&mut self, path: &Path, flags: OFlags) -> io::Result<fs::File> {
        let existed = path.exists();
        let file = fs::File::from(rustix::fs::open(path, flags, Mode::from_raw_mode(0o666))?);
        if !existed {
            self.created.insert(file.metadata()?.ino());
            self.inherit_first_mode(path);
        }
        Ok(file)
    }

    fn rename(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        let source = fs::symlink_metadata(from.components().as_path());
        if source.as_ref().is_ok_and(|source| !source.is_file()) {
            fs::metadata(to.parent().unwrap().join("."))?;
            return Err(Errno::XDEV.into());
        }
        let target = fs::symlink_metadata(to);
        // `to` may pass through the very link that it replaces.
        let landing = to
            .parent()
            .unwrap()
            .canonicalize()
            .map(|parent| parent.join(to.file_name().unwrap()));
        let slash = [from, to]
            .iter()
            .any(|path| path.to_str().unwrap().ends_with('/'));
        fs::rename(from, to).map_err(|error| match error.kind() {
            // Both errors apply, and versions of Linux differ in which they give.
            io::ErrorKind::DirectoryNotEmpty if slash => Errno::NOTDIR.into(),
            _ => error,
        })?;
        let (inode, to) = (source?.ino(), landing?);
        match target {
            _ if !self.created.contains(&inode) => {}
            Ok(target) if target.is_file() && self.created.contains(&target.ino()) => {}
            Ok(target) if target.is_file() => {
                chmod(&to, target.mode());
                self.created.remove(&inode);
            }
            _ => self.inherit_first_mode(&to),
        }
        Ok(())
    }
}

fn snapshot(root: &Path) -> BTreeMap<PathBuf, Content> {
    let (mut all, mut pending) = (BTreeMap::new(), vec![root.to_owned()]);
    while let Some(directory) = pending.pop() {
        for entry in fs::read_dir(directory).unwrap() {
            let path = entry.unwrap().path();
            let metadata = fs::symlink_metadata(&path).unwrap();
            let mode = metadata.permissions().mode() & 0o7777;
            let content = if metadata.is_dir() {
                pending.push(path.clone());
                Content::Directory { mode }
            } else if metadata.is_file() {
                Content::File {
                    mode,
                    bytes: fs::read(&path).unwrap(),
                }
            } else {
                Content::Link {
                    target: fs::read_link(&path).unwrap(),
                }
            };
            all.insert(path.strip_prefix(root).unwrap().to_owned(), content);
        }
    }
    all
}
