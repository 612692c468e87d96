//! Network rules: the scope of a `net:` capability.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

use url::{Host, Url};

use crate::CapabilityError;
use crate::address::{is_local, is_localhost, may_climb, normal_host, normal_path, path_below};

/// Where a plugin may connect: `[METHOD] [scheme://]host[:port][/path] [private]`.
///
/// It parses from and displays as the text after `net:`. Equal rules have one spelling.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NetRule {
    method: Option<String>,
    /// `None` only in a bare `*`, which means HTTP or HTTPS on any port.
    service: Option<(Scheme, u16)>,
    hosts: Hosts,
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
enum Hosts {
    Any,
    /// The subdomains of a name, at any depth, but not the name itself.
    Under(String),
    One(Host),
}

const HTTPS: Option<(Scheme, u16)> = Some((Scheme::Https, 443));

impl NetRule {
    /// `net:*`.
    pub(crate) const ANY: Self = Self {
        method: None,
        service: None,
        hosts: Hosts::Any,
        path: String::new(),
        private: false,
    };

    /// The rule for exactly this request. Nothing in `url` is a wildcard, and its query plays no
    /// part. A URL with a user name or password is refused.
    pub fn for_url(method: Option<&str>, url: &Url) -> Result<Self, CapabilityError> {
        Self::literal(method, url).map_err(|fix| {
            // Errors are logged, so this one leaves out the credentials and the query.
            let host = url.host_str().unwrap_or_default();
            CapabilityError::new(&format!("net:{}://{host}", url.scheme()), fix)
        })
    }

    /// Whether the rule reaches private, loopback and link-local addresses: it either names one or
    /// ends in `private`.
    pub fn allows_private(&self) -> bool {
        self.private || self.hosts.are_local()
    }

    /// The port of a `tcp://` rule, and `None` for a rule about HTTP.
    pub fn tcp_port(&self) -> Option<u16> {
        self.service
            .and_then(|(scheme, port)| (scheme == Scheme::Tcp).then_some(port))
    }

    /// The addresses that this rule, as a deny rule, keeps `wanted` away from, whatever name leads to them.
    pub fn forbidden_addresses(&self, wanted: &Self) -> Vec<IpAddr> {
        match &self.hosts {
            _ if !self.forbids(&Self {
                hosts: self.hosts.clone(),
                ..wanted.clone()
            }) =>
            {
                Vec::new()
            }
            Hosts::One(Host::Ipv4(address)) => vec![(*address).into()],
            Hosts::One(Host::Ipv6(address)) => vec![(*address).into()],
            Hosts::One(Host::Domain(name)) if name == "localhost" => {
                vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]
            }
            _ => Vec::new(),
        }
    }

    fn literal(method: Option<&str>, url: &Url) -> Result<Self, &'static str> {
        let scheme = match url.scheme() {
            "http" => Scheme::Http,
            "https" => Scheme::Https,
            "tcp" => Scheme::Tcp,
            _ => return Err("the scheme must be http, https or tcp"),
        };
        if !url.username().is_empty() || url.password().is_some() {
            return Err("leave out the user name and password; send credentials as a secret");
        }
        let port = url.port_or_known_default();
        let port = port.ok_or("give the port, as in tcp://cache.internal:6379")?;
        let path = normal_path(url.path());
        if scheme == Scheme::Tcp && (method.is_some() || !path.is_empty()) {
            return Err("tcp takes no method and no path");
        }
        Ok(Self {
            method: method.map(normal_method).transpose()?,
            service: Some((scheme, port)),
            hosts: Hosts::One(normal_host(url.host_str().unwrap_or_default())?),
            path,
            private: false,
        })
    }

    fn parse(text: &str) -> Result<Self, &'static str> {
        let (method, target, private) = match *text.split_whitespace().collect::<Vec<_>>() {
            [target] => (None, target, false),
            [target, "private"] => (None, target, true),
            [method, target] => (Some(method), target, false),
            [method, target, "private"] => (Some(method), target, true),
            _ => return Err("write net:[METHOD] HOST [private], as in net:GET api.github.com"),
        };
        if target == "*" {
            let method = method.map(normal_method).transpose()?;
            return Ok(Self {
                method,
                ..Self::ANY
            }
            .with_private(private));
        }
        if target.contains(['?', '#']) {
            return Err("leave out the query and the fragment; a rule ends at the path");
        }
        let (scheme, rest) = target.split_once("://").unwrap_or(("https", target));
        let (wildcard, rest) = rest.strip_prefix('*').map_or((false, rest), |r| (true, r));
        if rest.contains('*') || (wildcard && rest.starts_with(|c| !".:/".contains(c))) {
            return Err("a wildcard is `*` or `*.example.org`; a path is a prefix and needs none");
        }
        // A stand-in label lets the URL parser normalise what follows the wildcard.
        let label = if wildcard { "any" } else { "" };
        let url = Url::parse(&format!("{scheme}://{label}{rest}"))
            .map_err(|_| "give a host and an optional port, as in net:http://localhost:3000")?;
        let mut rule = Self::literal(method, &url)?;
        if wildcard && let Hosts::One(Host::Domain(name)) = &rule.hosts {
            let parent = name.split_once('.');
            rule.hosts = parent.map_or(Hosts::Any, |(_, parent)| Hosts::Under(parent.into()));
        }
        Ok(rule.with_private(private))
    }

    /// The same rule with or without the word `private`. One that names a local host needs none, so
    /// it never carries one.
    #[must_use]
    pub fn with_private(mut self, private: bool) -> Self {
        self.private = private && !matches!(&self.hosts, Hosts::One(host) if is_local(host));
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
        !matches!(self.service, Some((Scheme::Tcp, _)))
    }

    pub(crate) fn covers(&self, other: &Self) -> bool {
        let names_it = self.hosts == other.hosts && !other.private;
        (self.private || names_it || !other.allows_private())
            && self.covers_method(other)
            && self.covers_service(other)
            && self.hosts.contain(&other.hosts)
            && self.covers_path(other)
    }

    pub(crate) fn forbids(&self, wanted: &Self) -> bool {
        // Whoever denies `example.org` does not mean to leave `http://example.org` open.
        let any_service = self.service.is_none() || self.service == HTTPS;
        (any_service || self.service == wanted.service)
            && self.covers_method(wanted)
            && self.hosts.contain(&wanted.hosts)
            && path_below(&self.path, &wanted.path).is_some()
    }

    /// The requests that both this rule and `grant` match, private if the grant is.
    pub(crate) fn given_by(&self, grant: &Self) -> Option<Self> {
        let narrower = |covers: fn(&Self, &Self) -> bool| {
            let own = covers(grant, self).then_some(self);
            own.or_else(|| covers(self, grant).then_some(grant))
        };
        let shared = Self {
            method: narrower(Self::covers_method)?.method.clone(),
            service: narrower(Self::covers_service)?.service,
            hosts: narrower(|a, b| a.hosts.contain(&b.hosts))?.hosts.clone(),
            path: narrower(Self::covers_path)?.path.clone(),
            private: false,
        };
        (self.covers(&shared) && grant.covers(&shared)).then(|| shared.with_private(grant.private))
    }

    fn covers_method(&self, other: &Self) -> bool {
        self.method.is_none() || self.method == other.method
    }

    fn covers_service(&self, other: &Self) -> bool {
        self.service == other.service || (self.service.is_none() && other.is_http())
    }

    fn covers_path(&self, other: &Self) -> bool {
        self.path.is_empty()
            || path_below(&self.path, &other.path).is_some_and(|rest| !may_climb(rest))
    }
}

impl Hosts {
    fn contain(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Any, _) => true,
            _ if self == other => true,
            (Self::Under(parent), Self::Under(name) | Self::One(Host::Domain(name))) => name
                .strip_suffix(parent.as_str())
                .is_some_and(|labels| labels.ends_with('.')),
            _ => false,
        }
    }

    fn are_local(&self) -> bool {
        match self {
            Self::Any => false,
            Self::Under(parent) => is_localhost(parent),
            Self::One(host) => is_local(host),
        }
    }
}

pub(crate) fn normal_method(method: &str) -> Result<String, &'static str> {
    let is_word = method.chars().all(|c| c.is_ascii_alphabetic() || c == '-');
    if is_word && (1..=32).contains(&method.len()) {
        Ok(method.to_ascii_uppercase())
    } else {
        Err("the method must be one word, such as GET or POST, before the host")
    }
}

impl FromStr for NetRule {
    type Err = CapabilityError;

    fn from_str(text: &str) -> Result<Self, CapabilityError> {
        Self::parse(text).map_err(|fix| CapabilityError::new(&format!("net:{text}"), fix))
    }
}

impl fmt::Display for NetRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(method) = &self.method {
            write!(f, "{method} ")?;
        }
        let plain_host = match &self.hosts {
            Hosts::Any => false,
            // `GET private` would read as the host `get`.
            Hosts::One(Host::Domain(name)) if name == "private" => false,
            _ => self.service == HTTPS && self.path.is_empty(),
        };
        match self.service {
            Some((Scheme::Http, _)) => f.write_str("http://")?,
            Some((Scheme::Https, _)) if !plain_host => f.write_str("https://")?,
            Some((Scheme::Tcp, _)) => f.write_str("tcp://")?,
            _ => {}
        }
        match &self.hosts {
            Hosts::Any => f.write_str("*")?,
            Hosts::Under(parent) => write!(f, "*.{parent}")?,
            Hosts::One(host) => write!(f, "{host}")?,
        }
        match self.service {
            None | Some((Scheme::Http, 80) | (Scheme::Https, 443)) => {}
            Some((_, port)) => write!(f, ":{port}")?,
        }
        f.write_str(&self.path)?;
        f.write_str(if self.private { " private" } else { "" })
    }
}
