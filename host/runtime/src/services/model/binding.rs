//! `toolpen:plugin/model`.

use toolpen_policy::Capability;
use wasmtime::component::Linker;

use super::{CallModel, Prompt};
use crate::services::bindings::toolpen::plugin::model;
use crate::services::context::{GetView, HasView, Refused, ServiceView, add_distinct};
use crate::services::{Guest, net};

/// Why a guest gets no text.
#[derive(Debug, thiserror::Error)]
enum GenerateError {
    #[error(transparent)]
    Refused(#[from] Refused),
    #[error("this is a dry run, and a request to the model cannot be staged")]
    DryRun,
    #[error("a request to the model is wrong: {0}")]
    Invalid(#[from] serde_json::Error),
    #[error("there is no model. The user must add [model] to the config")]
    NoModel,
    #[error("it used up its tokens. The user can raise `max_tokens` under [model] in the config")]
    OverBudget,
    /// The message that [`Model::generate`](super::Model::generate) gave.
    #[error("{0}")]
    Model(String),
}

pub(in crate::services) fn add_to_linker(
    linker: &mut Linker<Guest>,
    view: GetView<CallModel>,
) -> wasmtime::Result<()> {
    model::add_to_linker::<_, HasView<CallModel>>(linker, view)
}

impl model::Host for ServiceView<'_, CallModel> {
    async fn generate(&mut self, request: String) -> Result<String, String> {
        self.try_generate(&request)
            .await
            .map_err(|error| error.to_string())
    }
}

impl ServiceView<'_, CallModel> {
    async fn try_generate(&mut self, request: &str) -> Result<String, GenerateError> {
        self.permit(Capability::Model)?;
        if self.permissions.dry_run {
            return Err(GenerateError::DryRun);
        }

        let mut prompt: Prompt = serde_json::from_str(request)?;
        let model = self.service.0.as_mut().ok_or(GenerateError::NoModel)?;
        let activity = &mut self.context.activity;

        let Some(paid) = model.admit(&mut prompt) else {
            add_distinct(
                &mut activity.limits_met,
                GenerateError::OverBudget.to_string(),
            );
            return Err(GenerateError::OverBudget);
        };
        add_distinct(&mut activity.effects, "a request to the model".into());
        activity.log(net::AUDIT_KEY, "model".into());

        let generation = model
            .generate(prompt, paid)
            .await
            .map_err(GenerateError::Model)?;
        Ok(serde_json::to_string(&generation)?)
    }
}
