//! Publishing plugins, and fetching them from registries and URLs.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::registry::{PASSWORD, Registry};
use crate::support::web::{Response, Web};
use crate::support::{ECHO, Pen, Run, repository};

fn echo() -> Vec<u8> {
    fs::read(repository().join(ECHO)).unwrap()
}

/// Has `echo.wasm` in the workspace, and nothing installed.
fn publisher() -> Pen {
    let pen = Pen::new();
    pen.write("echo.wasm", echo());
    pen
}

fn with_key_password(pen: &Pen, password: &str, arguments: &[&str]) -> Run {
    Run::of(
        pen.command(arguments).env("TOOLPEN_KEY_PASSWORD", password),
        b"",
    )
}

fn stored(registry: &Registry, digest: &str) -> Value {
    serde_json::from_slice(&fs::read(registry.blob(digest)).unwrap()).unwrap()
}

#[track_caller]
fn assert_adds(source: &str, flags: &[&str]) -> Pen {
    let pen = Pen::new();
    pen.run(&[&["add", source, "--yes"], flags].concat()).ok();
    assert!(fs::read(pen.home.join("plugins/echo.wasm")).unwrap() == echo());
    pen
}

#[track_caller]
fn assert_refused(source: &str, flags: &[&str], words: &str) {
    let pen = Pen::new();
    pen.run(&[&["add", source, "--yes"], flags].concat())
        .fails(2, words);
    assert!(!pen.home.join("plugins/echo.wasm").exists());
}

#[test]
#[ignore = "needs docker-registry"]
fn a_plugin_is_published_in_the_cncf_layout() {
    let (registry, pen) = (Registry::start(), publisher());
    let digest = pen
        .run(&["publish", "echo.wasm", &registry.reference("acme/echo:1")])
        .ok();
    let manifest = stored(&registry, &digest);
    assert_eq!(
        manifest["mediaType"],
        "application/vnd.oci.image.manifest.v1+json"
    );
    assert_eq!(
        manifest["config"]["mediaType"],
        "application/vnd.wasm.config.v0+json"
    );
    let [layer] = &manifest["layers"].as_array().unwrap()[..] else {
        panic!("{manifest}")
    };
    assert_eq!(layer["mediaType"], "application/wasm");
    let config = stored(&registry, manifest["config"]["digest"].as_str().unwrap());
    assert_eq!([&config["architecture"], &config["os"]], ["wasm", "wasip2"]);
    assert_eq!(config["layerDigests"], json!([layer["digest"]]));
    assert!(
        config["component"]["exports"]
            .as_array()
            .unwrap()
            .contains(&json!("toolpen:plugin/tools@1.0.0"))
    );

    assert_adds(&registry.reference("acme/echo:1"), &[]);
    assert_adds(
        &format!(
            "oci://{}@{}",
            registry.reference("acme/echo"),
            digest.trim()
        ),
        &[],
    );
    assert_refused(&registry.reference("acme/echo:2"), &[], "not found (404)");
}

#[test]
#[ignore = "needs docker-registry"]
fn a_private_registry_takes_dockers_credentials() {
    let (registry, pen) = (Registry::with_password(), publisher());
    let (reference, advice) = (
        registry.reference("echo:1"),
        format!("docker login {}", registry.host),
    );
    let publish = || pen.run(&["publish", "echo.wasm", &reference]);
    publish().fails(2, &advice);
    registry.log_in(&pen, "wrong");
    publish().fails(2, &advice);
    registry.log_in(&pen, PASSWORD);
    publish().ok();
    assert_refused(&reference, &[], &advice);
    pen.run(&["add", &reference, "--yes"]).ok();
}

#[test]
#[ignore = "needs docker-registry"]
fn a_damaged_layer_or_manifest_is_refused() {
    let (registry, pen) = (Registry::start(), publisher());
    let digest = pen
        .run(&["publish", "echo.wasm", &registry.reference("echo:1")])
        .ok();
    let manifest = stored(&registry, &digest);
    let mut damaged = echo();
    *damaged.last_mut().unwrap() ^= 1;
    fs::write(
        registry.blob(manifest["layers"][0]["digest"].as_str().unwrap()),
        damaged,
    )
    .unwrap();
    assert_refused(
        &registry.reference("echo:1"),
        &[],
        "the layer has the digest",
    );
    fs::write(registry.blob(&digest), format!("{manifest} ")).unwrap();
    assert_refused(
        &registry.reference(&format!("echo@{}", digest.trim())),
        &[],
        "the manifest has the digest",
    );
}

#[test]
#[ignore = "needs docker-registry"]
fn a_signature_and_a_sidecar_travel_with_the_plugin() {
    let (registry, pen) = (Registry::start(), Pen::new());
    pen.write(
        "hello.wasm",
        fs::read(repository().join("tests/fixtures/preview1.wasm")).unwrap(),
    );
    let sidecar = "# Café\r\n";
    pen.write("hello.toml", sidecar);
    let ours = with_key_password(&pen, "sesame", &["keygen", "ours.key"]).ok();
    let theirs = with_key_password(&pen, "", &["keygen", "theirs.key"]).ok();
    let reference = registry.reference("hello:1");
    let publish = ["publish", "hello.wasm", &reference, "--sign", "ours.key"];
    pen.run(&publish).fails(2, "TOOLPEN_KEY_PASSWORD");
    with_key_password(&pen, "wrong", &publish).fails(2, "Wrong password");
    with_key_password(&pen, "sesame", &publish).ok();

    assert_refused(&reference, &["--key", theirs.trim()], "different key");
    pen.run(&["add", &reference, "--yes", "--key", "ours.pub"])
        .ok();
    assert_eq!(
        fs::read_to_string(pen.home.join("plugins/hello.toml")).unwrap(),
        sidecar
    );
    pen.run(&["publish", "hello.wasm", &reference]).ok();
    assert_refused(&reference, &["--key", ours.trim()], "not signed");
}

#[test]
fn a_secret_key_is_private_and_never_replaced() {
    let pen = Pen::new();
    with_key_password(&pen, "", &["keygen", "a.key"]).ok();
    assert_eq!(
        fs::metadata(pen.workspace.join("a.key"))
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );
    with_key_password(&pen, "", &["keygen", "a.key"]).fails(2, "already exists");
}

#[test]
fn only_webassembly_is_published() {
    let (web, pen) = (Web::start(|_| Response::ok("")), Pen::new());
    pen.write("notes.wasm", "notes");
    pen.run(&[
        "publish",
        "notes.wasm",
        &format!("localhost:{}/notes:1", web.port),
    ])
    .fails(2, "not a WebAssembly");
    assert_eq!(web.connections(), 0);
}

#[test]
fn a_download_arrives_whole_or_says_why_not() {
    let promising = |length: u64| {
        let start = format!("HTTP/1.1 200 OK\r\nContent-Length: {length}\r\n\r\n\0asm");
        Response::raw([start.into_bytes(), Vec::new()])
    };
    let web = Web::start(move |request| match request.target.as_str() {
        "/echo.wasm" => Response::ok(echo()),
        "/moved/echo.wasm" => Response::redirect(302, "/echo.wasm"),
        "/ftp/echo.wasm" => {
            Response::redirect(302, &format!("ftp://{}/", request.header("host").unwrap()))
        }
        "/cut/echo.wasm" => promising(1000),
        "/huge/echo.wasm" => promising(1 << 40),
        "/private/echo.wasm" => Response::new(401, &[], ""),
        _ => Response::new(404, &[], ""),
    });
    assert_adds(&web.url("/moved/echo.wasm"), &[]);
    for (folder, words) in [
        ("ftp", "must be https"),
        ("cut", "cut off"),
        ("huge", "larger than the limit"),
        ("private", "refused (401)"),
        ("missing", "not found (404)"),
    ] {
        assert_refused(&web.url(&format!("/{folder}/echo.wasm")), &[], words);
    }
}

#[test]
fn a_signature_beside_a_url_is_checked() {
    let pair =
        minisign::KeyPair::generate_unencrypted_keypair(minisign::KeyAlgorithm::Ed25519).unwrap();
    let signature = minisign::sign(None, &pair.sk, &echo()[..], None, None)
        .unwrap()
        .into_string();
    let web = Web::start(move |request| match request.target.as_str() {
        "/echo.wasm" => Response::ok(echo()),
        "/changed/echo.wasm" => Response::ok([echo(), b"\0\x02\x01a".to_vec()].concat()),
        _ => Response::ok(&signature),
    });
    let key = pair.pk.to_base64();
    assert_adds(&web.url("/echo.wasm"), &["--key", &key]);
    assert_refused(
        &web.url("/changed/echo.wasm"),
        &["--key", &key],
        "does not match",
    );
}

#[test]
fn a_registry_may_hand_out_tokens_but_not_endless_manifests() {
    let web =
        Web::start(
            |request| match (request.target.as_str(), request.header("authorization")) {
                (target, _) if target.starts_with("/token") => {
                    Response::ok(r#"{"token": "ticket"}"#)
                }
                (_, Some("Bearer ticket")) => Response::chunked(vec![vec![b' '; 1 << 20]; 5]),
                _ => {
                    let challenge = format!(
                        r#"Bearer realm="http://{}/token",service="s""#,
                        request.header("host").unwrap()
                    );
                    Response::new(401, &[("WWW-Authenticate", &challenge)], "")
                }
            },
        );
    assert_refused(
        &format!("localhost:{}/echo:1", web.port),
        &[],
        "larger than the limit of 4.00 MiB",
    );
}

#[test]
fn a_token_server_is_held_to_the_rules_of_a_download() {
    let naming = |scheme: &'static str| {
        Web::start(move |request| {
            if request.target.starts_with("/token") {
                return Response::chunked(vec![vec![b' '; 1 << 20]; 2]);
            }
            let challenge = format!(
                r#"Bearer realm="{scheme}://{}/token""#,
                request.header("host").unwrap()
            );
            Response::new(401, &[("WWW-Authenticate", &challenge)], "")
        })
    };
    let [endless, exposed] =
        ["http", "ftp"].map(|scheme| format!("localhost:{}/echo:1", naming(scheme).port));
    assert_refused(&endless, &[], "larger than the limit of 1.00 MiB");
    assert_refused(&exposed, &[], "not safe to log in to");
    publisher()
        .run(&["publish", "echo.wasm", &exposed])
        .fails(2, "not safe to log in to");
}

#[test]
fn a_password_buys_a_token_that_follows_no_redirect_elsewhere() {
    let storage = Web::start(|request| match request.target.as_str() {
        "/first" => Response::redirect(307, "/second"),
        _ => Response::new(404, &[], ""),
    });
    let elsewhere = storage.url("/first");
    let web = Web::start(move |request| {
        match (request.target.as_str(), request.header("authorization")) {
            ("/token?service=s&scope=repository%3Aacme%2Fecho%3Apull", Some("Basic YTpi")) => {
                Response::ok(r#"{"access_token": "ticket"}"#)
            }
            (_, Some("Bearer ticket")) => Response::redirect(307, &elsewhere),
            _ => {
                let challenge = format!(
                    r#"Bearer realm="http://{}/token",service="s""#,
                    request.header("host").unwrap()
                );
                Response::new(401, &[("WWW-Authenticate", &challenge)], "")
            }
        }
    });
    let (pen, host) = (Pen::new(), format!("localhost:{}", web.port));
    let add = || pen.run(&["add", &format!("{host}/acme/echo:1"), "--yes"]);
    add().fails(2, "docker login");
    pen.write(
        "../docker/config.json",
        json!({"auths": {&host: {"auth": "YTpi"}}}).to_string(),
    );
    add().fails(2, "not found (404)");
    assert_eq!(storage.lines(), ["GET /first", "GET /second"]);
    assert!(
        storage
            .requests()
            .iter()
            .all(|request| request.header("authorization").is_none())
    );
}
