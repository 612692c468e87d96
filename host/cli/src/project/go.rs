//! Go projects.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use super::probe::{is_at_least, stdout_of};
use super::{Language, Project};

pub const GO: Language = Language {
    name: "go",
    marker: "go.mod",
    install_advice: INSTALL_ADVICE,
    is_installed,
    build,
};

const INSTALL_ADVICE: &str = "install Go 1.26 or later from https://go.dev/dl";

fn is_installed() -> bool {
    stdout_of("go", &["env", "GOVERSION"]).is_some_and(|version| is_at_least(&version, [1, 26]))
}

fn build(project: &Project) -> Result<PathBuf> {
    let module = project.work_path("module.wasm");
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
    project.run(go.arg("-o").arg(&module), INSTALL_ADVICE)?;

    project.componentize(&module)
}
