//! HTTP requests: what is sent, what is refused, and what a person is told.

use std::iter;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::approvals::approve;
use crate::support::network::{NETPROBE, fetch, hello, redirecting, response};
use crate::support::web::{Response, Web};
use crate::support::{Pen, Run, text};

/// Makes one request of a server that is granted.
fn send(pen: &Pen, web: &Web, mut request: Value) -> Run {
    request["url"] = web.url("/").into();
    fetch(pen, json!([request]), &["--allow", &web.grant()])
}

#[test]
fn a_granted_request_is_sent_with_one_host_header_and_logged_without_its_query() {
    let (pen, web) = (
        Pen::with(NETPROBE),
        Web::start(|_| Response::new(201, &[("X-Reply", "yes")], "made")),
    );
    let request = json!({"url": web.url("/a?key=k"), "method": "PUT", "headers": {"x-ask": "é"}, "body": "é\r\n"});
    let reply = response(fetch(&pen, json!([request]), &["--allow", &web.grant()]));
    assert_eq!(
        json!([reply["status"], reply["headers"]["x-reply"], reply["body"]]),
        json!([201, "yes", "made"])
    );

    assert_eq!(web.lines(), ["PUT /a?key=k"]);
    let sent = web.requests().remove(0);
    assert_eq!(
        (sent.header("x-ask"), &sent.body[..]),
        (Some("é"), "é\r\n".as_bytes())
    );
    let hosts: Vec<_> = sent
        .headers
        .iter()
        .filter(|(name, _)| name == "host")
        .map(|(_, host)| &host[..])
        .collect();
    assert_eq!(hosts, [format!("localhost:{}", web.port)]);
    assert_eq!(
        pen.log().pop().unwrap()["requests"],
        json!([format!("PUT {}", web.url("/a"))])
    );
}

#[test]
fn with_no_grant_no_connection_is_made() {
    let (pen, web) = (Pen::with(NETPROBE), hello());
    fetch(
        &pen,
        json!([{"url": web.url("/a")}]),
        &["--approval", "never"],
    )
    .fails(1, &web.grant());
    assert_eq!(
        pen.log().pop().unwrap()["refused"],
        json!([format!("net:GET {}", web.url("/a"))])
    );

    // A grant gives nothing that the manifest does not request.
    let flags = ["--allow", &web.grant(), "--yes"];
    pen.call(
        "netprobe_fetch_unrequested",
        json!({"url": web.url("/")}),
        &flags,
    )
    .fails(1, "not granted");
    assert_eq!(web.connections(), 0);
}

#[test]
fn a_refusal_that_the_plugin_swallows_is_still_in_the_result() {
    let (pen, web) = (Pen::with(NETPROBE), hello());
    let result = pen.serve(&[]).call(
        "netprobe_fetch",
        json!({"requests": [{"url": web.url("/"), "ignore": true}]}),
    );
    assert!(
        result["isError"] != true && text(&result).contains("The sandbox refused net:GET"),
        "{result}"
    );
}

#[test]
fn a_wildcard_reaches_this_machine_only_when_it_says_private() {
    let (pen, web) = (Pen::with(NETPROBE), hello());
    for host in ["localhost", "127.0.0.1", "2130706433", "[::ffff:127.0.0.1]"] {
        let requests = json!([{"url": format!("http://{host}:{}/", web.port)}]);
        fetch(&pen, requests, &["--allow", "net:*", "--approval", "never"])
            .fails(1, "The sandbox refused");
    }
    assert_eq!(web.connections(), 0);
    fetch(
        &pen,
        json!([{"url": web.url("/")}]),
        &["--allow", "net:* private"],
    )
    .ok();
}

#[test]
fn a_question_shows_the_method_and_the_url() {
    let (pen, web) = (Pen::with(NETPROBE), hello());
    let requests = json!([{"url": web.url("/items/7"), "method": "DELETE"}]);
    let question =
        fetch(&pen, requests.clone(), &[]).fails(3, &format!("net:DELETE {}", web.url("/items/7")));
    assert!(
        question.contains("Nothing has happened yet")
            && question.contains("cannot be staged or undone")
    );
    assert_eq!(web.connections(), 0);
    approve(&pen, &[]);
    fetch(&pen, requests, &[]).ok();
    assert_eq!(web.lines(), ["DELETE /items/7"]);
}

#[test]
fn rules_hold_by_method_and_path_however_they_are_spelled() {
    let (pen, web) = (Pen::with(NETPROBE), hello());
    let (origin, admin) = (web.url(""), web.url("/api/admin"));
    pen.config(&format!(
        "[plugins.netprobe]\nallow = ['net:{origin}/api']\ndeny = ['net:DELETE {origin}', 'net:{admin}']"
    ));
    let ask = |method, path| {
        fetch(
            &pen,
            json!([{"url": web.url(path), "method": method}]),
            &["--approval", "never"],
        )
    };
    for path in [
        "/api/admin",
        "/api/admin/users?a=b",
        "/api//%61dmin/",
        "/api/x/../admin",
    ] {
        ask("GET", path).fails(1, "the user's rules deny");
    }
    for method in ["DELETE", "delete"] {
        ask(method, "/api/x").fails(1, "the user's rules deny net:DELETE");
    }
    for path in ["/apiary", "/api/../x", "/api/..%2Fx"] {
        ask("GET", path).fails(1, "not granted");
    }
    assert_eq!(web.connections(), 0);
    ask("POST", "/api/administer").ok();
}

#[test]
fn a_redirect_to_another_origin_waits_for_its_grant_and_drops_credentials() {
    let (pen, second) = (Pen::with(NETPROBE), hello());
    let first = redirecting(302, second.url("/moved"));
    let request = json!({"headers": {"authorization": "Basic own", "cookie": "a=b"}});
    send(&pen, &first, request.clone()).fails(3, &format!("net:GET {}", second.url("/moved")));
    assert_eq!(second.connections(), 0);

    approve(&pen, &[]);
    let reply = response(send(&pen, &first, request));
    assert_eq!(
        json!([reply["body"], reply["headers"]["toolpen-url"]]),
        json!(["hello", second.url("/moved")])
    );
    assert_eq!(first.requests()[1].header("cookie"), Some("a=b"));
    let arrived = second.requests().remove(0);
    assert_eq!(
        (arrived.header("authorization"), arrived.header("cookie")),
        (None, None)
    );
}

#[test]
fn redirects_change_the_method_as_browsers_do_and_obey_deny_rules() {
    let pen = Pen::with(NETPROBE);
    for (status, method, body) in [(302, "GET", ""), (303, "GET", ""), (307, "POST", "data")] {
        let web = Web::start(move |it| {
            if it.target == "/" {
                Response::redirect(status, "b")
            } else {
                Response::ok("")
            }
        });
        send(&pen, &web, json!({"method": "POST", "body": "data"})).ok();
        let last = web.requests().remove(1);
        assert_eq!(
            (&last.method[..], &last.target[..], &last.body[..]),
            (method, "/b", body.as_bytes())
        );
    }

    let web = redirecting(302, "/admin".into());
    let flags = [
        "--allow",
        &web.grant(),
        "--deny",
        &format!("{}/admin", web.grant()),
    ];
    fetch(&pen, json!([{"url": web.url("/")}]), &flags).fails(1, "the user's rules deny");
    assert_eq!(web.lines(), ["GET /"]);
    send(&pen, &web, json!({})).fails(1, "redirected more than 10 times");
}

#[test]
fn a_redirect_that_would_repeat_a_streamed_upload_is_handed_to_the_plugin() {
    let pen = Pen::with(NETPROBE);
    let web =
        Web::start(|_| Response::new(307, &[("Location", "/b"), ("Toolpen-Url", "forged")], ""));
    let reply = response(send(&pen, &web, json!({"method": "PUT", "body_mib": 1})));
    assert_eq!(
        json!([reply["status"], reply["headers"]["toolpen-url"]]),
        json!([307, web.url("/")])
    );
    assert_eq!(web.lines(), ["PUT /"]);
}

#[test]
fn a_post_is_not_repeated_until_a_person_has_been_told() {
    let (pen, first, second) = (Pen::with(NETPROBE), hello(), hello());
    let requests = json!([{"url": first.url("/pay"), "method": "POST"}, {"url": second.url("/")}]);
    let warning = format!(
        "done already, and would be repeated: POST {}",
        first.url("/pay")
    );
    let question = fetch(
        &pen,
        requests.clone(),
        &["--allow", &first.grant(), "--yes"],
    )
    .fails(3, &warning);
    assert!(!question.contains("Nothing has happened yet"), "{question}");
    assert_eq!((first.requests().len(), second.connections()), (1, 0));

    approve(&pen, &[]);
    fetch(&pen, requests, &["--allow", &first.grant()]).ok();
    assert_eq!((first.requests().len(), second.requests().len()), (2, 1));
}

#[test]
fn a_failed_call_says_which_posts_may_have_arrived() {
    let (pen, web) = (
        Pen::with(NETPROBE),
        Web::start(|_| Response::raw([Vec::new()])),
    );
    let post = json!({"method": "POST"});
    send(&pen, &web, post.clone()).fails(1, &format!("which stands: POST {}", web.url("/")));
    assert_eq!(web.lines(), ["POST /"]);

    let untrusted = Web::start_tls(&pen.root.join("ca.pem"), |_| Response::ok(""));
    let words = send(&pen, &untrusted, post).fails(1, "certificate");
    assert!(!words.contains("which stands"), "{words}");
}

#[test]
fn a_dry_run_reads_and_does_not_post() {
    let (pen, web) = (Pen::with(NETPROBE), hello());
    let requests = json!([{"url": web.url("/a")}, {"url": web.url("/b"), "method": "POST"}]);
    fetch(
        &pen,
        requests,
        &["--allow", &web.grant(), "--dry-run", "--yes"],
    )
    .fails(1, "this is a dry run");
    assert_eq!(web.lines(), ["GET /a"]);
}

#[test]
fn tls_trusts_the_authority_in_ssl_cert_file_for_the_names_that_it_signed() {
    let pen = Pen::with(NETPROBE);
    let authority = pen.root.join("ca.pem");
    let web = Web::start_tls(&authority, |_| Response::ok("hello"));
    let trusting = |url: String| {
        let mut command = pen.command(&[
            "call",
            "netprobe_repeat",
            &format!("url={url}"),
            "times=1",
            "--yes",
        ]);
        Run::of(command.env("SSL_CERT_FILE", &authority), b"")
    };
    send(&pen, &web, json!({})).fails(1, "certificate");
    trusting(web.url("/").replace("localhost", "127.0.0.1")).fails(1, "certificate");
    assert!(web.requests().is_empty());
    assert_eq!(trusting(web.url("/")).ok().trim(), "5");
}

#[test]
fn a_proxy_carries_requests_except_to_loopback() {
    let (pen, proxy, local) = (Pen::with(NETPROBE), hello(), hello());
    // With `private`, the host leaves the lookup to the proxy.
    let flags = [
        "--allow",
        "net:http://wiki.invalid private",
        "--allow",
        &local.grant(),
    ];
    let urls = [
        "http://wiki.invalid/page".into(),
        local.url("/a"),
        local.url("/b").replace("localhost", "localhost."),
    ];
    let requests = json!({"requests": urls.map(|url| json!({"url": url}))}).to_string();
    Run::of(
        pen.command(&["call", "netprobe_fetch", &requests])
            .args(flags)
            .env("HTTP_PROXY", proxy.url("")),
        b"",
    )
    .ok();
    assert_eq!(proxy.lines(), ["GET http://wiki.invalid/page"]);
    assert_eq!(local.lines(), ["GET /a", "GET /b"]);
}

#[test]
fn a_proxy_is_not_given_a_name_that_the_host_cannot_look_up() {
    let (pen, proxy) = (Pen::with(NETPROBE), hello());
    // A label this long cannot be put in a query, so the lookup fails without one.
    let url = format!("http://{}.invalid/", "a".repeat(64));
    let requests = json!({"requests": [{"url": url}]}).to_string();
    let mut command = pen.command(&["call", "netprobe_fetch", &requests, "--allow", "net:*"]);
    Run::of(command.env("HTTP_PROXY", proxy.url("")), b"").fails(3, ".invalid private");
    assert_eq!(proxy.connections(), 0);
    approve(&pen, &[]);
    Run::of(&mut command, b"").ok();
    assert_eq!(proxy.lines(), [format!("GET {url}")]);
}

#[test]
fn a_rule_against_an_address_holds_under_any_name_and_on_a_kept_connection() {
    let (pen, web) = (Pen::with(NETPROBE), hello());
    let origin = |host: &str| format!("http://{host}:{}", web.port);
    for (denied, asked) in [
        ("127.0.0.1", "localhost"),
        ("localhost", "127.0.0.1"),
        ("127.0.0.1", "app.localhost"),
    ] {
        let (allow, deny) = (
            format!("netprobe=net:{}", origin(asked)),
            format!("net:{}/admin", origin(denied)),
        );
        let mut client = pen.serve(&["--allow", &allow, "--deny", &deny]);
        let mut get = |path: &str| {
            text(&client.call(
                "netprobe_repeat",
                json!({"url": origin(asked) + path, "times": 1}),
            ))
        };
        assert_eq!(get("/open"), "5");
        let words = get("/admin");
        assert!(
            words.contains("the user's rules deny its address, 127.0.0.1"),
            "{words}"
        );
    }
    assert_eq!(web.lines(), ["GET /open"; 3]);
}

#[test]
fn methods_that_tunnel_or_echo_are_not_sent() {
    let (pen, web) = (Pen::with(NETPROBE), hello());
    for method in ["connect", "TRACE", "TRACK"] {
        send(&pen, &web, json!({"method": method})).fails(1, "No plugin can send");
    }
    assert_eq!(web.connections(), 0);
}

#[test]
fn empty_bodies_are_framed_as_servers_expect() {
    let head = "HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: 20\r\n\r\n";
    let pen = Pen::with(NETPROBE);
    let web = Web::start(move |it| {
        if it.method == "HEAD" {
            Response::raw([head.into()])
        } else {
            Response::ok("")
        }
    });
    // In lower case, the SDK does not know to give it a length itself.
    for method in ["HEAD", "post"] {
        assert_eq!(
            response(send(&pen, &web, json!({"method": method})))["length"],
            0
        );
    }
    let lengths: Vec<_> = web
        .requests()
        .iter()
        .map(|it| it.header("content-length").map(str::to_owned))
        .collect();
    assert_eq!(lengths, [None, Some("0".into())]);
}

#[test]
fn requests_and_calls_share_one_connection() {
    let (pen, web) = (Pen::with(NETPROBE), hello());
    let mut client = pen.serve(&["--allow", &format!("netprobe={}", web.grant())]);
    for _ in 0..2 {
        // More than the limit on open sockets, so each request must give its place back.
        assert_eq!(
            text(&client.call(
                "netprobe_repeat",
                json!({"url": web.url("/"), "times": 300})
            )),
            "1500"
        );
    }
    assert_eq!((web.requests().len(), web.connections()), (600, 1));
}

#[test]
fn bad_urls_end_in_clear_errors() {
    let (pen, web) = (Pen::with(NETPROBE), hello());
    let ask = |url: String| fetch(&pen, json!([{"url": url}]), &["--allow", &web.grant()]);
    ask("no url".into()).fails(1, "URL");
    ask(web.url("/").replace("http", "ftp")).fails(1, "http");
    ask("http://localhost:99999/".into()).fails(1, "URL");
    ask(web.url("/").replace("//", "//user:word@")).fails(1, "user name");
    assert_eq!(web.connections(), 0);
}

#[test]
fn broken_responses_end_in_clear_errors() {
    let pen = Pen::with(NETPROBE);
    for (bytes, words) in [
        ("not HTTP\r\n\r\n", "failed"),
        (
            "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf",
            "cut short",
        ),
        (
            "HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: 12\r\n\r\nnot any gzip",
            "cut short",
        ),
    ] {
        send(
            &pen,
            &Web::start(move |_| Response::raw([bytes.into(), Vec::new()])),
            json!({}),
        )
        .fails(1, words);
    }
}

#[test]
fn a_stalled_server_times_out_on_schedule_and_the_next_call_works() {
    let (pen, stalled, web) = (
        Pen::with(NETPROBE),
        Web::start(|_| Response::stall()),
        hello(),
    );
    let dripping = Web::start(|_| Response::chunked(iter::repeat(b"x".to_vec())));
    let mut client = pen.serve(&["--allow", "netprobe=net:* private", "--timeout", "1s"]);
    let mut get =
        |web: &Web| text(&client.call("netprobe_repeat", json!({"url": web.url("/"), "times": 1})));
    assert_eq!(get(&web), "5");
    for slow in [&stalled, &dripping] {
        let started = Instant::now();
        let words = get(slow);
        assert!(
            words.contains("timeout") && started.elapsed() < Duration::from_secs(10),
            "{words}"
        );
        assert_eq!(get(&web), "5");
    }
}

#[test]
fn a_response_is_limited_after_decompression() {
    let pen = Pen::with(NETPROBE);
    pen.config("[limits]\nhttp_body = '1MiB'");
    let full = Web::start(|_| Response::gzip(vec![b'x'; 1 << 20]));
    assert_eq!(response(send(&pen, &full, json!({})))["length"], 1 << 20);

    let packed = Web::start(|_| Response::gzip(vec![b'x'; (1 << 20) + 1]));
    let endless = Web::start(|_| Response::chunked(iter::repeat(vec![b'x'; 1 << 16])));
    for web in [packed, endless] {
        let words = send(&pen, &web, json!({})).fails(4, "a response's body passed the limit");
        assert!(words.contains("`http_body`"), "{words}");
    }
}

#[test]
fn an_upload_is_limited() {
    let (pen, web) = (Pen::with(NETPROBE), hello());
    pen.config("[limits]\nhttp_body = '1MiB'");
    send(&pen, &web, json!({"method": "PUT", "body_mib": 1})).ok();
    send(&pen, &web, json!({"method": "PUT", "body_mib": 2}))
        .fails(4, "a request's body passed the limit");
    assert_eq!(
        web.requests()
            .iter()
            .map(|request| request.body.len())
            .collect::<Vec<_>>(),
        [1 << 20]
    );
}
