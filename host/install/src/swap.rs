//! Replacing several files and changing the store, all or none, even if the process is killed.
//!
//! A journal names each file's backup for as long as the swap is unfinished. Whoever finds a
//! journal takes the swap back.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{self, Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tempfile::TempPath;
use toolpen_files::{Durability, replace_file};
use toolpen_runtime::policy::Capability;
use toolpen_runtime::{HeldGrant, Home, Host, Plugin};

use crate::error::Error;

const FORMAT: u32 = 1;
const JOURNAL: &str = "install.journal";
const LOCK: &str = "install.lock";

pub(crate) struct Installation {
    pub files: Vec<(PathBuf, Option<Vec<u8>>)>,
    pub plugins: Vec<PluginChange>,
    pub by: String,
}

pub(crate) enum PluginChange {
    Install(Arc<Plugin>),
    Update(Succession),
    Remove { name: String, keep_state: bool },
}

pub(crate) struct Succession {
    previous_digest: String,
    next: Arc<Plugin>,
    grants: Vec<HeldGrant>,
    has_state: bool,
}

pub(crate) struct InstallLock {
    _file: File,
}

#[derive(Deserialize, Serialize)]
struct Journal {
    format: u32,
    steps: Vec<Step>,
}

/// A path, and the hidden files that hold what it was and what it will be.
#[derive(Deserialize, Serialize)]
struct Step {
    path: PathBuf,
    old: Option<PathBuf>,
    new: Option<PathBuf>,
}

impl Succession {
    pub fn grants(&self) -> &[HeldGrant] {
        &self.grants
    }

    pub fn has_state(&self) -> bool {
        self.has_state
    }
}

impl InstallLock {
    pub async fn acquire(home: &Home, on_wait: impl FnOnce()) -> Result<Self, Error> {
        let lock = || -> io::Result<File> {
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(&home.data)?;
            let file = File::create(home.data.join(LOCK))?;
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => {
                    on_wait();
                    file.lock()?;
                }
                locked => locked?,
            }
            Ok(file)
        };
        let file = lock().map_err(Error::io("lock", &home.data))?;
        Ok(Self { _file: file })
    }
}

pub(crate) async fn succession(
    host: &Host,
    current: &Plugin,
    next: Arc<Plugin>,
) -> Result<Succession, toolpen_runtime::Error> {
    Ok(Succession {
        previous_digest: current.digest().to_owned(),
        grants: host.inheritance(&next).await?,
        has_state: host.has_state(next.name())?,
        next,
    })
}

/// Puts the files in place and changes the store. If either fails, every file is as it was.
pub(crate) async fn install(
    host: &Host,
    installation: Installation,
) -> Result<Vec<Capability>, Error> {
    let Installation { files, plugins, by } = installation;
    for change in &plugins {
        let name = match change {
            PluginChange::Install(plugin) => plugin.name(),
            PluginChange::Update(succession) => succession.next.name(),
            PluginChange::Remove { name, .. } => name,
        };
        host.pin(name).await?;
    }

    let journal = host.home().data.join(JOURNAL);
    let steps = begin(&journal, files)?;
    let finish = async {
        for Step { path, new, .. } in &steps {
            put(new.as_deref(), path).map_err(Error::io("replace", path))?;
        }
        sync(&steps).map_err(Error::io("write", &journal))?;
        let revoked = record(host, &plugins, &by).await?;
        end(&journal, &steps).map_err(Error::io("remove", &journal))?;
        Ok(revoked)
    };

    let finished = finish.await;
    if finished.is_err() {
        take_back(host.home())?;
    }
    finished
}

async fn record(host: &Host, plugins: &[PluginChange], by: &str) -> Result<Vec<Capability>, Error> {
    let mut revoked = Vec::new();
    let mut successions = Vec::new();
    for change in plugins {
        match change {
            PluginChange::Install(plugin) => host.log_install(plugin, by)?,
            PluginChange::Update(update) => {
                successions.push((update.previous_digest.as_str(), &*update.next));
            }
            PluginChange::Remove { name, keep_state } => {
                revoked.extend(host.forget(name, *keep_state)?);
            }
        }
    }

    if !successions.is_empty() {
        host.confirm(&successions, by).await?;
    }
    Ok(revoked)
}

/// Does all that takes time or space, so that the renames follow each other at once.
fn begin(journal: &Path, files: Vec<(PathBuf, Option<Vec<u8>>)>) -> Result<Vec<Step>, Error> {
    let mut steps = Vec::new();
    let mut spares = Vec::new();
    for (path, bytes) in files {
        let step = prepare(&path, bytes.as_deref(), &mut spares);
        steps.push(step.map_err(Error::io("write", &path))?);
    }

    let contents = Journal {
        format: FORMAT,
        steps,
    };
    let write = || {
        sync(&contents.steps)?;
        let json = serde_json::to_vec(&contents)?;
        replace_file(journal, &json, 0o600, Durability::Synced)
    };
    write().map_err(Error::io("write", journal))?;

    for spare in &mut spares {
        spare.disable_cleanup(true);
    }
    Ok(contents.steps)
}

fn prepare(path: &Path, bytes: Option<&[u8]>, spares: &mut Vec<TempPath>) -> io::Result<Step> {
    let path = path::absolute(path)?;
    let directory = path.parent().unwrap_or(&path);
    fs::create_dir_all(directory)?;
    let mut spare = |make: &dyn Fn(&Path) -> io::Result<()>| -> io::Result<PathBuf> {
        let spare = tempfile::Builder::new().make_in(directory, make)?;
        let path = spare.path().to_owned();
        spares.push(spare.into_temp_path());
        Ok(path)
    };

    let mut old = None;
    if path.symlink_metadata().is_ok() {
        old = Some(spare(&|backup| match fs::hard_link(&path, backup) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => {
                fs::copy(&path, backup).map(drop)
            }
            linked => linked,
        })?);
    }

    let mode = fs::metadata(&path).map_or(0o644, |metadata| metadata.permissions().mode());
    let new = bytes
        .map(|bytes| spare(&|draft| replace_file(draft, bytes, mode, Durability::Synced)))
        .transpose()?;
    Ok(Step { path, old, new })
}

/// Takes back what a killed command left half done, and says whether there was anything.
///
/// Call this before a host opens, so that no plugin is loaded out of step with the lockfile.
pub fn recover(home: &Home) -> Result<bool, Error> {
    if !home.data.join(JOURNAL).exists() {
        return Ok(false);
    }

    // While the lock is held, the journal's command is alive.
    let lock = File::create(home.data.join(LOCK)).map_err(Error::io("lock", &home.data))?;
    if lock.try_lock().is_err() {
        return Ok(false);
    }
    take_back(home)
}

/// Restores the files of an unfinished swap. It can itself be interrupted.
pub(crate) fn take_back(home: &Home) -> Result<bool, Error> {
    let journal = home.data.join(JOURNAL);
    let restore = || {
        let Journal { format, steps } = match fs::read(&journal) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            bytes => serde_json::from_slice(&bytes?)?,
        };
        if format != FORMAT {
            let message = format!("a newer Toolpen began it (format {format})");
            return Err(io::Error::other(message));
        }

        for Step { path, old, .. } in steps.iter().rev() {
            match put(old.as_deref(), path) {
                // This step was never taken, or has been taken back already.
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                restored => restored?,
            }
        }
        sync(&steps)?;
        end(&journal, &steps)?;
        Ok(true)
    };
    restore().map_err(|cause| Error::Recover(journal.clone(), cause))
}

fn put(version: Option<&Path>, path: &Path) -> io::Result<()> {
    match version {
        Some(version) => fs::rename(version, path),
        None => fs::remove_file(path),
    }
}

fn sync(steps: &[Step]) -> io::Result<()> {
    steps.iter().try_for_each(|step| sync_parent(&step.path))
}

fn sync_parent(path: &Path) -> io::Result<()> {
    File::open(path.parent().unwrap_or(path))?.sync_all()
}

fn end(journal: &Path, steps: &[Step]) -> io::Result<()> {
    fs::remove_file(journal)?;
    sync_parent(journal)?;

    // The spares that were renamed into place are gone already.
    for spare in steps
        .iter()
        .flat_map(|step| [&step.old, &step.new])
        .flatten()
    {
        let _ = fs::remove_file(spare);
    }
    Ok(())
}
