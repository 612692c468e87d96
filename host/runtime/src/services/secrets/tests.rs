use std::fs;

use tempfile::{TempDir, tempdir};

use super::Secrets;
use crate::config::ConfigFile;
use crate::config::home::Home;
use crate::store::{Store, StoreThreads};

fn open(root: &TempDir, config: &str) -> Secrets {
    let home = Home::at(root.path());
    let store = Store::new(home.data.clone(), StoreThreads::Own);
    let sections = ConfigFile::read(&home.config, config.as_bytes(), |file| file.take("secrets"));

    Secrets::new(sections.unwrap(), home, store)
}

fn wait<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap()
        .block_on(future)
}

fn set(secrets: &Secrets, value: &str) {
    let binding = wait(secrets.binding("T", Some("a.example"), None)).unwrap();
    wait(secrets.set("T", &binding, value)).unwrap();
}

/// The header's value, or the error.
fn sent(secrets: &Secrets) -> String {
    match wait(secrets.get("T")) {
        Ok(secret) => secret.header().1.to_str().unwrap().to_owned(),
        Err(error) => error.to_string(),
    }
}

#[test]
fn another_hosts_changes_are_seen_at_once() {
    let root = tempdir().unwrap();
    let [server, command] = [(); 2].map(|()| open(&root, ""));
    assert!(sent(&server).contains("`toolpen secret set T --origin URL`"));
    set(&command, "\u{feff}first-value\r\n");
    assert_eq!(sent(&server), "Bearer first-value");
    set(&command, "second-value\n");
    assert_eq!(sent(&server), "Bearer second-value");
    wait(command.remove("T")).unwrap();
    assert!(sent(&server).contains("is not set"));
}

#[test]
fn a_value_is_read_once_and_a_lost_one_is_reported() {
    let root = tempdir().unwrap();
    let secrets = open(&root, "");
    set(&secrets, "first-value");
    assert_eq!(sent(&secrets), "Bearer first-value");

    let file = fs::read_dir(root.path().join("data/secrets"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    for (content, expected) in [
        (r#""first-value""#, "is lost"),
        (r#"{"format":2}"#, "Upgrade"),
    ] {
        fs::write(&file, content).unwrap();
        assert_eq!(sent(&secrets), "Bearer first-value");
        let error = sent(&open(&root, ""));
        assert!(
            error.contains(expected) && !error.contains("first-value"),
            "{error}"
        );
    }
}

#[test]
fn a_secret_is_for_exactly_its_origin() {
    let root = tempdir().unwrap();
    let secrets = open(&root, "");
    set(&secrets, "first-value");
    let secret = wait(secrets.get("T")).unwrap();
    assert!(secret.header().1.is_sensitive());
    assert!(secret.is_for(&"https://A.example:443/x?y".parse().unwrap()));
    for url in [
        "http://a.example:443",
        "https://a.example:8443",
        "https://b.a.example",
        "https://a.example@b.example",
    ] {
        assert!(!secret.is_for(&url.parse().unwrap()), "{url}");
    }
}

#[test]
fn the_config_cannot_bind_a_stored_value_again() {
    let root = tempdir().unwrap();
    set(&open(&root, ""), "first-value");
    assert_eq!(
        sent(&open(&root, "[secrets.T]\norigin = 'https://a.example/'")),
        "Bearer first-value"
    );
    for change in ["origin = 'https://b.example'", "header = 'X-Key: {}'"] {
        let error = sent(&open(&root, &format!("[secrets.T]\n{change}")));
        assert!(
            error.contains("was set for https://a.example")
                && error.contains("`toolpen secret set T`"),
            "{error}"
        );
    }
}

#[test]
fn a_variable_is_the_only_source_once_the_config_names_it() {
    let root = tempdir().unwrap();
    set(&open(&root, ""), "first-value");
    let from = |variable: &str| {
        sent(&open(
            &root,
            &format!("[secrets.T]\norigin = 'b.example'\nenv = '{variable}'"),
        ))
    };
    // Cargo sets this one for tests.
    assert_eq!(from("CARGO_PKG_NAME"), "Bearer toolpen-runtime");
    assert!(from("TOOLPEN_NEVER_SET").contains("set the variable TOOLPEN_NEVER_SET"));
    assert!(sent(&open(&root, "[secrets.T]\nenv = 'CARGO_PKG_NAME'")).contains("Add `origin`"));
}
