//! TypeScript and JavaScript projects. The SDK's `build.js` bundles the sources and runs componentize-js.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use super::probe::{answer, is_at_least};
use super::{Language, Project, write_if_changed};

pub const TYPESCRIPT: Language = Language {
    name: "typescript",
    marker: "package.json",
    install: INSTALL,
    is_installed,
    build,
};

const INSTALL: &str = "install Node.js 20.19 or later, with npm, from https://nodejs.org";

fn is_installed() -> bool {
    let is_new =
        answer("node", &["--version"]).is_some_and(|version| is_at_least(&version, [20, 19]));
    is_new && answer("npm", &["--version"]).is_some()
}

fn build(project: &Project) -> Result<PathBuf> {
    install_packages(project)?;
    let component = project.own("component.wasm");
    project.run(
        Command::new("node")
            .arg(project.own("sdk/build.js"))
            .arg(&component),
        INSTALL,
    )?;
    Ok(component)
}

/// npm takes seconds to find that it has nothing to do, so it runs only when a list of packages has changed.
fn install_packages(project: &Project) -> Result<()> {
    let lists = [
        project.root.join("package.json"),
        project.root.join("package-lock.json"),
        project.own("sdk/package.json"),
    ];
    let wanted = || {
        lists
            .iter()
            .flat_map(fs::read)
            .flatten()
            .collect::<Vec<u8>>()
    };
    let receipt = project.root.join("node_modules/.toolpen-installed");
    if fs::read(&receipt).is_ok_and(|installed| installed == wanted()) {
        return Ok(());
    }
    // Install scripts would run outside any sandbox, and the toolchain needs none. The SDK is linked
    // rather than copied, so that the project always sees the one that this binary wrote.
    let arguments = [
        "install",
        "--ignore-scripts",
        "--install-links=false",
        "--no-audit",
        "--no-fund",
    ];
    project.run(Command::new("npm").args(arguments), INSTALL)?;
    write_if_changed(&receipt, &wanted())
}
