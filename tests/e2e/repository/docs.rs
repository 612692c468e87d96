//! The manual's examples do what it says.
//!
//! A page's `console` blocks run in order in one workspace, which has the example plugin. Each line
//! below a command must be among the lines that it prints, with `…` standing for any text.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::support::{Pen, Run, WORDCOUNT, binary, repository};

fn pages() -> Vec<(PathBuf, String)> {
    let manual = fs::read_dir(repository().join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let front = ["README.md", "CONTRIBUTING.md"].map(|name| repository().join(name));
    let pages = manual
        .filter(|path| path.extension().is_some_and(|it| it == "md"))
        .chain(front);
    pages
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
        .collect()
}

fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

fn matches(line: &str, pattern: &str) -> bool {
    match pattern.split_once('…') {
        None => line == pattern,
        Some((start, rest)) => line.strip_prefix(start).is_some_and(|line| {
            (0..=line.len())
                .filter_map(|skipped| line.get(skipped..))
                .any(|tail| matches(tail, rest))
        }),
    }
}

#[test]
fn commands_print_what_the_manual_shows() {
    let programs = binary().parent().unwrap();
    let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
    let mut commands = 0;
    for (page, text) in pages() {
        let pen = Pen::with(WORDCOUNT);
        let transcript = format!("\n{}", blocks(&text, "console").collect::<String>());
        for step in transcript.split("\n$ ").skip(1) {
            let (command, expected) = step.split_once('\n').unwrap_or((step, ""));
            let mut shell = Command::new("sh");
            shell
                .args(["-c", command])
                .current_dir(&pen.workspace)
                .env("TOOLPEN_HOME", &pen.home)
                .env("PATH", &path);
            let run = Run::of(&mut shell, b"");
            assert!(
                run.code == Some(0) || !expected.is_empty(),
                "{}: `{command}` failed: {run:?}",
                page.display()
            );
            for pattern in expected.lines() {
                let is_printed = run
                    .stdout
                    .lines()
                    .chain(run.stderr.lines())
                    .any(|line| matches(line, pattern));
                assert!(
                    is_printed,
                    "{}: `{command}` did not print `{pattern}`: {run:?}",
                    page.display()
                );
            }
            commands += 1;
        }
    }
    assert!(commands > 0);
}

#[test]
fn config_examples_load() {
    let pages = pages();
    let examples = pages.iter().flat_map(|(_, text)| blocks(text, "toml"));
    // Other kinds of TOML file say which they are, in a comment or by their first table.
    let configs: Vec<_> = examples
        .filter(|toml| !toml.starts_with("# ") && !toml.starts_with("[package]"))
        .collect();
    assert!(!configs.is_empty());
    for config in configs {
        let pen = Pen::new();
        pen.config(config);
        pen.run(&["list"]).ok();
    }
}

#[test]
fn links_lead_somewhere() {
    for (page, text) in pages() {
        let targets = text
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.contains("://")) {
            assert!(
                page.with_file_name(target).exists() || target.is_empty(),
                "{}: {target}",
                page.display()
            );
        }
    }
}
