//! The hosts and paths of network rules, each in one normal form.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use percent_encoding::{percent_decode_str, percent_encode_byte};
use url::Host;

use crate::error::SyntaxError;

/// Parses a host so that every spelling of it compares equal.
pub(crate) fn normalise_host(text: &str) -> Result<Host, SyntaxError> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    let is_label = |label: &str| !label.is_empty() && label.chars().all(is_plain);

    match Host::parse(text).map_err(|_| SyntaxError::InvalidHost)? {
        Host::Domain(name) => {
            let name = without_root_dot(&name);
            if !name.split('.').all(is_label) {
                return Err(SyntaxError::InvalidHost);
            }
            Ok(Host::Domain(name.into()))
        }
        Host::Ipv6(ip) => Ok(ip.to_ipv4_mapped().map_or(Host::Ipv6(ip), Host::Ipv4)),
        ipv4 => Ok(ipv4),
    }
}

fn without_root_dot(name: &str) -> &str {
    name.strip_suffix('.').unwrap_or(name)
}

/// Whether the host is known, without a lookup, not to be on the public internet.
pub(crate) fn is_local(host: &Host) -> bool {
    match host {
        Host::Domain(name) => is_localhost(name),
        Host::Ipv4(ip) => !is_public_v4(*ip),
        Host::Ipv6(ip) => !is_public_v6(*ip),
    }
}

/// Whether the address is on the public internet. An IPv4-mapped or NAT64 address is judged by the
/// IPv4 address inside it.
pub fn is_public(ip: IpAddr) -> bool {
    match ip {
        IpAddr::V4(ip) => is_public_v4(ip),
        IpAddr::V6(ip) => is_public_v6(ip),
    }
}

/// Whether the host is this machine by its spelling alone: `localhost`, a name under it, or a
/// loopback address, IPv4-mapped or not.
pub fn is_loopback<S: AsRef<str>>(host: &Host<S>) -> bool {
    match host {
        Host::Domain(name) => is_localhost(without_root_dot(name.as_ref())),
        Host::Ipv4(ip) => ip.is_loopback(),
        Host::Ipv6(ip) => ip.to_canonical().is_loopback(),
    }
}

pub(crate) fn is_localhost(name: &str) -> bool {
    name == "localhost" || name.ends_with(".localhost")
}

fn is_public_v4(ip: Ipv4Addr) -> bool {
    // The standard library has no stable test for these ranges: "this network", multicast and
    // above, carrier NAT, protocol assignments and benchmarking.
    let reserved = matches!(
        ip.octets(),
        [0 | 224.., ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18 | 19, ..]
    );

    !(reserved
        || ip.is_private()
        || ip.is_loopback()
        || ip.is_link_local()
        || ip.is_documentation())
}

fn is_public_v6(ip: Ipv6Addr) -> bool {
    match ip.segments() {
        // IPv4-mapped and NAT64 addresses lead to the IPv4 address in their last 32 bits.
        [0, 0, 0, 0, 0, 0xffff, ..] | [0x64, 0xff9b, 0, 0, 0, 0, ..] => {
            is_public_v4((ip.to_bits() as u32).into())
        }
        // Teredo and 6to4 can wrap a private IPv4 address; the other ranges are for documentation.
        [0x2001, ..0x200 | 0xdb8, ..] | [0x2002 | 0x3fff, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

/// A URL's path with one spelling per character, no empty segments and no final slash, so that
/// `//%61dmin/` cannot slip past a rule about `/admin`. The root is the empty string.
pub(crate) fn normalise_path(path: &str) -> String {
    let mut normalised = String::with_capacity(path.len());
    for segment in path.split('/').filter(|segment| !segment.is_empty()) {
        normalised.push('/');
        for byte in percent_decode_str(segment) {
            if byte.is_ascii_alphanumeric() || b"-._~!$&'()+,;=:@".contains(&byte) {
                normalised.push(byte.into());
            } else {
                normalised.push_str(percent_encode_byte(byte));
            }
        }
    }
    normalised
}

/// The part of `path` below `prefix`, if `path` lies there. Both must be normalised.
pub(crate) fn path_below<'a>(prefix: &str, path: &'a str) -> Option<&'a str> {
    path.strip_prefix(prefix)
        .filter(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Whether a server that decodes slashes or drops `;` parameters would find a `..` in the path.
pub(crate) fn has_disguised_dot_dot(path: &str) -> bool {
    let disguises = ["..%2F", "..%5C", "%2F..", "%5C..", "..;"];
    disguises.iter().any(|disguise| path.contains(disguise))
}
