//! The library's values as text, so that the terminal and the review page say the same.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;
use serde_json::Value;
use toolpen_runtime::policy::{Places, Source};
use toolpen_runtime::{Answer, HeldGrant, Plugin, PluginKind, Question, Scope, Tool, Topic};

/// The distinct ways of saying yes to a question, with their labels, narrowest first.
pub fn approvals(question: &Question) -> Vec<(String, Answer)> {
    let (once, lasting) = match question.topic {
        Topic::Changes(_) => (
            "Commit these changes",
            "Commit this plugin's changes without asking",
        ),
        _ => ("Allow once", "Allow"),
    };

    let mut approvals = vec![(once.to_owned(), Answer::Once)];
    let mut narrower = String::new();
    for scope in [Scope::Exact, Scope::Wide] {
        let remembered = question.remembers(scope).join(", ");
        if remembered.is_empty() || remembered == narrower {
            continue;
        }

        approvals.push((
            format!("{lasting}, for the session ({remembered})"),
            Answer::Session { scope },
        ));
        approvals.push((
            format!("{lasting}, always in this workspace ({remembered})"),
            Answer::Always { scope },
        ));
        narrower = remembered;
    }
    approvals
}

/// What a tool requests, on one line.
pub fn requests(tool: &Tool) -> String {
    let capabilities = &tool.manifest().capabilities;
    if capabilities.is_empty() {
        return implicit_requests(tool.plugin()).into();
    }

    let requests: Vec<_> = capabilities.iter().map(ToString::to_string).collect();
    requests.join(", ")
}

/// What a tool of `plugin` requests when its manifest lists no capability.
pub fn implicit_requests(plugin: &Plugin) -> &'static str {
    match plugin.kind() {
        PluginKind::Sdk => "nothing",
        _ => "what you allow it",
    }
}

/// The lines of a plugin's own text, marked so that a reader cannot take them for the host's.
pub fn quoted(indent: &str, text: &str) -> impl Iterator<Item = String> {
    text.lines().map(move |line| format!("{indent}| {line}"))
}

/// A grant's capability, as a person would write it.
pub fn spell(grant: &HeldGrant) -> String {
    let places = Places {
        workspace: grant.workspace.clone(),
        home: None,
    };
    grant.capability.relative(&places).to_string()
}

/// Where, and for how long, a grant holds.
pub fn extent(grant: &HeldGrant) -> String {
    if grant.source == Source::Config {
        return "by the config".into();
    }

    let duration = match &grant.session {
        Some(session) => format!("for the session {session}"),
        None => "always".into(),
    };
    match &grant.workspace {
        Some(workspace) => format!("{duration}, in {}", workspace.display()),
        None => duration,
    }
}

/// A grant's capability, followed by its extent in brackets.
pub fn spell_with_extent(grant: &HeldGrant) -> String {
    format!("{} ({})", spell(grant), extent(grant))
}

/// A value as the audit log spells it.
pub fn spell_value(value: &impl Serialize) -> String {
    match serde_json::to_value(value).unwrap_or_default() {
        Value::String(text) => text,
        other => other.to_string(),
    }
}

pub fn local_time(time: Timestamp) -> String {
    time.to_zoned_datetime(TimeZone::system())
        .strftime("%F %T")
        .to_string()
}
