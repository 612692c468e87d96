//! TypeScript and JavaScript projects.
//!
//! The SDK's `build.js` bundles the sources and runs componentize-js.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use super::probe::{is_at_least, stdout_of};
use super::{Language, Project, write_if_changed};

pub const TYPESCRIPT: Language = Language {
    name: "typescript",
    marker: "package.json",
    install_advice: INSTALL_ADVICE,
    is_installed,
    build,
};

const INSTALL_ADVICE: &str = "install Node.js 20.19 or later, with npm, from https://nodejs.org";

fn is_installed() -> bool {
    let is_new =
        stdout_of("node", &["--version"]).is_some_and(|version| is_at_least(&version, [20, 19]));
    is_new && stdout_of("npm", &["--version"]).is_some()
}

fn build(project: &Project) -> Result<PathBuf> {
    install_packages(project)?;

    let component = project.work_path("component.wasm");
    let mut node = Command::new("node");
    node.arg(project.work_path("sdk/build.js")).arg(&component);
    project.run(&mut node, INSTALL_ADVICE)?;
    Ok(component)
}

/// Runs npm only when a list of packages has changed, because npm takes seconds to do nothing.
fn install_packages(project: &Project) -> Result<()> {
    let lists = [
        project.root.join("package.json"),
        project.root.join("package-lock.json"),
        project.work_path("sdk/package.json"),
    ];
    let read_lists = || -> Vec<u8> { lists.iter().flat_map(fs::read).flatten().collect() };
    let receipt = project.root.join("node_modules/.toolpen-installed");
    if fs::read(&receipt).is_ok_and(|installed| installed == read_lists()) {
        return Ok(());
    }

    // Install scripts would run outside any sandbox, and the toolchain needs none. The SDK is
    // linked rather than copied, so that the project always sees the SDK that this binary wrote.
    let arguments = [
        "install",
        "--ignore-scripts",
        "--install-links=false",
        "--no-audit",
        "--no-fund",
    ];
    project.run(Command::new("npm").args(arguments), INSTALL_ADVICE)?;

    // The lists are read again, because npm may have rewritten its lockfile.
    write_if_changed(&receipt, &read_lists())
}
