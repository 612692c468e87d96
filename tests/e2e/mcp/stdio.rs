//! The framing of MCP over stdio, whatever a client writes and whatever it connects.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use serde_json::{Value, json};

use crate::support::{Client, ECHO, Pen, TIMEOUT, eventually, text};

/// A whole conversation, whose last request has the id 2.
const HANDSHAKE_AND_PING: &str = concat!(
    r#"{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","#,
    r#""capabilities":{},"clientInfo":{"name":"test","version":"1"}}}"#,
    "\n",
    r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#,
    "\n",
    r#"{"jsonrpc":"2.0","id":2,"method":"ping"}"#,
);

#[track_caller]
fn assert_pong(line: &str) {
    assert_eq!(
        serde_json::from_str::<Value>(line).unwrap(),
        json!({"jsonrpc": "2.0", "id": 2, "result": {}})
    );
}

fn next_error(client: &mut Client) -> Value {
    client.receive(|message| message.get("error").is_some())["error"].take()
}

#[test]
fn garbage_is_answered_and_the_server_goes_on() {
    let pen = Pen::with(ECHO);
    let mut client = Client::spawn(&mut pen.command(&["serve"]));
    client.write("before the handshake");
    assert_eq!(next_error(&mut client)["code"], -32700);
    client.initialize("2025-11-25", json!({}));
    for (line, code) in [
        (&b"garbage"[..], -32700),
        (b"\xff\xfe\0", -32700),
        (b"{\"a\":1}", -32600),
        (b"7", -32600),
    ] {
        client.write(line);
        assert_eq!(next_error(&mut client)["code"], code);
    }
    client.write(r#"{"jsonrpc":"2.0","id":77,"method":"tools/call","params":{"#);
    assert_eq!(client.reply(77)["error"]["code"], -32700);
    client.write(r#"["2.0","tools/call",78,{"name":"echo","arguments":{"text":"a"}}]"#);
    assert_eq!(next_error(&mut client)["code"], -32600);
    assert_eq!(
        text(&client.call("echo", json!({"text": "alive"}))),
        "alive"
    );
}

#[test]
fn a_call_with_malformed_parameters_is_told_so() {
    let pen = Pen::with(ECHO);
    let mut client = pen.serve(&[]);
    for params in [
        json!({"arguments": {}}),
        json!({"name": "echo", "arguments": [1]}),
    ] {
        assert_eq!(
            client.request("tools/call", params)["error"]["code"],
            -32602
        );
    }
    assert_eq!(
        client.request("tools/juggle", json!({}))["error"]["code"],
        -32601
    );
}

#[test]
fn every_character_survives_the_round_trip() {
    let pen = Pen::with(ECHO);
    let mut client = pen.serve(&[]);
    let all: String = ('\0'..'\u{300}')
        .chain(['\u{2028}', '\u{feff}', '\u{10ffff}'])
        .collect();
    // Strings are escaped a block at a time, so each character is tried at each place in one.
    for sent in (0..64)
        .map(|shift| "a".repeat(shift) + &all)
        .chain([all.repeat(1000)])
    {
        assert!(text(&client.call("echo", json!({"text": sent}))) == sent);
    }
}

#[test]
fn an_oversized_line_is_refused_by_its_id_and_skipped() {
    let pen = Pen::with(ECHO);
    pen.config("limits.arguments = '1KiB'");
    let mut client = pen.serve(&[]);
    let id = client.send_call("echo", json!({"text": "x".repeat(1 << 20)}));
    let reply = client.reply(id);
    assert!(
        reply["error"]["message"]
            .as_str()
            .unwrap()
            .contains("`arguments`"),
        "{reply}"
    );
    let id = client.send_call("echo", json!({"text": "alive"}));
    assert_eq!(client.receive(|_| true)["id"], id);
}

#[test]
fn crlf_blank_lines_and_a_byte_order_mark_are_accepted() {
    let pen = Pen::new();
    let mut client = Client::spawn(&mut pen.command(&["serve"]));
    client.write(format!(
        "\u{feff}{}\r",
        HANDSHAKE_AND_PING.replace('\n', "\r\n\r\n")
    ));
    assert_eq!(
        client.receive(|_| true)["result"]["serverInfo"]["name"],
        "toolpen"
    );
    assert_pong(&client.receive(|_| true).to_string());
}

#[test]
fn eight_large_requests_written_without_waiting_get_eight_replies() {
    let pen = Pen::with(ECHO);
    let mut client = pen.serve(&[]);
    let texts: Vec<_> = (0..8)
        .map(|digit| digit.to_string().repeat(1 << 20))
        .collect();
    let ids: Vec<_> = texts
        .iter()
        .map(|text| client.send_call("echo", json!({"text": text})))
        .collect();
    for (id, sent) in ids.into_iter().zip(texts) {
        assert!(
            text(&client.reply(id)["result"]) == sent,
            "reply {id} differs"
        );
    }
}

#[test]
fn stdin_and_stdout_can_be_a_socket() {
    let pen = Pen::new();
    let (mut ours, theirs) = UnixStream::pair().unwrap();
    ours.set_read_timeout(Some(TIMEOUT)).unwrap();
    let (input, output) = (
        OwnedFd::from(theirs.try_clone().unwrap()),
        OwnedFd::from(theirs),
    );
    let mut server = pen
        .command(&["serve"])
        .stdin(input)
        .stdout(output)
        .spawn()
        .unwrap();
    writeln!(ours, "{HANDSHAKE_AND_PING}").unwrap();
    assert_pong(&BufReader::new(&ours).lines().nth(1).unwrap().unwrap());
    ours.shutdown(Shutdown::Write).unwrap();
    assert!(eventually(|| server.try_wait().unwrap()).success());
}

#[test]
fn stdin_and_stdout_can_be_files() {
    let pen = Pen::new();
    let (requests, replies) = (
        pen.write("requests", HANDSHAKE_AND_PING),
        pen.root.join("replies"),
    );
    let mut command = pen.command(&["serve"]);
    command
        .stdin(File::open(requests).unwrap())
        .stdout(File::create(&replies).unwrap());
    assert!(command.status().unwrap().success());
    assert_pong(fs::read_to_string(replies).unwrap().lines().nth(1).unwrap());
}
