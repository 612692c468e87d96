//! Capabilities, and how one relates to another.

use std::path::{Component, Path, PathBuf};

use crate::{NetRule, Places};

/// One thing that a plugin may be allowed to do.
///
/// A capability has one text form, which manifests, flags, config, prompts and the audit log share.
/// `FromStr`, `Display` and serde all use that form. A path or a command's argument that could be
/// misread is written as a JSON string: `exec:git commit -m "two words"`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Capability {
    /// `read:docs`: reading a file, or everything under a directory.
    Read(PathBuf),
    /// `write:docs`: reading, plus staged writes.
    Write(PathBuf),
    /// `commit:docs`: having staged changes there committed without a question. No manifest can
    /// request this.
    Commit(PathBuf),
    /// `net:api.github.com`: outgoing HTTP or TCP.
    Net(NetRule),
    /// `secret:GITHUB_TOKEN`: having the host add a secret to requests.
    Secret(String),
    /// `env:NAME`: seeing one environment variable.
    Env(String),
    /// `sql:app`: read-only queries on a configured database.
    Sql(String),
    /// `exec:cargo test`: native commands that start with these arguments.
    Exec(Vec<String>),
    /// `model`: the configured language model.
    Model,
}

/// A [`Capability`] without its scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// `read:`
    Read,
    /// `write:`
    Write,
    /// `commit:`
    Commit,
    /// `net:`
    Net,
    /// `secret:`
    Secret,
    /// `env:`
    Env,
    /// `sql:`
    Sql,
    /// `exec:`
    Exec,
    /// `model`
    Model,
}

impl Kind {
    /// Whether a call with this kind of access can change anything outside itself.
    pub fn has_effects(self) -> bool {
        !matches!(self, Self::Read | Self::Env | Self::Sql)
    }
}

impl Capability {
    /// What sort of access this is.
    pub fn kind(&self) -> Kind {
        match self {
            Self::Read(_) => Kind::Read,
            Self::Write(_) => Kind::Write,
            Self::Commit(_) => Kind::Commit,
            Self::Net(_) => Kind::Net,
            Self::Secret(_) => Kind::Secret,
            Self::Env(_) => Kind::Env,
            Self::Sql(_) => Kind::Sql,
            Self::Exec(_) => Kind::Exec,
            Self::Model => Kind::Model,
        }
    }

    /// This capability with its path made absolute and free of `.`, `..` and `~`, or `None` if
    /// that takes a workspace or a home directory that `places` lacks.
    pub fn anchored(&self, places: &Places) -> Option<Self> {
        match self {
            Self::Read(path) => places.anchor(path).map(Self::Read),
            Self::Write(path) => places.anchor(path).map(Self::Write),
            Self::Commit(path) => places.anchor(path).map(Self::Commit),
            other => Some(other.clone()),
        }
    }

    /// The short form to show a person: the inverse of [`Self::anchored`].
    pub fn relative(&self, places: &Places) -> Self {
        match self {
            Self::Read(path) => Self::Read(places.shorten(path)),
            Self::Write(path) => Self::Write(places.shorten(path)),
            Self::Commit(path) => Self::Commit(places.shorten(path)),
            other => other.clone(),
        }
    }

    /// Whether this capability allows everything that `other` allows. Both must be anchored.
    pub fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Read(outer) | Self::Write(outer), Self::Read(inner))
            | (Self::Write(outer), Self::Write(inner))
            | (Self::Commit(outer), Self::Commit(inner)) => contains(outer, inner),
            (Self::Net(outer), Self::Net(inner)) => outer.covers(inner),
            (Self::Exec(prefix), Self::Exec(argv)) => argv.starts_with(prefix),
            _ => self == other,
        }
    }

    /// Whether this capability, as a deny rule, forbids all of `wanted`. Both must be anchored.
    ///
    /// Denying reads denies writes too, but not the other way round. Denying a host with no port
    /// or `http://` denies every way to reach that host, and `net:*` denies the whole network.
    pub fn forbids(&self, wanted: &Self) -> bool {
        match (self, wanted) {
            (Self::Read(denied), Self::Read(path) | Self::Write(path))
            | (Self::Write(denied), Self::Write(path)) => path.starts_with(denied),
            (Self::Write(_), Self::Read(_)) => false,
            (Self::Net(denied), Self::Net(rule)) => denied.forbids(rule),
            _ => self.covers(wanted),
        }
    }

    /// The wider scope that a lasting answer may take: the parent directory, the whole origin, or
    /// the program with its subcommand. Anything else has no wider scope and stays as it is.
    pub fn widened(&self) -> Self {
        match self {
            Self::Read(path) => Self::Read(parent(path)),
            Self::Write(path) => Self::Write(parent(path)),
            Self::Net(rule) => Self::Net(rule.whole_origin()),
            Self::Exec(argv) => {
                let has_subcommand = argv.get(1).is_some_and(|word| is_subcommand(word));
                let count = if has_subcommand { 2 } else { 1 };
                Self::Exec(argv.iter().take(count).cloned().collect())
            }
            other => other.clone(),
        }
    }

    /// The part of this capability that `grant` gives, if any.
    pub(crate) fn intersection(&self, grant: &Self) -> Option<Self> {
        match (self, grant) {
            (Self::Net(wanted), Self::Net(granted)) => wanted.intersection(granted).map(Self::Net),
            _ if grant.covers(self) => Some(self.clone()),
            _ if self.covers(grant) => Some(grant.clone()),
            (Self::Read(outer), Self::Write(inner)) | (Self::Write(inner), Self::Read(outer)) => {
                contains(outer, inner).then(|| Self::Read(inner.clone()))
            }
            _ => None,
        }
    }
}

/// Whether `inner` is `outer` or lies under it, with no `..` that could lead back out.
fn contains(outer: &Path, inner: &Path) -> bool {
    inner
        .strip_prefix(outer)
        .is_ok_and(|rest| rest.components().all(|part| part != Component::ParentDir))
}

/// The parent of `path`, or `path` itself if it has none.
fn parent(path: &Path) -> PathBuf {
    let parent = path.parent().filter(|parent| *parent != Path::new(""));
    parent.unwrap_or(path).into()
}

/// Tells `test` and `cherry-pick` from `-v` and `main.py`.
fn is_subcommand(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_lowercase())
        && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
}
