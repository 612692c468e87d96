//! MCP over HTTP: tokens, limits, metrics and shutdown.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use rustix::process::Signal;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::listener::Listener;
use crate::support::network::{NETPROBE, fetch, hello, redirecting};
use crate::support::{ECHO, PROBE, Pen, Run, TIMEOUT, eventually, text};

const ADA: &str = "the-token-of-ada";
const BOB: &str = "the-token-of-bob";

/// A server at which Ada has every tool, and Bob has only `read_file` and the probe's.
fn for_two(pen: &Pen, flags: &[&str]) -> Listener {
    pen.config(&format!(
        "toolsets.few = ['read_file', 'probe_*']\ntokens.ada.env = 'ADA'\ntokens.bob = {{ sha256 = '{:x}', toolset = 'few' }}",
        Sha256::digest(BOB)
    ));
    Listener::start(pen.http_command(flags).env("ADA", ADA))
}

#[test]
fn both_eras_call_tools() {
    let pen = Pen::new();
    pen.write("a.txt", "café");
    let (server, arguments) = (pen.listen(&["--no-auth"]), json!({"path": "a.txt"}));
    let reply = server.call("read_file", arguments.clone()).reply();
    assert_eq!(reply.header("content-type"), Some("application/json"));
    assert_eq!(text(&reply.message()["result"]), "café");

    let call = json!({"name": "read_file", "arguments": arguments});
    assert_eq!(
        text(
            &server
                .legacy(&server.initialize("any"), "tools/call", call)
                .result()
        ),
        "café"
    );
}

#[test]
fn a_session_hears_of_new_plugins() {
    let pen = Pen::new();
    let server = pen.listen(&["--no-auth"]);
    let mut events = server
        .request("GET /mcp")
        .with("Mcp-Session-Id", server.initialize("any"))
        .send();
    events.until("200 OK");
    pen.install(ECHO, "echo.wasm");
    events.until("notifications/tools/list_changed");
}

#[test]
fn only_health_is_open_without_the_token() {
    let pen = Pen::new();
    let server = pen.listen(&[]);
    let token = server.printed_token.as_deref().unwrap();
    assert_ne!(pen.listen(&[]).printed_token.as_deref(), Some(token));
    assert_eq!(server.request("GET /health").reply().body, "ok\n");
    for request in [server.list(), server.request("GET /metrics")] {
        assert_eq!(
            request.clone().reply().header("www-authenticate"),
            Some("Bearer")
        );
        for wrong in ["", &token[1..], &format!("{token}x")] {
            assert_eq!(request.clone().by(wrong).status(), 401);
        }
        assert_eq!(request.by(token).status(), 200);
    }
}

#[test]
fn connections_without_a_token_are_few_and_brief() {
    let pen = Pen::new();
    let server = pen.listen(&[]);
    let connect = || {
        let stream = TcpStream::connect(("127.0.0.1", server.port)).unwrap();
        stream.set_read_timeout(Some(TIMEOUT)).unwrap();
        stream
    };
    let ask = |mut stream: &TcpStream, token: &str| -> Vec<String> {
        write!(
            stream,
            "HEAD /metrics HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n\r\n"
        )
        .unwrap();
        BufReader::new(stream)
            .lines()
            .map(Result::unwrap)
            .take_while(|line| !line.is_empty())
            .collect()
    };
    let (kept, token) = (connect(), server.printed_token.as_deref().unwrap());
    assert_eq!(ask(&kept, token)[0], "HTTP/1.1 200 OK");
    assert!(ask(&connect(), "wrong").contains(&"connection: close".into()));

    let mut idle: Vec<_> = (0..160).map(|_| connect()).collect();
    assert_eq!(server.list().by(token).status(), 200);
    let is_open = |stream: &&TcpStream| {
        stream
            .set_nonblocking(true)
            .and_then(|()| stream.peek(&mut [0]))
            .is_err()
    };
    assert!(idle.iter().filter(is_open).count() <= 128);

    let mut newest = idle.pop().unwrap();
    newest.set_nonblocking(false).unwrap();
    assert_eq!(newest.read(&mut [0]).unwrap(), 0);
    assert_eq!(ask(&kept, token)[0], "HTTP/1.1 200 OK");
}

#[test]
fn idle_connections_make_way_when_descriptors_are_few() {
    let pen = Pen::new();
    let few_descriptors = ["sh", "-c", r#"ulimit -n 128 && exec "$@""#, "sh"];
    let serve = ["serve", "--http", "0", "--no-auth"];
    let server = Listener::start(&mut pen.command_under(&few_descriptors, &serve));

    // Each connection is served once and then left open, and there are more than descriptors.
    let mut idle = Vec::new();
    for _ in 0..150 {
        let mut stream = TcpStream::connect(("127.0.0.1", server.port)).unwrap();
        stream.set_read_timeout(Some(TIMEOUT)).unwrap();
        let request = b"HEAD /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n";
        stream.write_all(request).unwrap();

        let status = BufReader::new(&stream).lines().next().unwrap().unwrap();
        assert_eq!(status, "HTTP/1.1 200 OK");
        idle.push(stream);
    }

    let listing = server.call("list_dir", json!({})).result();
    assert_eq!(listing["isError"], false, "{listing}");
}

#[test]
fn metrics_show_no_tool_to_a_token_that_a_toolset_keeps_from_it() {
    let pen = Pen::new();
    let status = |server: &Listener, token| server.request("GET /metrics").by(token).status();
    let server = for_two(&pen, &[]);
    assert_eq!([ADA, BOB].map(|token| status(&server, token)), [200, 403]);
    pen.config("toolsets.none = []\ntokens.metrics = { env = 'ADA', toolset = 'none' }");
    assert_eq!(
        status(&Listener::start(pen.http_command(&[]).env("ADA", ADA)), ADA),
        200
    );
}

#[test]
fn the_variable_outranks_the_config() {
    let pen = Pen::new();
    pen.config(&format!("tokens.bob.sha256 = '{:X}'", Sha256::digest(BOB)));
    assert_eq!(pen.listen(&[]).list().by(BOB).status(), 200);
    let server = Listener::start(
        pen.http_command(&[])
            .env("TOOLPEN_TOKEN", format!("{ADA}\r\n")),
    );
    assert_eq!(
        [ADA, BOB].map(|token| server.list().by(token).status()),
        [200, 401]
    );
    assert_eq!(server.printed_token, None);
}

#[test]
fn a_server_with_doubtful_tokens_does_not_start() {
    let pen = Pen::new();
    Run::of(pen.http_command(&[]).env("TOOLPEN_TOKEN", ""), b"")
        .fails(2, "TOOLPEN_TOKEN holds no token");
    for (config, words) in [
        (
            "tokens.a.env = 'NOT_SET'",
            "[tokens.a]: NOT_SET holds no token",
        ),
        ("tokens.a.sha256 = 'abc'", "64 hexadecimal digits"),
        ("tokens.a.toolset = 'few'", "exactly one of"),
        (
            "tokens.a = { env = 'ADA', toolset = 'few' }",
            "no toolset `few`",
        ),
        (
            "tokens.a.env = 'ADA'\ntokens.b.env = 'ADA'",
            "the same token",
        ),
    ] {
        pen.config(config);
        Run::of(pen.http_command(&[]).env("ADA", ADA), b"").fails(2, words);
    }
}

#[test]
fn tools_and_sessions_belong_to_one_token() {
    let pen = Pen::new();
    let server = for_two(&pen, &[]);
    assert_eq!(
        server.list().by(BOB).result()["tools"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    let call = server.call("list_dir", json!({}));
    assert_eq!(
        call.clone().by(BOB).reply().message()["error"]["code"],
        -32602
    );
    assert_ne!(call.by(ADA).result()["isError"], true);

    let ping = server.legacy(&server.initialize(ADA), "ping", json!({}));
    assert_eq!(
        [BOB, ADA].map(|token| ping.clone().by(token).status()),
        [404, 200]
    );
}

#[test]
fn an_answer_holds_for_one_token_and_the_log_does_not_show_it() {
    let pen = Pen::with(PROBE);
    pen.write("a.txt", "hello");
    let read = |server: &Listener, token| -> Value {
        server
            .call("probe_read", json!({"path": "a.txt"}))
            .by(token)
            .result()
    };
    let server = for_two(&pen, &[]);
    assert!(text(&read(&server, ADA)).contains("toolpen approve"));
    pen.run(&["approve", &pen.question(), "--session"]).ok();
    assert!(text(&read(&server, BOB)).contains("toolpen approve"));
    assert_eq!(text(&read(&server, ADA)), "hello");
    assert_eq!(text(&read(&for_two(&pen, &[]), ADA)), "hello");

    let log = json!([pen.log(), pen.pending()]).to_string();
    assert!(
        log.contains("http-") && !log.contains(ADA) && !log.contains(BOB),
        "{log}"
    );
}

#[test]
fn no_grant_shows_a_plugin_a_token() {
    let pen = Pen::with(PROBE);
    let env = || {
        Run::of(
            pen.command(&["call", "probe_env", "--allow", "env:PROBE_VALUE"])
                .env("PROBE_VALUE", ADA),
            b"",
        )
    };
    assert!(env().ok().contains(ADA));
    pen.config("tokens.ada.env = 'PROBE_VALUE'");
    assert!(!format!("{:?}", env()).contains(ADA));
}

#[test]
fn other_hosts_and_origins_are_refused() {
    let pen = Pen::new();
    let server = pen.listen(&[
        "--no-auth",
        "--allow-host",
        "tools.test",
        "--allow-origin",
        "https://app.test",
    ]);
    for (header, value, status) in [
        ("Host", "localhost", 200),
        ("Host", "tools.test:8443", 200),
        ("Host", "other.test", 403),
        ("Origin", &format!("http://localhost:{}", server.port), 200),
        ("Origin", "https://app.test", 200),
        ("Origin", "https://app.test:8443", 403),
        ("Origin", "http://localhost:1", 403),
        ("Origin", "null", 403),
    ] {
        for request in [server.list(), server.request("GET /metrics")] {
            assert_eq!(
                request.with(header, value).status(),
                status,
                "{header}: {value}"
            );
        }
    }
}

#[test]
fn bad_messages_are_refused_and_the_server_lives() {
    let pen = Pen::new();
    let server = pen.listen(&["--no-auth"]);
    assert_eq!(
        server.post("").with("Content-Length", 1 << 30).status(),
        413
    );
    assert!((400..500).contains(&server.post("{not json").status()));
    assert_eq!(
        server.modern("no/such", json!({})).reply().message()["error"]["code"],
        -32601
    );
    // More than rmcp's own default, and within ours.
    assert_eq!(
        server
            .modern("tools/list", json!({"padding": "x".repeat(5 << 20)}))
            .status(),
        200
    );
}

#[test]
fn each_token_has_a_rate_of_its_own() {
    let pen = Pen::new();
    let server = for_two(&pen, &["--rate-limit", "1"]);
    let refused = (0..20)
        .map(|_| server.list().by(ADA).reply())
        .find(|reply| reply.status == 429)
        .unwrap();
    assert_eq!(refused.header("retry-after"), Some("1"));
    assert_eq!(server.list().by(BOB).status(), 200);
    eventually(|| (server.list().by(ADA).status() == 200).then_some(()));
}

#[test]
fn one_session_too_many_closes_the_least_recently_used() {
    let pen = Pen::new();
    let server = pen.listen(&["--no-auth"]);
    let ping = |session: &str| server.legacy(session, "ping", json!({})).status();
    let sessions: Vec<_> = (0..256).map(|_| server.initialize("any")).collect();
    assert_eq!(ping(&sessions[0]), 200);
    let newest = server.initialize("any");
    assert_eq!(
        [&sessions[0], &sessions[1], &sessions[2], &newest].map(|session| ping(session)),
        [200, 404, 200, 200]
    );
}

#[test]
fn metrics_count_calls_by_known_tool_and_outcome() {
    let pen = Pen::with(PROBE);
    let server = pen.listen(&["--no-auth"]);
    for tool in ["list_dir", "list_dir", "read_file", "made_up"] {
        server.call(tool, json!({})).reply();
    }
    let metrics = server.request("GET /metrics").reply().body;
    for line in [
        r#"toolpen_calls_total{tool="list_dir",outcome="done"} 2"#,
        r#"toolpen_calls_total{tool="read_file",outcome="invalid_arguments"} 1"#,
        r#"toolpen_calls_total{tool="(unknown)",outcome="unknown_tool"} 1"#,
        r#"toolpen_call_duration_seconds_count{tool="list_dir"} 2"#,
    ] {
        assert!(
            metrics.contains(line) && !metrics.contains("made_up"),
            "{line}: {metrics}"
        );
    }

    let abandoned = server.call("probe_sleep", json!({"ms": 600_000})).send();
    server.until_metric("toolpen_calls_in_flight 1");
    drop(abandoned);
    server.until_metric("toolpen_calls_in_flight 0");
    assert!(
        server
            .request("GET /metrics")
            .reply()
            .body
            .contains(r#"{tool="probe_sleep",outcome="cancelled"} 1"#)
    );
}

#[test]
fn a_signal_lets_calls_finish() {
    let pen = Pen::with(PROBE);
    let mut server = pen.listen(&["--no-auth", "--grace", "10m"]);
    let mut events = server
        .request("GET /mcp")
        .with("Mcp-Session-Id", server.initialize("any"))
        .send();
    events.until("200 OK");
    let call = server.call("probe_sleep", json!({"ms": 3000})).send();
    server.until_metric("toolpen_calls_in_flight 1");
    server.signal(Signal::TERM);
    assert_eq!(call.reply().message()["result"]["isError"], false);
    assert_eq!(server.exit_code(), Some(0));
}

#[test]
fn a_call_that_outlasts_the_grace_is_cancelled() {
    let pen = Pen::with(PROBE);
    let mut server = pen.listen(&["--no-auth", "--grace", "1s"]);
    let call = server.call("probe_sleep", json!({"ms": 600_000})).send();
    server.until_metric("toolpen_calls_in_flight 1");
    server.signal(Signal::INT);
    eventually(|| TcpStream::connect(("127.0.0.1", server.port)).err());
    assert_eq!(
        call.reply().message()["error"]["message"],
        "the server is stopping"
    );
    assert_eq!(server.exit_code(), Some(0));
    assert!(pen.log().pop().unwrap().to_string().contains("cancelled"));
}

#[test]
fn no_grant_reaches_the_listener_from_another_process() {
    const REFUSAL: &str = "Toolpen itself listens on that port";
    let pen = Pen::with(NETPROBE);
    let server = pen.listen(&[]);
    for host in ["127.0.0.1", "localhost", "localhost.", "[::ffff:127.0.0.1]"] {
        let origin = format!("http://{host}:{}", server.port);
        let requests = json!([{"url": format!("{origin}/health")}]);
        fetch(
            &pen,
            requests,
            &["--allow", &format!("net:{origin} private"), "--yes"],
        )
        .fails(1, REFUSAL);
    }
    for host in ["127.0.0.1", "localhost", "localhost."] {
        let address = format!("tcp://{host}:{}", server.port);
        let talk = json!({"address": address, "send": "GET /health HTTP/1.0\r\n\r\n"});
        pen.call(
            "netprobe_tcp",
            talk,
            &["--allow", &format!("net:{address} private"), "--yes"],
        )
        .fails(1, REFUSAL);
    }

    let own = format!("http://127.0.0.1:{}", server.port);
    let detour = redirecting(302, format!("{own}/health"));
    let grants = ["--allow", &detour.grant(), "--allow", &format!("net:{own}")];
    fetch(&pen, json!([{"url": detour.url("/")}]), &grants).fails(1, REFUSAL);
}

#[test]
fn the_claim_of_a_dead_process_lapses() {
    let (pen, web) = (Pen::with(NETPROBE), hello());
    let mut server = pen.listen(&[]);
    // The claim is moved to a port that the test holds, so that no other program can have taken it.
    let claims = pen.home.join("data/ports");
    let claim = claims.read_dir().unwrap().next().unwrap().unwrap().path();
    std::fs::rename(claim, claims.join(format!("{}-moved", web.port))).unwrap();
    let request = || {
        fetch(
            &pen,
            json!([{"url": web.url("/")}]),
            &["--allow", &web.grant()],
        )
    };
    request().fails(1, "Toolpen itself listens");
    assert_eq!(web.connections(), 0);

    server.signal(Signal::KILL);
    server.exit_code();
    assert!(request().ok().contains("hello"));
}
