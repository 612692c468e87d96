//! The bearer tokens that the config gives to a server.

use serde::Deserialize;

/// The environment variable whose token outranks those in the config. No plugin can read it.
pub const TOKEN_VARIABLE: &str = "TOOLPEN_TOKEN";

/// A `[tokens.NAME]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Written")]
#[non_exhaustive]
pub struct Token {
    /// How the token is recognised.
    pub source: TokenSource,
    /// The entry under `[toolsets]` that its bearer is kept to.
    pub toolset: Option<String>,
}

/// What the config holds in place of a token itself.
#[derive(Clone, Debug)]
pub enum TokenSource {
    /// The environment variable that holds it. No plugin can read this variable.
    Env(String),
    /// Its SHA-256.
    Sha256([u8; 32]),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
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

impl TryFrom<Written> for Token {
    type Error = &'static str;

    fn try_from(written: Written) -> Result<Self, Self::Error> {
        let source = match (written.env, written.sha256) {
            (Some(variable), None) => TokenSource::Env(variable),
            (None, Some(hex)) => {
                TokenSource::Sha256(digest(&hex).ok_or("`sha256` must be 64 hexadecimal digits")?)
            }
            _ => return Err("a token needs exactly one of `env` and `sha256`"),
        };
        Ok(Self {
            source,
            toolset: written.toolset,
        })
    }
}

fn digest(hex: &str) -> Option<[u8; 32]> {
    let digits: Vec<u8> = hex
        .chars()
        .map(|digit| Some(digit.to_digit(16)? as u8))
        .collect::<Option<_>>()?;
    (digits.len() == 64)
        .then(|| std::array::from_fn(|at| (digits[2 * at] << 4) | digits[2 * at + 1]))
}
