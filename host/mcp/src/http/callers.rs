//! The callers that a server admits, and which of them sent a request.

use std::sync::Arc;

use axum::http::HeaderMap;
use toolpen_runtime::Token;

use super::caller::{Access, Caller, CallerContext};
use super::options::Auth;
use super::tokens::BearerToken;
use crate::Error;

/// The name of the entry under `[tokens]` that reads the metrics whatever its toolset.
const METRICS_ENTRY: &str = "metrics";

pub struct Callers(Vec<Arc<Caller>>);

impl Callers {
    pub fn new(context: &CallerContext, auth: Auth) -> Result<Self, Error> {
        let mut accesses: Vec<Access> = Vec::new();
        match auth {
            Auth::Open => accesses.push(Access::unrestricted(None)),
            Auth::Token(token) => accesses.push(Access::unrestricted(Some(token))),
            Auth::Config => {
                for (name, entry) in context.host.tokens() {
                    let access = read_entry(name, entry)?;
                    if accesses.iter().any(|other| other.token == access.token) {
                        return Err(Error::DuplicateToken { name: name.clone() });
                    }
                    accesses.push(access);
                }
            }
        }

        let mut callers = Vec::new();
        for access in accesses {
            callers.push(Arc::new(Caller::new(context, access)?));
        }
        Ok(Self(callers))
    }

    /// The caller whose token is in `headers`.
    pub fn find(&self, headers: &HeaderMap) -> Option<Arc<Caller>> {
        let shown = BearerToken::from_headers(headers);
        let mut callers = self.0.iter();
        callers.find(|caller| caller.access.admits(shown)).cloned()
    }
}

fn read_entry(name: &str, entry: &Token) -> Result<Access, Error> {
    let token = BearerToken::from_source(&entry.source).map_err(|source| Error::UnusableToken {
        name: name.to_owned(),
        source,
    })?;

    Ok(Access {
        token: Some(token),
        toolset: entry.toolset.clone(),
        // The metrics name every tool that was called, and a toolset hides that other tools exist.
        reads_metrics: entry.toolset.is_none() || name == METRICS_ENTRY,
    })
}
