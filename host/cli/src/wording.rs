//! The library's values in words, so that the terminal and the review page say the same.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;
use serde_json::Value;
use toolpen_runtime::policy::{Places, Source};
use toolpen_runtime::{Answer, HeldGrant, PluginKind, Question, Scope, Tool, Topic};

/// The ways of saying yes to a question that differ, narrowest first.
pub fn approvals(question: &Question) -> Vec<(String, Answer)> {
    let (once, lasting) = match question.topic {
        Topic::Changes(_) => (
            "Commit these changes",
            "Commit this plugin's changes without asking",
        ),
        _ => ("Allow once", "Allow"),
    };
    let mut scopes = [Scope::Exact, Scope::Wide]
        .map(|scope| (scope, question.remembers(scope).join(", ")))
        .to_vec();
    scopes.dedup_by(|wide, exact| wide.1 == exact.1);
    let mut approvals = vec![(once.to_owned(), Answer::Once)];
    for (scope, remembered) in scopes
        .into_iter()
        .filter(|(_, remembered)| !remembered.is_empty())
    {
        approvals.push((
            format!("{lasting}, for the session ({remembered})"),
            Answer::Session { scope },
        ));
        approvals.push((
            format!("{lasting}, always in this workspace ({remembered})"),
            Answer::Always { scope },
        ));
    }
    approvals
}

/// What a tool requests, in words.
pub fn requests(tool: &Tool) -> String {
    let requests: Vec<_> = tool
        .manifest()
        .capabilities
        .iter()
        .map(ToString::to_string)
        .collect();
    match tool.plugin().kind() {
        _ if !requests.is_empty() => requests.join(", "),
        PluginKind::Sdk => "nothing".into(),
        _ => "what you allow it".into(),
    }
}

/// A grant's capability, as a person would write it.
pub fn spell(held: &HeldGrant) -> String {
    held.capability
        .relative(&Places {
            workspace: held.workspace.clone(),
            home: None,
        })
        .to_string()
}

/// Where, and for how long, a grant holds.
pub fn extent(held: &HeldGrant) -> String {
    if held.source == Source::Config {
        return "by the config".into();
    }
    let time = held.session.as_ref().map_or("always".into(), |session| {
        format!("for the session {session}")
    });
    held.workspace.as_ref().map_or(time.clone(), |workspace| {
        format!("{time}, in {}", workspace.display())
    })
}

/// A value as the log spells it.
pub fn word(value: &impl Serialize) -> String {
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
