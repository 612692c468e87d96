//! What a manifest requests, and what a request means for one call's arguments.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde_json::Value;
use url::Url;

use crate::error::SyntaxError;
use crate::net::normalise_method;
use crate::spelling::{parse_name, placeholder, serde_as_spelling, split_kind};
use crate::{Capability, CapabilityError, Grant, Kind, NetRule, Places};

/// The most paths or URLs in one argument. A person must be able to read the list in a question.
const MAX_TARGETS: usize = 1000;

/// One entry of a tool's `capabilities`: a request and a ceiling, never a grant.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum CapabilityRequest {
    /// The same capability for every call.
    Fixed(Capability),
    /// `read:{path}`: the paths in this argument.
    Read(String),
    /// `write:{path}`: the paths in this argument.
    Write(String),
    /// `net:{url}`, `net:GET {url}` or `net:{method} {url}`.
    Net {
        /// Which method the requests may use.
        method: Method,
        /// The argument that holds the URLs.
        url: String,
    },
    /// `sql:{database}`: the database that this argument names.
    Sql(String),
    /// `exec:{command}`: the argv in this argument.
    Exec(String),
    /// `net:*`: may ask for any origin, one at a time.
    AnyOrigin,
    /// `secret:*`: whichever secrets the user allows.
    AnySecret,
}

/// The method of a [`CapabilityRequest::Net`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Method {
    /// Every method.
    Any,
    /// This method.
    Fixed(String),
    /// The method in this argument, or `GET` when it is absent.
    Argument(String),
}

/// A [`CapabilityRequest`] as it stands for one call, with its paths anchored.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Want {
    /// A capability that an argument names. The call needs all of it.
    Exact(Capability),
    /// A capability that the manifest names. The call may need only part of it.
    Fixed(Capability),
    /// Whichever HTTP origins are granted.
    AnyOrigin,
    /// Whichever secrets are granted.
    AnySecret,
    /// Whatever a person has granted, for a plugin with no manifest of its own. This never asks.
    Granted,
}

/// An argument whose value cannot scope a capability.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("argument `{argument}`: {problem}")]
pub struct FillError {
    argument: String,
    problem: ArgumentProblem,
}

/// What is wrong with an argument's value. Each message gives the fix.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
enum ArgumentProblem {
    #[error("expected a string or an array of strings")]
    NotStrings,
    #[error("remove the NUL character")]
    Nul,
    #[error("give at most {MAX_TARGETS} in one call")]
    TooManyTargets,
    #[error(
        "the path is relative and there is no workspace; give an absolute path, or start Toolpen \
         with --workspace DIR"
    )]
    NoWorkspace,
    #[error("expected a full URL, such as https://example.org/ ({0})")]
    InvalidUrl(url::ParseError),
    #[error("expected an HTTP method, such as GET or POST")]
    InvalidMethod,
    #[error("start with the program to run")]
    NoProgram,
    #[error(transparent)]
    Syntax(#[from] SyntaxError),
}

impl CapabilityRequest {
    /// What sort of access this requests.
    pub fn kind(&self) -> Kind {
        match self {
            Self::Fixed(capability) => capability.kind(),
            Self::Read(_) => Kind::Read,
            Self::Write(_) => Kind::Write,
            Self::Net { .. } | Self::AnyOrigin => Kind::Net,
            Self::Sql(_) => Kind::Sql,
            Self::Exec(_) => Kind::Exec,
            Self::AnySecret => Kind::Secret,
        }
    }

    /// What a call with these arguments wants.
    ///
    /// Arguments are literals: `~` and `*` in them mean nothing. An absent argument wants nothing,
    /// and neither does a fixed path whose workspace or home directory is absent.
    pub fn fill(&self, arguments: &Value, places: &Places) -> Result<Vec<Want>, FillError> {
        match self {
            Self::Fixed(fixed) => Ok(Vec::from_iter(fixed.anchored(places).map(Want::Fixed))),
            Self::Read(name) => exact_wants(arguments, name, |path| {
                Ok(Capability::Read(anchor_argument(path, places)?))
            }),
            Self::Write(name) => exact_wants(arguments, name, |path| {
                Ok(Capability::Write(anchor_argument(path, places)?))
            }),
            Self::Net { method, url } => {
                let method = method.fill(arguments)?;
                exact_wants(arguments, url, |url| {
                    let url = Url::parse(url).map_err(ArgumentProblem::InvalidUrl)?;
                    Ok(Capability::Net(NetRule::literal(method.as_deref(), &url)?))
                })
            }
            Self::Sql(name) => exact_wants(arguments, name, |database| {
                Ok(Capability::Sql(parse_name(database)?))
            }),
            Self::Exec(name) if arguments[name].is_null() => Ok(Vec::new()),
            Self::Exec(name) => {
                let argv = strings(arguments, name)?;
                if argv.first().is_none_or(|program| program.is_empty()) {
                    return Err(FillError::new(name, ArgumentProblem::NoProgram));
                }

                let argv = argv.into_iter().map(String::from).collect();
                Ok(vec![Want::Exact(Capability::Exec(argv))])
            }
            Self::AnyOrigin => Ok(vec![Want::AnyOrigin]),
            Self::AnySecret => Ok(vec![Want::AnySecret]),
        }
    }

    /// The names of the arguments that this request reads.
    pub(crate) fn arguments(&self) -> Vec<&str> {
        match self {
            Self::Read(name) | Self::Write(name) | Self::Sql(name) | Self::Exec(name) => vec![name],
            Self::Net {
                method: Method::Argument(method),
                url,
            } => vec![method, url],
            Self::Net { url, .. } => vec![url],
            Self::Fixed(_) | Self::AnyOrigin | Self::AnySecret => Vec::new(),
        }
    }
}

impl Method {
    fn fill(&self, arguments: &Value) -> Result<Option<String>, FillError> {
        match self {
            Self::Any => Ok(None),
            Self::Fixed(method) => Ok(Some(method.clone())),
            Self::Argument(name) if arguments[name].is_null() => Ok(Some("GET".into())),
            Self::Argument(name) => normalise_method(arguments[name].as_str().unwrap_or_default())
                .map(Some)
                .map_err(|_| FillError::new(name, ArgumentProblem::InvalidMethod)),
        }
    }
}

impl Want {
    /// Whether `grants` serve this want so fully that no further grant could change the call.
    pub fn is_settled_by(&self, grants: &[Grant]) -> bool {
        let (Self::Exact(wanted) | Self::Fixed(wanted)) = self else {
            return false;
        };

        // A `commit:` grant bears on whatever is written, and a `private` one on any request.
        !matches!(wanted.kind(), Kind::Write | Kind::Net)
            && grants.iter().any(|grant| grant.capability.covers(wanted))
    }

    /// Whether `capability` is under this ceiling, so that the call may ask for it.
    ///
    /// Only a person, and not the manifest, decides whether a host may have a private address.
    pub fn covers(&self, capability: &Capability) -> bool {
        match (self, capability) {
            (Self::Exact(own) | Self::Fixed(own), Capability::Net(rule)) => {
                own.covers(&Capability::Net(rule.clone().with_private(false)))
            }
            (Self::Exact(own) | Self::Fixed(own), _) => own.covers(capability),
            (Self::AnyOrigin, Capability::Net(rule)) => rule.is_http(),
            (Self::AnySecret, Capability::Secret(_)) => true,
            (Self::AnyOrigin | Self::AnySecret | Self::Granted, _) => false,
        }
    }
}

impl FillError {
    fn new(argument: &str, problem: ArgumentProblem) -> Self {
        Self {
            argument: argument.into(),
            problem,
        }
    }
}

/// The strings in the argument `name`, which may be one string, an array of strings or absent.
fn strings<'a>(arguments: &'a Value, name: &str) -> Result<Vec<&'a str>, FillError> {
    let values = match &arguments[name] {
        Value::Null => &[],
        Value::Array(values) => values.as_slice(),
        value => std::slice::from_ref(value),
    };

    let string = |value: &'a Value| match value.as_str() {
        Some(text) if text.contains('\0') => Err(FillError::new(name, ArgumentProblem::Nul)),
        Some(text) => Ok(text),
        None => Err(FillError::new(name, ArgumentProblem::NotStrings)),
    };
    values.iter().map(string).collect()
}

/// One exact want for each string in the argument `name`.
fn exact_wants(
    arguments: &Value,
    name: &str,
    capability: impl Fn(&str) -> Result<Capability, ArgumentProblem>,
) -> Result<Vec<Want>, FillError> {
    let targets = strings(arguments, name)?;
    if targets.len() > MAX_TARGETS {
        return Err(FillError::new(name, ArgumentProblem::TooManyTargets));
    }

    targets
        .into_iter()
        .map(|target| capability(target).map(Want::Exact))
        .collect::<Result<_, _>>()
        .map_err(|problem| FillError::new(name, problem))
}

fn anchor_argument(path: &str, places: &Places) -> Result<PathBuf, ArgumentProblem> {
    places
        .anchor_literal(Path::new(path))
        .ok_or(ArgumentProblem::NoWorkspace)
}

serde_as_spelling!(CapabilityRequest);

impl FromStr for CapabilityRequest {
    type Err = CapabilityError;

    fn from_str(spelling: &str) -> Result<Self, CapabilityError> {
        let invalid = |cause| CapabilityError::new(spelling, cause);
        let (kind, scope) = split_kind(spelling);

        if kind == "net"
            && let Some((method, url)) = scope.split_once(' ')
            && let Some(url) = placeholder(url.trim_start())
        {
            let method = match placeholder(method) {
                Some(name) => Method::Argument(name.into()),
                None => Method::Fixed(normalise_method(method).map_err(invalid)?),
            };
            return Ok(Self::Net {
                method,
                url: url.into(),
            });
        }

        match (kind, placeholder(scope).map(String::from)) {
            ("read", Some(name)) => Ok(Self::Read(name)),
            ("write", Some(name)) => Ok(Self::Write(name)),
            ("commit", _) => Err(invalid(SyntaxError::CommitInManifest)),
            ("net", Some(url)) => Ok(Self::Net {
                method: Method::Any,
                url,
            }),
            ("sql", Some(name)) => Ok(Self::Sql(name)),
            ("exec", Some(name)) => Ok(Self::Exec(name)),
            ("net", None) if scope == "*" => Ok(Self::AnyOrigin),
            ("secret", None) if scope == "*" => Ok(Self::AnySecret),
            _ if scope.contains('{') && !scope.contains('"') => {
                Err(invalid(SyntaxError::PartialPlaceholder))
            }
            _ => spelling.parse().map(Self::Fixed),
        }
    }
}

impl fmt::Display for CapabilityRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(capability) => capability.fmt(f),
            Self::Read(name) => write!(f, "read:{{{name}}}"),
            Self::Write(name) => write!(f, "write:{{{name}}}"),
            Self::Net { method, url } => match method {
                Method::Any => write!(f, "net:{{{url}}}"),
                Method::Fixed(method) => write!(f, "net:{method} {{{url}}}"),
                Method::Argument(method) => write!(f, "net:{{{method}}} {{{url}}}"),
            },
            Self::Sql(name) => write!(f, "sql:{{{name}}}"),
            Self::Exec(name) => write!(f, "exec:{{{name}}}"),
            Self::AnyOrigin => f.write_str("net:*"),
            Self::AnySecret => f.write_str("secret:*"),
        }
    }
}
