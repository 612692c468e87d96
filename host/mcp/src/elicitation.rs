//! Puts a question to the person behind an MCP client, as an elicitation form.

use rmcp::model::{
    CancelledNotificationParam, ClientResult, ElicitRequest, ElicitRequestParams, ElicitResult,
    ElicitationAction, InputRequest, InputRequiredResult, InputResponses, RequestId,
};
use rmcp::service::{PeerRequestOptions, RequestContext};
use rmcp::{Peer, RoleServer};
use serde::Deserialize;
use serde_json::json;
use toolpen_runtime::{Answer, Approver, Question, Scope, Topic};

/// The name under which the audit log records an answer from a form.
pub const APPROVER_NAME: &str = "MCP client";
/// The name of the one input that a call can require.
const INPUT_NAME: &str = "approval";

/// Whether the client has declared that it shows forms.
pub fn supports_forms(context: &RequestContext<RoleServer>) -> bool {
    context
        .client_capabilities()
        .and_then(|capabilities| capabilities.elicitation)
        .is_some_and(|modes| modes.form.is_some() || modes.url.is_none())
}

/// The question as a result, for a client that calls again with the answer.
///
/// The request state is the question's id. It needs no signature, because the store binds the id to
/// the caller and the arguments, lets it expire, and accepts only one answer.
pub fn input_required(question: &Question) -> InputRequiredResult {
    let input = InputRequest::Elicitation(form(question));
    let inputs = [(INPUT_NAME.to_owned(), input)];
    InputRequiredResult::new(Some(inputs.into()), Some(question.id.clone()))
}

/// The answer that a client sent with its repeated call, if it sent one.
pub fn find_answer(responses: Option<InputResponses>) -> Option<Answer> {
    let response = responses?.remove(INPUT_NAME)?;
    read_answer(serde_json::from_value(response).ok()?)
}

/// Sends each question as a request, which clients accept before the revision 2026-07-28.
pub struct FormApprover<'a> {
    pub context: &'a RequestContext<RoleServer>,
    /// When this is false, every question is left waiting.
    pub enabled: bool,
}

impl Approver for FormApprover<'_> {
    fn name(&self) -> &str {
        APPROVER_NAME
    }

    async fn ask(&self, question: &Question) -> Option<Answer> {
        if !self.enabled || !supports_forms(self.context) {
            return None;
        }

        let peer = &self.context.peer;
        let request = peer
            .send_cancellable_request(form(question).into(), PeerRequestOptions::no_options())
            .await
            .ok()?;

        let open_form = OpenForm {
            peer,
            request: Some(request.id.clone()),
        };
        let response = request.await_response().await;
        open_form.disarm();

        match response {
            Ok(ClientResult::ElicitResult(result)) => read_answer(result),
            _ => None,
        }
    }
}

/// Withdraws a form when dropped, because nobody awaits its answer any more.
struct OpenForm<'a> {
    peer: &'a Peer<RoleServer>,
    request: Option<RequestId>,
}

impl OpenForm<'_> {
    fn disarm(mut self) {
        self.request = None;
    }
}

impl Drop for OpenForm<'_> {
    fn drop(&mut self) {
        if let Some(request) = self.request.take() {
            let peer = self.peer.clone();
            let cancellation = CancelledNotificationParam::new(Some(request), None);
            tokio::spawn(async move { peer.notify_cancelled(cancellation).await });
        }
    }
}

fn form(question: &Question) -> ElicitRequest {
    let exact = question.remembers(Scope::Exact);
    let wide = question.remembers(Scope::Wide);
    let lasting_effect = match &question.topic {
        Topic::Changes(_) => "commit this plugin's changes without asking".into(),
        _ if exact.is_empty() => "are the same here, as there is nothing to remember".into(),
        _ => format!("remember {}", exact.join(", ")),
    };
    let description = format!("`once` allows this call. `session` and `always` {lasting_effect}.");

    // The decision is required and has no default, because some clients accept an empty form when
    // nobody is present.
    let mut schema = json!({
        "type": "object",
        "required": ["decision"],
        "properties": {
            "decision": {
                "type": "string",
                "title": "Decision",
                "description": description,
                "enum": ["once", "session", "always", "deny"],
            },
            "reason": {
                "type": "string",
                "title": "Reason",
                "description": "With `deny`: words for the model to read.",
            },
        },
    });

    if wide != exact {
        let wide = wide.join(", ");
        schema["properties"]["scope"] = json!({
            "type": "string",
            "title": "Scope",
            "description": format!("With `session` or `always`: `wide` remembers {wide}."),
            "enum": ["exact", "wide"],
        });
    }

    let requested_schema = serde_json::from_value(schema).expect("this is an elicitation schema");
    ElicitRequest::new(ElicitRequestParams::FormElicitationParams {
        meta: None,
        message: question.to_string(),
        requested_schema,
    })
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct FormFields {
    decision: Option<String>,
    scope: Option<Scope>,
    reason: Option<String>,
}

/// The answer in a returned form. A form that was dismissed, or accepted empty, has none.
fn read_answer(result: ElicitResult) -> Option<Answer> {
    let fields: FormFields = result
        .content
        .and_then(|content| serde_json::from_value(content).ok())
        .unwrap_or_default();
    let scope = fields.scope.unwrap_or_default();
    let reason = fields.reason.filter(|reason| !reason.trim().is_empty());

    match (result.action, fields.decision.as_deref()) {
        (ElicitationAction::Accept, Some("once")) => Some(Answer::Once),
        (ElicitationAction::Accept, Some("session")) => Some(Answer::Session { scope }),
        (ElicitationAction::Accept, Some("always")) => Some(Answer::Always { scope }),
        (ElicitationAction::Accept, Some("deny")) | (ElicitationAction::Decline, _) => {
            Some(Answer::Deny { reason })
        }
        _ => None,
    }
}
