//! A plugin's project: starting one, and building it with its language's toolchain.
//!
//! The SDKs are part of this binary. Each build writes the one that it needs into the project's
//! `.toolpen` folder, so a project needs no registry of ours and always matches the host.

pub mod advice;
mod c;
pub mod cases;
mod component;
mod go;
mod probe;
mod python;
pub mod runner;
mod rust;
mod sources;
mod typescript;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use include_dir::{Dir, DirEntry, include_dir};

static SDKS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/sdk");
static TEMPLATES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/templates");
static WIT: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/wit");

/// The languages, in the order in which their markers are looked for.
pub const LANGUAGES: &[Language] = &[
    rust::RUST,
    python::PYTHON,
    go::GO,
    c::C,
    typescript::TYPESCRIPT,
];

/// The text that stands for the plugin's name in a template.
const PLACEHOLDER: &str = "plugin-name";

/// A language that plugins can be written in, with its toolchain.
pub struct Language {
    /// The value of `--lang`, which is also the folder under `sdk` and `templates`.
    pub name: &'static str,
    /// A file that every project in this language has.
    marker: &'static str,
    /// How to get the toolchain, as the end of a sentence.
    pub install_advice: &'static str,
    /// Whether the toolchain is there, and new enough. This may take seconds.
    pub is_installed: fn() -> bool,
    /// Runs the toolchain, and returns the path of the unstamped component.
    build: fn(&Project) -> Result<PathBuf>,
}

/// The folder of a plugin's sources.
pub struct Project {
    /// The folder, as an absolute path.
    pub root: PathBuf,
    /// The plugin's name, which is the folder's.
    pub name: String,
    language: &'static Language,
}

impl Project {
    /// Writes a working project into the new folder `root`.
    pub fn create(root: &Path, language: &'static Language) -> Result<Self> {
        let name = root.file_name().unwrap_or_default().to_string_lossy();
        let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_".contains(c);
        ensure!(
            name.starts_with(|c: char| c.is_ascii_lowercase()) && name.chars().all(is_plain),
            "a plugin's name starts with a small letter, and has only those, digits, `-` and `_`"
        );

        fs::create_dir(root)
            .with_context(|| format!("cannot create the folder {}", root.display()))?;
        let template = TEMPLATES
            .get_dir(language.name)
            .context("the language has no template")?;
        extract(template, root, &|text| text.replace(PLACEHOLDER, &name))?;

        let project = Self::open(root)?;
        project.write_sdk()?;
        Ok(project)
    }

    pub fn open(root: &Path) -> Result<Self> {
        let root = root
            .canonicalize()
            .with_context(|| format!("cannot open {}", root.display()))?;
        let Some(language) = LANGUAGES
            .iter()
            .find(|language| root.join(language.marker).exists())
        else {
            let markers: Vec<_> = LANGUAGES.iter().map(|language| language.marker).collect();
            bail!(
                "{} is no plugin's folder: it has none of {}. `toolpen new` starts one",
                root.display(),
                markers.join(", ")
            );
        };

        let name = root.file_name().unwrap_or_default();
        Ok(Self {
            name: name.to_string_lossy().into_owned(),
            root,
            language,
        })
    }

    /// Builds the project, and returns the path of the unstamped component.
    pub fn build(&self) -> Result<PathBuf> {
        self.write_sdk()?;
        (self.language.build)(self)
    }

    /// Where the built plugin is left.
    pub fn output(&self) -> PathBuf {
        self.root.join(format!("{}.wasm", self.name))
    }

    /// A path under `.toolpen`, which holds the SDK, the WIT, toolchains and their output.
    fn work_path(&self, path: &str) -> PathBuf {
        self.root.join(".toolpen").join(path)
    }

    fn write_sdk(&self) -> Result<()> {
        let sdk = SDKS
            .get_dir(self.language.name)
            .context("the language has no SDK")?;
        extract(sdk, &self.work_path("sdk"), &str::to_owned)?;
        extract(&WIT, &self.work_path("wit"), &str::to_owned)?;
        write_if_changed(&self.work_path(".gitignore"), b"*\n")
    }

    /// Runs a toolchain's program in the project's folder, and returns its stdout.
    ///
    /// `fix` is the advice to give if the program is missing.
    fn run(&self, command: &mut Command, fix: &str) -> Result<Vec<u8>> {
        let program = command.get_program().to_string_lossy().into_owned();
        let output = command
            .current_dir(&self.root)
            .stdin(Stdio::null())
            .stderr(Stdio::inherit())
            .output()
            .with_context(|| format!("cannot run `{program}`. To fix that, {fix}"))?;

        ensure!(output.status.success(), "`{program}` failed");
        Ok(output.stdout)
    }
}

/// Writes out an embedded directory, and passes each text file through `fill`.
///
/// A name loses its `.in` ending, which keeps tools from taking a template for a real project.
fn extract(directory: &Dir<'_>, to: &Path, fill: &dyn Fn(&str) -> String) -> Result<()> {
    for entry in directory.entries() {
        let name = entry
            .path()
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        let path = to.join(name.strip_suffix(".in").unwrap_or(&name));

        match entry {
            DirEntry::Dir(inner) => extract(inner, &path, fill)?,
            DirEntry::File(file) => {
                let text = file.contents_utf8().map(fill);
                let bytes = text.as_ref().map_or(file.contents(), String::as_bytes);
                write_if_changed(&path, bytes)?;
            }
        }
    }
    Ok(())
}

/// A file that is right already keeps its time, so that the toolchain does not build it again.
fn write_if_changed(path: &Path, bytes: &[u8]) -> Result<()> {
    if fs::read(path).is_ok_and(|present| present == bytes) {
        return Ok(());
    }

    let write = || {
        if let Some(directory) = path.parent() {
            fs::create_dir_all(directory)?;
        }
        fs::write(path, bytes)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
