//! The `model` capability, through the example that generates seed data.

use serde_json::{Value, json};

use crate::support::web::{Response, Web};
use crate::support::{Pen, Run};

const SEED: &str = "plugins/dist/seed.wasm";
const KEY: &str = "sk-not-a-real-key";

fn answering() -> Web {
    let message = json!({"role": "assistant", "content": "name\nAda\nGrace\n"});
    let answer = json!({"choices": [{"message": message, "finish_reason": "stop"}], "usage": {"total_tokens": 40}});
    Web::start(move |_| Response::ok(answer.to_string()))
}

fn pen(web: &Web, budget: u32) -> Pen {
    let pen = Pen::with(SEED);
    pen.config(&format!(
        "[model]\nurl = '{}'\nname = 'small'\nmax_tokens = {budget}\nkey_env = 'KEY'",
        web.url("/v1")
    ));
    pen
}

fn seed(pen: &Pen, flags: &[&str]) -> Run {
    let mut command = pen.command(&[
        "call",
        "seed",
        "path=people.csv",
        "description=people",
        "rows=2",
    ]);
    Run::of(command.args(flags).env("KEY", KEY), b"")
}

#[test]
fn generated_text_arrives_as_a_change_and_the_request_keeps_to_the_budget() {
    let web = answering();
    let pen = pen(&web, 500);
    seed(&pen, &["--yes"]).ok();
    assert!(
        std::fs::read_to_string(pen.workspace.join("people.csv"))
            .unwrap()
            .contains("Grace")
    );

    let [request] = &web.requests()[..] else {
        panic!("{:?}", web.lines())
    };
    let body: Value = serde_json::from_slice(&request.body).unwrap();
    assert_eq!(
        (&*request.target, &body["model"]),
        ("/v1/chat/completions", &json!("small"))
    );
    assert!(
        (1..500).contains(&body["max_tokens"].as_u64().unwrap()),
        "{body}"
    );
    assert_eq!(
        request.header("authorization"),
        Some(&*format!("Bearer {KEY}"))
    );
}

#[test]
fn a_key_for_this_machine_is_not_shown_to_a_proxy() {
    let (web, proxy) = (answering(), answering());
    let pen = pen(&web, 500);
    let mut command = pen.command(&[
        "call",
        "seed",
        "path=people.csv",
        "description=people",
        "--yes",
    ]);
    Run::of(
        command
            .env("KEY", format!("{KEY}\n"))
            .env("HTTP_PROXY", proxy.url("")),
        b"",
    )
    .ok();
    assert_eq!((web.connections(), proxy.connections()), (1, 0));
}

#[test]
fn nothing_is_sent_unasked_in_a_dry_run_or_past_the_budget() {
    let web = answering();
    seed(&pen(&web, 500), &[]).fails(3, "model");
    seed(&pen(&web, 500), &["--yes", "--dry-run"]).fails(1, "dry run");
    seed(&pen(&web, 2), &["--yes"]).fails(4, "`max_tokens` under [model]");
    assert_eq!(web.connections(), 0);
}

#[test]
fn the_diff_question_says_that_the_model_was_used() {
    let web = answering();
    seed(&pen(&web, 500), &["--allow", "model", "--allow", "write:."])
        .fails(3, "done already, and stands");
}

#[test]
fn a_models_error_is_a_result_without_the_key() {
    let web = Web::start(|_| {
        Response::new(
            401,
            &[],
            json!({"error": {"message": format!("{KEY} is wrong")}}).to_string(),
        )
    });
    let words = seed(&pen(&web, 500), &["--yes"]).fails(1, "401");
    assert!(
        words.contains("[key] is wrong") && !words.contains(KEY),
        "{words}"
    );
    seed(&Pen::with(SEED), &["--yes"]).fails(1, "add [model] to the config");
}

#[test]
fn a_stalled_model_times_the_call_out() {
    let web = Web::start(|_| Response::stall());
    seed(&pen(&web, 500), &["--yes", "--timeout", "500ms"]).fails(4, "timed out");
}

#[test]
fn an_answer_that_ran_out_of_tokens_before_any_text_is_a_truncated_one() {
    let answer = json!({"choices": [{"message": {"content": null}, "finish_reason": "length"}]});
    let web = Web::start(move |_| Response::ok(answer.to_string()));
    seed(&pen(&web, 500), &["--yes"]).fails(1, "The model ran out of tokens");
}
