//! Asking a toolchain about itself.

use std::ffi::OsStr;
use std::process::Command;

/// What `program` prints, if it succeeds.
pub fn stdout_of(program: impl AsRef<OsStr>, arguments: &[&str]) -> Option<String> {
    // The probe runs outside any project, because a project's files can choose what runs.
    let output = Command::new(program)
        .args(arguments)
        .current_dir("/")
        .output()
        .ok()?;

    if !output.status.success() {
        return None;
    }
    Some(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Whether the numbers in a text such as `go1.26.2` reach this major and minor version.
pub fn is_at_least(version: &str, minimum: [u32; 2]) -> bool {
    version
        .split(|c: char| !c.is_ascii_digit())
        .filter_map(|number| number.parse::<u32>().ok())
        .ge(minimum)
}
