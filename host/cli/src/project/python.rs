//! Python projects: componentize-py snapshots an interpreter that has imported `src/plugin.py`.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::probe::stdout_of;
use super::{Language, Project, write_if_changed};

pub const PYTHON: Language = Language {
    name: "python",
    marker: "pyproject.toml",
    install_advice: INSTALL_ADVICE,
    is_installed,
    build,
};

const TOOLCHAIN: &str = "componentize-py==0.25.1";
/// The version of the interpreter that the toolchain puts in a plugin.
const GUEST_VERSION: &str = "3.14";
const INSTALL_ADVICE: &str =
    "install Python 3 with its venv module, such as by `apt install python3-venv`";
const REINSTALL_ADVICE: &str = "delete the folder .toolpen, and build again";

#[derive(Deserialize)]
struct PyProject {
    project: ProjectTable,
}

#[derive(Deserialize)]
struct ProjectTable {
    version: String,
    #[serde(default)]
    dependencies: Vec<String>,
}

fn is_installed() -> bool {
    stdout_of("python3", &["-I", "-c", "import ensurepip, venv"]).is_some()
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
    write_if_changed(
        &project.work_path("entry/toolpen_entry.py"),
        entry.as_bytes(),
    )?;

    let component = project.work_path("plugin.wasm");
    let mut command = python(project);
    command
        .args(["-c", "import componentize_py; componentize_py.script()"])
        .arg("--quiet")
        .args(["-d", ".toolpen/wit", "-d", ".toolpen/sdk/wit"])
        .args(["-w", "toolpen:python/python"])
        .arg("componentize")
        .args(["-p", ".toolpen/entry", "-p", ".toolpen/sdk", "-p", "src"])
        .args(["toolpen_entry", "-o"])
        .arg(&component);

    // Without this, the toolchain takes packages from whichever environment is active.
    command.env("VIRTUAL_ENV", project.work_path("packages"));
    // The author's traceback would be lost among the toolchain's own frames.
    command.env("RUST_BACKTRACE", "0");

    project.run(&mut command, REINSTALL_ADVICE)?;
    Ok(component)
}

fn install_toolchain(project: &Project) -> Result<()> {
    rebuild_if_stale(project, "venv", TOOLCHAIN, || {
        let mut create = Command::new("python3");
        create.args(["-m", "venv", ".toolpen/venv"]);
        project
            .run(&mut create, "install Python 3")
            .with_context(|| {
                format!("cannot make a virtual environment. To fix that, {INSTALL_ADVICE}")
            })?;

        project
            .run(pip_install(project).arg(TOOLCHAIN), REINSTALL_ADVICE)
            .context("cannot install componentize-py")?;
        Ok(())
    })
}

fn install_dependencies(project: &Project, dependencies: &[String]) -> Result<()> {
    rebuild_if_stale(project, "packages", &dependencies.join("\n"), || {
        let target = project.work_path("packages/lib/site-packages");
        fs::create_dir_all(&target)?;
        if dependencies.is_empty() {
            return Ok(());
        }

        let mut pip = pip_install(project);
        pip.args(["--no-compile", "--only-binary=:all:", "--platform=any"])
            .args(["--python-version", GUEST_VERSION])
            .arg("--target")
            .arg(target)
            .arg("--")
            .args(dependencies);
        project
            .run(&mut pip, REINSTALL_ADVICE)
            .context("cannot install the dependencies. Each must have a pure Python wheel")?;
        Ok(())
    })
}

/// Deletes a folder under `.toolpen` and calls `fill`, unless its receipt already says `wanted`.
fn rebuild_if_stale(
    project: &Project,
    folder: &str,
    wanted: &str,
    fill: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let folder = project.work_path(folder);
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

/// The environment's interpreter. Its scripts are avoided, because they hold its absolute path and
/// so break when the project moves.
fn python(project: &Project) -> Command {
    let mut command = Command::new(project.work_path("venv/bin/python"));
    command.arg("-I");
    command
}
