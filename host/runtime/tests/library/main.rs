//! The library, as a program that embeds it would use it.

#[expect(dead_code, reason = "the example's `main`")]
#[path = "../../examples/agent.rs"]
mod agent;
mod apis;
mod approvals;
mod cancelling;
mod layers;
mod native;
mod races;

use std::path::Path;

use tempfile::TempDir;
use toolpen_runtime::{Home, Host, HostBuilder};

/// A host with an empty home, and the directory that holds it and the workspace `work`.
fn builder() -> (HostBuilder, TempDir) {
    let root = TempDir::new().unwrap();
    let workspace = root.path().join("work");
    std::fs::create_dir(&workspace).unwrap();

    (
        Host::builder().home(home_in(&root)).workspace(workspace),
        root,
    )
}

/// A home in `root`. Only its compile cache is shared with other tests.
fn home_in(root: &TempDir) -> Home {
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache");
    Home {
        cache,
        ..Home::at(root.path().join("home"))
    }
}

#[tokio::test]
async fn the_example_runs_a_whole_agent_loop() {
    let (host, root) = builder();
    let conversation = agent::converse(host).await.unwrap();
    assert_eq!(
        std::fs::read_to_string(root.path().join("work/PLAN.md")).unwrap(),
        "#7: fix the login\n"
    );
    let kinds: Vec<_> = conversation
        .iter()
        .filter_map(|item| item["type"].as_str())
        .collect();
    assert_eq!(
        kinds.join(" "),
        "function_call function_call_output custom_tool_call custom_tool_call_output message"
    );
    assert!(include_str!("../../examples/agent.rs").lines().count() <= 80);
}
