//! A model behind an OpenAI-compatible chat completions endpoint.

use std::sync::OnceLock;

use http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::{Generation, Model, Prompt};
use crate::services::http_client::{self, ClientError};
use crate::types::text::{causes, shortened};

/// This is far more than any answer within a budget takes.
const MAX_RESPONSE_BYTES: usize = 16 << 20;

/// The config's `[model]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ModelConfig {
    url: CompletionsUrl,
    name: String,
    #[serde(default = "default_budget")]
    pub max_tokens: u64,
    /// The environment variable that holds the API key.
    pub key_env: Option<String>,
}

/// The URL of the endpoint, made from the base URL that the config gives.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
struct CompletionsUrl(Url);

fn default_budget() -> u64 {
    8000
}

impl TryFrom<String> for CompletionsUrl {
    type Error = url::ParseError;

    fn try_from(base: String) -> Result<Self, url::ParseError> {
        let mut url = Url::parse(&base)?;
        url.set_path(&format!(
            "{}/chat/completions",
            url.path().trim_end_matches('/')
        ));
        Ok(Self(url))
    }
}

/// Why the endpoint gave no text. No message holds the key or the URL.
#[derive(Debug, thiserror::Error)]
enum EndpointError {
    #[error("the model's key would be sent in clear text. The user must give [model] an https URL")]
    KeyInClearText,
    #[error("the model's key is not set. The user must set {variable}")]
    KeyNotSet { variable: String },
    #[error("{0}")]
    NoClient(ClientError),
    #[error("the model cannot be reached: {}", causes(.0))]
    Unreachable(reqwest::Error),
    #[error("the model gave no text ({status}): {message}")]
    NoText { status: StatusCode, message: String },
}

impl From<reqwest::Error> for EndpointError {
    fn from(error: reqwest::Error) -> Self {
        Self::Unreachable(error.without_url())
    }
}

pub(crate) struct Endpoint {
    config: ModelConfig,
    client: OnceLock<Result<reqwest::Client, ClientError>>,
}

impl Endpoint {
    pub fn new(config: ModelConfig) -> Self {
        Self {
            config,
            client: OnceLock::new(),
        }
    }

    fn is_local(&self) -> bool {
        self.config
            .url
            .0
            .host()
            .is_some_and(|host| toolpen_policy::is_loopback(&host))
    }

    fn key(&self) -> Result<Option<String>, EndpointError> {
        let Some(variable) = &self.config.key_env else {
            return Ok(None);
        };
        if self.config.url.0.scheme() != "https" && !self.is_local() {
            return Err(EndpointError::KeyInClearText);
        }

        match std::env::var(variable).as_deref().map(str::trim) {
            Ok("") | Err(_) => Err(EndpointError::KeyNotSet {
                variable: variable.clone(),
            }),
            Ok(key) => Ok(Some(key.into())),
        }
    }

    fn client(&self) -> Result<&reqwest::Client, EndpointError> {
        let built = self.client.get_or_init(|| {
            http_client::build(|builder| {
                if self.is_local() {
                    builder.no_proxy()
                } else {
                    builder
                }
            })
        });
        built
            .as_ref()
            .map_err(|why| EndpointError::NoClient(why.clone()))
    }

    fn body(&self, prompt: Prompt) -> Value {
        let mut messages = Vec::new();
        if let Some(system) = prompt.system {
            messages.push(json!({ "role": "system", "content": system }));
        }
        messages.push(json!({ "role": "user", "content": prompt.prompt }));

        // OpenAI's newer models refuse the name that every other server knows.
        let limit = if self.config.url.0.host_str() == Some("api.openai.com") {
            "max_completion_tokens"
        } else {
            "max_tokens"
        };

        let mut body =
            json!({ "model": self.config.name, "messages": messages, limit: prompt.max_tokens });
        if let Some(temperature) = prompt.temperature {
            body["temperature"] = temperature.into();
        }
        body
    }

    async fn complete(&self, prompt: Prompt) -> Result<Generation, EndpointError> {
        let key = self.key()?;
        let mut request = self
            .client()?
            .post(self.config.url.0.clone())
            .json(&self.body(prompt));
        if let Some(key) = &key {
            request = request.bearer_auth(key);
        }

        let mut response = request.send().await?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await?
            && body.len() < MAX_RESPONSE_BYTES
        {
            body.extend_from_slice(&chunk);
        }

        parse_response(response.status(), &body, key.as_deref())
    }
}

impl Model for Endpoint {
    async fn generate(&self, prompt: Prompt) -> Result<Generation, String> {
        self.complete(prompt)
            .await
            .map_err(|error| error.to_string())
    }
}

fn parse_response(
    status: StatusCode,
    body: &[u8],
    key: Option<&str>,
) -> Result<Generation, EndpointError> {
    let answer: Value = serde_json::from_slice(body).unwrap_or_default();
    let choice = &answer["choices"][0];
    let text = choice["message"]["content"].as_str();
    let truncated = choice["finish_reason"] == "length";

    // A model that reasons can spend all of its tokens before it says anything. Those tokens still
    // count.
    if status.is_success() && (text.is_some() || truncated) {
        return Ok(Generation {
            text: text.unwrap_or_default().to_owned(),
            tokens: answer["usage"]["total_tokens"].as_u64().unwrap_or(0),
            truncated,
        });
    }

    let mut message = match answer["error"]["message"].as_str() {
        Some(message) => message.to_owned(),
        None => String::from_utf8_lossy(body).into_owned(),
    };
    // Servers quote the key that they refuse.
    if let Some(key) = key {
        message = message.replace(key, "[key]");
    }
    Err(EndpointError::NoText {
        status,
        message: shortened(&message, 500).into_owned(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn endpoint(url: &str) -> Endpoint {
        Endpoint::new(
            toml::from_str(&format!("url = '{url}'\nname = 'small'\nkey_env = 'PATH'")).unwrap(),
        )
    }

    #[test]
    fn a_query_stays_at_the_end_of_the_url() {
        let url = endpoint("https://example.org/v1/?api-version=1")
            .config
            .url
            .0;
        assert_eq!(
            url.as_str(),
            "https://example.org/v1/chat/completions?api-version=1"
        );
    }

    #[test]
    fn the_key_never_leaves_this_machine_in_clear_text() {
        assert!(
            endpoint("http://example.org/v1")
                .key()
                .unwrap_err()
                .to_string()
                .contains("clear text")
        );
        assert!(
            endpoint("https://example.org/v1").key().is_ok()
                && endpoint("http://localhost/v1").key().is_ok()
        );
    }
}
