//! The modes of new files and directories.

use std::sync::LazyLock;

use rustix::fs::Mode;
use rustix::process::umask;

static UMASK: LazyLock<u32> = LazyLock::new(|| read_from_proc().unwrap_or_else(read_by_setting));

/// Clears the bits of the process's umask from `mode`. The umask is read once, on the first call.
pub fn apply_umask(mode: u32) -> u32 {
    mode & !*UMASK
}

#[cfg(target_os = "linux")]
fn read_from_proc() -> Option<u32> {
    let process = procfs::process::Process::myself().ok()?;
    process.status().ok()?.umask
}

#[cfg(not(target_os = "linux"))]
fn read_from_proc() -> Option<u32> {
    None
}

/// Without `/proc`, the only way to read the umask is to set it. A file that another thread creates
/// in that moment comes out private, which is the safe way to be wrong.
fn read_by_setting() -> u32 {
    let mask = umask(Mode::RWXG | Mode::RWXO);
    umask(mask);
    mask.bits() as _
}
