//! Following the plugin directories of a running host.

use std::sync::{Arc, Weak};
use std::time::Duration;

use notify::event::{AccessKind, AccessMode};
use notify::{EventKind, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::{mpsc, watch};

use super::{Catalog, Listing};
use crate::config::home::create_private;
use crate::types::error::Error;

/// How long a rescan waits, so that one rescan serves the many events of a copy.
const DEBOUNCE: Duration = Duration::from_millis(30);

impl Catalog {
    /// Starts to follow the directories, if that has not begun, and subscribes to the listing.
    pub fn watch(self: &Arc<Self>) -> Result<watch::Receiver<Arc<Listing>>, Error> {
        let mut watcher = self.watcher.lock();
        if watcher.is_none() {
            *watcher = Some(self.start_watcher()?);
        }

        Ok(self.listing.subscribe())
    }

    fn start_watcher(self: &Arc<Self>) -> Result<RecommendedWatcher, Error> {
        let cannot_watch = |error: notify::Error| Error::Watch(error.into());
        let (sender, changes) = mpsc::channel(1);

        // One rescan is due at once, for whatever has changed since the first scan.
        let _ = sender.try_send(());

        let on_event = move |event: notify::Result<notify::Event>| {
            if !event.is_ok_and(|event| is_read(event.kind)) {
                let _ = sender.try_send(());
            }
        };
        let mut watcher = notify::recommended_watcher(on_event).map_err(cannot_watch)?;
        for directory in &self.directories {
            create_private(directory)?;
            watcher
                .watch(directory, RecursiveMode::NonRecursive)
                .map_err(cannot_watch)?;
        }

        tokio::spawn(rescan_on_change(Arc::downgrade(self), changes));
        Ok(watcher)
    }
}

/// Whether an event is a mere read. A rescan raises those, and must not set off another rescan.
fn is_read(kind: EventKind) -> bool {
    matches!(kind, EventKind::Access(access) if access != AccessKind::Close(AccessMode::Write))
}

async fn rescan_on_change(catalog: Weak<Catalog>, mut changes: mpsc::Receiver<()>) {
    while changes.recv().await.is_some() {
        tokio::time::sleep(DEBOUNCE).await;
        let _ = changes.try_recv();

        let Some(catalog) = catalog.upgrade() else {
            return;
        };
        let scanned = catalog.clone();
        let _ = tokio::task::spawn_blocking(move || scanned.rescan()).await;
        tokio::spawn(async move { catalog.complete().await });
    }
}
