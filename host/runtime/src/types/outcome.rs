//! How a call ended.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::question::{Question, Topic};
use super::text::shortened;

/// How much of a question the model is shown, in bytes. The person sees all of it.
const QUESTION_SHOWN: usize = 8000;

/// The result of a call, worded for the model that made it.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[non_exhaustive]
pub struct Outcome {
    /// The call's id in the audit log.
    pub id: String,
    /// How the call ended.
    pub status: Status,
    /// The tool's reply, or a message about what went wrong.
    pub parts: Vec<Part>,
    /// The reply as JSON, checked against the tool's output schema. The same JSON is among the
    /// parts too, as text.
    pub structured: Option<Value>,
    /// What the tool passes to the caller beside its reply.
    pub meta: Option<Map<String, Value>>,
    /// What the host adds, such as whatever the sandbox refused. The model should see these after
    /// the parts.
    pub notes: Vec<String>,
    /// The end of what the guest printed.
    pub console: String,
    /// The id of the change set that the call committed, if it changed any file.
    pub change: Option<String>,
    /// What a person must answer, when the status is [`Status::Waiting`].
    pub question: Option<Question>,
}

/// A piece of a reply.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    /// Text.
    Text(String),
    /// An image, or other bytes.
    Media {
        /// The type of the bytes, such as `image/png`.
        media_type: String,
        /// The bytes themselves.
        data: Vec<u8>,
    },
}

/// The ways in which a call can end.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// The tool replied.
    Done,
    /// The tool reported an error, its reply was not as it declares, or its changes could not be
    /// committed.
    Failed,
    /// No tool has that name.
    UnknownTool,
    /// The arguments do not fit the tool's schema.
    InvalidArguments,
    /// A rule or a person said no.
    Denied,
    /// A person must answer a question first.
    Waiting,
    /// The guest crashed.
    Trapped,
    /// The call ran out of time.
    TimedOut,
    /// The call passed another limit.
    OverLimit,
    /// The caller gave up. Only the audit log shows this.
    Cancelled,
    /// The host returned an [`Error`](crate::Error). Only the audit log shows this.
    HostFault,
}

impl Outcome {
    pub(crate) fn new(status: Status, text: impl Into<String>) -> Self {
        Self {
            parts: vec![Part::Text(text.into())],
            ..Self::empty(status)
        }
    }

    pub(crate) fn empty(status: Status) -> Self {
        Self {
            id: String::new(),
            status,
            parts: Vec::new(),
            structured: None,
            meta: None,
            notes: Vec::new(),
            console: String::new(),
            change: None,
            question: None,
        }
    }

    /// The outcome of a call that waits on `question`.
    pub(crate) fn waiting(question: Question) -> Self {
        let so_far = if question.effects.is_empty() {
            "Nothing has happened yet"
        } else {
            "No file has changed yet"
        };
        let next = match question.topic {
            Topic::Permission(_) => ", and then make the same call again.",
            Topic::Changes(_) => {
                ". That applies the changes, \
                 and the same call made again then gets the tool's reply."
            }
        };

        let text = format!(
            "{so_far}: this call needs a person's approval.\n\n{}\n\
             Ask the user to run `toolpen approve {}` in a terminal{next}",
            shortened(&question.to_string(), QUESTION_SHOWN),
            question.id
        );
        Self {
            question: Some(question),
            ..Self::new(Status::Waiting, text)
        }
    }

    /// Whether the tool did not do its job.
    pub fn is_error(&self) -> bool {
        self.status != Status::Done
    }

    /// The text parts and then the notes, joined by newlines. This is all that a model without
    /// images should read.
    pub fn text(&self) -> String {
        let parts = self.parts.iter().filter_map(|part| match part {
            Part::Text(text) => Some(text.as_str()),
            Part::Media { .. } => None,
        });

        parts
            .chain(self.notes.iter().map(String::as_str))
            .collect::<Vec<_>>()
            .join("\n")
    }
}
