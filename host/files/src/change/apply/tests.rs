//! Commits that stop partway.

#[path = "../../../tests/change/tree.rs"]
mod tree;

use std::fs;
use std::os::unix::fs::MetadataExt;

use super::*;
use tree::{DIRECTORY, Tree, every_kind, file, link};

const ID: &str = "../an id";

/// Takes the first `count` steps, as a process does that is then killed.
fn stopped<'a>(moves: &'a [Move<'a>], count: usize) -> Commit<'a> {
    let mut commit = Commit::new(moves);
    commit
        .steps()
        .into_iter()
        .take(count)
        .for_each(|step| commit.take(step).unwrap());
    commit
}

fn all_steps(moves: &[Move]) -> usize {
    Commit::new(moves).steps().len()
}

fn steps_before_discarding(moves: &[Move]) -> usize {
    Commit::new(moves)
        .steps()
        .iter()
        .position(|step| matches!(step, Step::Discard(_)))
        .unwrap()
}

#[test]
fn a_kill_at_any_step_is_rolled_back() {
    let tree = Tree::new(&every_kind());
    let moves = tree.set.moves(ID);
    for count in 0..=all_steps(&moves) {
        stopped(&moves, count);
        assert_eq!(
            tree.now() == tree.after,
            count == all_steps(&moves),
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
fn a_kill_at_any_step_of_the_roll_back_is_too() {
    let tree = Tree::new(&every_kind());
    let moves = tree.set.moves(ID);
    for forward in [steps_before_discarding(&moves) * 2 / 3, all_steps(&moves)] {
        for backward in 0.. {
            stopped(&moves, forward);
            let (back, _) = tree.set.way_back(ID).unwrap();
            stopped(&back, backward);
            assert_eq!(
                tree.set.roll_back(ID).unwrap(),
                [] as [PathBuf; 0],
                "{forward} on, {backward} back"
            );
            assert_eq!(tree.now(), tree.before, "{forward} on, {backward} back");
            if backward == all_steps(&back) {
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
    let (moves, first) = (tree.set.moves(ID), inodes());
    for count in 0..=steps_before_discarding(&moves) {
        stopped(&moves, count).take_back().unwrap();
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
    let moves = tree.set.moves(ID);
    stopped(&moves, 2);
    fs::rename(tree.root.join("a"), &moves[0].old).unwrap();
    assert!(tree.set.roll_back(ID).unwrap().is_empty());
    assert_eq!(tree.now(), tree.before);
}

#[test]
fn a_link_swapped_in_after_staging_is_not_written_through() {
    let tree = Tree::new(&[
        ("d", DIRECTORY, DIRECTORY),
        ("d/a", Content::Absent, file("new")),
    ]);
    let moves = tree.set.moves(ID);
    let mut commit = stopped(&moves, 2);
    fs::rename(tree.root.join("d"), tree.root.join("elsewhere")).unwrap();
    tree.put("d", &link("elsewhere"));
    assert!(matches!(
        commit.take(Step::Install(&moves[0])),
        Err(CommitError::Conflict { .. })
    ));
    assert!(!tree.root.join("elsewhere/a").exists());
}

#[test]
fn what_cannot_be_put_back_is_torn() {
    let tree = Tree::new(&[("a", file("old"), Content::Absent)]);
    let moves = tree.set.moves(ID);
    let mut commit = stopped(&moves, 2);
    tree.put("a", &file("theirs"));
    assert!(
        matches!(commit.take_back(), Err(CommitError::Torn { path, .. }) if path.ends_with("a"))
    );
    assert_eq!(tree.set.roll_back(ID).unwrap(), [tree.root.join("a")]);
    assert_eq!(
        tree.now().into_values().collect::<Vec<_>>(),
        [file("theirs")]
    );
}
