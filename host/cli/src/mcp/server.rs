//! The handler of MCP requests, for both eras of the protocol and both transports.

use std::sync::Arc;
use std::time::Duration;

use futures::future::OptionFuture;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult,
    PaginatedRequestParams, ProtocolVersion, ServerCapabilities, ServerConfig, SubscriptionFilter,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::Value;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use toolpen_runtime::{Answer, Call, Error, Listing, Outcome, Session, Status, Tool};

use super::asking::{self, Asker};
use super::http::Metrics;
use super::shapes::{tool_definition, tool_result};
use super::{discovery, progress};

/// Some clients read only the first page, so it is a long one.
const PAGE: usize = 500;
/// rmcp does not tell when a session ends, so whatever waits on its behalf has to look.
const SESSION_CHECK: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, clap::Args)]
pub struct Style {
    /// List only the built-in tools, with tool_search and tool_call for the rest, so that the list never changes
    #[arg(long)]
    search: bool,
    /// Never ask through the client: questions wait for `toolpen approve`
    #[arg(long)]
    no_elicitation: bool,
}

#[derive(Clone)]
pub struct Server {
    session: Arc<Session>,
    style: Style,
    listings: watch::Receiver<Arc<Listing>>,
    /// Ends the calls in flight.
    stopping: CancellationToken,
    metrics: Option<Arc<Metrics>>,
}

impl Server {
    pub fn new(session: Session, style: Style, stopping: CancellationToken) -> Result<Self, Error> {
        Ok(Self {
            listings: session.host().watch()?,
            session: Arc::new(session),
            style,
            stopping,
            metrics: None,
        })
    }

    pub fn metered(self, metrics: Arc<Metrics>) -> Self {
        Self {
            metrics: Some(metrics),
            ..self
        }
    }

    fn lists(&self, tool: &Tool) -> bool {
        !tool.manifest().defer_loading && (!self.style.search || tool.plugin().is_built_in())
    }

    fn changes(&self) -> watch::Receiver<Arc<Listing>> {
        let mut listings = self.listings.clone();
        listings.mark_unchanged();
        listings
    }

    async fn respond(
        &self,
        request: CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = Value::Object(request.arguments.unwrap_or_default());
        let is_indirect = request.name == discovery::CALL;
        let call = match &*request.name {
            discovery::SEARCH => {
                return Ok(discovery::search(&self.session, arguments).await.into());
            }
            discovery::CALL => match discovery::inner_call(arguments) {
                Ok(call) => call,
                Err(error) => return Ok(discovery::complaint(discovery::CALL, &error).into()),
            },
            _ => Call::new(request.name, arguments),
        };
        let (call, forwarding) = match context.meta.get_progress_token() {
            Some(token) => {
                let (call, forwarding) = progress::forward(call, token, context.peer.clone());
                (call, Some(forwarding))
            }
            None => (call, None),
        };

        // From 2026-07-28 on, a server sends no requests. It returns the question, and the client calls again.
        let calls_again = context
            .protocol_version()
            .is_some_and(|it| it.as_str() >= ProtocolVersion::V_2026_07_28.as_str());
        let returns_questions =
            calls_again && !self.style.no_elicitation && asking::shows_forms(context);
        let resumed = request.request_state.filter(|_| returns_questions);
        let answer = resumed
            .as_deref()
            .zip(asking::answer_among(request.input_responses));
        let was_dismissed = resumed.is_some() && answer.is_none();
        // To run the tool again would repeat whatever it did outside the sandbox.
        if let Some(question) = resumed.as_deref().filter(|_| was_dismissed)
            && let Some(outcome) = self.session.waiting(question).map_err(protocol_error)?
        {
            return Ok(tool_result(outcome).into());
        }

        let asker = Asker {
            context,
            enabled: !calls_again && !self.style.no_elicitation,
        };
        let (outcome, _) = tokio::join!(
            self.run(call, answer, &asker),
            OptionFuture::from(forwarding)
        );
        let outcome = outcome.map_err(protocol_error)?;
        match &outcome.question {
            // The state named no waiting question of this caller's, and nobody has answered this one.
            Some(question) if was_dismissed => {
                Err(protocol_error(Error::NoQuestion(question.id.clone())))
            }
            Some(question) if returns_questions => Ok(CallToolResponse::InputRequired(
                asking::input_required(question),
            )),
            _ if outcome.status == Status::UnknownTool && !is_indirect => {
                Err(ErrorData::invalid_params(outcome.text(), None))
            }
            _ => Ok(tool_result(outcome).into()),
        }
    }

    async fn run(
        &self,
        call: Call,
        answer: Option<(&str, Answer)>,
        asker: &Asker<'_>,
    ) -> Result<Outcome, Error> {
        let timing = self
            .metrics
            .as_ref()
            .map(|metrics| metrics.start(call.tool()));
        let outcome = match answer {
            Some((question, answer)) => {
                Box::pin(
                    self.session
                        .resume(call, question, &answer, asking::ANSWERER),
                )
                .await
            }
            None => self.session.call_with(call, asker).await,
        };
        if let Some(timing) = timing {
            timing.end(&outcome);
        }
        outcome
    }
}

fn protocol_error(error: Error) -> ErrorData {
    match error {
        Error::NoQuestion(_) => ErrorData::invalid_params(
            "this requestState was used already, has expired, or belongs to another call. Make the call again without it",
            None,
        ),
        fault => ErrorData::internal_error(fault.to_string(), None),
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(
            ServerCapabilities::builder()
                .enable_tools()
                .enable_tool_list_changed()
                .build(),
        )
        .with_server_info(Implementation::new("toolpen", env!("CARGO_PKG_VERSION")))
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        if self.style.search {
            return;
        }
        let mut listings = self.changes();
        tokio::spawn(async move {
            while !context.peer.is_transport_closed() {
                let Ok(change) = tokio::time::timeout(SESSION_CHECK, listings.changed()).await
                else {
                    continue;
                };
                if change.is_err() || context.peer.notify_tool_list_changed().await.is_err() {
                    break;
                }
            }
        });
    }

    fn accepted_subscription_filter(
        &self,
        requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    async fn listen(&self, subscription: SubscriptionContext) -> Result<(), ErrorData> {
        let mut listings = self.changes();
        let wants_changes =
            subscription.accepted().tools_list_changed == Some(true) && !self.style.search;
        let notify = async {
            while listings.changed().await.is_ok()
                && subscription.sink().notify_tool_list_changed().await.is_ok()
            {}
        };
        tokio::select! {
            () = notify, if wants_changes => {}
            () = subscription.cancelled() => {}
            () = self.stopping.cancelled() => {}
        }
        Ok(())
    }

    async fn list_tools(
        &self,
        page: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let (listed, unlisted): (Vec<_>, Vec<_>) = self
            .session
            .tools()
            .await
            .into_iter()
            .partition(|tool| self.lists(tool));
        // A cursor is the first name of its page, so that a plugin which comes or goes meanwhile shifts nothing.
        let start = match page.and_then(|page| page.cursor) {
            None => 0,
            Some(cursor) => {
                (listed.iter().position(|tool| tool.name() == cursor)).ok_or_else(|| {
                    ErrorData::invalid_params(
                        "this cursor is unknown or stale. List again from the start",
                        None,
                    )
                })?
            }
        };
        let pair = (start == 0 && (self.style.search || !unlisted.is_empty()))
            .then(discovery::definitions);
        let definitions = listed
            .iter()
            .skip(start)
            .take(PAGE)
            .map(|tool| tool_definition(tool));
        let mut result = ListToolsResult::with_all_items(
            definitions.chain(pair.into_iter().flatten()).collect(),
        );
        result.next_cursor = listed.get(start + PAGE).map(|tool| tool.name().to_owned());
        Ok(result)
    }

    /// The HTTP transport checks `Mcp-Param-*` headers against this tool's schema.
    fn get_tool(&self, name: &str) -> Option<rmcp::model::Tool> {
        self.listings
            .borrow()
            .tool(name)
            .filter(|_| self.session.sees(name))
            .map(|tool| tool_definition(tool))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        tokio::select! {
            biased;
            response = self.respond(request, &context) => response,
            () = context.ct.cancelled() => Err(ErrorData::internal_error("the call was cancelled", None)),
            () = self.stopping.cancelled() => Err(ErrorData::internal_error("the server is stopping", None)),
        }
    }
}
