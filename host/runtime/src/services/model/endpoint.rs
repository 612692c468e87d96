//! A model behind an OpenAI-compatible chat completions endpoint.

use std::sync::OnceLock;

use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::{Generation, Model, Prompt};
use crate::services::http_client;
use crate::types::text::{causes, shortened};

/// Far more than any answer within a budget takes.
const RESPONSE: usize = 16 << 20;

/// The config's `[model]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ModelConfig {
    url: BaseUrl,
    name: String,
    #[serde(default = "default_budget")]
    pub max_tokens: u64,
    /// The environment variable that holds the API key.
    pub key_env: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
struct BaseUrl(Url);

fn default_budget() -> u64 {
    8000
}

impl TryFrom<String> for BaseUrl {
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

pub(crate) struct Endpoint {
    config: ModelConfig,
    client: OnceLock<Result<reqwest::Client, String>>,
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

    fn key(&self) -> Result<Option<String>, String> {
        let Some(variable) = &self.config.key_env else {
            return Ok(None);
        };
        if self.config.url.0.scheme() != "https" && !self.is_local() {
            return Err("the model's key would be sent in clear text. The user must give [model] an https URL".into());
        }
        match std::env::var(variable).as_deref().map(str::trim) {
            Ok("") | Err(_) => Err(format!(
                "the model's key is not set. The user must set {variable}"
            )),
            Ok(key) => Ok(Some(key.into())),
        }
    }

    fn body(
        &self,
        Prompt {
            prompt,
            system,
            max_tokens,
            temperature,
        }: Prompt,
    ) -> Value {
        let messages = system
            .map(|text| ("system", text))
            .into_iter()
            .chain([("user", prompt)]);
        let messages: Vec<_> = messages
            .map(|(role, content)| json!({ "role": role, "content": content }))
            .collect();
        // OpenAI's newer models refuse the name that every other server knows.
        let limit = if self.config.url.0.host_str() == Some("api.openai.com") {
            "max_completion_tokens"
        } else {
            "max_tokens"
        };
        let mut body =
            json!({ "model": self.config.name, "messages": messages, limit: max_tokens });
        if let Some(temperature) = temperature {
            body["temperature"] = temperature.into();
        }
        body
    }
}

impl Model for Endpoint {
    async fn generate(&self, prompt: Prompt) -> Result<Generation, String> {
        let client = self.client.get_or_init(|| {
            http_client::build(|builder| {
                if self.is_local() {
                    builder.no_proxy()
                } else {
                    builder
                }
            })
        });
        let key = self.key()?;
        let mut request = client
            .as_ref()?
            .post(self.config.url.0.clone())
            .json(&self.body(prompt));
        if let Some(key) = &key {
            request = request.bearer_auth(key);
        }

        let unreachable = |error: reqwest::Error| {
            format!(
                "the model cannot be reached: {}",
                causes(&error.without_url())
            )
        };
        let mut response = request.send().await.map_err(unreachable)?;
        let mut bytes = Vec::new();
        while let Some(chunk) = response
            .chunk()
            .await
            .map_err(unreachable)?
            .filter(|_| bytes.len() < RESPONSE)
        {
            bytes.extend_from_slice(&chunk);
        }
        let answer: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        let choice = &answer["choices"][0];
        let truncated = choice["finish_reason"] == "length";
        // A model that reasons can spend all of its tokens before it says anything. They still count.
        match choice["message"]["content"]
            .as_str()
            .or(truncated.then_some(""))
        {
            Some(text) if response.status().is_success() => Ok(Generation {
                text: text.to_owned(),
                tokens: answer["usage"]["total_tokens"].as_u64().unwrap_or(0),
                truncated,
            }),
            _ => {
                let words = answer["error"]["message"]
                    .as_str()
                    .map_or_else(|| String::from_utf8_lossy(&bytes), Into::into);
                // Servers quote the key that they refuse.
                let words = key
                    .iter()
                    .fold(words.into_owned(), |words, key| words.replace(key, "[key]"));
                Err(format!(
                    "the model gave no text ({}): {}",
                    response.status(),
                    shortened(&words, 500)
                ))
            }
        }
    }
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
                .contains("clear text")
        );
        assert!(
            endpoint("https://example.org/v1").key().is_ok()
                && endpoint("http://localhost/v1").key().is_ok()
        );
    }
}
