//! Following the plugin directories of a running host.

use std::sync::{Arc, Weak};
use std::time::Duration;

use notify::event::{AccessKind, AccessMode};
use notify::{EventKind, RecursiveMode, Watcher};
use tokio::sync::{mpsc, watch};

use super::{Catalog, Listing};
use crate::config::home::create_private;
use crate::types::error::Error;

/// A copy raises many events, and one rescan serves them all.
const SETTLE: Duration = Duration::from_millis(30);

impl Catalog {
    pub fn watch(self: &Arc<Self>) -> Result<watch::Receiver<Arc<Listing>>, Error> {
        let mut slot = self.watcher.lock();
        if slot.is_none() {
            let (changed, changes) = mpsc::channel(1);
            // Covers what happened between the first scan and now.
            let _ = changed.try_send(());
            let cannot_watch = |error: notify::Error| Error::Watch(error.into());
            let mut watcher =
                notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
                    if !event.is_ok_and(|event| is_read(event.kind)) {
                        let _ = changed.try_send(());
                    }
                })
                .map_err(cannot_watch)?;
            for directory in &self.directories {
                create_private(directory)?;
                watcher
                    .watch(directory, RecursiveMode::NonRecursive)
                    .map_err(cannot_watch)?;
            }
            tokio::spawn(follow(Arc::downgrade(self), changes));
            *slot = Some(watcher);
        }
        Ok(self.listing.subscribe())
    }
}

/// A rescan reads the directories, and must not set off another.
fn is_read(kind: EventKind) -> bool {
    matches!(kind, EventKind::Access(access) if access != AccessKind::Close(AccessMode::Write))
}

async fn follow(catalog: Weak<Catalog>, mut changes: mpsc::Receiver<()>) {
    while changes.recv().await.is_some() {
        tokio::time::sleep(SETTLE).await;
        let _ = changes.try_recv();
        let Some(catalog) = catalog.upgrade() else {
            return;
        };
        let scanned = catalog.clone();
        let _ = tokio::task::spawn_blocking(move || scanned.rescan()).await;
        tokio::spawn(async move { catalog.complete().await });
    }
}
