//! The built-in tools `http_request` and `web_fetch`, against a server on loopback.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::web::{Response, Web};
use crate::support::{Pen, Run};

fn call(web: &Web, tool: &str, arguments: Value) -> Run {
    Pen::new().call(tool, arguments, &["--allow", &web.grant()])
}

fn html(body: impl AsRef<[u8]>) -> Response {
    Response::new(200, &[("Content-Type", "text/html")], body)
}

#[test]
fn both_tools_ask_before_they_connect() {
    let web = Web::start(|_| Response::ok(""));
    for tool in ["http_request", "web_fetch"] {
        let url = web.url("/a");
        Pen::new()
            .call(tool, json!({"url": url}), &[])
            .fails(3, &format!("GET {url}"));
    }
    assert_eq!(web.connections(), 0);
}

#[test]
fn http_request_sends_what_it_is_given_and_reports_any_status() {
    let web = Web::start(|_| Response::new(422, &[("X-Reason", "late")], "désolé"));
    let body = "é".repeat(1_500_000);
    let arguments = json!({"url": web.url("/a b?c=é#d"), "method": "post", "headers": {"X-Id": "7"}, "body": body});
    let report = call(&web, "http_request", arguments).ok();
    assert!(
        report.starts_with("HTTP 422\n") && report.contains("\nx-reason: late\n"),
        "{report}"
    );
    assert!(report.trim_end().ends_with("\n\ndésolé"), "{report}");

    assert_eq!(web.lines(), ["POST /a%20b?c=%C3%A9"]);
    let request = &web.requests()[0];
    assert_eq!(
        (request.header("x-id"), request.header("content-length")),
        (Some("7"), Some("3000000"))
    );
    assert!(request.body == body.as_bytes());
}

#[test]
fn http_request_names_a_header_that_it_cannot_send() {
    let web = Web::start(|_| Response::ok(""));
    for (name, value, words) in [
        ("Host", "a", "the host sets the header `Host`"),
        ("X-Note", "a\r\nb: c", "the header `X-Note` is not valid"),
        ("Content-Length", "9", "not the body's length"),
    ] {
        call(
            &web,
            "http_request",
            json!({"url": web.url("/"), "headers": {name: value}}),
        )
        .fails(1, words);
    }
    assert_eq!(web.connections(), 0);
}

#[test]
fn long_bodies_are_capped_and_binary_ones_described() {
    let web = Web::start(|request| match &*request.target {
        "/long" => Response::gzip("0123456789".repeat(100_000)),
        _ => Response::new(
            200,
            &[("Content-Type", "image/png")],
            b"\x89PNG\r\n\x1a\n\0\0",
        ),
    });
    let long = call(&web, "http_request", json!({"url": web.url("/long")})).ok();
    assert!(
        long.len() < 40_000 && long.contains("\n\n0123") && long.contains("of a body of 1000000.")
    );

    let (picture, words) = (
        json!({"url": web.url("/picture")}),
        "10 bytes of binary data (image/png)",
    );
    assert!(
        call(&web, "http_request", picture.clone())
            .ok()
            .contains(words)
    );
    call(&web, "web_fetch", picture).fails(1, words);
}

#[test]
fn a_body_that_breaks_off_is_a_failure() {
    let web = Web::start(|_| {
        Response::raw([
            b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf".to_vec(),
            Vec::new(),
        ])
    });
    for tool in ["http_request", "web_fetch"] {
        call(&web, tool, json!({"url": web.url("/")})).fails(1, "the body broke off");
    }
}

#[test]
fn a_retry_waits_as_long_as_the_server_asks() {
    let (tries, started) = (AtomicUsize::new(0), std::sync::OnceLock::new());
    let web = Web::start(move |_| match tries.fetch_add(1, Ordering::Relaxed) {
        0 => {
            started.get_or_init(Instant::now);
            Response::new(429, &[("Retry-After", "1")], "")
        }
        _ => Response::ok(format!(
            "waited: {}",
            started.wait().elapsed() >= Duration::from_secs(1)
        )),
    });
    let report = call(&web, "http_request", json!({"url": web.url("/")})).ok();
    assert!(
        report.contains("Sent 2 times") && report.contains("waited: true"),
        "{report}"
    );
}

#[test]
fn retries_end_and_a_post_gets_none() {
    for (method, retry_after, tries) in [("PUT", "0", 4), ("POST", "0", 1), ("GET", "3600", 1)] {
        let web = Web::start(move |_| Response::new(503, &[("Retry-After", retry_after)], ""));
        let report = call(
            &web,
            "http_request",
            json!({"url": web.url("/"), "method": method}),
        )
        .ok();
        assert!(report.starts_with("HTTP 503\n"), "{report}");
        assert_eq!(web.requests().len(), tries, "{method}");
    }
}

#[test]
fn web_fetch_gives_markdown_with_links_from_the_final_url() {
    let web = Web::start(|request| match &*request.target {
        "/" => Response::redirect(302, "/docs/start"),
        _ => {
            html(b"<meta charset=koi8-r><script>run()</script><h1>\xc4\xc1</h1><a href=next>On</a>")
        }
    });
    let page = call(&web, "web_fetch", json!({"url": web.url("/")})).ok();
    assert_eq!(
        page.trim_end(),
        format!("# да\n\n[On]({})", web.url("/docs/next"))
    );
}

#[test]
fn web_fetch_gives_a_long_page_in_parts() {
    let web = Web::start(|_| {
        html(
            (0..4000)
                .map(|n| format!("<p>Paragraph {n}"))
                .collect::<String>(),
        )
    });
    let first = call(&web, "web_fetch", json!({"url": web.url("/")})).ok();
    let offset: u64 = first
        .rsplit_once("offset=")
        .unwrap()
        .1
        .trim_end_matches(['.', ']', '\n'])
        .parse()
        .unwrap();
    let second = call(
        &web,
        "web_fetch",
        json!({"url": web.url("/"), "offset": offset}),
    )
    .ok();
    let numbers = first
        .lines()
        .chain(second.lines())
        .filter_map(|line| line.strip_prefix("Paragraph "));
    assert!(first.len() < 40_000 && numbers.eq((0..4000).map(|n| n.to_string())));
}

#[test]
fn web_fetch_fails_on_an_error_status() {
    let web = Web::start(|_| {
        Response::new(
            404,
            &[("Content-Type", "text/html")],
            "<h1>No such page</h1>",
        )
    });
    call(&web, "web_fetch", json!({"url": web.url("/")})).fails(1, "status 404.\n# No such page");
}

#[test]
fn deep_nesting_does_not_overflow_the_stack() {
    let web =
        Web::start(|request| html("<b>".repeat(request.target[1..].parse().unwrap()) + "deep"));
    assert!(
        call(&web, "web_fetch", json!({"url": web.url("/195")}))
            .ok()
            .contains("deep")
    );
    call(&web, "web_fetch", json!({"url": web.url("/400")})).fails(1, "Use http_request");
}
