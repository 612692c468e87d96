//! One caller's questions never push out another's, or an answer.

use serde_json::json;

use crate::support::approvals::{DENIED, WAITING, approve, count, counting_pen, deny};
use crate::support::listener::Listener;
use crate::support::{Pen, text};

const ADA: &str = "the-token-of-ada";
const BOB: &str = "the-token-of-bob";

fn serve_two_tokens(pen: &Pen, limits: &str) -> Listener {
    pen.config(&format!(
        "tokens.ada.env = 'ADA'\ntokens.bob.env = 'BOB'\n[limits]\n{limits}"
    ));
    Listener::start(pen.http_command(&[]).env("ADA", ADA).env("BOB", BOB))
}

fn count_as(server: &Listener, token: &str, path: &str) -> String {
    text(
        &server
            .call("wordcount", json!({"path": path}))
            .by(token)
            .result(),
    )
}

#[track_caller]
fn propose_as(server: &Listener, token: &str, path: &str, content: &str) {
    let result = server
        .call("write_file", json!({"path": path, "content": content}))
        .by(token)
        .result();
    assert!(text(&result).contains(WAITING), "{result}");
}

#[test]
fn a_flood_of_questions_leaves_another_callers_diff_and_denial() {
    let pen = counting_pen();
    let server = serve_two_tokens(&pen, "questions = 5");
    count_as(&server, BOB, "a.txt");
    deny(&pen);
    propose_as(&server, BOB, "bob.txt", "from Bob");
    let diff = pen.question();

    for number in 0..20 {
        assert!(count_as(&server, ADA, &format!("{number}.txt")).contains(WAITING));
    }

    pen.run(&["approve", &diff]).ok();
    assert_eq!(pen.text_of("bob.txt"), "from Bob");
    assert_eq!(pen.pending().len(), 5);
    let result = count_as(&server, BOB, "a.txt");
    assert!(result.contains(DENIED), "{result}");
}

#[test]
fn a_flood_of_large_diffs_leaves_another_callers_diff() {
    let pen = Pen::new();
    let server = serve_two_tokens(&pen, "history = '25KB'");
    propose_as(&server, BOB, "bob.txt", "from Bob");
    let diff = pen.question();

    for number in 0..5 {
        propose_as(&server, ADA, &format!("{number}.txt"), &"x".repeat(10_000));
    }

    pen.run(&["approve", &diff]).ok();
    assert_eq!(pen.text_of("bob.txt"), "from Bob");
    assert_eq!(pen.pending().len(), 2);
}

#[test]
fn a_callers_own_questions_do_not_push_out_its_answers() {
    let pen = counting_pen();
    pen.config("[limits]\nquestions = 1");
    count(&pen, "a.txt", &[]).fails(3, WAITING);
    deny(&pen);
    count(&pen, "b.txt", &[]).fails(3, WAITING);
    approve(&pen, &[]);

    count(&pen, "docs/c.txt", &[]).fails(3, WAITING);
    count(&pen, "docs/d.txt", &[]).fails(3, WAITING);

    count(&pen, "a.txt", &[]).fails(3, DENIED);
    count(&pen, "b.txt", &[]).ok();
}
