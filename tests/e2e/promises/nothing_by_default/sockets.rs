//! TCP and name lookup.

use serde_json::json;

use crate::support::network::{NETPROBE, fetch, hello};
use crate::support::web::Web;
use crate::support::{Pen, Run};

fn address(host: &str, web: &Web) -> String {
    format!("tcp://{host}:{}", web.port)
}

fn talk(pen: &Pen, address: &str, flags: &[&str]) -> Run {
    pen.call(
        "netprobe_tcp",
        json!({"address": address, "send": "GET /raw HTTP/1.1\r\n\r\n"}),
        flags,
    )
}

#[test]
fn a_granted_name_or_address_connects_and_is_logged() {
    let (pen, web) = (Pen::with(NETPROBE), hello());
    for address in [address("localhost", &web), address("127.0.0.1", &web)] {
        assert!(
            talk(&pen, &address, &["--allow", &format!("net:{address}")])
                .ok()
                .contains("hello")
        );
        assert_eq!(pen.log().pop().unwrap()["requests"], json!([address]));
    }
    assert_eq!(web.lines(), ["GET /raw"; 2]);
}

#[test]
fn with_no_grant_there_is_no_lookup_and_no_connection() {
    let (pen, web) = (Pen::with(NETPROBE), hello());
    let (named, literal) = (address("localhost", &web), address("127.0.0.1", &web));
    pen.call("netprobe_lookup", json!({"name": "localhost"}), &["--yes"])
        .fails(1, "net:tcp://localhost:PORT");
    pen.call(
        "netprobe_tcp_unrequested",
        json!({"address": named}),
        &["--yes"],
    )
    .fails(1, "looking up this name");
    pen.call(
        "netprobe_tcp_unrequested",
        json!({"address": literal}),
        &["--yes"],
    )
    .fails(1, &format!("net:{literal}"));
    talk(&pen, &named, &[]).fails(3, &format!("net:{named}"));
    assert_eq!(web.connections(), 0);
}

#[test]
fn a_grant_is_for_one_port_and_one_protocol() {
    let (pen, web, other) = (Pen::with(NETPROBE), hello(), hello());
    let (own, others) = (address("localhost", &web), address("localhost", &other));
    talk(&pen, &own, &["--allow", &format!("net:{others}")]).fails(3, "needs");
    talk(
        &pen,
        &own,
        &["--allow", &web.grant(), "--allow", "net:* private"],
    )
    .fails(3, "needs");
    fetch(
        &pen,
        json!([{"url": web.url("/")}]),
        &["--allow", &format!("net:{own}")],
    )
    .fails(3, "needs");
    assert_eq!(web.connections(), 0);
}

#[test]
fn a_dry_run_makes_no_connection() {
    let (pen, web) = (Pen::with(NETPROBE), hello());
    for host in ["localhost", "127.0.0.1"] {
        talk(&pen, &address(host, &web), &["--dry-run", "--yes"]).fails(1, "this is a dry run");
    }
    assert_eq!(web.connections(), 0);
}

#[test]
fn a_plugin_cannot_listen_or_use_udp() {
    let pen = Pen::with(NETPROBE);
    pen.call("netprobe_listen", json!({}), &["--yes"])
        .fails(1, "a plugin can only connect");
    pen.call("netprobe_udp", json!({}), &["--yes"])
        .fails(1, "denied");
}

#[test]
fn a_rule_against_an_address_holds_for_a_granted_name() {
    let (pen, web) = (Pen::with(NETPROBE), hello());
    let named = address("localhost", &web);
    let flags = [
        "--allow",
        &format!("net:{named}"),
        "--deny",
        "net:127.0.0.1",
    ];
    talk(&pen, &named, &flags).fails(1, "the user's rules deny its address");
    assert_eq!(web.connections(), 0);
}
