//! Rust projects.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::probe::answer;
use super::{Language, Project};

pub const RUST: Language = Language {
    name: "rust",
    marker: "Cargo.toml",
    install: INSTALL,
    is_installed,
    build,
};

const TARGET: &str = "wasm32-wasip2";
const INSTALL: &str =
    "install Rust from https://rustup.rs, and run `rustup target add wasm32-wasip2`";
const FIND_LIBRARIES: [&str; 4] = ["--print", "target-libdir", "--target", TARGET];

fn is_installed() -> bool {
    answer("rustc", &FIND_LIBRARIES).is_some_and(|libraries| Path::new(libraries.trim()).exists())
}

fn build(project: &Project) -> Result<PathBuf> {
    let libraries = project.run(Command::new("rustc").args(FIND_LIBRARIES), INSTALL)?;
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
    let output = project.run(Command::new("cargo").args(arguments), INSTALL)?;
    let messages = serde_json::Deserializer::from_slice(&output)
        .into_iter::<Value>()
        .flatten();
    let files = messages
        .flat_map(|message| serde_json::from_value::<Vec<PathBuf>>(message["filenames"].clone()));
    let component = files
        .flatten()
        .filter(|file| {
            file.extension()
                .is_some_and(|extension| extension == "wasm")
        })
        .last();
    component.context(
        "cargo built no .wasm file. Add `crate-type = [\"cdylib\"]` under [lib] in Cargo.toml",
    )
}
