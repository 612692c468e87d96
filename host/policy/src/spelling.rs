//! Parses and prints capabilities.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde_json::Value;

use crate::Capability;
use crate::error::{CapabilityError, SyntaxError};

/// Serialises a type through its `Display` and `FromStr`.
macro_rules! serde_as_spelling {
    ($type:ty) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let spelling = String::deserialize(deserializer)?;
                spelling.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use serde_as_spelling;

serde_as_spelling!(Capability);

impl FromStr for Capability {
    type Err = CapabilityError;

    fn from_str(spelling: &str) -> Result<Self, CapabilityError> {
        let (kind, scope) = split_kind(spelling);

        let parsed = match kind {
            _ if placeholder(scope).is_some() => Err(SyntaxError::PlaceholderOutsideManifest),
            "read" => parse_path(scope).map(Self::Read),
            "write" => parse_path(scope).map(Self::Write),
            "commit" => parse_path(scope).map(Self::Commit),
            "net" => return scope.parse().map(Self::Net),
            "secret" => parse_name(scope).map(Self::Secret),
            "env" => parse_name(scope).map(Self::Env),
            "sql" => parse_name(scope).map(Self::Sql),
            "exec" => parse_argv(scope).map(Self::Exec),
            "model" if scope.is_empty() => Ok(Self::Model),
            _ => Err(unknown_kind(kind)),
        };
        parsed.map_err(|cause| CapabilityError::new(spelling, cause))
    }
}

impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spelling = match self {
            Self::Read(path) => format!("read:{}", format_path(path)),
            Self::Write(path) => format!("write:{}", format_path(path)),
            Self::Commit(path) => format!("commit:{}", format_path(path)),
            Self::Net(rule) => format!("net:{rule}"),
            Self::Secret(name) => format!("secret:{name}"),
            Self::Env(name) => format!("env:{name}"),
            Self::Sql(name) => format!("sql:{name}"),
            Self::Exec(argv) => {
                let arguments: Vec<_> = argv.iter().map(|arg| format_argument(arg)).collect();
                format!("exec:{}", arguments.join(" "))
            }
            Self::Model => "model".into(),
        };
        f.pad(&spelling)
    }
}

/// Splits `kind:scope` at its first colon. The scope of a text with no colon is empty.
pub(crate) fn split_kind(spelling: &str) -> (&str, &str) {
    let (kind, scope) = spelling.split_once(':').unwrap_or((spelling, ""));
    (kind.trim(), scope.trim())
}

/// The error for a kind that does not exist, with a suggestion if the kind is a common mistake.
fn unknown_kind(kind: &str) -> SyntaxError {
    let suggestion = match kind.to_ascii_lowercase().as_str() {
        "read" | "write" | "fs" | "file" | "files" | "dir" | "path" => "read:PATH or write:PATH",
        "net" | "http" | "https" | "tcp" | "network" | "url" | "host" => {
            "net:HOST, as in net:api.github.com or net:http://localhost:3000"
        }
        "secrets" | "token" => "secret:NAME",
        "db" | "database" => "sql:DATABASE",
        "run" | "cmd" | "command" | "shell" | "process" => "exec:COMMAND",
        "model" | "llm" => "`model`, with nothing after it",
        _ => return SyntaxError::UnknownKind,
    };
    SyntaxError::MisspelledKind { suggestion }
}

/// The name of the argument, if `text` is a placeholder such as `{path}`.
pub(crate) fn placeholder(text: &str) -> Option<&str> {
    let name = text.strip_prefix('{')?.strip_suffix('}')?;
    if name.is_empty() || name.contains(|c: char| c.is_control() || "{}".contains(c)) {
        return None;
    }
    Some(name)
}

/// Parses the name of a secret, an environment variable or a database.
pub(crate) fn parse_name(text: &str) -> Result<String, SyntaxError> {
    let is_plain = |c: char| c.is_alphanumeric() || "_-.".contains(c);
    if text.is_empty() || !text.chars().all(is_plain) {
        return Err(SyntaxError::InvalidName);
    }
    Ok(text.into())
}

fn parse_path(text: &str) -> Result<PathBuf, SyntaxError> {
    let path = if text.starts_with('"') {
        serde_json::from_str(text).map_err(|_| SyntaxError::PathQuoting)?
    } else if text.contains('*') {
        // Taken literally, `read:*.pem` would be a deny rule that denies nothing.
        return Err(SyntaxError::PathWildcard);
    } else {
        text.to_owned()
    };

    if path.is_empty() {
        return Err(SyntaxError::EmptyPath);
    }
    Ok(path.into())
}

fn parse_argv(mut text: &str) -> Result<Vec<String>, SyntaxError> {
    let mut argv = Vec::new();
    while !text.is_empty() {
        let (argument, rest) = parse_argument(text)?;
        argv.push(argument);
        text = rest.trim_start();
    }

    if argv.is_empty() {
        return Err(SyntaxError::EmptyCommand);
    }
    Ok(argv)
}

/// Parses the JSON string or the unquoted word at the start of `text`, and returns the rest too.
fn parse_argument(text: &str) -> Result<(String, &str), SyntaxError> {
    if text.starts_with('"') {
        let mut strings = serde_json::Deserializer::from_str(text).into_iter::<String>();
        let Some(Ok(argument)) = strings.next() else {
            return Err(SyntaxError::CommandQuoting);
        };
        return Ok((argument, &text[strings.byte_offset()..]));
    }

    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    if word.contains(['"', '\'', '*']) {
        return Err(SyntaxError::CommandQuoting);
    }
    Ok((word.into(), rest))
}

fn format_path(path: &Path) -> String {
    let path = path.to_string_lossy();
    if path.trim() != path || path.contains(needs_quotes) {
        quote(&path)
    } else {
        path.into_owned()
    }
}

fn format_argument(argument: &str) -> String {
    let is_special = |c: char| c.is_whitespace() || c == '\'' || needs_quotes(c);
    if argument.is_empty() || argument.contains(is_special) {
        quote(argument)
    } else {
        argument.into()
    }
}

fn needs_quotes(c: char) -> bool {
    c.is_control() || "\"*{".contains(c)
}

fn quote(text: &str) -> String {
    Value::from(text).to_string()
}
