//! The modes of new files and directories.

use std::sync::LazyLock;

use rustix::fs::Mode;
use rustix::process::umask;

static UMASK: LazyLock<u32> = LazyLock::new(|| published().unwrap_or_else(swapped));

/// `mode` without the bits of the process's umask, as it was when this was first called.
pub(super) fn less_umask(mode: u32) -> u32 {
    mode & !*UMASK
}

/// Linux tells the umask without its being set.
fn published() -> Option<u32> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    u32::from_str_radix(
        status
            .lines()
            .find_map(|line| line.strip_prefix("Umask:"))?
            .trim(),
        8,
    )
    .ok()
}

/// A file that another thread creates meanwhile is private, which is the safe way to be wrong.
fn swapped() -> u32 {
    let mask = umask(Mode::RWXG | Mode::RWXO);
    umask(mask);
    mask.bits() as _
}
