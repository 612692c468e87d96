//! Every language passes the same suite, in a project that `toolpen new` starts outside the checkout.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::support::web::{Response, Web};
use crate::support::{Client, Pen, Run, repository, text};

const ACCENTS: &str = "Zoë said \"日本語\" 🦀\r\n\t\\";

#[test]
#[ignore = "needs the wasm32-wasip2 target, and crates to download"]
fn rust() {
    passes_the_suite("rust", "rs");
}

#[test]
#[ignore = "needs Python, and packages to download"]
fn python() {
    let pen = passes_the_suite("python", "py");

    // A tool as its author would write it, on a file as a spreadsheet saves it.
    pen.write(
        "sales.csv",
        "\u{feff}date,amount\r\n03/01/2026,1.5\r\n28/01/2026,2\r\n01/02/2026,4.25\r\n",
    );
    let run = pen.call(
        "demo_sales",
        json!({ "path": "sales.csv" }),
        &["--allow", "read:."],
    );
    assert!(run.stderr.contains("3 rows"), "{run:?}");
    assert_eq!(
        serde_json::from_str::<Value>(&run.ok()).unwrap(),
        json!({ "2026-01": 3.5, "2026-02": 4.25 })
    );

    // A logged traceback is captured with its source, for which no file is opened.
    let run = pen.call("demo_recover", json!({}), &[]);
    let logged = [
        "ERROR:root:carrying on",
        "raise ValueError(\"handled\")",
        "ValueError: handled",
    ];
    assert!(
        logged.iter().all(|words| run.stderr.contains(words)) && !run.stderr.contains("refused"),
        "{run:?}"
    );
    assert_eq!(run.ok(), "recovered\n");

    assert_eq!(
        pen.call("demo_late", json!({ "text": "日本" }), &[]).ok(),
        "k/qWew==\n"
    );
}

#[test]
#[ignore = "needs Node.js, and packages to download"]
fn typescript() {
    passes_the_suite("typescript", "ts");
}

#[test]
#[ignore = "needs the Go toolchain: `tests/run languages` installs it"]
fn go() {
    passes_the_suite("go", "go");
}

#[test]
#[ignore = "needs the C toolchain: `tests/run languages` installs it"]
fn c() {
    passes_the_suite("c", "c");
}

/// Gives a pen in which the language's conformance plugin is installed as `demo`.
fn passes_the_suite(language: &str, extension: &str) -> Pen {
    let pen = Pen::new();
    // A debug build on a busy machine takes minutes over an interpreter.
    pen.config("limits.compile_timeout = '20m'");
    let project = pen.root.join("demo");
    pen.run(&["new", project.to_str().unwrap(), "--lang", language])
        .ok();
    the_template_works(&pen, &project);

    let page = fs::read_to_string(repository().join(format!("docs/{language}.md"))).unwrap();
    let template = repository().join("host/cli/templates").join(language);
    let shown = |source: &PathBuf| page.contains(&fs::read_to_string(source).unwrap());
    assert!(
        sources(&template, extension).iter().any(shown),
        "docs/{language}.md lacks the template's source"
    );

    let fixture = repository().join("tests/fixtures/languages").join(language);
    Run::of(
        Command::new("cp")
            .arg("-R")
            .arg(fixture.join("."))
            .arg(&project),
        b"",
    )
    .ok();
    in_project(&pen, &project, &["build", "--install"]).ok();

    pen.config("[plugins.demo]\nsettings = { org = 'Zoë & co' }");
    let mut client = pen.serve(&[]);
    arguments_arrive_whole(&mut client);
    errors_are_results(&mut client, &sources(&fixture, extension));
    progress_is_reported(&mut client);
    assert_eq!(
        reply(&mut client, "setting", json!({ "name": "org" })),
        "Zoë & co"
    );
    assert_ne!(
        reply(&mut client, "random", json!({})),
        reply(&mut client, "random", json!({}))
    );
    drop(client);

    files_go_through_the_gate(&pen);
    requests_reach_a_granted_server(&pen);
    state_outlives_the_process(&pen);
    queries_give_rows_or_errors(&pen);
    assert_eq!(
        pen.call("demo_run", json!({}), &["--allow", "exec:echo"])
            .ok(),
        "hi\n"
    );
    the_model_answers(&pen);
    pen
}

fn in_project(pen: &Pen, project: &Path, arguments: &[&str]) -> Run {
    // Rust's dependencies are compiled once for all runs.
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("projects");
    Run::of(
        pen.command(arguments)
            .current_dir(project)
            .env("CARGO_TARGET_DIR", target),
        b"",
    )
}

fn sources(directory: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(directory)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let files = paths.flat_map(|path| {
        if path.is_dir() {
            sources(&path, extension)
        } else {
            vec![path]
        }
    });
    files
        .filter(|file| {
            file.to_str()
                .unwrap()
                .trim_end_matches(".in")
                .ends_with(&format!(".{extension}"))
        })
        .collect()
}

#[track_caller]
fn reply(client: &mut Client, tool: &str, arguments: Value) -> String {
    let result = client.call(&format!("demo_{tool}"), arguments);
    assert_ne!(result["isError"], true, "{result}");
    text(&result)
}

fn the_template_works(pen: &Pen, project: &Path) {
    let build = in_project(pen, project, &["build"]);
    assert!(!build.stderr.contains("Weak "), "{build:?}");
    build.ok();
    assert!(
        in_project(pen, project, &["test", "--no-build"])
            .ok()
            .contains("1 passed")
    );
    let flags = ["--plugins", project.to_str().unwrap()];
    assert_eq!(
        pen.call(
            "demo_greet",
            json!({ "name": "Ada", "excited": true }),
            &flags
        )
        .ok(),
        "Hello, Ada!\n"
    );
}

fn arguments_arrive_whole(client: &mut Client) {
    let mut arguments =
        json!({ "name": ACCENTS, "tags": ["a", "é"], "options": { "depth": -2, "label": "deep" } });
    let shapes: Value = serde_json::from_str(&reply(client, "shapes", arguments.clone())).unwrap();
    arguments["count"] = 3.into();
    assert_eq!(shapes, arguments);

    let sparse = json!({ "name": "", "tags": [], "options": { "depth": 0 }, "count": 0 });
    let shapes: Value = serde_json::from_str(&reply(client, "shapes", sparse)).unwrap();
    assert_eq!(
        [
            &shapes["tags"],
            &shapes["options"]["depth"],
            &shapes["count"]
        ],
        [&json!([]), &json!(0), &json!(0)]
    );

    let wrong = client.call(
        "demo_shapes",
        json!({ "name": "", "tags": [], "options": { "depth": "far" } }),
    );
    assert!(
        wrong["isError"] == true && text(&wrong).contains("depth"),
        "{wrong}"
    );

    assert_eq!(reply(client, "echo", json!({ "text": ACCENTS })), ACCENTS);
    let megabyte = ACCENTS.repeat((1 << 20) / ACCENTS.len() + 1);
    assert!(
        reply(client, "echo", json!({ "text": megabyte })) == megabyte,
        "a megabyte came back changed"
    );
}

fn errors_are_results(client: &mut Client, sources: &[PathBuf]) {
    let failed = client.call("demo_fail", json!({ "message": "no such café" }));
    assert!(
        failed["isError"] == true && text(&failed).contains("no such café"),
        "{failed}"
    );

    let crashed = client.call("demo_crash", json!({}));
    let words = text(&crashed);
    assert!(
        crashed["isError"] == true && words.contains("boom") && !words.contains("wasm backtrace"),
        "{crashed}"
    );
    let is_pointed_at = |source: &PathBuf| {
        let name = source.file_name().unwrap().to_str().unwrap();
        let code = fs::read_to_string(source).unwrap();
        let mut throws = code
            .lines()
            .zip(1..)
            .filter(|(code, _)| code.contains("boom"));
        throws.any(|(_, line)| {
            words.contains(&format!("{name}:{line}"))
                || words.contains(&format!("{name}\", line {line}"))
        })
    };
    assert!(
        sources.iter().any(is_pointed_at),
        "it lacks the source's name and line: {words}"
    );
}

fn progress_is_reported(client: &mut Client) {
    let call = json!({ "name": "demo_progress", "arguments": { "steps": 3 }, "_meta": { "progressToken": "p" } });
    assert_eq!(text(&client.request("tools/call", call)["result"]), "done");
    // Reports that come fast may be merged, so this may be any of the three.
    let report = &client.receive(|message| message["method"] == "notifications/progress")["params"];
    assert_eq!(report["total"].as_f64(), Some(3.0), "{report}");
    assert!(
        (1.0..=3.0).contains(&report["progress"].as_f64().unwrap()),
        "{report}"
    );
}

fn files_go_through_the_gate(pen: &Pen) {
    let data = pen.write("data.csv", "name,city\nZoë,Köln\n");
    let read = |path: &Path| pen.call("demo_read", json!({ "path": path }), &["--allow", "read:."]);
    assert_eq!(read(Path::new("data.csv")).ok(), "name,city\nZoë,Köln\n");
    assert_eq!(read(&data).ok(), "name,city\nZoë,Köln\n");

    let outside = pen.root.join("outside.txt");
    fs::write(&outside, "not for plugins").unwrap();
    assert!(
        !read(&outside)
            .fails(1, "refused")
            .contains("not for plugins")
    );

    let write = json!({ "path": "out.txt", "content": ACCENTS });
    pen.call("demo_write", write, &["--allow", "write:."])
        .fails(3, "toolpen approve");
    assert!(!pen.workspace.join("out.txt").exists());
    pen.run(&["approve", &pen.question()]).ok();
    assert_eq!(
        fs::read_to_string(pen.workspace.join("out.txt")).unwrap(),
        ACCENTS
    );
}

fn requests_reach_a_granted_server(pen: &Pen) {
    let web = Web::start(|request| {
        Response::ok([request.method.as_bytes(), &request.body, "é\n".as_bytes()].concat())
    });
    let fetch = |arguments| {
        pen.call("demo_fetch", arguments, &["--allow", &web.grant()])
            .ok()
    };
    assert_eq!(fetch(json!({ "url": web.url("/a?b=c") })), "GETé\n");
    let body = "ü".repeat(50_000);
    assert!(
        fetch(json!({ "url": web.url("/d"), "body": body })) == format!("POST{body}é\n"),
        "the body changed"
    );
    assert_eq!(web.lines(), ["GET /a?b=c", "POST /d"]);
}

fn state_outlives_the_process(pen: &Pen) {
    assert_eq!(
        [(); 2].map(|()| pen.call("demo_count", json!({}), &[]).ok()),
        ["1\n", "2\n"]
    );
}

fn queries_give_rows_or_errors(pen: &Pen) {
    // To SQLite, an empty file is a database with no tables.
    let database = pen.root.join("app.db");
    fs::write(&database, "").unwrap();
    pen.config(&format!(
        "[databases]\napp = 'sqlite://{}'",
        database.display()
    ));
    let query = |sql: &str| pen.call("demo_query", json!({ "sql": sql }), &["--allow", "sql:app"]);
    let rows: Value = serde_json::from_str(&query("VALUES (1, 'Zoë'), (-2.5, NULL)").ok()).unwrap();
    assert_eq!(rows, json!([[1, "Zoë"], [-2.5, null]]));
    query("SELECT * FROM missing").fails(1, "no such table");
}

fn the_model_answers(pen: &Pen) {
    let choice =
        json!({ "message": { "role": "assistant", "content": "Köln\n" }, "finish_reason": "stop" });
    let answer = json!({ "choices": [choice], "usage": { "total_tokens": 9 } });
    let web = Web::start(move |_| Response::ok(answer.to_string()));
    pen.config(&format!(
        "[model]\nurl = '{}'\nname = 'small'",
        web.url("/v1")
    ));
    assert_eq!(
        pen.call(
            "demo_ask",
            json!({ "prompt": ACCENTS }),
            &["--allow", "model"]
        )
        .ok(),
        "Köln\n"
    );
    let request: Value = serde_json::from_slice(&web.requests()[0].body).unwrap();
    assert_eq!(
        request["messages"],
        json!([{ "role": "user", "content": ACCENTS }])
    );
}
