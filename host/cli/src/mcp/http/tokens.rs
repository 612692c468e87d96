//! Bearer tokens. Only their digests are kept.

use anyhow::{Context, Result, ensure};
use axum::http::{HeaderMap, header};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use toolpen_runtime::{Host, Session, TOKEN_VARIABLE, TokenSource};

use crate::listener::new_token;

/// The `[tokens.NAME]` that reads the metrics whatever its toolset.
const SCRAPER: &str = "metrics";

type TokenDigest = [u8; 32];

/// Whoever shows one token.
pub struct Bearer {
    /// Absent under `--no-auth`.
    digest: Option<TokenDigest>,
    toolset: Option<String>,
    /// The metrics name every tool that was called, and a toolset hides that others exist.
    pub reads_metrics: bool,
}

impl Bearer {
    pub fn anyone() -> Self {
        Self {
            digest: None,
            toolset: None,
            reads_metrics: true,
        }
    }

    fn of(digest: TokenDigest) -> Self {
        Self {
            digest: Some(digest),
            ..Self::anyone()
        }
    }

    pub fn matches(&self, shown: Option<&TokenDigest>) -> bool {
        self.digest
            .is_none_or(|digest| shown.is_some_and(|shown| shown.ct_eq(&digest).into()))
    }

    /// Its session. The name is in the audit log, so it gives away neither the token nor the digest.
    pub fn session(&self, host: &Host) -> Result<Session> {
        let name = self.digest.map_or_else(
            || "http".into(),
            |it| format!("http-{:.16x}", Sha256::digest(it)),
        );
        let session = host.named_session(&name);
        Ok(match &self.toolset {
            Some(toolset) => session.with_toolset(toolset)?,
            None => session,
        })
    }
}

/// The digest of the token that a request shows.
pub fn shown(headers: &HeaderMap) -> Option<TokenDigest> {
    let (scheme, token) = headers
        .get(header::AUTHORIZATION)?
        .to_str()
        .ok()?
        .split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| digest(token))
}

/// Who may call, and the token if one had to be made.
pub fn bearers(host: &Host) -> Result<(Vec<Bearer>, Option<String>)> {
    if std::env::var_os(TOKEN_VARIABLE).is_some() {
        return Ok((vec![Bearer::of(from_variable(TOKEN_VARIABLE)?)], None));
    }
    if host.tokens().is_empty() {
        let token = new_token()?;
        return Ok((vec![Bearer::of(digest(&token))], Some(token)));
    }
    let mut bearers = Vec::<Bearer>::new();
    for (name, token) in host.tokens() {
        let digest = match &token.source {
            TokenSource::Env(variable) => {
                from_variable(variable).with_context(|| format!("[tokens.{name}]"))?
            }
            TokenSource::Sha256(digest) => *digest,
        };
        let is_new = bearers.iter().all(|bearer| bearer.digest != Some(digest));
        ensure!(
            is_new,
            "[tokens.{name}] has the same token as another entry. Give each its own"
        );
        let reads_metrics = token.toolset.is_none() || name == SCRAPER;
        bearers.push(Bearer {
            digest: Some(digest),
            toolset: token.toolset.clone(),
            reads_metrics,
        });
    }
    Ok((bearers, None))
}

fn from_variable(variable: &str) -> Result<TokenDigest> {
    let value = std::env::var(variable).unwrap_or_default();
    let token = value.trim();
    ensure!(
        !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()),
        "{variable} holds no token. Set it to printable ASCII with no spaces, such as the output of `openssl rand -hex 32`"
    );
    Ok(digest(token))
}

fn digest(token: &str) -> TokenDigest {
    Sha256::digest(token.trim()).into()
}
