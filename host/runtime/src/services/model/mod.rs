//! The language model that plugins can be granted, and the budget of tokens that each call has of
//! it.

mod binding;
mod endpoint;

use std::sync::Arc;

use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};

pub(super) use self::binding::add_to_linker;
use self::endpoint::{Endpoint, ModelConfig};
use super::ServiceSetup;
use crate::config::ConfigFile;
use crate::types::error::ConfigError;

/// The rate for estimates, which are used where a model does not say what it spent.
const BYTES_PER_TOKEN: usize = 4;

/// Generates text for plugins that hold the `model` capability.
pub trait Model: Send + Sync + 'static {
    /// Answers `prompt`, or says why it cannot in a message for the plugin. The future is dropped
    /// when the call is cancelled.
    fn generate(&self, prompt: Prompt) -> impl Future<Output = Result<Generation, String>> + Send;
}

/// What a plugin asks of a [`Model`].
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Prompt {
    /// The user's message.
    pub prompt: String,
    /// Instructions that come before it.
    pub system: Option<String>,
    /// The most tokens to generate. The host always sets it, within the call's budget.
    pub max_tokens: Option<u64>,
    /// The sampling temperature, as model APIs define it.
    pub temperature: Option<f64>,
}

/// What a [`Model`] answers.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Generation {
    /// The text.
    pub text: String,
    /// The tokens of the prompt and the text together. The host estimates them when this is 0.
    pub tokens: u64,
    /// Whether the model stopped at `max_tokens`.
    pub truncated: bool,
}

type Generate = dyn Fn(Prompt) -> BoxFuture<'static, Result<Generation, String>> + Send + Sync;

/// A model, and the tokens that a call may still spend on it. Each call gets a copy.
#[derive(Clone)]
pub(crate) struct Budgeted {
    generate: Arc<Generate>,
    tokens_left: u64,
}

/// The service, as `[model]` or the embedder sets it up.
pub(super) struct Models {
    model: Option<Budgeted>,
    key_variable: Option<String>,
}

/// A call's model and what is left of its budget, if there is a model.
#[derive(Default)]
pub(super) struct CallModel(Option<Budgeted>);

impl Models {
    pub fn take(file: &mut ConfigFile<'_>, setup: &ServiceSetup) -> Result<Self, ConfigError> {
        let config: Option<ModelConfig> = file.take("model")?;
        let key_variable = config.as_ref().and_then(|config| config.key_env.clone());

        let configured = config.map(|config| {
            let tokens = config.max_tokens;
            Budgeted::new(Endpoint::new(config), tokens)
        });

        Ok(Self {
            model: setup.model.clone().or(configured),
            key_variable,
        })
    }

    /// The environment variable that holds the endpoint's API key.
    pub fn key_variable(&self) -> Option<&str> {
        self.key_variable.as_deref()
    }

    pub fn for_call(&self) -> CallModel {
        CallModel(self.model.clone())
    }
}

impl Budgeted {
    pub fn new(model: impl Model, tokens: u64) -> Self {
        let model = Arc::new(model);
        let generate = move |prompt| {
            let model = model.clone();
            Box::pin(async move { model.generate(prompt).await }) as BoxFuture<'static, _>
        };

        Self {
            generate: Arc::new(generate),
            tokens_left: tokens,
        }
    }

    /// Takes the cost of `prompt` from the budget, and fits its `max_tokens` to what is then left.
    /// Returns the cost, or `None` if the budget does not cover it.
    fn admit(&mut self, prompt: &mut Prompt) -> Option<u64> {
        let cost = estimate(&prompt.prompt) + prompt.system.as_deref().map_or(0, estimate);
        self.tokens_left = self
            .tokens_left
            .checked_sub(cost)
            .filter(|&left| left > 0)?;

        prompt.max_tokens = Some(
            prompt
                .max_tokens
                .unwrap_or(u64::MAX)
                .clamp(1, self.tokens_left),
        );
        Some(cost)
    }

    /// Answers a prompt that was admitted at the cost `paid`.
    async fn generate(&mut self, prompt: Prompt, paid: u64) -> Result<Generation, String> {
        let mut generation = (self.generate)(prompt).await?;
        if generation.tokens == 0 {
            generation.tokens = paid + estimate(&generation.text);
        }

        self.tokens_left = (self.tokens_left + paid).saturating_sub(generation.tokens);
        Ok(generation)
    }
}

/// Estimates the tokens in `text`. The result is never 0, so that even failing requests cannot be
/// made without end.
fn estimate(text: &str) -> u64 {
    (text.len() / BYTES_PER_TOKEN) as u64 + 1
}
