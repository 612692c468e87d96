//! One caller's MCP sessions, which clients from before 2026-07-28 open and seldom close.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::HeaderMap;
use parking_lot::Mutex;
use rmcp::transport::common::http_header::HEADER_SESSION_ID;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::{SessionId, SessionManager};

const MAX_SESSIONS: usize = 256;
/// Many clients do not recover from a lost session, and a person may leave a client overnight.
const IDLE_TIMEOUT: Duration = Duration::from_hours(24);
/// How long a reply is kept for a client that resumes. rmcp's default holds a minute's traffic.
const REPLY_RETENTION: Duration = Duration::from_secs(1);

pub struct Sessions {
    manager: Arc<LocalSessionManager>,
    last_used: Mutex<HashMap<SessionId, Instant>>,
}

/// The session that a request or a response names.
pub fn session_id(headers: &HeaderMap) -> Option<&str> {
    headers.get(HEADER_SESSION_ID)?.to_str().ok()
}

impl Sessions {
    pub fn new() -> Self {
        let mut manager = LocalSessionManager::default();
        manager.session_config.keep_alive = Some(IDLE_TIMEOUT);
        manager.session_config.completed_cache_ttl = REPLY_RETENTION;

        Self {
            manager: Arc::new(manager),
            last_used: Mutex::default(),
        }
    }

    pub fn manager(&self) -> Arc<LocalSessionManager> {
        self.manager.clone()
    }

    /// Records that the session `id` is in use.
    pub fn touch(&self, id: &str) {
        if let Some(used) = self.last_used.lock().get_mut(id) {
            *used = Instant::now();
        }
    }

    /// Closes the least recently used sessions until the rest are within the limit.
    pub async fn evict_excess(&self) {
        for id in self.find_excess().await {
            // Closing fails only for a session that has ended by itself.
            let _ = self.manager.close_session(&id).await;
        }
    }

    async fn find_excess(&self) -> Vec<SessionId> {
        let open = self.manager.sessions.read().await;
        let mut last_used = self.last_used.lock();

        // rmcp opens and ends sessions without notice, so the times are matched to its list here.
        let now = Instant::now();
        last_used.retain(|id, _| open.contains_key(id));
        for id in open.keys() {
            last_used.entry(id.clone()).or_insert(now);
        }

        let mut oldest_first: Vec<_> = last_used.iter().map(|(id, used)| (used, id)).collect();
        oldest_first.sort_unstable();
        oldest_first.truncate(last_used.len().saturating_sub(MAX_SESSIONS));
        oldest_first.into_iter().map(|(_, id)| id.clone()).collect()
    }
}
