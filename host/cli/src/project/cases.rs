//! `cases.toml`: what to call, and what should come of it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};
use toolpen_runtime::Outcome;

pub const FILE_NAME: &str = "cases.toml";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CasesFile {
    #[serde(default)]
    case: Vec<Case>,
}

/// One call of a tool, with its surroundings and its expected result.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub name: String,
    /// The tool, by the plugin's own name for it.
    pub tool: String,
    #[serde(default)]
    pub arguments: Map<String, Value>,
    #[serde(default)]
    pub files: BTreeMap<WorkspacePath, String>,
    #[serde(default)]
    pub settings: toml::Table,
    #[serde(default)]
    pub http: Vec<CannedReply>,
    pub expect: Expect,
}

/// A path that stays inside the workspace.
#[derive(Deserialize, Eq, Ord, PartialEq, PartialOrd)]
#[serde(try_from = "PathBuf")]
pub struct WorkspacePath(pub PathBuf);

/// The reply to an HTTP request.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CannedReply {
    method: Option<String>,
    url: String,
    status: Option<u16>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    #[serde(default)]
    body: String,
}

/// What a call must return, and what the workspace must hold afterwards.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expect {
    text: Option<String>,
    contains: Option<String>,
    json: Option<Value>,
    /// A text that the error must contain. Without this, the call must succeed.
    error: Option<String>,
    #[serde(default)]
    files: BTreeMap<WorkspacePath, String>,
}

pub fn load(project: &Path) -> Result<Vec<Case>> {
    let path = project.join(FILE_NAME);
    let text =
        fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;

    // A multi-line string means the same whichever line endings the file was saved with.
    let file: CasesFile =
        toml::from_str(&text.replace("\r\n", "\n")).with_context(|| path.display().to_string())?;
    ensure!(
        !file.case.is_empty(),
        "{} has no cases. Add a [[case]] table",
        path.display()
    );
    Ok(file.case)
}

impl TryFrom<PathBuf> for WorkspacePath {
    type Error = anyhow::Error;

    fn try_from(path: PathBuf) -> Result<Self> {
        let stays_inside = path
            .components()
            .all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        ensure!(
            stays_inside,
            "give a path inside the workspace: relative, and with no `..`"
        );
        Ok(Self(path))
    }
}

impl CannedReply {
    /// The origin of the request's URL.
    pub fn origin(&self) -> Result<String> {
        let url = self.url.parse::<http::Uri>().ok();
        let origin = url.and_then(|url| Some(format!("{}://{}", url.scheme()?, url.authority()?)));
        origin.with_context(|| {
            format!(
                "`{}` is not a full URL, such as https://example.org/",
                self.url
            )
        })
    }

    /// The request that this reply answers, as `METHOD URL`.
    pub fn request(&self) -> Result<String> {
        let method = self.method.as_deref().unwrap_or("GET").to_ascii_uppercase();
        // Printing the parsed URL adds the `/` that a bare origin is sent with.
        Ok(format!("{method} {}", self.url.parse::<http::Uri>()?))
    }

    pub fn response(&self) -> Result<http::Response<Vec<u8>>> {
        let mut response = http::Response::builder().status(self.status.unwrap_or(200));
        for (name, value) in &self.headers {
            response = response.header(name, value);
        }

        response
            .body(self.body.clone().into())
            .with_context(|| format!("the reply to {} is wrong", self.url))
    }
}

impl Expect {
    /// One line for each way in which the call fell short.
    pub fn unmet(&self, outcome: &Outcome, workspace: &Path) -> Vec<String> {
        let text = outcome.text();
        match &self.error {
            None if outcome.is_error() => return vec![format!("the call failed: {text}")],
            Some(_) if !outcome.is_error() => {
                return vec![format!("expected an error, and got the reply {text:?}")];
            }
            _ => {}
        }

        let mut unmet = self.unmet_in_reply(outcome, &text);
        unmet.extend(self.unmet_in_files(workspace));
        unmet
    }

    fn unmet_in_reply(&self, outcome: &Outcome, text: &str) -> Vec<String> {
        let mut unmet = Vec::new();
        if let Some(expected) = &self.text
            && expected != text
        {
            unmet.push(format!(
                "expected the text {expected:?}\n          and got {text:?}"
            ));
        }

        for expected in self.contains.iter().chain(&self.error) {
            if !text.contains(expected) {
                unmet.push(format!("expected to find {expected:?} in {text:?}"));
            }
        }

        if let Some(expected) = &self.json {
            let json = outcome
                .structured
                .clone()
                .or_else(|| serde_json::from_str(text).ok());
            if !json.is_some_and(|json| is_same(&json, expected)) {
                unmet.push(format!(
                    "expected the JSON {expected}\n          and got {text}"
                ));
            }
        }
        unmet
    }

    fn unmet_in_files(&self, workspace: &Path) -> Vec<String> {
        let mut unmet = Vec::new();
        for (WorkspacePath(path), expected) in &self.files {
            let found = match fs::read_to_string(workspace.join(path)) {
                Ok(found) if found == *expected => continue,
                Ok(found) => format!("it holds {found:?}"),
                Err(error) => format!("cannot read it: {error}"),
            };
            unmet.push(format!(
                "expected {} to hold {expected:?}, and {found}",
                path.display()
            ));
        }
        unmet
    }
}

/// Compares JSON loosely. Languages differ on whether two is `2` or `2.0`, and a missing key stands
/// for null, which TOML lacks.
fn is_same(found: &Value, expected: &Value) -> bool {
    match (found, expected) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            a.as_f64() == b.as_f64()
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            let added = b.keys().filter(|key| !a.contains_key(*key));
            a.keys()
                .chain(added)
                .all(|key| is_same(&found[key], &expected[key]))
        }
        _ => found == expected,
    }
}
