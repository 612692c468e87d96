//! Why a text is not a valid capability.

/// Text that is not a valid capability. The message says what to write instead.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid capability `{}`: {cause}", spelling.escape_debug())]
pub struct CapabilityError {
    spelling: String,
    cause: SyntaxError,
}

impl CapabilityError {
    pub(crate) fn new(spelling: &str, cause: SyntaxError) -> Self {
        Self {
            // The text may come from a plugin, and the error is logged.
            spelling: spelling.chars().take(200).collect(),
            cause,
        }
    }
}

/// One mistake in a capability. Each message gives the fix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum SyntaxError {
    #[error(
        "write one of read:PATH, write:PATH, net:HOST, secret:NAME, env:NAME, sql:DATABASE, \
         exec:COMMAND or model"
    )]
    UnknownKind,
    #[error("did you mean {suggestion}?")]
    MisspelledKind { suggestion: &'static str },
    #[error("give one name, made of letters, digits, `_`, `-` and `.`")]
    InvalidName,

    #[error("only a manifest can name an argument; write the value itself")]
    PlaceholderOutsideManifest,
    #[error(
        "an argument stands for a whole scope, as in read:{{path}}, write:{{path}}, net:{{url}}, \
         net:{{method}} {{url}}, sql:{{database}} or exec:{{command}}"
    )]
    PartialPlaceholder,
    #[error("only a person can waive the review of changes; request write:PATH")]
    CommitInManifest,

    #[error("give a path after the colon; `.` is the workspace")]
    EmptyPath,
    #[error("a quoted path must be one JSON string")]
    PathQuoting,
    #[error("paths take no wildcards; name a directory to mean everything under it")]
    PathWildcard,

    #[error("give a command after the colon, as in exec:cargo test")]
    EmptyCommand,
    #[error(
        "put a word that has spaces, quotes or a literal `*` in double quotes; a command needs no \
         wildcard, because it is matched as a prefix"
    )]
    CommandQuoting,

    #[error("write net:[METHOD] HOST [private], as in net:GET api.github.com")]
    MalformedNetRule,
    #[error("the method must be one word, such as GET or POST, before the host")]
    InvalidMethod,
    #[error("give a host and an optional port, as in net:http://localhost:3000")]
    InvalidUrl,
    #[error("the scheme must be http, https or tcp")]
    UnsupportedScheme,
    #[error("leave out the user name and password; send credentials as a secret")]
    Credentials,
    #[error("give a host name or an IP address; a wildcard is `*` or `*.example.org`")]
    InvalidHost,
    #[error("a wildcard is `*` or `*.example.org`; a path is a prefix and needs none")]
    MisplacedWildcard,
    #[error("give the port, as in tcp://cache.internal:6379")]
    MissingPort,
    #[error("tcp takes no method and no path")]
    TcpWithMethodOrPath,
    #[error("leave out the query and the fragment; a rule ends at the path")]
    QueryOrFragment,
}
