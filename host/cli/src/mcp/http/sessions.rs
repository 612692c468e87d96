//! One token's sessions, which clients from before 2026-07-28 open and seldom close.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::HeaderMap;
use parking_lot::Mutex;
use rmcp::transport::common::http_header::HEADER_SESSION_ID;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::{SessionId, SessionManager};

const MOST: usize = 256;
/// Many clients do not recover from a lost session, and a person may leave one alone overnight.
const IDLE: Duration = Duration::from_hours(24);

pub struct Sessions {
    manager: Arc<LocalSessionManager>,
    last_used: Mutex<HashMap<SessionId, Instant>>,
}

pub fn id(headers: &HeaderMap) -> Option<&str> {
    headers.get(HEADER_SESSION_ID)?.to_str().ok()
}

impl Sessions {
    pub fn new() -> Self {
        let mut manager = LocalSessionManager::default();
        manager.session_config.keep_alive = Some(IDLE);
        // Replies kept for a client that resumes would add up to a minute's traffic.
        manager.session_config.completed_cache_ttl = Duration::from_secs(1);
        Self {
            manager: Arc::new(manager),
            last_used: Mutex::default(),
        }
    }

    pub fn manager(&self) -> Arc<LocalSessionManager> {
        self.manager.clone()
    }

    pub fn touch(&self, id: &str) {
        if let Some(used) = self.last_used.lock().get_mut(id) {
            *used = Instant::now();
        }
    }

    /// Notes the new sessions, and closes the least recently used of those over the limit.
    pub async fn make_room(&self) {
        for id in self.surplus().await {
            // It fails only if the session has ended by itself.
            let _ = self.manager.close_session(&id).await;
        }
    }

    async fn surplus(&self) -> Vec<SessionId> {
        let open = self.manager.sessions.read().await;
        let (mut last_used, now) = (self.last_used.lock(), Instant::now());
        *last_used = open
            .keys()
            .map(|id| (id.clone(), last_used.get(id).copied().unwrap_or(now)))
            .collect();
        let mut by_age: Vec<_> = last_used.iter().map(|(id, used)| (used, id)).collect();
        by_age.sort_unstable();
        by_age
            .into_iter()
            .rev()
            .skip(MOST)
            .map(|(_, id)| id.clone())
            .collect()
    }
}
