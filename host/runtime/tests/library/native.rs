//! Native tools take the same steps as plugins.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;
use toolpen_runtime::{
    Answer, Call, Event, Host, HostBuilder, NativeError, Outcome, Status, Subject,
};

use crate::builder;

/// The entry of the tool `t`, with `more` laid over it.
fn manifest(more: Value) -> Value {
    let mut manifest =
        json!({ "name": "t", "input_schema": { "properties": { "n": { "type": "integer" } } } });
    manifest
        .as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    manifest
}

/// A host whose tool `t` replies with its arguments, and the count of its runs.
fn counting(more: Value) -> (HostBuilder, Arc<AtomicUsize>, TempDir) {
    let ((host, root), runs) = (builder(), Arc::new(AtomicUsize::new(0)));
    let counter = runs.clone();
    let host = host.tool(manifest(more), move |arguments: Value| {
        counter.fetch_add(1, Ordering::SeqCst);
        async { Ok(arguments) }
    });
    (host, runs, root)
}

async fn call(host: &Host, n: Value) -> Outcome {
    host.session()
        .call(Call::new("t", json!({ "n": n })))
        .await
        .unwrap()
}

#[tokio::test]
async fn arguments_and_replies_are_checked_and_logged() {
    let (host, runs, _root) =
        counting(json!({ "output_schema": { "properties": { "n": { "maximum": 5 } } } }));
    let host = host.open().unwrap();
    assert_eq!(
        call(&host, json!("many")).await.status,
        Status::InvalidArguments
    );
    assert_eq!(runs.load(Ordering::SeqCst), 0);
    assert!(
        call(&host, json!(6))
            .await
            .text()
            .contains("does not match its output schema")
    );
    assert_eq!(
        call(&host, json!("3")).await.structured,
        Some(json!({ "n": 3 }))
    );

    let log: Vec<_> = host
        .log(2, |_| true)
        .unwrap()
        .into_iter()
        .map(|entry| (entry.event, entry.outcome))
        .collect();
    assert_eq!(
        log,
        [(Event::Call, Some(Status::Done)), (Event::Start, None)]
    );
}

#[tokio::test]
async fn it_runs_only_once_it_is_approved() {
    for wish in [
        json!({ "approval": { "reason": "It deploys." } }),
        json!({ "capabilities": ["write:."] }),
    ] {
        let (host, runs, _root) = counting(wish);
        let (session, call) = (host.open().unwrap().session(), Call::new("t", json!({})));
        for (answer, status, count) in [
            (Answer::Deny { reason: None }, Status::Denied, 0),
            (Answer::Once, Status::Done, 1),
        ] {
            let question = session.call(call.clone()).await.unwrap().question.unwrap();
            let outcome = session
                .resume(call.clone(), &question.id, &answer, "test")
                .await
                .unwrap();
            assert_eq!(
                (outcome.status, runs.load(Ordering::SeqCst)),
                (status, count)
            );
        }
    }
}

#[tokio::test]
async fn a_deny_rule_and_a_dry_run_keep_it_from_running() {
    let (host, runs, _root) = counting(json!({ "capabilities": ["net:example.org"] }));
    let host = host
        .deny(Subject::All, "net:example.org".parse().unwrap())
        .open()
        .unwrap();
    assert_eq!(
        (
            call(&host, json!(1)).await.status,
            runs.load(Ordering::SeqCst)
        ),
        (Status::Denied, 0)
    );

    let (host, runs, _root) = counting(json!({}));
    let outcome = host
        .open()
        .unwrap()
        .session()
        .call(Call::new("t", json!({})).dry_run())
        .await
        .unwrap();
    assert_eq!(
        (outcome.status, runs.load(Ordering::SeqCst)),
        (Status::Failed, 0)
    );
}

#[tokio::test]
async fn each_way_to_fail_is_an_outcome_and_the_next_call_works() {
    async fn misbehave(arguments: Value) -> Result<String, NativeError> {
        match arguments["n"].as_u64() {
            Some(0) => Err("no such ticket".into()),
            Some(1) => panic!("out of cheese"),
            Some(2) => std::future::pending().await,
            Some(3) => Ok("x".repeat(17 << 20)),
            _ => Ok("fine".into()),
        }
    }
    let (host, _root) = builder();
    let host = host
        .tool(manifest(json!({})), misbehave)
        .timeout(Duration::from_secs(2))
        .open()
        .unwrap();
    let endings = [
        (Status::Failed, "no such ticket"),
        (Status::Failed, "t panicked: out of cheese"),
        (Status::TimedOut, "what it had done stands"),
        (Status::OverLimit, "its result"),
        (Status::Done, "fine"),
    ];
    for (n, (status, words)) in endings.into_iter().enumerate() {
        let outcome = call(&host, json!(n)).await;
        assert!(
            outcome.status == status && outcome.text().contains(words),
            "{n}: {:?}",
            outcome.status
        );
    }
}

#[tokio::test]
async fn a_cancelled_call_drops_its_future() {
    let ((host, _root), (started, mut runs)) = (builder(), tokio::sync::mpsc::unbounded_channel());
    let host = host.tool(manifest(json!({})), move |_: Value| {
        let (alive, dropped) = tokio::sync::oneshot::channel::<()>();
        started.send(dropped).unwrap();
        async move {
            let _alive = alive;
            std::future::pending::<Result<String, NativeError>>().await
        }
    });
    let host = host.open().unwrap();
    let dropped = tokio::select! {
        outcome = call(&host, json!(1)) => panic!("{outcome:?}"),
        dropped = runs.recv() => dropped.unwrap(),
    };
    assert!(
        tokio::time::timeout(Duration::from_secs(10), dropped)
            .await
            .is_ok()
    );
}

#[test]
fn a_wrong_entry_is_refused_when_the_host_opens() {
    for (more, words) in [
        (json!({ "name": "read_file" }), "another tool has its name"),
        (
            json!({ "name": "tool_search" }),
            "another tool has its name",
        ),
        (json!({ "name": "My.Tool" }), "Call it `my_tool`"),
        (json!({ "capabilities": ["net:*"] }), "Name what it needs"),
        (
            json!({ "input_schema": { "properties": { "n": { "pattern": "(" } } } }),
            "the schema is invalid",
        ),
    ] {
        let (host, _, _root) = counting(more);
        let error = host.open().err().unwrap().to_string();
        assert!(error.contains(words), "{error}");
    }
}
