//! `toolpen:plugin/model`.

use toolpen_policy::Capability;

use super::bindings::toolpen::plugin::model::Host;
use super::guest::Guest;
use super::trace::list;
use crate::services::model::Prompt;

const USE: &str = "a request to the model";

impl Host for Guest {
    async fn generate(&mut self, request: String) -> Result<String, String> {
        self.permit(Capability::Model)?;
        if self.powers.dry_run {
            return Err(format!("this is a dry run, and {USE} cannot be staged"));
        }
        let mut prompt: Prompt =
            serde_json::from_str(&request).map_err(|error| format!("{USE} is wrong: {error}"))?;
        let model = self
            .powers
            .model
            .as_mut()
            .ok_or("there is no model. The user must add [model] to the config")?;
        let Some(paid) = model.admit(&mut prompt) else {
            let words = "it used up its tokens. The user can raise `max_tokens` under [model] in the config";
            list(&mut self.trace.limits_met, words.into());
            return Err(words.into());
        };
        list(&mut self.trace.effects, USE.into());
        list(&mut self.trace.requests, "model".into());
        serde_json::to_string(&model.generate(prompt, paid).await?)
            .map_err(|error| error.to_string())
    }
}
