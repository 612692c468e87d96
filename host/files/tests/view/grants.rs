//! Nothing is reached, or learned, outside the grants.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use toolpen_files::{Access, Error, Kind, Opened, Patterns, Reason, Refusal, real_path};

use crate::{FOLLOW, Tree, errno};

#[test]
fn outside_is_refused_whether_or_not_it_exists() {
    let tree = Tree::new(&[
        "ws/f",
        "ws2/f",
        "out/dir/f",
        "out/loop -> loop",
        "ws/out -> ../out",
        "ws/dangling -> ../none",
        "ws/probe -> ../out/dir/../../ws/f",
    ]);
    for path in [
        "ws2/f",
        "out/dir",
        "out/dir/f",
        "out/dir/f/x",
        "out/none",
        "out/none/x",
        "out/loop",
        "ws/../out/dir/f",
        "ws/out/dir/f",
        "ws/dangling",
        "ws/probe",
        "out/dir/../../ws/f",
        "out/none/../../ws/f",
        "ws/out/../ws/f",
    ] {
        assert_eq!(tree.refusal(tree.view(&["ws"]), path), Reason::NotGranted);
        let mut view = tree.view(&["ws"]);
        assert!(
            matches!(view.metadata(&tree.root, path, true), Err(Error::Refused)),
            "{path}"
        );
    }
    let mut view = tree.view(&["ws"]);
    assert!(matches!(
        view.read_link(&tree.root, "out/loop"),
        Err(Error::Refused)
    ));
    assert_eq!(tree.read(&mut view, "ws/../ws/f").unwrap(), "ws/f");
}

#[test]
fn a_link_that_leads_out_is_recorded_by_both_names() {
    let tree = Tree::new(&["out/f", "ws/link -> ../out/f"]);
    let mut view = tree.view(&["ws"]);
    tree.read(&mut view, "ws/./link").unwrap_err();
    let expected = Refusal {
        path: tree.path("ws/link"),
        resolved: tree.path("out/f"),
        write: false,
        reason: Reason::NotGranted,
    };
    assert_eq!(view.record().refused, [expected]);
}

#[test]
fn a_system_link_into_a_grant_works() {
    let tree = Tree::new(&["ws/f", "alias -> ws", "var/run -> ../alias"]);
    for path in ["alias/f", "var/run/f"] {
        assert_eq!(tree.read(&mut tree.view(&["ws"]), path).unwrap(), "ws/f");
    }
}

#[test]
fn directories_above_a_grant_are_bare() {
    let tree = Tree::new(&["docs/a", "docs/b"]);
    let mut view = tree.view(&["docs/a", "gone/a"]);
    for path in ["/", ".", "ws", "docs"] {
        let metadata = view.metadata(&tree.root, path, true).unwrap();
        assert_eq!((metadata.kind, metadata.modified), (Kind::Directory, None));
        let Ok(Opened::Directory(dir)) = view.open(&tree.root, path, FOLLOW) else {
            panic!("{path}")
        };
        assert!(matches!(view.read_dir(&dir), Err(Error::Refused)));
    }
    assert_eq!(view.record().refused_count, 4);
    assert_eq!(tree.read(&mut view, "docs/a").unwrap(), "docs/a");
    let missing = tree.read(&mut view, "gone/a").unwrap_err();
    assert_eq!(
        errno(missing),
        Some(rustix::io::Errno::NOENT.raw_os_error())
    );
    assert_eq!(
        tree.refusal(tree.view(&["docs/a"]), "docs/b"),
        Reason::NotGranted
    );
}

#[test]
fn entering_the_workspace_needs_no_disk_and_leaves_no_record() {
    let tree = Tree::new(&[]);
    let mut view = tree.view_with(&Patterns::default(), "absent", Access::default());
    let path = tree.path("absent");
    let metadata = view.metadata(Path::new("/"), &path.to_str().unwrap()[1..], true);
    assert_eq!(metadata.unwrap().kind, Kind::Directory);
    assert_eq!(*view.record(), Default::default());
}

#[test]
fn deny_beats_allow() {
    let tree = Tree::new(&["ws/f", "ws/no/f", "ws/no/back -> ../f", "ws/link -> no/f"]);
    let access = Access {
        deny_read: vec![tree.path("ws/no")],
        ..tree.reading(&["ws", "ws/no/f"])
    };
    let view = || tree.view_with(&Patterns::default(), "ws", access.clone());
    for path in [
        "ws/no",
        "ws/no/f",
        "ws/NO/f",
        "ws/no/back",
        "ws/link",
        "ws/no/../f",
    ] {
        assert_eq!(tree.refusal(view(), path), Reason::Denied);
    }
    assert_eq!(tree.list(&mut view(), "ws"), ["f", "link"]);
}

#[test]
fn writes_are_refused_with_their_reason_and_change_nothing() {
    let tree = Tree::new(&["ws/f", "ws/link -> ../out"]);
    let patterns = Patterns {
        protect: vec!["*.lock".into()],
        unprotect: vec![".idea".into()],
        ..Patterns::default()
    };
    let access = Access {
        write: vec![tree.path("ws")],
        deny_write: vec![tree.path("ws/no")],
        ..Access::default()
    };
    let mut view = tree.view_with(&patterns, "ws", access);
    for (path, reason) in [
        ("f", Reason::Special),
        (".idea/x", Reason::Special),
        ("link", Reason::NotGranted),
        ("no/x", Reason::Denied),
        (".env", Reason::Hidden),
        ("own/x", Reason::Own),
        (".vscode/tasks.json", Reason::Unwritable),
        ("a.lock", Reason::Unwritable),
    ] {
        assert!(matches!(
            view.refuse_write(&tree.path("ws"), path),
            Error::Refused
        ));
        let refusal = view.record().refused.last().unwrap();
        assert_eq!((refusal.write, refusal.reason), (true, reason), "{path}");
    }
    assert_eq!(tree.read(&mut view, "ws/f").unwrap(), "ws/f");
}

#[test]
fn special_files_are_refused() {
    let tree = Tree::new(&[]);
    let made = std::process::Command::new("mkfifo")
        .arg(tree.path("ws/fifo"))
        .status();
    assert!(made.unwrap().success());
    let _socket = std::os::unix::net::UnixListener::bind(tree.path("ws/socket")).unwrap();
    for path in ["ws/fifo", "ws/socket"] {
        assert_eq!(tree.refusal(tree.view(&["ws"]), path), Reason::Special);
    }
}

#[test]
fn system_directories_are_out_of_reach_under_any_grant() {
    let tree = Tree::new(&[]);
    for name in ["proc", "sys", "dev"] {
        let mut view = tree.view(&["/"]);
        assert!(matches!(
            view.metadata(Path::new("/"), name, true),
            Err(Error::Refused)
        ));
        assert_eq!(view.record().refused[0].reason, Reason::Special);
        assert!(!tree.list(&mut view, "/").contains(&name.to_owned()));
    }
}

#[test]
fn links_swapped_in_during_a_call_lead_nowhere() {
    let tree = Tree::new(&[
        "ws/d/f",
        "out/f",
        "ws/d.link -> ../out",
        "ws/f",
        "ws/f.link -> ../out/f",
    ]);
    let done = AtomicBool::new(false);
    let rename = |from: &str, to: &str| fs::rename(tree.path(from), tree.path(to)).unwrap();
    let texts: Vec<_> = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                for (name, link) in [("ws/d", "ws/d.link"), ("ws/f", "ws/f.link")] {
                    rename(name, "ws/aside");
                    rename(link, name);
                    rename("ws/aside", link);
                }
            }
        });
        let paths = ["ws/d/f", "ws/f"].into_iter().cycle().take(5_000);
        let texts = paths
            .filter_map(|path| tree.read(&mut tree.view(&["ws"]), path).ok())
            .collect();
        done.store(true, Ordering::Relaxed);
        texts
    });
    assert!(!texts.is_empty());
    assert!(texts.iter().all(|text| text.starts_with("ws/")));
}

#[test]
fn real_paths_resolve_links_but_not_out_of_the_workspace() {
    let tree = Tree::new(&[
        "ws/d/f",
        "out/f",
        "ws/in -> d",
        "ws/out -> ../out",
        "alias -> out",
    ]);
    let real = |path| real_path(&tree.path(path), Some(&tree.path("ws")));
    for (path, expected) in [
        ("ws/in/f", "ws/d/f"),
        ("ws/in/new/../file", "ws/d/file"),
        ("alias/f", "out/f"),
        ("ws/../out/f", "out/f"),
        ("ws/out/f", "ws/out/f"),
    ] {
        assert_eq!(real(path), tree.path(expected));
    }
    assert_eq!(
        tree.refusal(tree.view(&["ws/out/f"]), "ws/out/f"),
        Reason::NotGranted
    );
}
