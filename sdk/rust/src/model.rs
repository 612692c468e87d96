//! The configured language model, under `model`.

use serde::Deserialize;
use serde_json::json;

use crate::{Result, service};

/// How to generate.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Instructions that come before the prompt.
    pub system: Option<String>,
    /// The most tokens to generate, within the call's budget.
    pub max_tokens: Option<u64>,
    /// How freely to sample: 0 is the least.
    pub temperature: Option<f64>,
}

/// What the model wrote.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq)]
pub struct Generation {
    /// The text.
    pub text: String,
    /// The tokens that it used of the call's budget.
    pub tokens: u64,
    /// Whether it ran out of tokens before it was done.
    pub truncated: bool,
}

/// Has the model answer `prompt`.
pub fn generate(prompt: &str, options: Options) -> Result<Generation> {
    let Options {
        system,
        max_tokens,
        temperature,
    } = options;
    let request = json!({ "prompt": prompt, "system": system, "max_tokens": max_tokens, "temperature": temperature });
    service::ask(service::generate, request)
}
