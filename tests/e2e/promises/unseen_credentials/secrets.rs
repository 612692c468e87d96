//! Secrets, which a server receives and a plugin never sees.

use serde_json::{Value, json};

use crate::support::approvals::approve;
use crate::support::http2::Http2;
use crate::support::network::{NETPROBE, fetch, hello, redirecting, response};
use crate::support::web::{Request, Response, Web};
use crate::support::{PROBE, Pen, Run};

const TOKEN: &str = "tok-5f1d8c02b7e94a63";

fn set(pen: &Pen, origin: &str) -> Run {
    let arguments = [
        "secret",
        "set",
        "TOKEN",
        "--origin",
        origin,
        "--header",
        "Authorization: Bearer {}",
    ];
    Run::of(
        &mut pen.command(&arguments),
        format!("{TOKEN}\n").as_bytes(),
    )
}

/// The probe, and a secret that is bound to `web`.
fn pen_for(web: &Web) -> Pen {
    let pen = Pen::with(NETPROBE);
    set(&pen, &web.url("")).ok();
    pen
}

fn get(pen: &Pen, web: &Web, headers: Value) -> Run {
    let flags = ["--allow", &web.grant(), "--allow", "secret:TOKEN"];
    fetch(
        pen,
        json!([{"url": web.url("/"), "headers": headers}]),
        &flags,
    )
}

fn echo(request: &Request) -> String {
    format!("<{}>", request.header("authorization").unwrap_or_default())
}

#[track_caller]
fn assert_received(web: &Web) {
    assert_eq!(
        echo(&web.requests().pop().unwrap()),
        format!("<Bearer {TOKEN}>")
    );
}

#[test]
fn an_echoed_secret_reaches_neither_the_plugin_nor_the_result_nor_the_log() {
    let scripts: [fn(&Request) -> Response; 3] = [
        |request| Response::new(200, &[("X-Echo", &echo(request))], echo(request)),
        |request| Response::gzip(echo(request)),
        |request| {
            Response::chunked(
                echo(request)
                    .into_bytes()
                    .into_iter()
                    .map(|byte| vec![byte]),
            )
        },
    ];
    for script in scripts {
        let web = Web::start(script);
        let pen = pen_for(&web);
        let run = get(&pen, &web, json!({}));
        assert!(!format!("{run:?}").contains(TOKEN), "{run:?}");
        assert_received(&web);

        // Reversed, what the plugin saw gets past the redaction of its result.
        let seen: String = response(run)["reversed"]
            .as_str()
            .unwrap()
            .chars()
            .rev()
            .collect();
        assert!(
            seen.starts_with('<') && seen.ends_with('>') && !seen.contains(TOKEN),
            "{seen}"
        );
        let log = pen.log();
        assert_eq!(log.last().unwrap()["secrets"], json!(["TOKEN"]));
        assert!(!json!(log).to_string().contains(TOKEN));
    }
}

#[test]
fn a_secret_in_a_redirect_is_not_followed_shown_or_logged() {
    let second = hello();
    let first = redirecting(302, second.url(&format!("/{TOKEN}")));
    let pen = pen_for(&first);
    let question = get(&pen, &first, json!({})).fails(3, &second.grant());
    assert!(
        !format!("{question}{:?}{:?}", pen.pending(), pen.log()).contains(TOKEN),
        "{question}"
    );
    approve(&pen, &[]);
    get(&pen, &first, json!({})).ok();

    assert_received(&first);
    let arrived = second.requests().remove(0);
    assert!(
        arrived.header("authorization").is_none() && !format!("{arrived:?}").contains(TOKEN),
        "{arrived:?}"
    );
}

#[test]
fn a_secret_that_the_plugin_came_by_elsewhere_is_kept_out_of_the_result_and_the_log() {
    let web = hello();
    let pen = pen_for(&web);
    let flags = ["--allow", &web.grant(), "--allow", "secret:TOKEN"];
    let reply = response(fetch(
        &pen,
        json!([{"url": web.url(&format!("/{TOKEN}"))}]),
        &flags,
    ));
    assert_eq!(reply["headers"]["toolpen-url"], web.url("/[secret TOKEN]"));
    assert!(!json!(pen.log()).to_string().contains(TOKEN));
}

#[test]
fn a_secret_goes_only_to_its_origin_and_only_when_granted() {
    let (web, other) = (hello(), hello());
    let pen = pen_for(&web);
    get(&pen, &other, json!({})).ok();
    assert_eq!(pen.log().pop().unwrap().get("secrets"), None);
    fetch(
        &pen,
        json!([{"url": web.url("/")}]),
        &["--allow", &web.grant()],
    )
    .ok();
    pen.call(
        "netprobe_fetch_token",
        json!({"url": web.url("/")}),
        &["--allow", &web.grant()],
    )
    .fails(3, "secret:TOKEN");
    for server in [web, other] {
        assert_eq!(
            server.requests().iter().map(echo).collect::<Vec<_>>(),
            ["<>"]
        );
    }
}

#[test]
fn the_host_owns_the_headers_that_could_hide_a_secret() {
    let web = hello();
    let headers =
        json!({"range": "bytes=0-9", "accept-encoding": "compress", "authorization": "Basic own"});
    // The length would give away the secret's.
    assert_eq!(
        response(get(&pen_for(&web), &web, headers))["headers"].get("content-length"),
        None
    );
    assert_received(&web);
    let sent = web.requests().remove(0);
    assert!(
        sent.header("range").is_none() && !format!("{sent:?}").contains("compress"),
        "{sent:?}"
    );
}

#[test]
fn a_response_that_the_host_cannot_decode_is_withheld() {
    let web = Web::start(|_| Response::new(200, &[("Content-Encoding", "compress")], "opaque"));
    get(&pen_for(&web), &web, json!({})).fails(1, "withheld");
}

#[test]
fn a_secret_that_is_not_set_is_named_with_the_command_that_sets_it() {
    let (pen, web) = (Pen::with(NETPROBE), hello());
    pen.call(
        "netprobe_fetch_token",
        json!({"url": web.url("/")}),
        &["--yes"],
    )
    .fails(1, "toolpen secret set TOKEN");
    assert_eq!(web.connections(), 0);
}

#[test]
fn a_secret_can_come_from_the_environment_and_go_over_tls() {
    let pen = Pen::with(NETPROBE);
    let authority = pen.root.join("ca.pem");
    let web = Web::start_tls(&authority, |request| Response::ok(echo(request)));
    let binding = format!(
        "origin = '{}'\nheader = 'Authorization: Bearer {{}}'",
        web.url("")
    );
    pen.config(&format!("[secrets.TOKEN]\nenv = 'API_KEY'\n{binding}"));

    let mut command = pen.command(&[
        "call",
        "netprobe_fetch_token",
        &format!("url={}", web.url("/")),
        "--yes",
    ]);
    let reply = Run::of(
        command
            .env("SSL_CERT_FILE", authority)
            .env("API_KEY", TOKEN),
        b"",
    )
    .ok();
    assert_received(&web);
    assert!(
        !reply.contains(TOKEN) && !reply.contains(&TOKEN.chars().rev().collect::<String>()),
        "{reply}"
    );
}

#[test]
fn over_http2_bodies_stream_on_one_connection_and_a_secret_is_still_removed() {
    let pen = Pen::with(NETPROBE);
    let authority = pen.root.join("ca.pem");
    let server = Http2::start(&authority);
    set(&pen, &server.origin).ok();
    let url = format!("{}/", server.origin);
    let requests =
        json!({"requests": [{"url": url}, {"url": url, "method": "PUT", "body_mib": 2}]})
            .to_string();
    let flags = ["--allow", &format!("net:{url}"), "--allow", "secret:TOKEN"];
    let mut command = pen.command(&["call", "netprobe_fetch", &requests]);
    let replies = Run::of(command.args(flags).env("SSL_CERT_FILE", authority), b"").ok();
    let replies: Value = serde_json::from_str(&replies).unwrap();
    assert_eq!(replies[0]["headers"]["x-echo"], "Bearer [secret TOKEN]");
    assert_eq!(
        (&replies[1]["length"], server.connections()),
        (&json!(2 << 20), 1)
    );
}

#[test]
fn a_secret_cannot_be_bound_to_clear_text_off_loopback() {
    set(&Pen::new(), "http://api.invalid").fails(2, "https");
}

#[test]
fn no_grant_shows_a_variable_that_holds_a_credential() {
    let pen = Pen::with(PROBE);
    for config in [
        "secrets.TOKEN = { origin = 'https://api.invalid', env = 'PROBE_VALUE' }",
        "databases.app = { env = 'PROBE_VALUE' }",
        "model = { url = 'https://api.invalid', name = 'small', key_env = 'PROBE_VALUE' }",
    ] {
        pen.config(config);
        let mut command = pen.command(&["call", "probe_env", "--allow", "env:PROBE_VALUE"]);
        Run::of(command.env("PROBE_VALUE", TOKEN), b"").fails(3, "deny env:PROBE_VALUE");
    }
}
