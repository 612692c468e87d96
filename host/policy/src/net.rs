//! Network rules: the scope of a `net:` capability.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

use url::{Host, Url};

use crate::address::{
    has_disguised_dot_dot, is_local, is_localhost, normalise_host, normalise_path, path_below,
};
use crate::error::{CapabilityError, SyntaxError};

/// Where a plugin may connect: `[METHOD] [scheme://]host[:port][/path] [private]`.
///
/// A rule parses from and displays as the text after `net:`. Equal rules have one spelling.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NetRule {
    method: Option<String>,
    /// The scheme and port. This is `None` only in a bare `*`, which means HTTP or HTTPS on
    /// any port.
    service: Option<(Scheme, u16)>,
    hosts: HostPattern,
    path: String,
    private: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Scheme {
    Http,
    Https,
    Tcp,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum HostPattern {
    Any,
    /// The subdomains of a name, at any depth, but not the name itself.
    Subdomains(String),
    Exact(Host),
}

const HTTPS: Option<(Scheme, u16)> = Some((Scheme::Https, 443));

impl NetRule {
    /// `net:*`.
    pub(crate) const ANY: Self = Self {
        method: None,
        service: None,
        hosts: HostPattern::Any,
        path: String::new(),
        private: false,
    };

    /// The rule for exactly this request. Nothing in `url` is a wildcard, and its query plays no
    /// part. A URL with a user name or password is refused.
    pub fn for_url(method: Option<&str>, url: &Url) -> Result<Self, CapabilityError> {
        Self::literal(method, url).map_err(|cause| {
            // Errors are logged, so this one leaves out the credentials and the query.
            let host = url.host_str().unwrap_or_default();
            CapabilityError::new(&format!("net:{}://{host}", url.scheme()), cause)
        })
    }

    /// Whether the rule reaches private, loopback and link-local addresses. It does if it names
    /// such an address or ends in `private`.
    pub fn allows_private(&self) -> bool {
        self.private || self.hosts.is_local()
    }

    /// The port of a `tcp://` rule, and `None` for a rule about HTTP.
    pub fn tcp_port(&self) -> Option<u16> {
        match self.service {
            Some((Scheme::Tcp, port)) => Some(port),
            _ => None,
        }
    }

    /// The addresses that this rule, as a deny rule, forbids to `wanted`, whichever name resolves
    /// to them.
    pub fn forbidden_addresses(&self, wanted: &Self) -> Vec<IpAddr> {
        let at_denied_host = Self {
            hosts: self.hosts.clone(),
            ..wanted.clone()
        };
        if !self.forbids(&at_denied_host) {
            return Vec::new();
        }

        match &self.hosts {
            HostPattern::Exact(Host::Ipv4(address)) => vec![(*address).into()],
            HostPattern::Exact(Host::Ipv6(address)) => vec![(*address).into()],
            HostPattern::Exact(Host::Domain(name)) if name == "localhost" => {
                vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]
            }
            _ => Vec::new(),
        }
    }

    /// Like [`Self::for_url`], with an error that does not quote the URL.
    pub(crate) fn literal(method: Option<&str>, url: &Url) -> Result<Self, SyntaxError> {
        let scheme = match url.scheme() {
            "http" => Scheme::Http,
            "https" => Scheme::Https,
            "tcp" => Scheme::Tcp,
            _ => return Err(SyntaxError::UnsupportedScheme),
        };
        if !url.username().is_empty() || url.password().is_some() {
            return Err(SyntaxError::Credentials);
        }

        let port = url
            .port_or_known_default()
            .ok_or(SyntaxError::MissingPort)?;
        let path = normalise_path(url.path());
        if scheme == Scheme::Tcp && (method.is_some() || !path.is_empty()) {
            return Err(SyntaxError::TcpWithMethodOrPath);
        }

        Ok(Self {
            method: method.map(normalise_method).transpose()?,
            service: Some((scheme, port)),
            hosts: HostPattern::Exact(normalise_host(url.host_str().unwrap_or_default())?),
            path,
            private: false,
        })
    }

    fn parse(text: &str) -> Result<Self, SyntaxError> {
        let (method, target, private) = match *text.split_whitespace().collect::<Vec<_>>() {
            [target] => (None, target, false),
            [target, "private"] => (None, target, true),
            [method, target] => (Some(method), target, false),
            [method, target, "private"] => (Some(method), target, true),
            _ => return Err(SyntaxError::MalformedNetRule),
        };

        let rule = if target == "*" {
            Self {
                method: method.map(normalise_method).transpose()?,
                ..Self::ANY
            }
        } else {
            Self::parse_target(method, target)?
        };
        Ok(rule.with_private(private))
    }

    /// Parses `[scheme://]host[:port][/path]`, where the host may start with a wildcard.
    fn parse_target(method: Option<&str>, target: &str) -> Result<Self, SyntaxError> {
        if target.contains(['?', '#']) {
            return Err(SyntaxError::QueryOrFragment);
        }

        let (scheme, rest) = target.split_once("://").unwrap_or(("https", target));
        let has_wildcard = rest.starts_with('*');
        let rest = rest.strip_prefix('*').unwrap_or(rest);
        if rest.contains('*') || (has_wildcard && rest.starts_with(|c| !".:/".contains(c))) {
            return Err(SyntaxError::MisplacedWildcard);
        }

        // A stand-in label lets the URL parser normalise what follows the wildcard.
        let label = if has_wildcard { "any" } else { "" };
        let url = Url::parse(&format!("{scheme}://{label}{rest}"))
            .map_err(|_| SyntaxError::InvalidUrl)?;
        let mut rule = Self::literal(method, &url)?;

        if has_wildcard && let HostPattern::Exact(Host::Domain(name)) = &rule.hosts {
            rule.hosts = match name.split_once('.') {
                Some((_, parent)) => HostPattern::Subdomains(parent.into()),
                None => HostPattern::Any,
            };
        }
        Ok(rule)
    }

    /// The same rule with or without the word `private`. A rule that names a local host never
    /// carries the word, because it does not need it.
    #[must_use]
    pub fn with_private(mut self, private: bool) -> Self {
        self.private =
            private && !matches!(&self.hosts, HostPattern::Exact(host) if is_local(host));
        self
    }

    pub(crate) fn whole_origin(&self) -> Self {
        Self {
            method: None,
            path: String::new(),
            ..self.clone()
        }
    }

    pub(crate) fn is_http(&self) -> bool {
        self.tcp_port().is_none()
    }

    pub(crate) fn covers(&self, other: &Self) -> bool {
        // A rule reaches a private address only by saying `private` or by naming that very host.
        let names_same_host = self.hosts == other.hosts && !other.private;
        let covers_private = self.private || names_same_host || !other.allows_private();

        covers_private
            && self.covers_method(other)
            && self.covers_service(other)
            && self.hosts.contains(&other.hosts)
            && self.covers_path(other)
    }

    pub(crate) fn forbids(&self, wanted: &Self) -> bool {
        // Whoever denies `example.org` does not mean to leave `http://example.org` open.
        let any_service = self.service.is_none() || self.service == HTTPS;

        (any_service || self.service == wanted.service)
            && self.covers_method(wanted)
            && self.hosts.contains(&wanted.hosts)
            && path_below(&self.path, &wanted.path).is_some()
    }

    /// The requests that both this rule and `grant` match. The result is private if `grant` is.
    pub(crate) fn intersection(&self, grant: &Self) -> Option<Self> {
        let narrower = |covers: fn(&Self, &Self) -> bool| {
            if covers(grant, self) {
                Some(self)
            } else if covers(self, grant) {
                Some(grant)
            } else {
                None
            }
        };

        let shared = Self {
            method: narrower(Self::covers_method)?.method.clone(),
            service: narrower(Self::covers_service)?.service,
            hosts: narrower(|a, b| a.hosts.contains(&b.hosts))?.hosts.clone(),
            path: narrower(Self::covers_path)?.path.clone(),
            private: false,
        };

        if !self.covers(&shared) || !grant.covers(&shared) {
            return None;
        }
        Some(shared.with_private(grant.private))
    }

    fn covers_method(&self, other: &Self) -> bool {
        self.method.is_none() || self.method == other.method
    }

    fn covers_service(&self, other: &Self) -> bool {
        self.service == other.service || (self.service.is_none() && other.is_http())
    }

    fn covers_path(&self, other: &Self) -> bool {
        self.path.is_empty()
            || path_below(&self.path, &other.path).is_some_and(|rest| !has_disguised_dot_dot(rest))
    }
}

impl HostPattern {
    fn contains(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Any, _) => true,
            _ if self == other => true,
            (
                Self::Subdomains(parent),
                Self::Subdomains(name) | Self::Exact(Host::Domain(name)),
            ) => name
                .strip_suffix(parent.as_str())
                .is_some_and(|labels| labels.ends_with('.')),
            _ => false,
        }
    }

    fn is_local(&self) -> bool {
        match self {
            Self::Any => false,
            Self::Subdomains(parent) => is_localhost(parent),
            Self::Exact(host) => is_local(host),
        }
    }
}

pub(crate) fn normalise_method(method: &str) -> Result<String, SyntaxError> {
    let is_word = method.chars().all(|c| c.is_ascii_alphabetic() || c == '-');
    if is_word && (1..=32).contains(&method.len()) {
        Ok(method.to_ascii_uppercase())
    } else {
        Err(SyntaxError::InvalidMethod)
    }
}

impl FromStr for NetRule {
    type Err = CapabilityError;

    fn from_str(text: &str) -> Result<Self, CapabilityError> {
        Self::parse(text).map_err(|cause| CapabilityError::new(&format!("net:{text}"), cause))
    }
}

impl fmt::Display for NetRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(method) = &self.method {
            write!(f, "{method} ")?;
        }

        // The scheme is left out where the host alone would parse back to the same rule.
        let omit_scheme = match &self.hosts {
            HostPattern::Any => false,
            // `GET private` would read as the host `get`.
            HostPattern::Exact(Host::Domain(name)) if name == "private" => false,
            _ => self.service == HTTPS && self.path.is_empty(),
        };
        match self.service {
            Some((Scheme::Http, _)) => f.write_str("http://")?,
            Some((Scheme::Https, _)) if !omit_scheme => f.write_str("https://")?,
            Some((Scheme::Tcp, _)) => f.write_str("tcp://")?,
            _ => {}
        }

        match &self.hosts {
            HostPattern::Any => f.write_str("*")?,
            HostPattern::Subdomains(parent) => write!(f, "*.{parent}")?,
            HostPattern::Exact(host) => write!(f, "{host}")?,
        }
        match self.service {
            None | Some((Scheme::Http, 80) | (Scheme::Https, 443)) => {}
            Some((_, port)) => write!(f, ":{port}")?,
        }

        f.write_str(&self.path)?;
        f.write_str(if self.private { " private" } else { "" })
    }
}
