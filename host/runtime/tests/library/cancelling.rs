//! Dropping a call while it waits for the store.

use std::time::Duration;

use serde_json::json;
use toolpen_runtime::Call;
use toolpen_runtime::policy::ApprovalMode;

/// This runs on one thread, so it also shows that a commit that waits holds up no other call.
#[tokio::test]
async fn a_call_that_is_dropped_during_its_commit_changes_nothing() {
    let (builder, root) = crate::builder();
    let host = builder.approval(ApprovalMode::Edits).open().unwrap();
    let session = host.session();
    let write = |path| {
        session.call(Call::new(
            "write_file",
            json!({"path": path, "content": "x"}),
        ))
    };
    assert!(!write("first").await.unwrap().is_error());

    let data = &host.home().data;
    let other_process = rusqlite::Connection::open(data.join("store.db")).unwrap();
    other_process.execute_batch("BEGIN IMMEDIATE").unwrap();

    let commit_lock = std::fs::File::open(data.join("commit.lock")).unwrap();
    let until_committing = async {
        while commit_lock.try_lock().is_ok() {
            commit_lock.unlock().unwrap();
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        session
            .call(Call::new("list_dir", json!({})))
            .await
            .unwrap()
    };
    tokio::select! {
        outcome = write("second") => panic!("the store is locked: {outcome:?}"),
        listing = until_committing => assert_eq!(listing.text().trim(), "first"),
    }

    drop(other_process);
    host.flush().await;
    assert!(!root.path().join("work/second").exists());
    assert_eq!(host.changes(10).await.unwrap().len(), 1);
}
