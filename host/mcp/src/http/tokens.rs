//! Bearer tokens. Only their digests are kept.

use std::{fmt, io};

use axum::http::{HeaderMap, header};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use toolpen_runtime::TokenSource;

/// A token that a client shows as `Authorization: Bearer TOKEN`.
///
/// The value holds only the token's SHA-256, and comparisons take constant time.
#[derive(Clone, Copy)]
pub struct BearerToken {
    digest: [u8; 32],
}

/// A token cannot be made or read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TokenError {
    /// The text is empty, or has a character that does not belong in a header.
    #[error("a token must be printable ASCII with no spaces")]
    Malformed,
    /// The environment variable of this name is unset, or its value is malformed.
    #[error(
        "{0} holds no token. Set it to printable ASCII with no spaces, such as the output of \
         `openssl rand -hex 32`"
    )]
    Variable(String),
    /// The system gave no random bytes.
    #[error("cannot make a token")]
    Random(#[source] io::Error),
}

/// Makes a random secret for clients to show, which is safe in a header and in a URL.
pub fn generate_token() -> Result<String, TokenError> {
    let mut random = [0; 32];
    getrandom::fill(&mut random).map_err(|error| TokenError::Random(io::Error::other(error)))?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(random))
}

impl BearerToken {
    /// The token with this text, less any white space around it.
    pub fn new(text: &str) -> Result<Self, TokenError> {
        let text = text.trim();
        if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(TokenError::Malformed);
        }
        Ok(Self::hash(text))
    }

    /// The token in an environment variable.
    ///
    /// A plugin can be granted any variable but [`TOKEN_VARIABLE`] and those that the config names
    /// under `[tokens]`.
    ///
    /// [`TOKEN_VARIABLE`]: toolpen_runtime::TOKEN_VARIABLE
    pub fn from_variable(name: &str) -> Result<Self, TokenError> {
        let text = std::env::var(name).unwrap_or_default();
        Self::new(&text).map_err(|_| TokenError::Variable(name.to_owned()))
    }

    /// The token that an entry of the config stands for.
    pub(super) fn from_source(source: &TokenSource) -> Result<Self, TokenError> {
        match source {
            TokenSource::Env(variable) => Self::from_variable(variable),
            TokenSource::Sha256(digest) => Ok(Self { digest: *digest }),
        }
    }

    /// The token that a request shows.
    pub(super) fn from_headers(headers: &HeaderMap) -> Option<Self> {
        let authorization = headers.get(header::AUTHORIZATION)?.to_str().ok()?;
        let (scheme, text) = authorization.split_once(' ')?;
        if !scheme.eq_ignore_ascii_case("bearer") {
            return None;
        }
        Some(Self::hash(text.trim()))
    }

    /// The name of this token's caller. The audit log shows the name, so it reveals neither the
    /// token nor the digest.
    pub(super) fn caller_name(&self) -> String {
        format!("http-{:.16x}", Sha256::digest(self.digest))
    }

    fn hash(text: &str) -> Self {
        Self {
            digest: Sha256::digest(text).into(),
        }
    }
}

impl PartialEq for BearerToken {
    fn eq(&self, other: &Self) -> bool {
        self.digest.ct_eq(&other.digest).into()
    }
}

impl Eq for BearerToken {}

impl fmt::Debug for BearerToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BearerToken").finish_non_exhaustive()
    }
}
