use toolpen_policy::{Capability, NetRule, is_loopback, is_public};
use url::Url;

use crate::cap;

fn request(url: &str) -> Capability {
    Capability::Net(NetRule::for_url(Some("GET"), &Url::parse(url).unwrap()).unwrap())
}

#[test]
fn only_the_public_internet_is_public() {
    let public = "9.255.255.255 11.0.0.0 100.128.0.0 172.15.255.255 172.32.0.0 192.169.0.0 \
                  223.255.255.255 2600::1 2001:200::1 ::ffff:11.0.0.1 64:ff9b::11.0.0.1";
    let other = "0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.0 100.127.255.255 127.0.0.1 127.255.0.1 \
                 169.254.0.1 172.16.0.0 172.31.255.255 192.0.0.1 192.0.2.1 192.168.0.1 198.19.0.1 \
                 224.0.0.1 255.255.255.255 \
                 :: ::1 fe80::1 fec0::1 fc00::1 fd00::1 ff02::1 2001::1 2001:db8::1 2002:a00:1:: \
                 ::11.0.0.1 ::ffff:127.0.0.1 ::ffff:10.0.0.1 ::ffff:169.254.0.1 \
                 64:ff9b::127.0.0.1 64:ff9b::192.168.0.1 64:ff9b:1::11.0.0.1";

    for (addresses, expected) in [(public, true), (other, false)] {
        for address in addresses.split_whitespace() {
            assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
        }
    }
}

#[test]
fn loopback_is_known_by_its_spelling() {
    let loopback =
        "localhost LOCALHOST. a.b.localhost 127.0.0.1 127.9.9.9 0x7f.1 [::1] [::ffff:127.0.0.1]";
    let other = "localhost.example notlocalhost 127.0.0.1.example 0.0.0.0 10.0.0.1 [::] \
                 [64:ff9b::127.0.0.1]";
    for (hosts, expected) in [(loopback, true), (other, false)] {
        for host in hosts.split_whitespace() {
            assert_eq!(
                is_loopback(&url::Host::parse(host).unwrap()),
                expected,
                "{host}"
            );
        }
    }
}

#[test]
fn odd_spellings_of_an_address_are_that_address() {
    let spellings = "2130706433 0x7f000001 0177.0.0.1 127.1 127.0.0.1. %31%32%37.0.0.1 \
                     １２７。０。０。１ [::ffff:7f00:1]";
    for host in spellings.split(' ') {
        let wanted = request(&format!("http://{host}/"));
        assert_eq!(wanted, cap("net:GET http://127.0.0.1"), "{host}");
        assert!(!cap("net:*").covers(&wanted), "{host}");
    }
}

#[test]
fn user_info_is_refused_and_not_quoted() {
    for url in [
        "https://hunter2@a.org",
        "https://:hunter2@a.org",
        "https://a.org:hunter2@b.org/",
    ] {
        let message = NetRule::for_url(None, &Url::parse(url).unwrap())
            .unwrap_err()
            .to_string();
        assert!(
            message.contains("user name") && !message.contains("hunter2"),
            "{message}"
        );
    }
}

#[test]
fn which_requests_a_rule_covers() {
    for (rule, url, covers) in [
        ("a.org/x", "https://a.org/x/y/../z?q=/../..", true),
        ("a.org/x", "https://a.org/y/../x", true),
        ("a.org/x", "https://a.org/x/a..b", true),
        ("a.org/x", "https://a.org/x/../y", false),
        ("a.org/x", "https://a.org/x/%2e%2E/y", false),
        ("a.org/x", "https://a.org/x\\..\\y", false),
        ("a.org/x", "https://a.org/x/..%2Fy", false),
        ("a.org/x", "https://a.org/x/%2e%2e%5cy", false),
        ("a.org/x", "https://a.org/x/..;/y", false),
        ("*.a.org", "https://B.A.org./", true),
        ("*.a.org", "https://a.org/", false),
        ("*.a.org", "https://b.a.org.c.org/", false),
        ("*.a.org", "https://c.org/.a.org", false),
        ("*.a.org", "https://c.org\\@b.a.org/", false),
        ("*.a.org", "http://b.a.org/", false),
        ("*.a.org", "https://b.a.org:8443/", false),
        ("*", "http://[64:ff9b::11.0.0.1]/", true),
        ("*", "http://[64:ff9b::10.0.0.1]/", false),
        ("*", "http://[fe80::1]/", false),
        ("* private", "http://[fe80::1]/", true),
    ] {
        assert_eq!(
            cap(&format!("net:{rule}")).covers(&request(url)),
            covers,
            "{rule} covers {url}"
        );
    }
    assert!(NetRule::for_url(None, &Url::parse("https://*.a.org").unwrap()).is_err());
}

#[test]
fn only_a_tcp_rule_has_a_tcp_port() {
    for (rule, port) in [
        ("tcp://a.org:6379", Some(6379)),
        ("http://a.org:6379", None),
        ("*", None),
    ] {
        assert_eq!(rule.parse::<NetRule>().unwrap().tcp_port(), port, "{rule}");
    }
}
