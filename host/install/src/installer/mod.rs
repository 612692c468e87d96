//! Preparing and committing changes to the installed plugins.

mod local;
mod offer;
mod prepare;
mod previous;
mod remove;

use std::path::{Path, PathBuf};

use toolpen_runtime::policy::Capability;
use toolpen_runtime::{Home, Host, HostBuilder, InstallLock, Installation, PluginChange};

pub use self::local::UserSidecar;
pub use self::offer::{Handover, Offer, Prepared};
pub use self::prepare::AddRequest;
pub use self::remove::Removal;
use crate::error::Error;
use crate::legacy_journal;
use crate::links::follow_links;
use crate::lockfile::{LockedPlugin, Lockfile};
use crate::progress::{OnProgress, Progress};

/// Exclusive access to the plugins and the lockfile of one home.
///
/// Nothing changes until [`commit`](Self::commit) or [`remove`](Self::remove). Both consume the
/// installer, so that no offer is prepared from a lockfile that is out of date.
pub struct Installer {
    host: Host,
    lockfile: Lockfile,
    on_progress: Box<OnProgress>,
    _lock: InstallLock,
}

/// The files of one version of a plugin as its source delivered them, with their lockfile entry.
struct Version {
    locked: LockedPlugin,
    wasm: Vec<u8>,
    sidecar: Option<Vec<u8>>,
}

/// A path and its next contents. No contents means that the file is removed.
type FileChange = (PathBuf, Option<Vec<u8>>);

impl Installer {
    /// Waits until no other process is changing the plugins of `home`, and then opens a host on it.
    pub async fn open(
        home: Home,
        host: HostBuilder,
        on_progress: impl Fn(Progress) + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        let lock = InstallLock::acquire(&home, || on_progress(Progress::Waiting)).await?;
        if legacy_journal::take_back(&home, &lock)? {
            on_progress(Progress::Recovered);
        }

        // Opening the host takes back an interrupted install, which may restore the lockfile.
        let host = host.home(home).open()?;
        let lockfile = Lockfile::of(host.home())?;

        Ok(Self {
            host,
            lockfile,
            on_progress: Box::new(on_progress),
            _lock: lock,
        })
    }

    /// The host that examines the plugins.
    pub fn host(&self) -> &Host {
        &self.host
    }

    /// The home's lockfile, as it is before any commit.
    pub fn lockfile(&self) -> &Lockfile {
        &self.lockfile
    }

    /// Installs the offers, all or none. The audit log records `by` as who agreed to them.
    ///
    /// A plugin takes over grants and state only if its offer has a [`Handover`].
    pub async fn commit(mut self, offers: Vec<Offer>, by: &str) -> Result<(), Error> {
        if offers.is_empty() {
            return Ok(());
        }

        let mut files = Vec::new();
        let mut plugins = Vec::new();
        for offer in offers {
            let name = offer.plugin.name().to_owned();
            let Version {
                locked,
                wasm,
                sidecar,
            } = offer.version;

            files.extend(previous::keep(self.host.home(), &name, offer.previous)?);
            files.extend(offer.local_sidecar.change_to(sidecar)?);
            files.push((self.plugin_file(&name, "wasm"), Some(wasm)));
            self.lockfile.plugins.insert(name, locked);

            plugins.push(match offer.handover {
                Some(handover) => PluginChange::Update(handover.succession),
                None => PluginChange::Install(offer.plugin),
            });
        }

        self.apply(files, plugins, by).await?;
        Ok(())
    }

    /// Changes the files, the lockfile and the store together. Returns the revoked capabilities.
    async fn apply(
        self,
        mut files: Vec<FileChange>,
        plugins: Vec<PluginChange>,
        by: &str,
    ) -> Result<Vec<Capability>, Error> {
        files.retain(|(path, contents)| contents.is_some() || exists(path));

        // The lockfile may be a link into the user's dotfiles, and must stay one.
        let lockfile = self.host.home().lockfile();
        let lockfile =
            follow_links(&lockfile).map_err(|cause| Error::LockfileLink(lockfile, cause))?;
        files.push((lockfile, Some(self.lockfile.to_bytes()?)));

        let installation = Installation {
            files,
            plugins,
            by: by.to_owned(),
        };
        Ok(self.host.install(installation).await?)
    }

    fn plugin_file(&self, name: &str, extension: &str) -> PathBuf {
        file_in(&self.host.home().plugins, name, extension)
    }
}

/// `with_extension` would not do, because a plugin's name may hold a dot.
fn file_in(directory: &Path, name: &str, extension: &str) -> PathBuf {
    directory.join(format!("{name}.{extension}"))
}

/// Whether anything has this path, even a link that leads nowhere.
fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}
