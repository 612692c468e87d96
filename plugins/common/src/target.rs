use std::fs::Metadata;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use toolpen_sdk::{Context, Failure, Result};

use crate::spelling::respell;

/// The file or directory that a tool's `path` argument names.
#[derive(Debug)]
pub struct Target {
    /// The absolute path to open. Any `..` is kept, for the host to resolve.
    pub path: PathBuf,
    /// The path to print: relative inside the workspace, and empty for the workspace itself.
    pub shown: String,
    /// What it is, with links followed.
    pub metadata: Metadata,
}

impl Target {
    /// Finds `path`, or the workspace when there is none.
    ///
    /// Inside the workspace, a name is found however its accents are encoded, and the failure
    /// for a misspelt one suggests the nearest. Outside it, only `path` itself is touched.
    pub fn find(context: &Context, path: Option<&str>) -> Result<Self> {
        let given = path.filter(|path| !path.is_empty()).unwrap_or(".");
        let workspace = context.workspace();
        let path = absolute(workspace, given)?;
        let found = match Self::at(&path, workspace) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let nearest =
                    workspace.and_then(|root| respell(root, path.strip_prefix(root).ok()?));
                match nearest {
                    Some(nearest) if nearest.equivalent => Self::at(&nearest.path, workspace),
                    _ => {
                        let nearest = nearest.map(|nearest| show(&nearest.path, workspace));
                        return Err(not_found(given, nearest));
                    }
                }
            }
            found => found,
        };
        found.map_err(|error| Failure::from(error).about(given))
    }

    /// The target's name in a message.
    pub fn name(&self) -> &str {
        if self.shown.is_empty() {
            "."
        } else {
            &self.shown
        }
    }

    /// The failure for an error in reading the target.
    pub fn failure(&self, error: io::Error) -> Failure {
        Failure::from(error).about(self.name())
    }

    fn at(path: &Path, workspace: Option<&Path>) -> io::Result<Self> {
        Ok(Self {
            metadata: path.metadata()?,
            shown: show(path, workspace),
            path: path.to_owned(),
        })
    }
}

/// `given` as an absolute path. Any `..` is kept, for the host to resolve.
pub fn absolute(workspace: Option<&Path>, given: &str) -> Result<PathBuf> {
    let path = workspace.unwrap_or(Path::new("")).join(given);
    if !path.has_root() {
        let message =
            "There is no workspace. Give an absolute path, or start Toolpen with --workspace.";
        return Err(Failure::new("no_workspace", message));
    }
    Ok(path.components().collect())
}

fn not_found(given: &str, nearest: Option<String>) -> Failure {
    let advice = match nearest {
        Some(nearest) => format!("Did you mean {nearest}?"),
        None => "Look for it with find_files or list_dir.".into(),
    };
    Failure::new("not_found", format!("{given} does not exist. {advice}"))
}

/// `path` as it is printed: relative inside the workspace, and empty for the workspace itself.
pub fn show(path: &Path, workspace: Option<&Path>) -> String {
    let relative = workspace.and_then(|root| path.strip_prefix(root).ok());
    relative.unwrap_or(path).to_string_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(stored: &str, asked: &str) -> Result<String> {
        let root = tempfile::tempdir().unwrap();
        let file = root.path().join("workspace").join(stored);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, "").unwrap();
        let context = Context::default().with_workspace(root.path().join("workspace"));
        Target::find(&context, Some(asked)).map(|target| target.shown)
    }

    #[test]
    fn paths_are_shown_relative_to_the_workspace() {
        assert_eq!(find("docs/a.md", "./docs//a.md").unwrap(), "docs/a.md");
        assert_eq!(find("docs/a.md", ".").unwrap(), "");
    }

    #[test]
    fn accents_are_found_in_either_encoding() {
        let (composed, decomposed) = ("\u{e9}t\u{e9}/caf\u{e9}", "e\u{301}te\u{301}/cafe\u{301}");
        assert_eq!(find(decomposed, composed).unwrap(), decomposed);
        assert_eq!(find(composed, decomposed).unwrap(), composed);
    }

    #[test]
    fn a_misspelt_path_is_suggested_and_never_opened() {
        for asked in ["docs/REDAME.md", "doc/readme.md", "docs/README"] {
            let failure = find("docs/README.md", asked).unwrap_err();
            assert_eq!(failure.code, "not_found");
            assert!(
                failure.message.ends_with("Did you mean docs/README.md?"),
                "{failure}"
            );
        }
    }

    #[test]
    fn nothing_outside_the_workspace_is_suggested() {
        let (root, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        std::fs::write(outside.path().join("notes.txt"), "").unwrap();
        std::os::unix::fs::symlink(outside.path(), root.path().join("link")).unwrap();
        let context = Context::default().with_workspace(root.path());
        for dir in [Path::new("link"), outside.path()] {
            let failure = Target::find(&context, dir.join("notse.txt").to_str()).unwrap_err();
            assert!(!failure.message.contains("notes.txt"), "{failure}");
        }
    }

    #[test]
    fn a_relative_path_needs_a_workspace() {
        assert_eq!(
            Target::find(&Context::default(), None).unwrap_err().code,
            "no_workspace"
        );
    }
}
