use serde_json::{Value, json};
use toolpen_policy::{CapabilityRequest, FillError, Places, Want};

use crate::{cap, places};

fn fill(spelling: &str, arguments: Value, places: &Places) -> Result<Vec<Want>, FillError> {
    let request: CapabilityRequest = spelling.parse().unwrap();
    assert_eq!(request.to_string(), spelling);
    request.fill(&arguments, places)
}

#[test]
fn arguments_scope_capabilities() {
    for (request, a, expected) in [
        ("read:{a}", json!("./x.txt"), &["read:x.txt"][..]),
        ("read:{a}", json!("~/*"), &[r#"read:"/ws/~/*""#]),
        ("read:{a}", json!(null), &[]),
        ("write:{a}", json!(["x", "../y"]), &["write:x", "write:/y"]),
        ("net:{a}", json!("https://a.org/*?q=1"), &["net:a.org/%2A"]),
        ("net:PUT {a}", json!("https://a.org"), &["net:PUT a.org"]),
        ("net:{m} {a}", json!("https://a.org"), &["net:POST a.org"]),
        (
            "net:{absent} {a}",
            json!("https://a.org"),
            &["net:GET a.org"],
        ),
        ("sql:{a}", json!("app"), &["sql:app"]),
        ("exec:{a}", json!(["ls", "a b"]), &[r#"exec:ls "a b""#]),
        ("exec:{absent}", json!(1), &[]),
    ] {
        let expected: Vec<_> = expected.iter().map(|s| Want::Exact(cap(s))).collect();
        assert_eq!(
            fill(request, json!({"a": a, "m": "post"}), &places()),
            Ok(expected)
        );
    }
}

#[test]
fn unusable_arguments_are_named() {
    for (request, a, fix) in [
        ("read:{a}", json!("x"), "--workspace"),
        ("read:{a}", json!(1), "expected a string"),
        ("read:{a}", json!("/x\0"), "NUL"),
        ("read:{a}", json!(vec!["/x"; 1001]), "at most 1000"),
        ("net:{a}", json!("a.org"), "full URL"),
        ("net:{a}", json!("https://*.a.org"), "host name"),
        ("net:{a}", json!("https://me:pw@a.org"), "password"),
        ("net:{a} {u}", json!("GET *"), "HTTP method"),
        ("sql:{a}", json!("*"), "one name"),
        ("exec:{a}", json!([]), "program"),
    ] {
        let message = fill(request, json!({"a": a}), &Places::default())
            .unwrap_err()
            .to_string();
        assert!(
            message.starts_with("argument `a`") && message.contains(fix),
            "{message}"
        );
    }
}

#[test]
fn fixed_and_open_requests() {
    let wants = |request, places| fill(request, json!({}), &places).unwrap();
    assert_eq!(wants("read:.", places()), [Want::Fixed(cap("read:."))]);
    assert_eq!(wants("read:.", Places::default()), []);
    assert_eq!(wants("net:*", places()), [Want::AnyOrigin]);
    assert_eq!(wants("secret:*", places()), [Want::AnySecret]);
    for partial in ["read:{dir}/a", "env:{name}", "exec:git {verb}", "read:{}"] {
        assert!(partial.parse::<CapabilityRequest>().is_err(), "{partial}");
    }
}

#[test]
fn ceilings() {
    for (want, asked, within) in [
        (Want::AnyOrigin, "net:http://localhost:1", true),
        (Want::AnyOrigin, "net:tcp://a.org:1", false),
        (Want::AnyOrigin, "secret:A", false),
        (Want::AnySecret, "secret:A", true),
        (Want::Fixed(cap("net:a.org")), "net:a.org private", true),
        (Want::Exact(cap("read:a")), "write:a", false),
    ] {
        assert_eq!(want.covers(&cap(asked)), within, "{want:?} {asked}");
    }
}
