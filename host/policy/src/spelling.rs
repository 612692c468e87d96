//! Reading and writing a capability as text.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use serde_json::Value;

use crate::Capability;

const SPELLINGS: &str = "write one of read:PATH, write:PATH, net:HOST, secret:NAME, env:NAME, \
                         sql:DATABASE, exec:COMMAND or model";

/// Text that spells no capability. Its message says what to write instead.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid capability `{}`: {fix}", spelling.escape_debug())]
pub struct CapabilityError {
    spelling: String,
    pub(crate) fix: String,
}

impl CapabilityError {
    pub(crate) fn new(spelling: &str, fix: impl Into<String>) -> Self {
        Self {
            spelling: spelling.chars().take(200).collect(),
            fix: fix.into(),
        }
    }
}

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
        let (kind, scope) = spelling.split_once(':').unwrap_or((spelling, ""));
        let (kind, scope) = (kind.trim(), scope.trim());
        match kind {
            _ if placeholder(scope).is_some() => {
                Err("only a manifest can name an argument; write the value itself")
            }
            "read" => path(scope).map(Self::Read),
            "write" => path(scope).map(Self::Write),
            "commit" => path(scope).map(Self::Commit),
            "net" => return scope.parse().map(Self::Net),
            "secret" => name(scope).map(Self::Secret),
            "env" => name(scope).map(Self::Env),
            "sql" => name(scope).map(Self::Sql),
            "exec" => argv(scope).map(Self::Exec),
            "model" if scope.is_empty() => Ok(Self::Model),
            _ => Err(suggestion(kind)),
        }
        .map_err(|fix| CapabilityError::new(spelling, fix))
    }
}

impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spelling = match self {
            Self::Read(path) => format!("read:{}", spell_path(&path.to_string_lossy())),
            Self::Write(path) => format!("write:{}", spell_path(&path.to_string_lossy())),
            Self::Commit(path) => format!("commit:{}", spell_path(&path.to_string_lossy())),
            Self::Net(rule) => format!("net:{rule}"),
            Self::Secret(name) => format!("secret:{name}"),
            Self::Env(name) => format!("env:{name}"),
            Self::Sql(name) => format!("sql:{name}"),
            Self::Exec(argv) => {
                let words: Vec<_> = argv.iter().map(|word| spell_word(word)).collect();
                format!("exec:{}", words.join(" "))
            }
            Self::Model => "model".into(),
        };
        f.pad(&spelling)
    }
}

fn suggestion(kind: &str) -> &'static str {
    match kind.to_ascii_lowercase().as_str() {
        "read" | "write" | "fs" | "file" | "files" | "dir" | "path" => {
            "did you mean read:PATH or write:PATH?"
        }
        "net" | "http" | "https" | "tcp" | "network" | "url" | "host" => {
            "did you mean net:HOST, as in net:api.github.com or net:http://localhost:3000?"
        }
        "secrets" | "token" => "did you mean secret:NAME?",
        "db" | "database" => "did you mean sql:DATABASE?",
        "run" | "cmd" | "command" | "shell" | "process" => "did you mean exec:COMMAND?",
        "model" | "llm" => "did you mean `model`, with nothing after it?",
        _ => SPELLINGS,
    }
}

/// The argument that `{name}` stands for.
pub(crate) fn placeholder(text: &str) -> Option<&str> {
    let name = text.strip_prefix('{')?.strip_suffix('}')?;
    (!name.is_empty() && !name.contains(|c: char| c.is_control() || "{}".contains(c)))
        .then_some(name)
}

pub(crate) fn name(text: &str) -> Result<String, &'static str> {
    let is_plain = |c: char| c.is_alphanumeric() || "_-.".contains(c);
    if text.is_empty() || !text.chars().all(is_plain) {
        return Err("give one name, made of letters, digits, `_`, `-` and `.`");
    }
    Ok(text.into())
}

fn path(text: &str) -> Result<PathBuf, &'static str> {
    let path = if text.starts_with('"') {
        serde_json::from_str(text).map_err(|_| "a quoted path must be one JSON string")?
    } else if text.contains('*') {
        // Taken literally, `read:*.pem` would be a deny rule that denies nothing.
        return Err("paths take no wildcards; name a directory to mean everything under it");
    } else {
        text.to_owned()
    };
    if path.is_empty() {
        return Err("give a path after the colon; `.` is the workspace");
    }
    Ok(path.into())
}

fn argv(mut text: &str) -> Result<Vec<String>, &'static str> {
    const QUOTING: &str = "put a word that has spaces, quotes or a literal `*` in double quotes; \
                           a command needs no wildcard, because it is matched as a prefix";
    let mut argv = Vec::new();
    while !text.is_empty() {
        let end = if text.starts_with('"') {
            let mut strings = serde_json::Deserializer::from_str(text).into_iter::<String>();
            argv.push(strings.next().and_then(Result::ok).ok_or(QUOTING)?);
            strings.byte_offset()
        } else {
            let word = text.split(char::is_whitespace).next().unwrap_or(text);
            if word.contains(['"', '\'', '*']) {
                return Err(QUOTING);
            }
            argv.push(word.into());
            word.len()
        };
        text = text[end..].trim_start();
    }
    if argv.is_empty() {
        return Err("give a command after the colon, as in exec:cargo test");
    }
    Ok(argv)
}

fn needs_quotes(c: char) -> bool {
    c.is_control() || "\"*{".contains(c)
}

fn spell_path(path: &str) -> String {
    quoted_if(path.trim() != path || path.contains(needs_quotes), path)
}

fn spell_word(word: &str) -> String {
    let splits = |c: char| c.is_whitespace() || c == '\'' || needs_quotes(c);
    quoted_if(word.is_empty() || word.contains(splits), word)
}

fn quoted_if(quote: bool, text: &str) -> String {
    if quote {
        Value::from(text).to_string()
    } else {
        text.into()
    }
}
