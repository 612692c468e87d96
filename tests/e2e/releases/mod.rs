//! What a release stored still opens. The homes are in `tests/homes`.

mod v0_1_0;

use std::fs::{self, File, Permissions};
use std::ops::Deref;
use std::os::unix::fs::PermissionsExt;

use crate::support::{Pen, repository};

/// The directory that holds a restored home. Stored data has absolute paths, and hashes of them.
const PARENT: &str = "/tmp";

/// A release's home and workspace, at the path where they were made.
struct RestoredHome {
    // Fields drop in order, so the files are gone before the lock is released.
    pen: Pen,
    _lock: File,
}

impl RestoredHome {
    /// Waits until no other test, in any process, has a home restored.
    fn new(version: &str) -> Self {
        // Every user can lock the parent, where a lock file would belong to the first of them.
        let lock = File::open(PARENT).unwrap();
        lock.lock().unwrap();

        // A test that was killed leaves its copy behind.
        let name = format!("toolpen-{version}");
        let _ = fs::remove_dir_all(format!("{PARENT}/{name}"));
        let directory = tempfile::Builder::new()
            .prefix(&name)
            .rand_bytes(0)
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(PARENT)
            .unwrap_or_else(|error| {
                panic!("remove {PARENT}/{name}, which another user left: {error}")
            });
        let pen = Pen::within(directory);

        // Git keeps neither modes nor empty directories, so a file lists them.
        let fixture = repository().join("tests/homes").join(version);
        for line in fs::read_to_string(fixture.join("modes")).unwrap().lines() {
            let [kind, mode, path] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else {
                panic!("{line:?} is not a kind, a mode and a path");
            };
            let restored = pen.root.join(path);
            if kind == "d" {
                fs::create_dir_all(&restored).unwrap();
            } else {
                fs::copy(fixture.join("root").join(path), &restored).unwrap();
            }
            let mode = u32::from_str_radix(mode, 8).unwrap();
            fs::set_permissions(restored, Permissions::from_mode(mode)).unwrap();
        }
        Self { pen, _lock: lock }
    }
}

impl Deref for RestoredHome {
    type Target = Pen;

    fn deref(&self) -> &Pen {
        &self.pen
    }
}
