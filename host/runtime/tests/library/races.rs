//! Things that happen to a question while a person is thinking about it.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::json;
use toolpen_runtime::policy::ApprovalMode;
use toolpen_runtime::{Answer, Approver, Call, Question, Scope, Status};

/// An approver that does whatever its function does.
struct Scripted<F>(F);

impl<F, R> Approver for Scripted<F>
where
    F: Fn(Question) -> R + Sync,
    R: Future<Output = Option<Answer>> + Send,
{
    fn name(&self) -> &str {
        "test"
    }

    async fn ask(&self, question: &Question) -> Option<Answer> {
        self.0(question.clone()).await
    }
}

fn write(path: &str) -> Call {
    Call::new("write_file", json!({"path": path, "content": "new"}))
}

#[tokio::test]
async fn a_denial_that_comes_after_its_question_has_gone_still_stops_the_call() {
    let (builder, root) = crate::builder();
    let host = builder.open().unwrap();
    let session = host.session();
    let file = root.path().join("work/a");

    let approver = Scripted(async |question: Question| {
        let always = Answer::Always {
            scope: Scope::Exact,
        };
        session
            .resume(write("a"), &question.id, &always, "another")
            .await
            .unwrap();
        fs::remove_file(&file).unwrap();
        Some(Answer::Deny { reason: None })
    });

    let outcome = session.call_with(write("a"), &approver).await.unwrap();
    assert_eq!(outcome.status, Status::Denied);
    assert!(!file.exists());
}

#[tokio::test]
async fn a_call_whose_question_was_replaced_waits_on_the_new_one_and_does_not_run_again() {
    let (builder, root) = crate::builder();
    let host = builder.open().unwrap();
    let session = host.session();
    let file = root.path().join("work/a");
    let asked = AtomicUsize::new(0);

    let approver = Scripted(async |question: Question| {
        if asked.fetch_add(1, Ordering::SeqCst) > 0 {
            return None;
        }

        // The file changes before each run, so each run would make another diff.
        fs::write(&file, "one").unwrap();
        let replacement = session.call(write("a")).await.unwrap().question.unwrap();
        assert_ne!(replacement.id, question.id);
        fs::write(&file, "two").unwrap();
        std::future::pending().await
    });

    let outcome = session.call_with(write("a"), &approver).await.unwrap();
    assert!(outcome.text().contains("-one"), "{}", outcome.text());
}

#[tokio::test]
async fn a_diff_that_expires_while_it_is_being_committed_lands() {
    let (builder, root) = crate::builder();
    let host = builder.open().unwrap();
    let session = host.session();
    let question = session.call(write("a")).await.unwrap().question.unwrap();

    // The commit cannot begin until this transaction, which expires the question, has ended.
    let store = rusqlite::Connection::open(host.home().data.join("store.db")).unwrap();
    store
        .execute_batch("BEGIN IMMEDIATE; UPDATE questions SET expires = 0")
        .unwrap();
    let expire = async {
        while host
            .log(1, |entry| entry.answer.is_some())
            .unwrap()
            .is_empty()
        {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        store.execute_batch("COMMIT").unwrap();
    };

    let (answered, ()) = tokio::join!(host.answer(&question.id, &Answer::Once, "test"), expire);
    answered.unwrap();
    assert!(root.path().join("work/a").exists());
    assert!(
        session
            .call(write("a"))
            .await
            .unwrap()
            .text()
            .contains("already applied")
    );
}

#[tokio::test]
async fn a_wide_answer_grants_what_was_shown_even_if_the_directory_has_gone() {
    let (builder, root) = crate::builder();
    let wordcount = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../plugins/dist/wordcount.wasm");
    fs::create_dir_all(root.path().join("home/plugins")).unwrap();
    fs::copy(wordcount, root.path().join("home/plugins/wordcount.wasm")).unwrap();
    fs::create_dir(root.path().join("work/docs")).unwrap();

    let host = builder.open().unwrap();
    let asked = host
        .session()
        .call(Call::new("wordcount", json!({"path": "docs"})))
        .await;
    let question = asked.unwrap().question.unwrap();
    assert_eq!(question.remembers(Scope::Wide), ["read:docs"]);

    fs::remove_dir(root.path().join("work/docs")).unwrap();
    let wide = Answer::Always { scope: Scope::Wide };
    host.answer(&question.id, &wide, "test").await.unwrap();

    let grants = host.grants().await.unwrap();
    assert!(
        grants.len() == 1 && grants[0].capability.to_string().ends_with("/docs"),
        "{grants:?}"
    );
}

#[tokio::test]
async fn a_denial_stops_a_call_that_someone_else_has_just_approved() {
    let (builder, _root) = crate::builder();
    let host = builder.approval(ApprovalMode::Always).open().unwrap();
    let session = host.session();
    let list = || Call::new("list_dir", json!({}));

    let approver = Scripted(async |question: Question| {
        host.answer(&question.id, &Answer::Once, "another")
            .await
            .unwrap();
        Some(Answer::Deny { reason: None })
    });

    assert_eq!(
        session.call_with(list(), &approver).await.unwrap().status,
        Status::Denied
    );
    assert_eq!(session.call(list()).await.unwrap().status, Status::Waiting);
}
