//! The runtime's top-level modules import one way.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// Each may import only those before it, so no two can import each other, even through others.
const LAYERS: [&str; 8] = [
    "types", "config", "store", "services", "engine", "catalog", "call", "host",
];

fn source() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

fn names_in(directory: &Path) -> BTreeSet<String> {
    let entries = fs::read_dir(directory).unwrap();
    entries
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect()
}

/// Each Rust file under `directory`, with its code less its comments.
fn files_under(directory: &Path) -> Vec<(PathBuf, String)> {
    let mut files = Vec::new();

    for path in names_in(directory).iter().map(|name| directory.join(name)) {
        if path.is_dir() {
            files.extend(files_under(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = fs::read_to_string(&path).unwrap();
            let code: Vec<_> = text
                .lines()
                .filter(|line| !line.trim_start().starts_with("//"))
                .collect();
            files.push((path, code.join("\n")));
        }
    }

    files
}

/// The name that follows each `prefix` in `code`. It is empty for a group such as `crate::{a, b}`.
fn names_after<'a>(code: &'a str, prefix: &'a str) -> impl Iterator<Item = &'a str> {
    let rests = code.split(prefix).skip(1);
    rests.map(|rest| {
        rest.split(|c: char| !c.is_alphanumeric() && c != '_')
            .next()
            .unwrap()
    })
}

#[test]
fn every_top_level_module_is_a_layer() {
    let expected = LAYERS.iter().chain(&["lib.rs"]).map(ToString::to_string);
    assert_eq!(names_in(&source()), expected.collect());
}

#[test]
fn each_layer_imports_only_those_before_it() {
    for (index, layer) in LAYERS.iter().enumerate() {
        for (path, code) in files_under(&source().join(layer)) {
            // An export of the crate's root could come from any layer, so those are refused too.
            for name in names_after(&code, "crate::") {
                assert!(
                    LAYERS[..=index].contains(&name),
                    "{} uses `crate::{name}`",
                    path.display()
                );
            }

            // A path from the crate's root could also be spelled with `super`.
            let depth = path.strip_prefix(source()).unwrap().iter().count()
                - usize::from(path.ends_with("mod.rs"));
            let to_root = "super::".repeat(depth);
            let outside_tests = code.split("#[cfg(test)]\nmod tests {").next().unwrap();
            assert!(
                !outside_tests.contains(&to_root),
                "{} uses `{to_root}`",
                path.display()
            );
        }
    }
}

#[tokio::test]
async fn the_pipeline_names_no_service_and_no_tool() {
    let services = names_in(&source().join("services"));
    let kinds = ["Net", "Secret", "Sql", "Exec", "Model", "Env"];
    let (host, _root) = crate::builder();
    let listing = host.open().unwrap().listing().await;

    for (path, code) in files_under(&source().join("call")) {
        let path = path.display();

        for name in names_after(&code, "services::") {
            assert!(!services.contains(name), "{path} uses the service `{name}`");
        }
        for name in names_after(&code, "Kind::") {
            assert!(
                !kinds.contains(&name),
                "{path} knows the capability `{name}`"
            );
        }
        for tool in listing.tools() {
            assert!(
                !code.contains(&format!("\"{}\"", tool.name())),
                "{path} names `{}`",
                tool.name()
            );
        }
    }
}
