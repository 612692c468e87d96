//! Commits that stop partway.

#[path = "../../../tests/change/tree.rs"]
mod tree;

use std::fs;
use std::os::unix::fs::MetadataExt;

use super::*;
use tree::{DIRECTORY, Tree, every_kind, file, link};

const ID: &str = "../an id";

/// Runs the first `count` steps, like a process that is then killed.
fn stop_after<'a>(transitions: &'a [Transition<'a>], count: usize) -> Commit<'a> {
    let mut commit = Commit::new(transitions);
    for step in commit.steps().into_iter().take(count) {
        commit.run_step(step).unwrap();
    }
    commit
}

fn step_count(transitions: &[Transition]) -> usize {
    Commit::new(transitions).steps().len()
}

fn steps_before_discarding(transitions: &[Transition]) -> usize {
    Commit::new(transitions)
        .steps()
        .iter()
        .position(|step| matches!(step, Step::Discard(_)))
        .unwrap()
}

#[test]
fn a_kill_at_any_step_is_rolled_back() {
    let tree = Tree::new(&every_kind());
    let transitions = tree.set.transitions(ID);
    for count in 0..=step_count(&transitions) {
        stop_after(&transitions, count);
        assert_eq!(
            tree.now() == tree.after,
            count == step_count(&transitions),
            "after {count} steps"
        );
        assert_eq!(
            tree.set.roll_back(ID).unwrap(),
            [] as [PathBuf; 0],
            "after {count} steps"
        );
        assert_eq!(tree.now(), tree.before, "after {count} steps");
    }
}

#[test]
fn a_kill_at_any_step_of_a_roll_back_is_rolled_back() {
    let tree = Tree::new(&every_kind());
    let transitions = tree.set.transitions(ID);
    for forward in [
        steps_before_discarding(&transitions) * 2 / 3,
        step_count(&transitions),
    ] {
        for backward in 0.. {
            stop_after(&transitions, forward);
            let (back, _) = tree.set.plan_roll_back(ID).unwrap();
            stop_after(&back, backward);
            assert_eq!(
                tree.set.roll_back(ID).unwrap(),
                [] as [PathBuf; 0],
                "{forward} on, {backward} back"
            );
            assert_eq!(tree.now(), tree.before, "{forward} on, {backward} back");
            if backward == step_count(&back) {
                break;
            }
        }
    }
}

#[test]
fn a_failure_at_any_step_puts_the_very_same_files_back() {
    let tree = Tree::new(&every_kind());
    let inodes = || {
        tree.before
            .keys()
            .map(|path| path.symlink_metadata().unwrap().ino())
            .collect::<Vec<_>>()
    };
    let first = inodes();

    let transitions = tree.set.transitions(ID);
    for count in 0..=steps_before_discarding(&transitions) {
        stop_after(&transitions, count).revert().unwrap();
        assert_eq!(
            (tree.now(), inodes()),
            (tree.before.clone(), first.clone()),
            "after {count} steps"
        );
    }
}

#[test]
fn a_kill_between_the_two_renames_of_a_replacement_is_rolled_back() {
    let tree = Tree::new(&[("a", file("old"), DIRECTORY)]);
    let transitions = tree.set.transitions(ID);
    stop_after(&transitions, 2);
    fs::rename(tree.root.join("a"), &transitions[0].old_path).unwrap();
    assert!(tree.set.roll_back(ID).unwrap().is_empty());
    assert_eq!(tree.now(), tree.before);
}

#[test]
fn a_link_swapped_in_after_staging_is_not_written_through() {
    let tree = Tree::new(&[
        ("d", DIRECTORY, DIRECTORY),
        ("d/a", Content::Absent, file("new")),
    ]);
    let transitions = tree.set.transitions(ID);
    let mut commit = stop_after(&transitions, 2);
    fs::rename(tree.root.join("d"), tree.root.join("elsewhere")).unwrap();
    tree.put("d", &link("elsewhere"));
    assert!(matches!(
        commit.run_step(Step::Install(&transitions[0])),
        Err(CommitError::Conflict { .. })
    ));
    assert!(!tree.root.join("elsewhere/a").exists());
}

#[test]
fn what_cannot_be_put_back_is_torn() {
    let tree = Tree::new(&[("a", file("old"), Content::Absent)]);
    let transitions = tree.set.transitions(ID);
    let mut commit = stop_after(&transitions, 2);
    tree.put("a", &file("theirs"));
    assert!(matches!(commit.revert(), Err(CommitError::Torn { path, .. }) if path.ends_with("a")));
    assert_eq!(tree.set.roll_back(ID).unwrap(), [tree.root.join("a")]);
    assert_eq!(
        tree.now().into_values().collect::<Vec<_>>(),
        [file("theirs")]
    );
}
