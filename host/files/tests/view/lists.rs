//! Hidden paths and Toolpen's own files.

use toolpen_files::{Patterns, Reason, Rules};

use crate::Tree;

fn patterns(hide: &[&str], show: &[&str]) -> Patterns {
    let owned = |texts: &[&str]| texts.iter().map(|text| text.to_string()).collect();
    Patterns {
        hide: owned(hide),
        show: owned(show),
        ..Patterns::default()
    }
}

#[test]
fn secrets_are_hidden_however_they_are_reached() {
    let tree = Tree::new(&[
        "ws/f",
        "ws/.env",
        "ws/.git/config",
        "ws/alias -> .env",
        "ws/repo -> .git",
        "ws/.env.local -> f",
        "ws/.aws -> .",
    ]);
    for path in [
        ".env",
        ".ENV",
        ".env.absent",
        "absent/.env",
        "alias",
        "repo/config",
        ".env.local",
        ".aws/f",
        ".git/config",
        ".git/../f",
        ".g\u{200c}it/config",
        ".\u{17f}sh/x",
        "a/id_rsa",
        "a/tls.key",
        ".docker/config.json",
    ] {
        assert_eq!(
            tree.refusal(tree.view(&["ws"]), &format!("ws/{path}")),
            Reason::Hidden
        );
    }
    let mut view = tree.view(&["ws"]);
    assert_eq!(tree.list(&mut view, "ws"), ["alias", "f", "repo"]);
    assert_eq!(view.record().refused_count, 0);
}

#[test]
fn ordinary_files_are_not_hidden() {
    let paths = [
        "ws/.env.example",
        "ws/.gitignore",
        "ws/.github/ci.yml",
        "ws/env.rs",
        "ws/key.rs",
        "ws/id_rsa.pub",
        "ws/credentials.py",
        "ws/config.json",
        "ws/.vscode/tasks.json",
        "ws/owner",
    ];
    let tree = Tree::new(&paths);
    for path in paths {
        assert_eq!(tree.read(&mut tree.view(&["ws"]), path).unwrap(), path);
    }
}

#[test]
fn a_grant_does_not_unhide() {
    let tree = Tree::new(&["ws/.env", ".ssh/config"]);
    for (grant, path) in [
        ("ws/.env", "ws/.env"),
        (".ssh", ".ssh/config"),
        (".ssh/config", ".ssh"),
    ] {
        assert_eq!(tree.refusal(tree.view(&[grant]), path), Reason::Hidden);
    }
}

#[test]
fn a_workspace_under_a_hidden_name_is_matched_by_what_is_below_it() {
    let tree = Tree::new(&[".aws/credentials", ".aws/proj/f", ".aws/proj/.env"]);
    let view = || {
        tree.view_with(
            &patterns(&[".aws/**"], &[]),
            ".aws/proj",
            tree.reading(&[""]),
        )
    };
    assert_eq!(
        tree.read(&mut view(), ".aws/proj/f").unwrap(),
        ".aws/proj/f"
    );
    assert_eq!(tree.list(&mut view(), ".aws/proj"), ["f"]);
    assert!(view().read_dir(&tree.path(".aws")).is_err());
    for path in [
        ".aws/credentials",
        ".aws/proj/../credentials",
        ".aws/proj/.env",
    ] {
        assert_eq!(tree.refusal(view(), path), Reason::Hidden);
    }
}

#[test]
fn config_adds_and_exempts() {
    let shown = [
        "ws/.env.test",
        "ws/secrets/README",
        "ws/a/top",
        "ws/logs/a/b.log",
    ];
    let tree = Tree::new(&shown);
    let top = format!("{}/ws/top", tree.root.display());
    let patterns = patterns(
        &["secrets/**", "Caf\u{e9}", "tmp/", "logs/*.log", &top],
        &[".env.test", "secrets/README"],
    );
    let view = || tree.view_with(&patterns, "ws", tree.reading(&["ws"]));
    for path in [
        "ws/secrets/a",
        "ws/a/secrets/b/c",
        "ws/CAFE\u{301}/x",
        "ws/tmp/x",
        "ws/logs/b.log",
        "ws/top",
    ] {
        assert_eq!(tree.refusal(view(), path), Reason::Hidden);
    }
    for path in shown {
        assert_eq!(tree.read(&mut view(), path).unwrap(), path);
    }
}

#[test]
fn own_files_have_no_exemption() {
    let tree = Tree::new(&["ws/f", "ws/own/config.toml", "ws/link -> own"]);
    let view = || {
        tree.view_with(
            &patterns(&[], &["**"]),
            "ws",
            tree.reading(&["ws", "ws/own"]),
        )
    };
    for path in [
        "ws/own/config.toml",
        "ws/OWN/x",
        "ws/link/config.toml",
        "ws/own/../f",
    ] {
        assert_eq!(tree.refusal(view(), path), Reason::Own);
    }
    assert_eq!(tree.list(&mut view(), "ws"), ["f", "link"]);
}

#[test]
fn a_pattern_that_cannot_work_is_an_error() {
    for pattern in ["[a", "", "!a", "~/notes", "../a"] {
        let error = Rules::new(&patterns(&[pattern], &[]), None, Vec::new()).unwrap_err();
        assert!(
            error
                .to_string()
                .contains(&format!("{pattern:?} in `hide`"))
        );
    }
}
