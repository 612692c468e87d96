//! Python projects: componentize-py snapshots an interpreter that has imported `src/plugin.py`.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::probe::answer;
use super::{Language, Project, write_if_changed};

pub const PYTHON: Language = Language {
    name: "python",
    marker: "pyproject.toml",
    install: INSTALL,
    is_installed,
    build,
};

const TOOLCHAIN: &str = "componentize-py==0.25.1";
/// The interpreter that the toolchain puts in a plugin.
const GUEST_VERSION: &str = "3.14";
const INSTALL: &str =
    "install Python 3 with its venv module, such as by `apt install python3-venv`";
const REINSTALL: &str = "delete the folder .toolpen, and build again";

#[derive(Deserialize)]
struct PyProject {
    project: Metadata,
}

#[derive(Deserialize)]
struct Metadata {
    version: String,
    #[serde(default)]
    dependencies: Vec<String>,
}

fn is_installed() -> bool {
    answer("python3", &["-I", "-c", "import ensurepip, venv"]).is_some()
}

fn build(project: &Project) -> Result<PathBuf> {
    let text = fs::read_to_string(project.root.join(PYTHON.marker))
        .context("cannot read pyproject.toml")?;
    let PyProject { project: metadata } =
        toml::from_str(&text).context("pyproject.toml is not valid")?;
    ensure!(
        project.root.join("src/plugin.py").exists(),
        "there is no src/plugin.py, which holds a plugin's tools"
    );
    install_toolchain(project)?;
    install_dependencies(project, &metadata.dependencies)?;

    let version = serde_json::to_string(&metadata.version)?;
    let entry = format!("from toolpen._export import export\n\nTools = export({version})\n");
    write_if_changed(&project.own("entry/toolpen_entry.py"), entry.as_bytes())?;

    let component = project.own("plugin.wasm");
    let mut command = python(project);
    command.args([
        "-c",
        "import componentize_py; componentize_py.script()",
        "--quiet",
    ]);
    command.args([
        "-d",
        ".toolpen/wit",
        "-d",
        ".toolpen/sdk/wit",
        "-w",
        "toolpen:python/python",
        "componentize",
    ]);
    command
        .args([
            "-p",
            ".toolpen/entry",
            "-p",
            ".toolpen/sdk",
            "-p",
            "src",
            "toolpen_entry",
            "-o",
        ])
        .arg(&component);
    // Otherwise it takes its packages from whichever environment is active.
    command.env("VIRTUAL_ENV", project.own("packages"));
    // The author's traceback would be lost among the toolchain's own frames.
    project.run(command.env("RUST_BACKTRACE", "0"), REINSTALL)?;
    Ok(component)
}

fn install_toolchain(project: &Project) -> Result<()> {
    install(project, "venv", TOOLCHAIN, || {
        let created = project.run(
            Command::new("python3").args(["-m", "venv", ".toolpen/venv"]),
            "install Python 3",
        );
        created.with_context(|| {
            format!("cannot make a virtual environment. To fix that, {INSTALL}")
        })?;
        project
            .run(pip_install(project).arg(TOOLCHAIN), REINSTALL)
            .context("cannot install componentize-py")?;
        Ok(())
    })
}

fn install_dependencies(project: &Project, dependencies: &[String]) -> Result<()> {
    install(project, "packages", &dependencies.join("\n"), || {
        let target = project.own("packages/lib/site-packages");
        fs::create_dir_all(&target)?;
        if !dependencies.is_empty() {
            let mut pip = pip_install(project);
            pip.args([
                "--no-compile",
                "--only-binary=:all:",
                "--platform=any",
                "--python-version",
                GUEST_VERSION,
            ]);
            let installed = project.run(
                pip.arg("--target").arg(target).arg("--").args(dependencies),
                REINSTALL,
            );
            installed
                .context("cannot install the dependencies. Each must have a pure Python wheel")?;
        }
        Ok(())
    })
}

/// Has `fill` make one of our folders anew, unless it already holds what is `wanted`.
fn install(
    project: &Project,
    folder: &str,
    wanted: &str,
    fill: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let folder = project.own(folder);
    let receipt = folder.join("installed");
    if fs::read_to_string(&receipt).is_ok_and(|installed| installed == wanted) {
        return Ok(());
    }
    if folder.exists() {
        fs::remove_dir_all(&folder)
            .with_context(|| format!("cannot remove {}", folder.display()))?;
    }
    fill()?;
    write_if_changed(&receipt, wanted.as_bytes())
}

fn pip_install(project: &Project) -> Command {
    let mut command = python(project);
    command.args([
        "-m",
        "pip",
        "install",
        "--quiet",
        "--disable-pip-version-check",
    ]);
    command
}

/// The environment's scripts name its absolute path, so only the interpreter survives a move of the project.
fn python(project: &Project) -> Command {
    let mut command = Command::new(project.own("venv/bin/python"));
    command.arg("-I");
    command
}
