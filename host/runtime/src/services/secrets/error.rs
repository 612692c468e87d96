//! Why a secret cannot be set or used. No message quotes a value, or text that might be one.

use std::path::PathBuf;

use super::Binding;
use super::forms::MIN_LENGTH;
use super::secret::MAX_LENGTH;
use crate::types::error::Error;

/// Why a secret cannot be set, read or removed. Each message says what to do.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SecretError {
    /// The name is not one word. It is left out of the message, since it may be `NAME=value`.
    #[error("a secret's name is one word, such as GITHUB_TOKEN")]
    InvalidName,
    /// The origin is not a scheme, a host and a port.
    #[error("an origin is a scheme, one host and an optional port, such as https://api.github.com")]
    InvalidOrigin,
    /// The origin is neither HTTPS nor on loopback.
    #[error("a secret is never sent in clear text: its origin must be https, or http on loopback")]
    ClearTextOrigin,
    /// The header is not a name and a template with one `{}`.
    #[error(
        "write the header with one {{}} where the value goes, as in `Authorization: Bearer {{}}`"
    )]
    InvalidHeader,
    /// The named header routes or frames a request.
    #[error("the `{0}` header cannot carry a secret: use one such as Authorization or X-Api-Key")]
    ReservedHeader(String),
    /// The named secret is being set, and neither the caller nor the config gives its origin.
    #[error("say where `{0}` may be sent, as in --origin https://api.github.com")]
    OriginRequired(String),
    /// The named secret is being set with a binding that the config contradicts.
    #[error(
        "[secrets.{0}] in the config gives another origin or header. \
         Change it there, or leave the flag out"
    )]
    ConflictsWithConfig(String),
    /// The config takes the secret from a variable, so a stored value would never be used.
    #[error(
        "`{name}` comes from the variable {variable}. \
         Change that, or take `env` out of [secrets.{name}] in the config"
    )]
    ComesFromVariable {
        /// The secret's name.
        name: String,
        /// The environment variable.
        variable: String,
    },

    /// The named secret's value is too short to be redacted.
    #[error(
        "the value of the secret `{0}` is under {MIN_LENGTH} bytes, \
         too short to be told from other text and redacted"
    )]
    ValueTooShort(String),
    /// The named secret's value is too long to be sent.
    #[error("the value of the secret `{0}` is over {MAX_LENGTH} bytes, too long for a header")]
    ValueTooLong(String),
    /// The named secret's value has characters that a server would trim or recode.
    #[error(
        "the value of the secret `{0}` must be one line of printable ASCII, \
         with no space at either end"
    )]
    ValueNotPrintable(String),
    /// The named secret's value does not make a valid header.
    #[error("the value of the secret `{0}` does not fit in a header")]
    ValueNotAHeader(String),

    /// The named secret cannot be removed, because it is not stored.
    #[error("no secret `{0}` is stored. `toolpen secret list` shows them")]
    NotStored(String),
    /// The secret is needed, and has not been set.
    #[error(
        "the secret `{name}` is not set. The user can set it with `toolpen secret set {name}{}`",
        if *needs_origin { " --origin URL" } else { "" }
    )]
    NotSet {
        /// The secret's name.
        name: String,
        /// Whether the config gives no origin for the secret.
        needs_origin: bool,
    },
    /// The variable that the config takes the secret from is missing or empty.
    #[error(
        "the secret `{name}` is not set. \
         The user can set the variable {variable} where Toolpen is started"
    )]
    VariableNotSet {
        /// The secret's name.
        name: String,
        /// The environment variable.
        variable: String,
    },
    /// The config takes the named secret from a variable, and does not say where it may be sent.
    #[error("the secret `{0}` has no origin. Add `origin` to [secrets.{0}] in the config")]
    NoOriginInConfig(String),
    /// The config's origin or header has changed since the secret was set.
    #[error(
        "the secret `{name}` was set for {binding}, and [secrets.{name}] in the config now says \
         otherwise. The user can set it again with `toolpen secret set {name}`"
    )]
    BindingChanged {
        /// The secret's name.
        name: String,
        /// The binding that the secret was set with.
        binding: Box<Binding>,
    },

    /// The named secret is recorded, and its value is missing or damaged.
    #[error(
        "the value of the secret `{0}` is lost. \
         The user can set it again with `toolpen secret set {0}`"
    )]
    ValueLost(String),
    /// A newer release wrote the file that holds the value.
    #[error("a newer Toolpen wrote {} (format {format}). Upgrade Toolpen", path.display())]
    NewerFormat {
        /// The file.
        path: PathBuf,
        /// The file's format version.
        format: u32,
    },
    /// The OS keyring refused.
    #[error(
        "cannot {action} the secret `{name}` in the OS keyring: {cause}. Unlock the keyring, or \
         take the value from a variable with `env` under [secrets.{name}] in the config"
    )]
    Keyring {
        /// What was tried.
        action: &'static str,
        /// The secret's name.
        name: String,
        /// What the keyring answered. Only the text is kept, since its error may hold the value.
        cause: String,
    },

    /// The host could not use its store, its log or its files.
    #[error(transparent)]
    Host(#[from] Error),
}
