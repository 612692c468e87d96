//! The bearer tokens that the config gives to a server.

use hex::FromHex;
use serde::{Deserialize, Deserializer, de};

/// The environment variable whose token outranks those in the config. No plugin can read it.
pub const TOKEN_VARIABLE: &str = "TOOLPEN_TOKEN";

/// A `[tokens.NAME]` table.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct Token {
    /// How the token is recognised.
    pub source: TokenSource,
    /// The entry under `[toolsets]` that the token's bearer is limited to.
    pub toolset: Option<String>,
}

/// What the config holds in place of a token itself.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum TokenSource {
    /// The environment variable that holds the token. No plugin can read this variable.
    Env(String),
    /// The token's SHA-256.
    Sha256([u8; 32]),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TokenTable {
    env: Option<String>,
    sha256: Option<String>,
    toolset: Option<String>,
}

impl Token {
    pub(crate) fn variable(&self) -> Option<&str> {
        match &self.source {
            TokenSource::Env(variable) => Some(variable),
            TokenSource::Sha256(_) => None,
        }
    }
}

#[derive(Debug, thiserror::Error)]
enum TokenError {
    #[error("`sha256` must be 64 hexadecimal digits")]
    BadDigest,
    #[error("a token needs exactly one of `env` and `sha256`")]
    NotOneSource,
}

impl<'de> Deserialize<'de> for Token {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        TokenTable::deserialize(deserializer)?
            .into_token()
            .map_err(de::Error::custom)
    }
}

impl TokenTable {
    fn into_token(self) -> Result<Token, TokenError> {
        let source = match (self.env, self.sha256) {
            (Some(variable), None) => TokenSource::Env(variable),
            (None, Some(digest)) => {
                TokenSource::Sha256(FromHex::from_hex(digest).map_err(|_| TokenError::BadDigest)?)
            }
            _ => return Err(TokenError::NotOneSource),
        };

        Ok(Token {
            source,
            toolset: self.toolset,
        })
    }
}
