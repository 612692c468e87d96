//! Go projects.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use super::component::componentize;
use super::probe::{answer, is_at_least};
use super::{Language, Project, write_if_changed};

pub const GO: Language = Language {
    name: "go",
    marker: "go.mod",
    install: INSTALL,
    is_installed,
    build,
};

const INSTALL: &str = "install Go 1.26 or later from https://go.dev/dl";

fn is_installed() -> bool {
    answer("go", &["env", "GOVERSION"]).is_some_and(|version| is_at_least(&version, [1, 26]))
}

fn build(project: &Project) -> Result<PathBuf> {
    let (module, component) = (project.own("module.wasm"), project.own("component.wasm"));
    let mut go = Command::new("go");
    go.envs([("GOOS", "wasip1"), ("GOARCH", "wasm"), ("CGO_ENABLED", "0")]);
    // The SDK allocates through `runtime.sbrk`, which the linker hides unless told otherwise.
    go.args([
        "build",
        "-buildmode=c-shared",
        "-buildvcs=false",
        "-trimpath",
        "-ldflags=-s -checklinkname=0",
    ]);
    project.run(go.arg("-o").arg(&module), INSTALL)?;

    let compiled =
        fs::read(&module).with_context(|| format!("cannot read {}", module.display()))?;
    write_if_changed(&component, &componentize(&compiled)?)?;
    Ok(component)
}
