use toolpen_policy::{Capability, Places};

use crate::{cap, spell};

#[test]
fn spellings_normalise_and_round_trip() {
    let unchanged = [
        "read:.",
        "read:~",
        "read:~/notes",
        "read:./~",
        "read:/etc",
        "write:my docs/é.md",
        r#"read:"a*\n""#,
        r#"read:"{path}""#,
        "net:*",
        "net:GET *",
        "net:https://*",
        "net:*.example.org",
        "net:http://localhost:3000",
        "net:tcp://cache.internal:6379",
        "net:wiki.corp private",
        "net:GET https://private",
        "net:http://[::1]:8080",
        "secret:GITHUB_TOKEN",
        "env:HOME",
        "sql:app",
        "model",
        r#"exec:git commit -m "it's \"done\"" """#,
    ];
    let normalised = [
        ("read:./a/../b/", "read:b"),
        ("read:../../..", "read:/"),
        ("read:/ws/~/a", "read:./~/a"),
        ("net:HTTPS://Example.ORG.:443/", "net:example.org"),
        (
            "net:get a.org/x/../%72epos//",
            "net:GET https://a.org/repos",
        ),
        ("net:a.org/%%32e", "net:https://a.org/%252e"),
        ("net:a.org:8443", "net:https://a.org:8443"),
        ("net:*.bücher.de", "net:*.xn--bcher-kva.de"),
        ("net:tcp://0x7f.1:22 private", "net:tcp://127.0.0.1:22"),
        ("exec: cargo   test", "exec:cargo test"),
    ];
    for (written, normal) in unchanged.map(|s| (s, s)).into_iter().chain(normalised) {
        let capability = cap(written);
        assert_eq!(spell(&capability), normal);
        assert_eq!(cap(normal), capability);
        let json = serde_json::to_value(&capability).unwrap();
        assert_eq!(
            serde_json::from_value::<Capability>(json).unwrap(),
            capability
        );
    }
}

#[test]
fn errors_name_the_fix() {
    for (spelling, fix) in [
        ("", "read:PATH"),
        ("https://a.org", "did you mean net:HOST"),
        ("read", "`.` is the workspace"),
        ("read:*.pem", "no wildcards"),
        ("read:{path}", "only a manifest"),
        ("secret:*", "one name"),
        ("exec:", "give a command"),
        ("exec:sh -c \"a", "double quotes"),
        ("exec:cargo *", "prefix"),
        ("model:large", "nothing after it"),
        ("net:", "net:[METHOD] HOST"),
        ("net:*a.org", "wildcard"),
        ("net:a.org/*", "prefix"),
        ("net:%2A.a.org", "host name"),
        ("net:a.org?q", "query"),
        ("net:me@a.org", "user name"),
        ("net:ftp://a.org", "scheme"),
        ("net:tcp://a.org", "port"),
        ("net:GET tcp://a.org:1", "no method"),
    ] {
        let message = spelling.parse::<Capability>().unwrap_err().to_string();
        assert!(message.contains(fix), "{message}");
    }
}

#[test]
fn anchoring_needs_the_place() {
    for (spelling, anchors) in [("read:.", false), ("write:~/a", false), ("read:/a", true)] {
        let anchored = spelling
            .parse::<Capability>()
            .unwrap()
            .anchored(&Places::default());
        assert_eq!(anchored.is_some(), anchors, "{spelling}");
    }
}

#[test]
fn covering_and_forbidding() {
    for (rule, other, covers, forbids) in [
        ("read:a", "read:a/b", true, true),
        ("read:a", "read:ab", false, false),
        ("read:a/b", "read:a", false, false),
        ("read:a", "write:a", false, true),
        ("write:a", "read:a", true, false),
        ("exec:cargo", "exec:cargo test", true, true),
        ("exec:cargo test", "exec:cargo tests", false, false),
        ("env:A", "secret:A", false, false),
        ("net:a.org", "net:POST a.org/x", true, true),
        ("net:a.org", "net:http://a.org", false, true),
        ("net:a.org", "net:a.org:8443", false, true),
        ("net:http://a.org", "net:a.org", false, false),
        ("net:GET a.org", "net:a.org", false, false),
        ("net:a.org/x/", "net:a.org/x/y", true, true),
        ("net:a.org/x", "net:a.org/xy", false, false),
        ("net:a.org/x", "net:a.org/x/..%2fy", false, true),
        ("net:*.a.org", "net:b.c.a.org", true, true),
        ("net:*.a.org", "net:a.org", false, false),
        ("net:*.a.org", "net:ba.org", false, false),
        ("net:*", "net:http://a.org:81", true, true),
        ("net:*", "net:tcp://a.org:81", false, true),
        ("net:a.org", "net:a.org private", false, true),
        ("net:a.org private", "net:a.org", true, true),
        ("net:* private", "net:localhost", true, true),
        ("net:localhost", "net:localhost/a", true, true),
    ] {
        assert_eq!(
            cap(rule).covers(&cap(other)),
            covers,
            "{rule} covers {other}"
        );
        assert_eq!(
            cap(rule).forbids(&cap(other)),
            forbids,
            "{rule} forbids {other}"
        );
    }
    assert!(!cap("read:.").covers(&Capability::Read("/ws/../etc".into())));
}

#[test]
fn a_wildcard_covers_only_public_hosts() {
    let covered = |host: &str| cap("net:*").covers(&cap(&format!("net:{host}")));
    for host in [
        "localhost.",
        "a.localhost",
        "*.localhost",
        "2130706433",
        "0.0.0.0",
        "10.0.0.1",
        "169.254.0.1",
        "100.64.0.1",
        "[::1]",
        "[::ffff:10.0.0.1]",
        "[fd00::1]",
        "[2002:a00:1::]",
    ] {
        assert!(!covered(host), "{host}");
    }
    assert!(["a.org", "11.0.0.1", "[2600::1]"].into_iter().all(covered));
}

#[test]
fn widening() {
    for (exact, wide) in [
        ("write:docs/a.md", "write:docs"),
        ("read:/", "read:/"),
        ("net:GET a.org/x private", "net:a.org private"),
        ("exec:cargo test -q", "exec:cargo test"),
        ("exec:ls -l", "exec:ls"),
        ("exec:python main.py", "exec:python"),
        ("sql:app", "sql:app"),
    ] {
        assert_eq!(spell(&cap(exact).widened()), wide);
    }
}
