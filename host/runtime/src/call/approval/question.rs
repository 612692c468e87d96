//! Making the question that a call asks.

use jiff::Timestamp;
use serde_json::Value;
use toolpen_policy::Capability;

use crate::call::Validated;
use crate::services;
use crate::types::caller::expiry;
use crate::types::question::{Question, Topic};
use crate::types::text::{new_id, shortened};

/// How much of each string in the arguments a question shows, and how much of them all.
const SHOWN_STRING_BYTES: usize = 300;
const SHOWN_ARGUMENTS_BYTES: usize = 4000;

impl Validated<'_> {
    pub(super) fn question(&self, topic: Topic, effects: Vec<String>) -> Question {
        let plugin = self.tool().plugin();
        let pins = self
            .policy()
            .pins
            .iter()
            .cloned()
            .chain([plugin.name().to_owned()]);

        let widened = match &topic {
            Topic::Permission(permission) => {
                Some(permission.capabilities.iter().map(widened).collect())
            }
            Topic::Changes(_) => None,
        };

        Question {
            id: new_id(),
            asked: Timestamp::now(),
            expires: expiry(self.limits().question_lifetime),
            tool: self.tool().name().to_owned(),
            plugin: plugin.name().to_owned(),
            digest: plugin.digest().to_owned(),
            built_in: plugin.is_built_in(),
            workspace: self.workspace().map(Into::into),
            caller: self.caller().id().to_owned(),
            arguments: self.shown_arguments(),
            effects,
            topic,
            widened,
            // A path that is not UTF-8 could not be serialised.
            config: self.settings().config_path().to_str().map(Into::into),
            session_lifetime: self.caller().session_lifetime(),
            pins: (!plugin.is_built_in()).then(|| (pins.collect(), plugin.manifest().clone())),
        }
    }

    /// The arguments for a person to read. Each string is cut by itself, so that a long one cannot
    /// hide the others.
    fn shown_arguments(&self) -> String {
        if let Some(bytes) = services::argument_bytes_to_show(self.tool().manifest()) {
            return abridged(self.arguments(), bytes).to_string();
        }

        let json = abridged(self.arguments(), SHOWN_STRING_BYTES).to_string();
        shortened(&json, SHOWN_ARGUMENTS_BYTES).into_owned()
    }
}

fn abridged(value: &Value, limit: usize) -> Value {
    match value {
        Value::String(text) => shortened(text, limit).into(),
        Value::Array(items) => items.iter().map(|item| abridged(item, limit)).collect(),
        Value::Object(fields) => fields
            .iter()
            .map(|(name, field)| (name.clone(), abridged(field, limit)))
            .collect(),
        scalar => scalar.clone(),
    }
}

/// A directory is wide already, and widening it would grant its parent.
fn widened(capability: &Capability) -> Capability {
    match capability {
        Capability::Read(path) | Capability::Write(path) if path.is_dir() => capability.clone(),
        _ => capability.widened(),
    }
}
