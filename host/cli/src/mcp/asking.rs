//! Putting a question to the person behind an MCP client, as an elicitation form.

use rmcp::model::{
    CancelledNotificationParam, ClientResult, ElicitRequest, ElicitRequestParams, ElicitResult,
    ElicitationAction, InputRequest, InputRequiredResult, InputResponses, RequestId,
};
use rmcp::service::{PeerRequestOptions, RequestContext};
use rmcp::{Peer, RoleServer};
use serde::Deserialize;
use serde_json::json;
use toolpen_runtime::{Answer, Approver, Question, Scope, Topic};

/// Who answered, in the audit log.
pub const ANSWERER: &str = "MCP client";
/// The name of the one input that a call can require.
const INPUT: &str = "approval";

pub fn shows_forms(context: &RequestContext<RoleServer>) -> bool {
    let elicitation = context
        .client_capabilities()
        .and_then(|capabilities| capabilities.elicitation);
    elicitation.is_some_and(|modes| modes.form.is_some() || modes.url.is_none())
}

/// The question for a client that calls again with the answer. The state is the question's id: the store
/// binds that to the caller and the arguments, lets it expire, and takes one answer to it.
pub fn input_required(question: &Question) -> InputRequiredResult {
    let inputs = [(INPUT.to_owned(), InputRequest::Elicitation(form(question)))];
    InputRequiredResult::new(Some(inputs.into()), Some(question.id.clone()))
}

pub fn answer_among(responses: Option<InputResponses>) -> Option<Answer> {
    answer(serde_json::from_value(responses?.remove(INPUT)?).ok()?)
}

/// Asks a client that takes requests from the server.
pub struct Asker<'a> {
    pub context: &'a RequestContext<RoleServer>,
    pub enabled: bool,
}

impl Approver for Asker<'_> {
    fn name(&self) -> &str {
        ANSWERER
    }

    async fn ask(&self, question: &Question) -> Option<Answer> {
        let peer =
            Some(&self.context.peer).filter(|_| self.enabled && shows_forms(self.context))?;
        let request = peer
            .send_cancellable_request(form(question).into(), PeerRequestOptions::no_options())
            .await
            .ok()?;
        let mut open = OpenForm(Some((peer.clone(), request.id.clone())));
        let response = request.await_response().await;
        open.0 = None;
        match response {
            Ok(ClientResult::ElicitResult(result)) => answer(result),
            _ => None,
        }
    }
}

/// Withdraws a form whose answer is no longer awaited.
struct OpenForm(Option<(Peer<RoleServer>, RequestId)>);

impl Drop for OpenForm {
    fn drop(&mut self) {
        if let Some((peer, request)) = self.0.take() {
            tokio::spawn(async move {
                peer.notify_cancelled(CancelledNotificationParam::new(Some(request), None))
                    .await
            });
        }
    }
}

fn form(question: &Question) -> ElicitRequest {
    let (exact, wide) = (
        question.remembers(Scope::Exact),
        question.remembers(Scope::Wide),
    );
    let lasting = match &question.topic {
        Topic::Changes(_) => "commit this plugin's changes without asking".into(),
        _ if exact.is_empty() => "are the same here, as there is nothing to remember".into(),
        _ => format!("remember {}", exact.join(", ")),
    };
    // The choice is required and has no default, because some clients accept an empty form with nobody present.
    let mut schema = json!({
        "type": "object",
        "required": ["decision"],
        "properties": {
            "decision": {
                "type": "string",
                "title": "Decision",
                "description": format!("`once` allows this call. `session` and `always` {lasting}."),
                "enum": ["once", "session", "always", "deny"],
            },
            "reason": { "type": "string", "title": "Reason", "description": "With `deny`: words for the model to read." },
        },
    });
    if wide != exact {
        let description = format!(
            "With `session` or `always`: `wide` remembers {}.",
            wide.join(", ")
        );
        schema["properties"]["scope"] = json!({ "type": "string", "title": "Scope", "description": description, "enum": ["exact", "wide"] });
    }
    let requested_schema = serde_json::from_value(schema).expect("this is an elicitation schema");
    ElicitRequest::new(ElicitRequestParams::FormElicitationParams {
        meta: None,
        message: question.to_string(),
        requested_schema,
    })
}

/// What a returned form says. One that was dismissed, or accepted with no choice made, says nothing.
fn answer(result: ElicitResult) -> Option<Answer> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Fields {
        decision: Option<String>,
        scope: Option<Scope>,
        reason: Option<String>,
    }

    let fields: Fields = result
        .content
        .and_then(|content| serde_json::from_value(content).ok())
        .unwrap_or_default();
    let scope = fields.scope.unwrap_or_default();
    match (result.action, fields.decision.as_deref()) {
        (ElicitationAction::Accept, Some("once")) => Some(Answer::Once),
        (ElicitationAction::Accept, Some("session")) => Some(Answer::Session { scope }),
        (ElicitationAction::Accept, Some("always")) => Some(Answer::Always { scope }),
        (ElicitationAction::Accept, Some("deny")) | (ElicitationAction::Decline, _) => {
            Some(Answer::Deny {
                reason: fields.reason.filter(|reason| !reason.trim().is_empty()),
            })
        }
        _ => None,
    }
}
