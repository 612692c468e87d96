//! The hosts and paths of network rules, each in one normal form.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use url::Host;

/// Parses a host so that every spelling of it compares equal.
pub(crate) fn normal_host(text: &str) -> Result<Host, &'static str> {
    const INVALID: &str = "give a host name or an IP address; a wildcard is `*` or `*.example.org`";
    let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    let is_label = |label: &str| !label.is_empty() && label.chars().all(is_plain);
    match Host::parse(text).map_err(|_| INVALID)? {
        Host::Domain(name) => {
            let name = name.strip_suffix('.').unwrap_or(&name);
            let valid = name.split('.').all(is_label);
            valid.then(|| Host::Domain(name.into())).ok_or(INVALID)
        }
        Host::Ipv6(ip) => Ok(ip.to_ipv4_mapped().map_or(Host::Ipv6(ip), Host::Ipv4)),
        ipv4 => Ok(ipv4),
    }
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
        Host::Domain(name) => {
            is_localhost(name.as_ref().strip_suffix('.').unwrap_or(name.as_ref()))
        }
        Host::Ipv4(ip) => ip.is_loopback(),
        Host::Ipv6(ip) => ip.to_canonical().is_loopback(),
    }
}

pub(crate) fn is_localhost(name: &str) -> bool {
    name == "localhost" || name.ends_with(".localhost")
}

fn is_public_v4(ip: Ipv4Addr) -> bool {
    // "This network", multicast and above, carrier NAT, protocol assignments, benchmarking.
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
        // Teredo and 6to4 can wrap a private IPv4 address; the rest is for documentation.
        [0x2001, ..0x200 | 0xdb8, ..] | [0x2002 | 0x3fff, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

/// A URL's path with one spelling per character, no empty segments and no final slash, so that
/// `//%61dmin/` cannot slip past a rule about `/admin`. The root is the empty string.
pub(crate) fn normal_path(path: &str) -> String {
    let mut normal = String::with_capacity(path.len());
    for segment in path.split('/').filter(|segment| !segment.is_empty()) {
        normal.push('/');
        let mut rest = segment.as_bytes();
        while let Some((byte, after)) = decode_first(rest) {
            if byte.is_ascii_alphanumeric() || b"-._~!$&'()+,;=:@".contains(&byte) {
                normal.push(byte.into());
            } else {
                normal.push_str(&format!("%{byte:02X}"));
            }
            rest = after;
        }
    }
    normal
}

fn decode_first(bytes: &[u8]) -> Option<(u8, &[u8])> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    if let [b'%', high, low, rest @ ..] = bytes
        && let (Some(high), Some(low)) = (digit(high), digit(low))
    {
        return Some(((high * 16 + low) as u8, rest));
    }
    bytes.split_first().map(|(byte, rest)| (*byte, rest))
}

/// What is left of `path` below `prefix`, if it lies there. Both are normal.
pub(crate) fn path_below<'a>(prefix: &str, path: &'a str) -> Option<&'a str> {
    path.strip_prefix(prefix)
        .filter(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Whether a server that decodes slashes or drops `;` parameters would find a `..` in the path.
pub(crate) fn may_climb(path: &str) -> bool {
    let disguises = ["..%2F", "..%5C", "%2F..", "%5C..", "..;"];
    disguises.iter().any(|disguise| path.contains(disguise))
}
