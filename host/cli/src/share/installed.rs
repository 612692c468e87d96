//! The installed plugins, their lockfile, and the version before each update.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use toolpen_runtime::{Home, Host, Plugin};

use super::lockfile::{Locked, Lockfile, check_name};
use super::signature::PublicKey;
use super::source::{Fetched, Source};
use super::swap::{self, Swap};
use crate::disk;
use crate::options::HostOptions;
use crate::terminal::note;

const TURN: &str = "install.lock";
const JOURNAL: &str = "install.journal";

/// One command's turn at the installed set. Nothing changes until [`Installed::commit`].
pub struct Installed {
    pub host: Host,
    pub lockfile: Lockfile,
    swap: Swap,
    touched: Vec<String>,
    _turn: File,
}

/// A plugin's files, and where they are from.
pub struct Version {
    pub locked: Locked,
    pub wasm: Vec<u8>,
    pub sidecar: Option<Vec<u8>>,
}

impl Version {
    /// Fails unless what was fetched is signed with `key`, where there is one.
    pub fn verified(source: Source, fetched: Fetched, key: Option<PublicKey>) -> Result<Self> {
        if let Some(key) = &key {
            key.verify(&fetched)?;
        }
        Ok(Self {
            locked: Locked::new(source, &fetched, key),
            wasm: fetched.wasm,
            sidecar: fetched.sidecar,
        })
    }

    fn read(directory: &Path, name: &str, locked: &Locked) -> Result<Self> {
        let sidecar = match fs::read(file(directory, name, "toml")) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            read => Some(read?),
        };
        let wasm = fs::read(file(directory, name, "wasm"))?;
        locked.check(&wasm, sidecar.as_deref())?;
        Ok(Self {
            locked: locked.clone(),
            wasm,
            sidecar,
        })
    }
}

impl Installed {
    /// Waits for other commands first, so that the host and the lockfile show what they left.
    pub fn open(options: HostOptions) -> Result<Self> {
        let home = Home::locate()?;
        let turn =
            take_turn(&home).with_context(|| format!("cannot lock {}", home.data.display()))?;
        take_back(&home)?;
        let lockfile = Lockfile::of(&home)?;
        Ok(Self {
            host: options.open()?,
            lockfile,
            swap: Swap::default(),
            touched: Vec::new(),
            _turn: turn,
        })
    }

    pub async fn fetch(&self, source: &Source) -> Result<Fetched> {
        source.fetch(self.host.limits().plugin_file.as_u64()).await
    }

    /// What `version` would be under this name. This compiles it.
    pub async fn examine(&self, name: &str, version: &Version) -> Result<Arc<Plugin>> {
        Ok(self
            .host
            .examine(name, version.wasm.clone(), version.sidecar.as_deref())
            .await?)
    }

    /// Whether a file has this name, even a broken one.
    pub fn has_file(&self, name: &str) -> bool {
        file(&self.host.home().plugins, name, "wasm")
            .symlink_metadata()
            .is_ok()
    }

    /// The plugin of this name, if it loads.
    pub async fn plugin(&self, name: &str) -> Option<Arc<Plugin>> {
        self.host
            .listing()
            .await
            .plugins()
            .iter()
            .find(|plugin| plugin.name() == name)
            .cloned()
    }

    /// The files of this name, if they are what `locked` says.
    pub fn matching(&self, name: &str, locked: &Locked) -> Option<Version> {
        Version::read(&self.host.home().plugins, name, locked).ok()
    }

    /// The version that the last update replaced.
    pub fn previous(&self, name: &str) -> Result<Version> {
        let directory = self.previous_directory();
        let record = file(&directory, name, "lock");
        ensure!(
            record.exists(),
            "there is no earlier version: `toolpen update` keeps one when it replaces it"
        );
        let locked = Lockfile::read(&record)?
            .plugins
            .remove(name)
            .context("the earlier version has no record")?;
        Version::read(&directory, name, &locked).context("the earlier version is damaged")
    }

    /// Stages `version` as the plugin `name`, or else its removal, with `previous` to roll back to.
    pub fn stage(
        &mut self,
        name: &str,
        version: Option<&Version>,
        previous: Option<&Version>,
    ) -> Result<()> {
        check_name(name)?;
        let kept = self.previous_directory();
        for (directory, version) in [(&kept, previous), (&self.host.home().plugins, version)] {
            self.swap.stage(
                file(directory, name, "toml"),
                version.and_then(|it| it.sidecar.as_deref()),
            );
            self.swap.stage(
                file(directory, name, "wasm"),
                version.map(|it| it.wasm.as_slice()),
            );
        }
        let record = previous.map(|previous| {
            let mut record = Lockfile::default();
            record
                .plugins
                .insert(name.to_owned(), previous.locked.clone());
            record.to_bytes()
        });
        self.swap
            .stage(file(&kept, name, "lock"), record.transpose()?.as_deref());
        match version {
            Some(version) => self
                .lockfile
                .plugins
                .insert(name.to_owned(), version.locked.clone()),
            None => self.lockfile.plugins.remove(name),
        };
        self.touched.push(name.to_owned());
        Ok(())
    }

    /// Puts what was staged in place, then runs `record`. If either fails, every file is as it was.
    ///
    /// New bytes inherit nothing unless `record` hands it to them.
    pub async fn commit<T>(mut self, record: impl AsyncFnOnce(&Host) -> Result<T>) -> Result<T> {
        let home = self.host.home();
        if !self.touched.is_empty() {
            self.swap.stage(
                disk::follow_links(&home.lockfile())?,
                Some(&self.lockfile.to_bytes()?),
            );
        }
        for name in &self.touched {
            self.host.pin(name).await?;
        }
        self.swap
            .apply(&home.data.join(JOURNAL), record(&self.host))
            .await
    }

    fn previous_directory(&self) -> PathBuf {
        self.host.home().data.join("previous")
    }
}

fn file(directory: &Path, name: &str, extension: &str) -> PathBuf {
    directory.join(format!("{name}.{extension}"))
}

/// Takes back what a killed command left half done, so that no plugin is loaded out of step with the lockfile.
pub fn recover() -> Result<()> {
    let Some(home) = Home::locate()
        .ok()
        .filter(|home| home.data.join(JOURNAL).exists())
    else {
        return Ok(());
    };
    let turn = File::create(home.data.join(TURN))?;
    // While the lock is held, the journal's command is alive.
    if turn.try_lock().is_ok() {
        take_back(&home)
    } else {
        Ok(())
    }
}

fn take_back(home: &Home) -> Result<()> {
    if swap::take_back(&home.data.join(JOURNAL))? {
        note(
            "A command was interrupted while it changed the plugins. They are as they were before it.",
        );
    }
    Ok(())
}

fn take_turn(home: &Home) -> io::Result<File> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&home.data)?;
    let turn = File::create(home.data.join(TURN))?;
    match turn.try_lock() {
        Err(TryLockError::WouldBlock) => {
            note("Waiting for another command that is changing the plugins.");
            turn.lock()?;
        }
        locked => locked?,
    }
    Ok(turn)
}
