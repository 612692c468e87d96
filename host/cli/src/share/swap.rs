//! Replacing several files, all or none, even if the process is killed.
//!
//! A journal names each file's backup for as long as the swap is unfinished. Whoever finds one takes the swap back.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tempfile::TempPath;

use crate::disk;
use crate::terminal::note;

/// Files, each with its next contents or none.
#[derive(Default)]
pub struct Swap(Vec<(PathBuf, Option<Vec<u8>>)>);

const FORMAT: u32 = 1;

#[derive(Deserialize, Serialize)]
struct Journal<Steps> {
    format: u32,
    steps: Steps,
}

/// A path, and the hidden files that hold what it was and what it will be.
#[derive(Deserialize, Serialize)]
struct Step {
    path: PathBuf,
    old: Option<PathBuf>,
    new: Option<PathBuf>,
}

impl Swap {
    /// Notes that `path` is to have these bytes, or to be removed.
    pub fn stage(&mut self, path: PathBuf, bytes: Option<&[u8]>) {
        if bytes.is_some() || exists(&path) {
            self.0.push((path, bytes.map(<[u8]>::to_vec)));
        }
    }

    /// Puts the files in place, then awaits `record`. If either fails, every file is as it was.
    pub async fn apply<T>(
        self,
        journal: &Path,
        record: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let steps = self.begin(journal)?;
        let finish = async {
            for Step { path, new, .. } in &steps {
                put(new.as_deref(), path)
                    .with_context(|| format!("cannot replace {}", path.display()))?;
            }
            sync(&steps)?;
            let recorded = record.await?;
            end(journal, &steps)?;
            Ok(recorded)
        };
        finish.await.inspect_err(|_| {
            if let Err(error) = take_back(journal) {
                note(&format!("{error:#}"));
            }
        })
    }

    /// Does all that takes time or space, so that the renames follow each other at once.
    fn begin(self, journal: &Path) -> Result<Vec<Step>> {
        let (mut steps, mut spares) = (Vec::new(), Vec::new());
        for (path, bytes) in self.0 {
            let step = Step::prepare(&path, bytes.as_deref(), &mut spares);
            steps.push(step.with_context(|| format!("cannot write {}", path.display()))?);
        }
        sync(&steps)?;
        disk::replace(
            journal,
            &serde_json::to_vec(&Journal {
                format: FORMAT,
                steps: &steps,
            })?,
            disk::PRIVATE,
        )
        .with_context(|| format!("cannot write {}", journal.display()))?;
        spares
            .iter_mut()
            .for_each(|spare| spare.disable_cleanup(true));
        Ok(steps)
    }
}

impl Step {
    fn prepare(path: &Path, bytes: Option<&[u8]>, spares: &mut Vec<TempPath>) -> io::Result<Self> {
        let path = path::absolute(path)?;
        let old = exists(&path).then(|| disk::back_up(&path)).transpose()?;
        let new = bytes
            .map(|bytes| disk::prepare(&path, bytes, disk::PUBLIC))
            .transpose()?;
        let step = Self {
            path,
            old: old.as_deref().map(Into::into),
            new: new.as_deref().map(Into::into),
        };
        spares.extend(old.into_iter().chain(new));
        Ok(step)
    }
}

/// Restores the files of an unfinished swap, and says whether there was one. It can itself be interrupted.
pub fn take_back(journal: &Path) -> Result<bool> {
    let restore = || -> Result<bool> {
        let Journal::<Vec<Step>> { format, steps } = match fs::read(journal) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            bytes => serde_json::from_slice(&bytes?)?,
        };
        ensure!(
            format == FORMAT,
            "a newer Toolpen began it (format {format})"
        );
        for Step { path, old, .. } in steps.iter().rev() {
            match put(old.as_deref(), path) {
                // This step was never taken, or has been taken back already.
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                restored => {
                    restored.with_context(|| format!("cannot restore {}", path.display()))?
                }
            }
        }
        sync(&steps)?;
        end(journal, &steps)?;
        Ok(true)
    };
    restore().with_context(|| {
        format!(
            "cannot take back an unfinished install. Delete {}, and run `toolpen sync`",
            journal.display()
        )
    })
}

fn put(version: Option<&Path>, path: &Path) -> io::Result<()> {
    version.map_or_else(
        || fs::remove_file(path),
        |version| fs::rename(version, path),
    )
}

fn sync(steps: &[Step]) -> io::Result<()> {
    steps
        .iter()
        .try_for_each(|step| disk::sync_directory_of(&step.path))
}

fn end(journal: &Path, steps: &[Step]) -> io::Result<()> {
    fs::remove_file(journal)?;
    disk::sync_directory_of(journal)?;
    for spare in steps
        .iter()
        .flat_map(|step| [&step.old, &step.new])
        .flatten()
    {
        // Those that were renamed into place are gone.
        let _ = fs::remove_file(spare);
    }
    Ok(())
}

fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_journal_is_followed_only_in_a_known_format() {
        let directory = tempfile::tempdir().unwrap();
        let [journal, added] = ["journal", "added"].map(|name| directory.path().join(name));
        fs::write(&added, "").unwrap();
        for (format, is_followed) in [(2, false), (1, true)] {
            fs::write(
                &journal,
                serde_json::json!({"format": format, "steps": [{"path": added}]}).to_string(),
            )
            .unwrap();
            assert_eq!(take_back(&journal).is_ok(), is_followed);
            assert_eq!(added.exists(), !is_followed);
        }
    }
}
