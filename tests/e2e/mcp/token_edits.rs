//! Edits to the config's tokens, toolsets and limits hold in a running HTTP server.

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::support::listener::Listener;
use crate::support::{PROBE, Pen, eventually};

const ADA: &str = "the-token-of-ada";
const BOB: &str = "the-token-of-bob";
const CAT: &str = "the-token-of-cat";

/// The lines of the config that give `token` the entry `name`.
fn entry(name: &str, token: &str) -> String {
    format!("tokens.{name}.sha256 = '{:x}'\n", Sha256::digest(token))
}

fn ada_and_bob() -> String {
    entry("ada", ADA) + &entry("bob", BOB)
}

fn statuses<const N: usize>(server: &Listener, tokens: [&str; N]) -> [u16; N] {
    tokens.map(|token| server.list().by(token).status())
}

fn ping(server: &Listener, session: &str, token: &str) -> u16 {
    server.legacy(session, "ping", json!({})).by(token).status()
}

fn tool_names(server: &Listener, token: &str) -> Vec<String> {
    let result = server.list().by(token).result();
    let tools = result["tools"].as_array().unwrap().iter();
    tools
        .map(|tool| tool["name"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn added_and_removed_tokens_hold_from_the_next_request() {
    let pen = Pen::new();
    pen.config(&ada_and_bob());
    let server = pen.listen(&[]);
    let ada_session = server.initialize(ADA);
    let bob_session = server.initialize(BOB);
    assert_eq!(statuses(&server, [ADA, BOB, CAT]), [200, 200, 401]);

    pen.config(&(entry("ada", ADA) + &entry("cat", CAT)));
    assert_eq!(ping(&server, &bob_session, BOB), 401);
    assert_eq!(statuses(&server, [ADA, BOB, CAT]), [200, 401, 200]);
    assert_eq!(ping(&server, &ada_session, ADA), 200);

    // A token that comes back does not find its old session.
    pen.config(&ada_and_bob());
    assert_eq!(ping(&server, &bob_session, BOB), 404);
    assert_eq!(ping(&server, &ada_session, ADA), 200);
}

#[test]
fn removing_a_token_cancels_its_calls_and_ends_its_streams() {
    let pen = Pen::with(PROBE);
    pen.config(&ada_and_bob());
    let server = pen.listen(&[]);
    let until_in_flight = |count: usize| {
        let line = format!("toolpen_calls_in_flight {count}\n");
        eventually(|| {
            let metrics = server.request("GET /metrics").by(ADA).reply().body;
            metrics.contains(&line).then_some(())
        });
    };

    let session = server.initialize(BOB);
    let sleep = json!({"name": "probe_sleep", "arguments": {"ms": 600_000}});
    let requests = [
        server.request("GET /mcp").with("Mcp-Session-Id", &session),
        server.legacy(&session, "tools/call", sleep.clone()),
        server.call("probe_sleep", sleep["arguments"].clone()),
    ];
    let open = requests.map(|request| request.by(BOB).send());
    until_in_flight(2);

    pen.config(&entry("ada", ADA));
    until_in_flight(0);
    for pending in open {
        let reply = pending.reply();
        assert!(!reply.body.contains("\"result\""), "{reply:?}");
    }
}

#[test]
fn a_server_whose_tokens_are_all_removed_admits_nobody() {
    let pen = Pen::new();
    pen.config(&entry("ada", ADA));
    let server = pen.listen(&[]);

    pen.config("");
    assert_eq!(statuses(&server, [ADA, ""]), [401, 401]);
    assert_eq!(server.list().status(), 401);

    pen.config(&entry("ada", ADA));
    assert_eq!(statuses(&server, [ADA]), [200]);
    std::fs::remove_file(pen.home.join("config.toml")).unwrap();
    assert_eq!(statuses(&server, [ADA]), [401]);
    assert_eq!(server.list().status(), 401);
}

#[test]
fn a_changed_toolset_holds() {
    let pen = Pen::new();
    let keep_bob_to = |toolset: &str, tool: &str| {
        let toolsets = format!("toolsets.{toolset} = ['{tool}']\n");
        pen.config(&format!(
            "{toolsets}{}tokens.bob.toolset = '{toolset}'",
            ada_and_bob()
        ));
    };
    pen.config(&ada_and_bob());
    let server = pen.listen(&[]);
    let all_tools = tool_names(&server, BOB);

    keep_bob_to("few", "read_file");
    assert_eq!(tool_names(&server, BOB), ["read_file"]);
    assert_eq!(server.request("GET /metrics").by(BOB).status(), 403);
    let refusal = server.call("list_dir", json!({})).by(BOB).reply().message();
    assert_eq!(refusal["error"]["code"], -32602);

    // Only the toolset's list changes here, so the session lives on and hears of the change.
    let session = server.initialize(BOB);
    let stream = server.request("GET /mcp").with("Mcp-Session-Id", &session);
    let mut events = stream.by(BOB).send();
    events.until("200 OK");
    keep_bob_to("few", "grep");
    assert_eq!(tool_names(&server, BOB), ["grep"]);
    assert_eq!(ping(&server, &session, BOB), 200);
    events.until("notifications/tools/list_changed");

    keep_bob_to("other", "list_dir");
    assert_eq!(tool_names(&server, BOB), ["list_dir"]);
    assert_eq!(tool_names(&server, ADA), all_tools);
}

#[test]
fn an_unusable_entry_admits_nobody_and_harms_no_other() {
    let pen = Pen::new();
    pen.config(&entry("ada", ADA));
    let server = pen.listen(&[]);
    let session = server.initialize(ADA);

    for unusable in [
        "tokens.a.env = 'NOT_SET'".to_owned(),
        entry("a", CAT) + "tokens.a.toolset = 'missing'",
        entry("a", CAT) + &entry("z", CAT),
        entry("a", ADA),
        entry("a", ADA) + "tokens.a.toolset = 'none'\ntoolsets.none = []",
    ] {
        pen.config(&(ada_and_bob() + &unusable));
        let expected = [200, 200, 401, 401];
        assert_eq!(
            statuses(&server, [ADA, BOB, CAT, ""]),
            expected,
            "{unusable}"
        );
        assert_eq!(ping(&server, &session, ADA), 200, "{unusable}");
        assert!(!tool_names(&server, ADA).is_empty(), "{unusable}");
    }
}

#[test]
fn an_entry_admits_nobody_while_its_toolset_is_missing() {
    let pen = Pen::new();
    let tokens = ada_and_bob() + "tokens.bob.toolset = 'few'\n";
    let whole = format!("{tokens}toolsets.few = ['grep']");
    pen.config(&whole);
    let server = pen.listen(&[]);

    pen.config(&tokens);
    assert_eq!(statuses(&server, [ADA, BOB]), [200, 401]);
    pen.config(&whole);
    assert_eq!(tool_names(&server, BOB), ["grep"]);
}

#[test]
fn a_broken_config_keeps_the_last_good_tokens() {
    let pen = Pen::new();
    pen.config(&entry("ada", ADA));
    let server = pen.listen(&[]);
    let session = server.initialize(ADA);

    pen.config(&(entry("bob", BOB) + "this is not TOML"));
    assert_eq!(statuses(&server, [ADA, BOB]), [200, 401]);
    assert_eq!(ping(&server, &session, ADA), 200);
}

#[test]
fn an_added_token_works_beside_a_printed_token_but_not_beside_the_variable() {
    let pen = Pen::new();
    let with_printed = pen.listen(&[]);
    let printed = with_printed.printed_token.as_deref().unwrap();
    let with_variable = Listener::start(pen.http_command(&[]).env("TOOLPEN_TOKEN", ADA));

    pen.config(&entry("bob", BOB));
    assert_eq!(statuses(&with_printed, [printed, BOB]), [200, 200]);
    assert_eq!(statuses(&with_variable, [ADA, BOB]), [200, 401]);
}

#[test]
fn the_limit_on_a_message_follows_the_config() {
    let pen = Pen::new();
    pen.config("limits.arguments = '1 KiB'");
    let server = pen.listen(&["--no-auth"]);
    let size = 100_000;
    // The body is only declared, because the server refuses it unread.
    let declared = server.post("").with("Content-Length", size);
    assert_eq!(declared.clone().status(), 413);

    pen.config("limits.arguments = '1 MiB'");
    let padded = server.modern("tools/list", json!({"padding": "x".repeat(size)}));
    assert_eq!(padded.status(), 200);

    pen.config("limits.arguments = '1 KiB'");
    assert_eq!(declared.status(), 413);
}
