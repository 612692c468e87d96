use std::time::{Duration, SystemTime};

use toolpen_sdk::http::Response;

use crate::{page, report, retry};

fn response(content_type: &str, body: impl Into<Vec<u8>>) -> Response {
    Response::new(
        "https://a.example/docs/page",
        200,
        &[("content-type", content_type)],
        body,
    )
}

fn read(content_type: &str, body: impl Into<Vec<u8>>) -> String {
    page::read(response(content_type, body), 0).unwrap()
}

#[test]
fn a_page_becomes_markdown_without_scripts_or_styles() {
    let html = "<title>Name</title><style>p{}</style><h1>Top</h1><script>run()</script><p>&Aacute; <b>B</b><ul><li>c</ul>";
    assert_eq!(read("text/html", html), "Name\n\n# Top\n\nÁ **B**\n\n- c");
    assert_eq!(read("text/plain", html), html);
    assert_eq!(read("", "<!DOCTYPE html><h1>Top</h1>"), "# Top");
}

#[test]
fn links_are_absolute() {
    for (html, expected) in [
        ("<a href=next>on</a>", "[on](https://a.example/docs/next)"),
        (
            "a<a href='/b(1)'> on </a>c",
            "a [on](https://a.example/b%281%29) c",
        ),
        (
            "<base href=//b.example/v2/><img src=i.png alt='[i]'>",
            r"![\[i\]](https://b.example/v2/i.png)",
        ),
        (
            "<a href='javascript:go()'>go</a> <img src='data:image/png;base64,AAAA' alt=dot>",
            "go dot",
        ),
        ("<pre><code><a href=f>f</a>()</code></pre>", "```\nf()\n```"),
    ] {
        assert_eq!(read("text/html", html), expected);
    }
}

#[test]
fn the_charset_comes_from_the_mark_then_the_header_then_the_tag() {
    for (content_type, body, expected) in [
        (
            "text/html; charset=latin1",
            &b"\xef\xbb\xbf\xc3\xa9"[..],
            "é",
        ),
        ("text/plain", b"\xff\xfe\xe9\0", "é"),
        (
            "TEXT/HTML; Charset=\"Shift_JIS\"",
            b"<meta charset=utf-8>\x93\xfa\x96\x7b",
            "日本",
        ),
        (
            "text/html",
            b"<!-- <meta charset=utf-8> --><META CHARSET=koi8-r>\xc4\xc1",
            "да",
        ),
        (
            "text/html",
            b"<meta http-equiv=Content-Type content='text/html; charset=windows-1251'>\xe4\xe0",
            "да",
        ),
        ("text/html", b"<meta charset=utf-16>\xc3\xa9", "é"),
        ("text/html; charset=nonsense", b"caf\xe9", "café"),
        ("application/json", b"\"\xc3\xa9\"", "\"é\""),
    ] {
        assert_eq!(
            read(content_type, body),
            expected,
            "{content_type} {body:?}"
        );
    }
}

#[test]
fn the_parts_of_a_long_text_join_up() {
    for text in ["é日".repeat(30_000), "a line\r\n".repeat(15_000)] {
        let mut joined = String::new();
        while joined.len() < text.len() {
            let part = page::read(response("text/plain", &*text), joined.len() as u64).unwrap();
            assert!(part.len() < 40_000);
            joined += part.split("\n[Bytes ").next().unwrap();
            assert_eq!(
                part.ends_with(&format!("offset={}.]\n", joined.len())),
                joined.len() < text.len()
            );
        }
        assert_eq!(joined, text);
        assert_eq!(
            page::read(response("text/plain", text), u64::MAX)
                .unwrap_err()
                .code,
            "past_end"
        );
    }
}

#[test]
fn a_report_stays_small_whatever_the_server_sends() {
    let cookie = "c".repeat(5000);
    let response = Response::new(
        "https://a.example/",
        200,
        &[("set-cookie", &*cookie); 20],
        "日".repeat(100_000),
    );
    let report = report::write(response, None).unwrap();
    assert!(
        report.len() < 40_000
            && report.contains("size: 19.]\n\n日")
            && report.contains("a body of 300000.")
    );
}

#[test]
fn only_idempotent_requests_to_a_busy_server_are_retried() {
    let pause = |method, status, headers: &[_], tries| {
        retry::pause(method, &Response::new("", status, headers, ""), tries)
    };
    let backoff =
        [1, 2, 3, 4].map(|tries| pause("PUT", 503, &[], tries).map(|pause| pause.as_millis()));
    assert_eq!(backoff, [Some(250), Some(500), Some(1000), None]);
    assert_eq!(
        [
            pause("POST", 503, &[], 1),
            pause("PATCH", 429, &[], 1),
            pause("GET", 500, &[], 1)
        ],
        [None; 3]
    );
    assert_eq!(
        pause("GET", 429, &[("Retry-After", "7")], 1),
        Some(Duration::from_secs(7))
    );
    assert_eq!(
        pause("GET", 502, &[("Retry-After", "soon")], 1),
        Some(Duration::from_millis(250))
    );

    let date = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(100));
    let dated = retry::pause(
        "GET",
        &Response::new("", 504, &[("Retry-After", &date)], ""),
        1,
    );
    assert!((90..=100).contains(&dated.unwrap().as_secs()));
}
