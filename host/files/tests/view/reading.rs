//! Inside a grant, a view acts as the file system does.

use std::fs;
use std::path::Path;

use rustix::io::Errno;
use toolpen_files::{File, Kind, OpenOptions, Opened, Rules, View};

use crate::{FOLLOW, Tree, errno};

#[test]
fn every_short_path_gives_what_std_gives() {
    let tree = Tree::new(&[
        "ws/a/b/c/f",
        "ws/a/b/c/d/f",
        "ws/a/b/f",
        "ws/a/b/c/to_f -> f",
        "ws/a/b/c/to_d -> d/",
        "ws/a/b/c/d/up -> ..",
        "ws/a/b/c/loop -> loop",
        "ws/a/b/c/dangling -> none",
    ]);
    let base = tree.path("ws/a/b/c");
    tree.add(&format!("ws/a/b/c/absolute -> {}/d", base.display()));
    let names = [
        "f", "d", "to_f", "to_d", "up", "loop", "dangling", "absolute", "none", ".", "..", "",
    ];
    let mut paths: Vec<String> = names[..11].iter().map(|name| name.to_string()).collect();
    for _ in 0..2 {
        let longer = paths
            .iter()
            .flat_map(|path| names.map(|name| format!("{path}/{name}")));
        paths = longer.chain(paths.clone()).collect();
    }

    let mut view = tree.view(&["ws"]);
    let os = |error: std::io::Error| error.raw_os_error();
    let facts = |m: fs::Metadata| (m.is_dir(), m.is_symlink(), m.len(), m.modified().ok());
    for path in &paths {
        let real = base.join(path);
        for (follow, expected) in [
            (true, fs::metadata(&real)),
            (false, fs::symlink_metadata(&real)),
        ] {
            let got = view.metadata(&base, path, follow).map(|m| {
                (
                    m.kind == Kind::Directory,
                    m.kind == Kind::Link,
                    m.len,
                    m.modified,
                )
            });
            assert_eq!(
                got.map_err(errno),
                expected.map(facts).map_err(os),
                "{path}"
            );
        }
        let target = view.read_link(&base, path).map_err(errno);
        assert_eq!(target, fs::read_link(&real).map_err(os), "{path}");
        let text = tree
            .read(&mut view, &format!("ws/a/b/c/{path}"))
            .map_err(errno);
        assert_eq!(text, fs::read_to_string(&real).map_err(os), "{path}");
    }
}

#[test]
fn bad_opens_fail_with_the_usual_codes() {
    let tree = Tree::new(&["ws/f", "ws/link -> f"]);
    let mut view = tree.view(&["ws"]);
    for (path, options, expected) in [
        ("link", OpenOptions::default(), Errno::LOOP),
        (
            "f",
            OpenOptions {
                directory: true,
                ..FOLLOW
            },
            Errno::NOTDIR,
        ),
        ("", FOLLOW, Errno::NOENT),
        ("f\0", FOLLOW, Errno::INVAL),
        (&"./".repeat(100_000), FOLLOW, Errno::NAMETOOLONG),
    ] {
        let error = view.open(&tree.path("ws"), path, options).unwrap_err();
        assert_eq!(errno(error), Some(expected.raw_os_error()));
    }
}

#[test]
fn forty_links_are_followed_and_no_more() {
    let tree = Tree::new(&["ws/0"]);
    (1..=41).for_each(|n| tree.add(&format!("ws/{n} -> {}", n - 1)));
    let mut view = tree.view(&["ws"]);
    assert_eq!(tree.read(&mut view, "ws/40").unwrap(), "ws/0");
    let error = tree.read(&mut view, "ws/41").unwrap_err();
    assert_eq!(errno(error), Some(Errno::LOOP.raw_os_error()));
}

#[test]
fn identity_follows_the_file_and_a_file_outlives_its_view() {
    fn shareable<T: Send + Sync>() {}
    fn movable<T: Send>() {}
    shareable::<(File, Rules)>();
    movable::<View>();

    let tree = Tree::new(&["ws/a", "ws/b", "ws/link -> a"]);
    let (mut view, ws) = (tree.view(&["ws"]), tree.path("ws"));
    let mut identity = |base: &Path, path| view.metadata(base, path, true).unwrap().identity;
    let a = identity(&ws, "a");
    assert_eq!(a, identity(&ws, "link"));
    assert_ne!(a, identity(&ws, "b"));
    assert_eq!(
        identity(&ws, "."),
        identity(Path::new("/"), ws.to_str().unwrap())
    );
    assert_ne!(identity(&ws, "."), identity(&ws, ".."));

    let Ok(Opened::File(file)) = view.open(&ws, "a", FOLLOW) else {
        panic!("not a file")
    };
    drop(view);
    assert_eq!(file.metadata().unwrap().identity, a);
    assert_eq!(file.read(8, 2).unwrap(), b"/a");
    assert_eq!(file.read(8, 99).unwrap(), b"");
    assert!(file.read(8, u64::MAX).is_err());
}

#[test]
fn listings_are_sorted_and_typed() {
    let tree = Tree::new(&["ws/é", "ws/b/f", "ws/a -> b"]);
    // Some file systems reject such a name, and then there is nothing to leave out.
    let not_utf8: &std::ffi::OsStr = std::os::unix::ffi::OsStrExt::from_bytes(b"\xff");
    fs::write(tree.path("ws").join(not_utf8), "").ok();
    let entries = tree.view(&["ws"]).read_dir(&tree.path("ws")).unwrap();
    let entries: Vec<_> = entries
        .iter()
        .map(|entry| (&*entry.name, entry.kind))
        .collect();
    assert_eq!(
        entries,
        [("a", Kind::Link), ("b", Kind::Directory), ("é", Kind::File)]
    );
}

#[test]
fn the_record_is_distinct_and_capped() {
    let tree = Tree::new(&[]);
    let mut view = tree.view(&["ws"]);
    for n in 0..120 {
        let path = format!("ws/{n}/f");
        tree.add(&path);
        assert_eq!(tree.read(&mut view, &path).unwrap(), path);
        tree.read(&mut view, "ws/./0/f").unwrap();
        tree.read(&mut view, &format!("out/{n}")).unwrap_err();
        tree.read(&mut view, "out/0").unwrap_err();
    }
    tree.list(&mut view, "ws");
    let record = view.record();
    assert_eq!((record.read.len(), record.read_count), (100, 121));
    assert_eq!((record.refused.len(), record.refused_count), (32, 120));
    assert_eq!(record.read[1], tree.path("ws/1/f"));
}
