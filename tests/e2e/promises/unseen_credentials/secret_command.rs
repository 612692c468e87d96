//! `toolpen secret set`, `list` and `remove`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::{Pen, Run};

const VALUE: &str = "tok_Abc123xyz";
const ORIGIN: [&str; 2] = ["--origin", "https://api.example"];

fn set(pen: &Pen, flags: &[&str], value: &str) -> Run {
    Run::of(
        pen.command(&["secret", "set", "TOKEN"]).args(flags),
        value.as_bytes(),
    )
}

fn list(pen: &Pen) -> Value {
    serde_json::from_str(&pen.run(&["secret", "list", "--json"]).ok()).unwrap()
}

fn files_holding(directory: &Path, text: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(directory)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let holds = |path: &PathBuf| String::from_utf8_lossy(&fs::read(path).unwrap()).contains(text);
    paths
        .flat_map(|path| {
            if path.is_dir() {
                files_holding(&path, text)
            } else {
                Vec::from_iter(Some(path).filter(holds))
            }
        })
        .collect()
}

#[test]
fn the_value_is_in_one_private_file_until_it_is_replaced_or_removed() {
    let pen = Pen::new();
    let data = pen.home.join("data");
    let said = set(
        &pen,
        &[ORIGIN[0], ORIGIN[1], "--header", "X-Key: {}"],
        VALUE,
    )
    .ok();
    assert!(!(said + &pen.run(&["secret", "list"]).ok()).contains(VALUE));
    let [file] = &files_holding(&data, VALUE)[..] else {
        panic!("not one file")
    };
    assert!(file.starts_with(data.join("secrets")));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    set(&pen, &[], "another-value").ok();
    assert!(files_holding(&data, VALUE).is_empty());
    let listed =
        json!([{ "name": "TOKEN", "origin": ORIGIN[1], "header": "x-key: {}", "source": "file" }]);
    assert_eq!(list(&pen), listed);

    pen.run(&["secret", "remove", "TOKEN"]).ok();
    assert!(files_holding(&data, "another-value").is_empty());
    pen.run(&["secret", "remove", "TOKEN"])
        .fails(2, "no secret `TOKEN`");

    let log: Vec<_> = pen
        .log()
        .iter()
        .map(|entry| json!([entry["event"], entry["capabilities"]]))
        .collect();
    assert_eq!(
        log,
        ["set_secret", "set_secret", "remove_secret"].map(|event| json!([event, ["secret:TOKEN"]]))
    );
}

#[test]
fn bad_input_stores_nothing_and_is_not_quoted() {
    let pen = Pen::new();
    let pasted = format!("Authorization: Bearer {VALUE}");
    for (flags, words) in [
        (&[][..], "--origin"),
        (&["--origin", "http://api.example"], "clear text"),
        (&["--origin", "http://10.0.0.1"], "clear text"),
        (&["--origin", "https://api.example/v1"], "an origin is"),
        (&["--origin", "https://me@api.example"], "an origin is"),
        (&["--origin", "*.example"], "an origin is"),
        (
            &["--origin", "api.example", "--header", "Host: {}"],
            "cannot carry",
        ),
        (
            &["--origin", "api.example", "--header", "Content-Length: {}"],
            "cannot carry",
        ),
        (
            &["--origin", "api.example", "--header", "A: {}\r\nB: c"],
            "one {}",
        ),
        (&["--origin", "api.example", "--header", &pasted], "one {}"),
        (&["--origin", "api.example", VALUE], "pipe it in"),
    ] {
        assert!(!set(&pen, flags, VALUE).fails(2, words).contains(VALUE));
    }
    let long = "x".repeat(2 << 20);
    for (value, words) in [
        ("", "too short"),
        ("1234567\n", "too short"),
        ("one line\nand more", "one line"),
        (&long, "too long"),
    ] {
        set(&pen, &ORIGIN, value).fails(2, words);
    }
    assert!(
        !pen.run(&["secret", "set", &format!("A={VALUE}")])
            .fails(2, "one word")
            .contains(VALUE)
    );
    assert_eq!(list(&pen), json!([]));
}

#[test]
fn the_config_gives_the_binding_and_changing_it_unsets_the_secret() {
    let pen = Pen::new();
    pen.config("[secrets.TOKEN]\norigin = 'http://localhost:3000'");
    set(&pen, &ORIGIN, VALUE).fails(2, "another origin");
    assert!(set(&pen, &[], VALUE).ok().contains("http://localhost:3000"));
    assert_eq!(list(&pen)[0]["source"], "file");

    pen.config("[secrets.TOKEN]\norigin = 'http://localhost:4000'");
    assert_eq!(list(&pen)[0]["source"], Value::Null);
    pen.config("[secrets.TOKEN]\norigin = 'http://api.example'");
    assert!(
        pen.run(&["secret", "list"])
            .fails(2, "clear text")
            .contains("line 2")
    );
}

#[test]
fn a_secret_from_a_variable_is_listed_and_cannot_be_set() {
    let pen = Pen::new();
    pen.config("[secrets.TOKEN]\norigin = 'api.example'\nenv = 'API_KEY'");
    let listed = Run::of(pen.command(&["secret", "list"]).env("API_KEY", VALUE), b"").ok();
    assert!(
        listed.contains("the variable API_KEY") && !listed.contains(VALUE),
        "{listed}"
    );
    set(&pen, &[], VALUE).fails(2, "comes from the variable API_KEY");
}
