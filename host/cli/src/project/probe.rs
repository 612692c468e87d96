//! Asking a toolchain about itself.

use std::ffi::OsStr;
use std::process::Command;

/// What `program` prints, if it succeeds.
pub fn answer(program: impl AsRef<OsStr>, arguments: &[&str]) -> Option<String> {
    // A project's own files can choose which toolchain runs.
    let output = Command::new(program)
        .args(arguments)
        .current_dir("/")
        .output()
        .ok()?;
    output
        .status
        .success()
        .then(|| String::from_utf8_lossy(&output.stdout).into_owned())
}

pub fn is_at_least(version: &str, minimum: [u32; 2]) -> bool {
    version
        .split(|c: char| !c.is_ascii_digit())
        .filter_map(|number| number.parse::<u32>().ok())
        .ge(minimum)
}
