//! Rust projects.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::probe::stdout_of;
use super::{Language, Project};

pub const RUST: Language = Language {
    name: "rust",
    marker: "Cargo.toml",
    install_advice: INSTALL_ADVICE,
    is_installed,
    build,
};

const TARGET: &str = "wasm32-wasip2";
const INSTALL_ADVICE: &str =
    "install Rust from https://rustup.rs, and run `rustup target add wasm32-wasip2`";
const FIND_LIBRARIES: [&str; 4] = ["--print", "target-libdir", "--target", TARGET];

fn is_installed() -> bool {
    stdout_of("rustc", &FIND_LIBRARIES)
        .is_some_and(|libraries| Path::new(libraries.trim()).exists())
}

fn build(project: &Project) -> Result<PathBuf> {
    let libraries = project.run(Command::new("rustc").args(FIND_LIBRARIES), INSTALL_ADVICE)?;
    let has_target = Path::new(String::from_utf8_lossy(&libraries).trim()).exists();
    ensure!(
        has_target,
        "Rust lacks the target {TARGET}. Run `rustup target add {TARGET}`"
    );

    let arguments = [
        "build",
        "--release",
        "--target",
        TARGET,
        "--message-format=json-render-diagnostics",
    ];
    let output = project.run(Command::new("cargo").args(arguments), INSTALL_ADVICE)?;

    last_wasm_artifact(&output).context(
        "cargo built no .wasm file. Add `crate-type = [\"cdylib\"]` under [lib] in Cargo.toml",
    )
}

/// Reads cargo's JSON messages, in which a package's artifacts follow those of its dependencies.
fn last_wasm_artifact(messages: &[u8]) -> Option<PathBuf> {
    serde_json::Deserializer::from_slice(messages)
        .into_iter::<Value>()
        .flatten()
        .flat_map(|message| serde_json::from_value::<Vec<PathBuf>>(message["filenames"].clone()))
        .flatten()
        .filter(|file| file.extension().is_some_and(|ending| ending == "wasm"))
        .last()
}
