//! C projects.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, anyhow};

use super::component::componentize;
use super::probe::answer;
use super::{Language, Project, SDKS, write_if_changed};

pub const C: Language = Language {
    name: "c",
    marker: "plugin.c",
    install: INSTALL,
    is_installed,
    build,
};

const INSTALL: &str = "run `apt install clang-19 lld-19 wasi-libc libclang-rt-19-dev-wasm32`, \
    or set CC to the clang of a wasi-sdk";

/// The author's own flags, in the file that clangd reads too.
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
    answer(
        compiler(),
        &[
            "--target=wasm32-wasi",
            "-fsyntax-only",
            "-include",
            "wasi/api.h",
            "-xc",
            "/dev/null",
        ],
    )
    .is_some()
}

fn build(project: &Project) -> Result<PathBuf> {
    let (module, component) = (project.own("module.wasm"), project.own("component.wasm"));
    let mut clang = Command::new(compiler());
    clang
        .args(FLAGS)
        .args(sources(project)?)
        .arg("-o")
        .arg(&module);
    if project.root.join(FLAGS_FILE).exists() {
        clang.arg(format!("@{FLAGS_FILE}"));
    }
    project.run(&mut clang, INSTALL).map_err(|error| {
        if is_installed() {
            error
        } else {
            anyhow!("there is no clang with a C library for WASI. To fix that, {INSTALL}")
        }
    })?;
    let module = fs::read(&module).with_context(|| format!("cannot read {}", module.display()))?;
    write_if_changed(&component, &componentize(&module)?)?;
    Ok(component)
}

/// `CC` often names a compiler for this machine alone, so it counts only when it is a clang.
fn compiler() -> OsString {
    let is_clang = |program: &OsString| {
        answer(program, &["--version"]).is_some_and(|about| about.contains("clang"))
    };
    env::var_os("CC")
        .into_iter()
        .chain(["clang-19".into()])
        .find(is_clang)
        .unwrap_or_else(|| "clang".into())
}

/// The `.c` files in the project's folder and the SDK's, by relative paths, which is how failures name them.
fn sources(project: &Project) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(&project.root)
        .with_context(|| format!("cannot list {}", project.root.display()))?;
    let names = entries.flatten().map(|entry| entry.file_name());
    let own = names
        .filter(|name| !name.to_string_lossy().starts_with('.'))
        .map(PathBuf::from);
    let sdk = SDKS
        .get_dir(C.name)
        .into_iter()
        .flat_map(|sdk| sdk.files())
        .filter_map(|file| file.path().file_name());
    let mut sources: Vec<_> = own
        .chain(sdk.map(|name| Path::new(".toolpen/sdk").join(name)))
        .collect();
    sources.retain(|path| path.extension().is_some_and(|extension| extension == "c"));
    sources.sort();
    Ok(sources)
}
