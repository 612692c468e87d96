//! Questions put through the client's own forms, in both eras of the protocol.

use std::fs;

use serde_json::{Value, json};

use crate::support::agent::{Agent, ERAS, Era};
use crate::support::approvals::{approve, counting_pen};
use crate::support::{Pen, eventually, text};

/// A call that waits on a form.
#[derive(Clone)]
struct Asked {
    call: Value,
    request: u64,
    form: Value,
    /// What an answer must quote: the id of the server's request, or the `requestState`.
    ticket: Value,
}

impl Agent {
    #[track_caller]
    fn ask(&mut self, tool: &str, arguments: Value) -> Asked {
        let call = json!({"name": tool, "arguments": arguments});
        let request = self.send("tools/call", call.clone());
        let message = self.client.receive(|message| message.get("id").is_some());
        let (input, ticket) = match self.era {
            Era::Handshake => (&message, &message["id"]),
            Era::Stateless => (
                &message["result"]["inputRequests"]["approval"],
                &message["result"]["requestState"],
            ),
        };
        assert_eq!(input["method"], "elicitation/create", "{message}");
        Asked {
            call,
            request,
            form: input["params"].clone(),
            ticket: ticket.clone(),
        }
    }

    #[track_caller]
    fn ask_to_write(&mut self) -> Asked {
        self.ask(
            "write_file",
            json!({"path": "new.txt", "content": "fresh\n"}),
        )
    }

    /// Returns the form, and gives the call's whole reply.
    #[track_caller]
    fn answer(&mut self, asked: &Asked, response: Value) -> Value {
        if self.era == Era::Handshake {
            self.client.write(
                json!({"jsonrpc": "2.0", "id": asked.ticket, "result": response}).to_string(),
            );
            return self.client.reply(asked.request);
        }
        let mut call = asked.call.clone();
        call["requestState"] = asked.ticket.clone();
        call["inputResponses"] = json!({"approval": response});
        self.request("tools/call", call)
    }
}

fn choose(decision: &str) -> Value {
    json!({"action": "accept", "content": {"decision": decision}})
}

fn written(pen: &Pen) -> Option<String> {
    fs::read_to_string(pen.workspace.join("new.txt")).ok()
}

#[track_caller]
fn assert_waits(pen: &Pen, reply: &Value) {
    assert!(
        text(&reply["result"]).contains(&format!("toolpen approve {}", pen.question())),
        "{reply}"
    );
    assert_eq!(written(pen), None);
}

#[track_caller]
fn assert_refused(pen: &Pen, reply: &Value) {
    assert_eq!(reply["error"]["code"], -32602, "{reply}");
    assert_eq!(written(pen), None);
}

#[test]
fn an_answer_is_heard_however_much_waits_on_forms() {
    let pen = Pen::new();
    let mut client = Agent::start(&pen, Era::Handshake, &[]).client;
    client.request("ping", json!({}));
    let mut forms = Vec::new();
    for id in 100..102 {
        let params = json!({"name": "write_file", "arguments": {"path": format!("{id}.txt"), "content": "fresh"}});
        let padding = " ".repeat(33 << 20);
        client.write(format!(
            r#"{{"jsonrpc":"2.0","id":{id},{padding}"method":"tools/call","params":{params}}}"#
        ));
        forms.push(client.receive(|message| message["method"] == "elicitation/create"));
    }
    assert!(
        client.request("ping", json!({}))["error"]["message"]
            .as_str()
            .unwrap()
            .contains("busy")
    );
    client.write(
        json!({"jsonrpc": "2.0", "id": forms[0]["id"], "result": choose("once")}).to_string(),
    );
    assert_eq!(client.reply(100)["result"]["isError"], false);
    assert_eq!(client.request("ping", json!({}))["result"], json!({}));
}

#[test]
fn the_form_has_the_diff_and_a_required_choice() {
    for era in ERAS {
        let pen = Pen::new();
        let mut agent = Agent::start(&pen, era, &[]);
        let asked = agent.ask_to_write();
        let (message, schema) = (
            asked.form["message"].as_str().unwrap(),
            &asked.form["requestedSchema"],
        );
        assert!(
            message.contains("new.txt") && message.contains("+fresh"),
            "{message}"
        );
        assert_eq!(schema["required"], json!(["decision"]));
        assert_eq!(
            schema["properties"]["decision"]["enum"],
            json!(["once", "session", "always", "deny"])
        );
        assert_eq!(schema["properties"]["decision"].get("default"), None);
        assert_eq!(written(&pen), None);

        assert_eq!(
            agent.answer(&asked, choose("once"))["result"]["isError"],
            false
        );
        assert_eq!(written(&pen).unwrap(), "fresh\n");
        assert!(
            pen.log()
                .iter()
                .any(|entry| entry["by"] == json!(["MCP client"]))
        );
    }
}

#[test]
fn a_form_with_no_choice_approves_nothing_and_runs_nothing_again() {
    for era in ERAS {
        let pen = Pen::new();
        let mut agent = Agent::start(&pen, era, &[]);
        for response in [
            json!({"action": "accept"}),
            json!({"action": "accept", "content": {}}),
            choose("yes"),
            json!({"action": "cancel", "content": {"decision": "once"}}),
            json!({}),
        ] {
            let asked = agent.ask_to_write();
            let entries = pen.log().len();
            assert_waits(&pen, &agent.answer(&asked, response));
            assert_eq!(pen.log().len(), entries);
        }
    }
}

#[test]
fn a_client_that_fails_to_show_the_form_approves_nothing() {
    let pen = Pen::new();
    let mut agent = Agent::start(&pen, Era::Handshake, &[]);
    let asked = agent.ask_to_write();
    let error = json!({"code": -32603, "message": "no screen"});
    agent
        .client
        .write(json!({"jsonrpc": "2.0", "id": asked.ticket, "error": error}).to_string());
    assert_waits(&pen, &agent.client.reply(asked.request));
}

#[test]
fn a_denial_is_final_and_gives_its_reason() {
    for era in ERAS {
        let pen = Pen::new();
        let mut agent = Agent::start(&pen, era, &[]);
        for (action, decision) in [("accept", "deny"), ("decline", "once")] {
            let asked = agent.ask_to_write();
            let response =
                json!({"action": action, "content": {"decision": decision, "reason": "not today"}});
            let reply = agent.answer(&asked, response);
            assert!(
                reply["result"]["isError"] == true && text(&reply["result"]).contains("not today"),
                "{reply}"
            );
            assert!(written(&pen).is_none() && pen.pending().is_empty());
        }
    }
}

#[test]
fn a_wide_session_answer_covers_the_directory_for_that_server_alone() {
    for era in ERAS {
        let pen = counting_pen();
        let mut agent = Agent::start(&pen, era, &[]);
        let asked = agent.ask("wordcount", json!({"path": "docs/c.txt"}));
        agent.answer(
            &asked,
            json!({"action": "accept", "content": {"decision": "session", "scope": "wide"}}),
        );
        assert_eq!(
            agent.call("wordcount", json!({"path": "docs/d.txt"}))["result"]["structuredContent"]["words"],
            3
        );
        agent.ask("wordcount", json!({"path": "a.txt"}));
        Agent::start(&pen, era, &[]).ask("wordcount", json!({"path": "docs/c.txt"}));
    }
}

#[test]
fn a_request_state_works_once_for_its_own_caller_and_arguments() {
    let pen = Pen::new();
    let mut agent = Agent::start(&pen, Era::Stateless, &[]);
    let asked = agent.ask_to_write();

    let altered = Asked {
        ticket: json!(format!("{}0", asked.ticket.as_str().unwrap())),
        ..asked.clone()
    };
    assert_refused(&pen, &agent.answer(&altered, choose("once")));
    let mut other_arguments = asked.clone();
    other_arguments.call["arguments"]["content"] = json!("something else");
    assert_refused(&pen, &agent.answer(&other_arguments, choose("once")));
    assert_refused(
        &pen,
        &Agent::start(&pen, Era::Stateless, &[]).answer(&asked, choose("once")),
    );

    assert_eq!(
        agent.answer(&asked, choose("once"))["result"]["isError"],
        false
    );
    fs::remove_file(pen.workspace.join("new.txt")).unwrap();
    assert_refused(&pen, &agent.answer(&asked, choose("once")));
}

#[test]
fn an_expired_request_state_is_refused() {
    let pen = Pen::new();
    pen.config("limits.question_lifetime = '300ms'");
    let mut agent = Agent::start(&pen, Era::Stateless, &[]);
    let asked = agent.ask_to_write();
    eventually(|| pen.pending().is_empty().then_some(()));
    assert_refused(&pen, &agent.answer(&asked, choose("once")));
}

#[test]
fn an_answer_in_a_terminal_withdraws_the_form_and_the_call_goes_on() {
    let pen = Pen::new();
    let mut agent = Agent::start(&pen, Era::Handshake, &[]);
    let asked = agent.ask_to_write();
    approve(&pen, &[]);
    let withdrawal = agent
        .client
        .receive(|message| message["method"] == "notifications/cancelled");
    assert_eq!(withdrawal["params"]["requestId"], asked.ticket);
    assert_eq!(
        agent.client.reply(asked.request)["result"]["isError"],
        false
    );
    assert_eq!(written(&pen).unwrap(), "fresh\n");
}

#[test]
fn an_answer_in_a_terminal_stands_when_a_form_comes_back_later() {
    for late in [choose("always"), json!({"action": "cancel"})] {
        let pen = Pen::new();
        let mut agent = Agent::start(&pen, Era::Stateless, &[]);
        let asked = agent.ask_to_write();
        pen.run(&["deny", &pen.question(), "--reason", "not today"])
            .ok();
        assert!(text(&agent.answer(&asked, late.clone())["result"]).contains("not today"));
        assert_eq!(written(&pen), None);

        let asked = agent.ask_to_write();
        approve(&pen, &[]);
        assert_eq!(agent.answer(&asked, late)["result"]["isError"], false);
        assert_eq!(written(&pen).unwrap(), "fresh\n");
    }
}

#[test]
fn cancelling_a_call_withdraws_its_form() {
    let pen = Pen::new();
    let mut agent = Agent::start(&pen, Era::Handshake, &[]);
    let asked = agent.ask_to_write();
    agent.cancel(asked.request);
    let withdrawal = agent
        .client
        .receive(|message| message["method"] == "notifications/cancelled");
    assert_eq!(withdrawal["params"]["requestId"], asked.ticket);
    assert_eq!(written(&pen), None);
}

#[test]
fn with_no_elicitation_the_client_is_not_asked_and_cannot_answer() {
    for era in ERAS {
        let pen = Pen::new();
        let mut agent = Agent::start(&pen, era, &["--no-elicitation"]);
        let mut call =
            json!({"name": "write_file", "arguments": {"path": "new.txt", "content": "fresh\n"}});
        assert_waits(&pen, &agent.request("tools/call", call.clone()));
        call["requestState"] = json!(pen.question());
        call["inputResponses"] = json!({"approval": choose("once")});
        assert_waits(&pen, &agent.request("tools/call", call));
    }
}
