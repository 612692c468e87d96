//! C projects.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, anyhow};

use super::probe::stdout_of;
use super::{Language, Project, SDKS};

pub const C: Language = Language {
    name: "c",
    marker: "plugin.c",
    install_advice: INSTALL_ADVICE,
    is_installed,
    build,
};

const INSTALL_ADVICE: &str = "run \
    `apt install clang-19 lld-19 wasi-libc libclang-rt-19-dev-wasm32`, \
    or set CC to the clang of a wasi-sdk";

/// The file of the author's own flags, which clangd reads too.
const FLAGS_FILE: &str = "compile_flags.txt";

const FLAGS: &[&str] = &[
    "--target=wasm32-wasi",
    "-mexec-model=reactor",
    "-O2",
    "-I.toolpen/sdk",
    // With the stack first in memory, an overflow traps instead of overwriting data.
    "-Wl,--stack-first,-z,stack-size=1048576,--strip-debug",
];

fn is_installed() -> bool {
    let check_headers = [
        "--target=wasm32-wasi",
        "-fsyntax-only",
        "-include",
        "wasi/api.h",
        "-xc",
        "/dev/null",
    ];
    stdout_of(compiler(), &check_headers).is_some()
}

fn build(project: &Project) -> Result<PathBuf> {
    let module = project.work_path("module.wasm");
    let mut clang = Command::new(compiler());
    clang
        .args(FLAGS)
        .args(sources(project)?)
        .arg("-o")
        .arg(&module);
    if project.root.join(FLAGS_FILE).exists() {
        clang.arg(format!("@{FLAGS_FILE}"));
    }

    project.run(&mut clang, INSTALL_ADVICE).map_err(|error| {
        if is_installed() {
            error
        } else {
            anyhow!("there is no clang with a C library for WASI. To fix that, {INSTALL_ADVICE}")
        }
    })?;
    project.componentize(&module)
}

/// `CC` often names a compiler for this machine alone, so it counts only when it is a clang.
fn compiler() -> OsString {
    let is_clang = |program: &OsString| {
        stdout_of(program, &["--version"]).is_some_and(|about| about.contains("clang"))
    };
    env::var_os("CC")
        .into_iter()
        .chain(["clang-19".into()])
        .find(is_clang)
        .unwrap_or_else(|| "clang".into())
}

/// The `.c` files of the project and of the SDK. The paths are relative, because a failed
/// assertion prints them.
fn sources(project: &Project) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(&project.root)
        .with_context(|| format!("cannot list {}", project.root.display()))?;
    let mut sources: Vec<_> = entries
        .flatten()
        .map(|entry| entry.file_name())
        .filter(|name| !name.to_string_lossy().starts_with('.'))
        .map(PathBuf::from)
        .collect();

    let sdk_files = SDKS.get_dir(C.name).into_iter().flat_map(|sdk| sdk.files());
    for name in sdk_files.filter_map(|file| file.path().file_name()) {
        sources.push(Path::new(".toolpen/sdk").join(name));
    }

    sources.retain(|path| path.extension().is_some_and(|extension| extension == "c"));
    sources.sort();
    Ok(sources)
}
