//! The handler of MCP requests, for every revision of the protocol and both transports.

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
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use toolpen_runtime::{Answer, Call, Error, Listing, Outcome, Session, Status, Tool};

use crate::convert::{tool_definition, tool_result};
use crate::elicitation::{self, APPROVER_NAME, FormApprover};
use crate::metrics::Metrics;
use crate::{discovery, progress};

/// Pages are long because some clients read only the first.
const TOOLS_PER_PAGE: usize = 500;
/// rmcp does not report the end of a session, so a task that serves one has to poll for it.
const SESSION_POLL_INTERVAL: Duration = Duration::from_secs(10);

/// What a server offers its clients, on either transport.
#[derive(Clone, Copy, Debug)]
pub struct ServerOptions {
    /// Lists only the built-in tools, with `tool_search` and `tool_call` for the rest, so that the
    /// list never changes. It is off by default.
    pub search: bool,
    /// Puts questions to a client that shows forms. Otherwise they wait for [`Host::answer`]. It is
    /// on by default.
    ///
    /// [`Host::answer`]: toolpen_runtime::Host::answer
    pub elicitation: bool,
}

impl Default for ServerOptions {
    fn default() -> Self {
        Self {
            search: false,
            elicitation: true,
        }
    }
}

/// Serves the requests of one caller. Clones share the caller's session.
#[derive(Clone)]
pub struct Handler {
    session: Arc<Session>,
    options: ServerOptions,
    listings: watch::Receiver<Arc<Listing>>,
    /// Cancels the calls in flight.
    stopping: CancellationToken,
    metrics: Option<Arc<Metrics>>,
}

impl Handler {
    pub fn new(
        session: Session,
        options: ServerOptions,
        stopping: CancellationToken,
    ) -> Result<Self, Error> {
        Ok(Self {
            listings: session.host().watch()?,
            session: Arc::new(session),
            options,
            stopping,
            metrics: None,
        })
    }

    pub fn with_metrics(mut self, metrics: Arc<Metrics>) -> Self {
        self.metrics = Some(metrics);
        self
    }

    /// Whether `tools/list` has this tool. The others are reached through `tool_search`.
    fn is_listed(&self, tool: &Tool) -> bool {
        !tool.manifest().defer_loading && (!self.options.search || tool.plugin().is_built_in())
    }

    /// A receiver that wakes for each change to the tools from now on.
    fn watch_tools(&self) -> watch::Receiver<Arc<Listing>> {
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
                Err(error) => {
                    return Ok(discovery::invalid_arguments(discovery::CALL, &error).into());
                }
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

        let client_retries = retries_with_answer(context);
        let returns_questions =
            client_retries && self.options.elicitation && elicitation::supports_forms(context);
        let resumed_question = request.request_state.filter(|_| returns_questions);
        let answer = resumed_question
            .as_deref()
            .zip(elicitation::find_answer(request.input_responses));
        let dismissed_question = resumed_question.as_deref().filter(|_| answer.is_none());

        // Running the tool again would repeat whatever it did outside the sandbox.
        if let Some(question) = dismissed_question
            && let Some(outcome) = self
                .session
                .waiting(question)
                .await
                .map_err(protocol_error)?
        {
            return Ok(tool_result(outcome).into());
        }

        let approver = FormApprover {
            context,
            enabled: !client_retries && self.options.elicitation,
        };
        let (outcome, _) = tokio::join!(
            self.run(call, answer, &approver),
            OptionFuture::from(forwarding)
        );
        let outcome = outcome.map_err(protocol_error)?;

        match &outcome.question {
            // The request state named no waiting question of this caller's, and the call's own
            // question has no answer.
            Some(question) if dismissed_question.is_some() => {
                Err(protocol_error(Error::NoQuestion(question.id.clone())))
            }
            Some(question) if returns_questions => Ok(CallToolResponse::InputRequired(
                elicitation::input_required(question),
            )),
            _ if outcome.status == Status::UnknownTool && !is_indirect => {
                Err(ErrorData::invalid_params(outcome.text(), None))
            }
            _ => Ok(tool_result(outcome).into()),
        }
    }

    /// Makes the call, or resumes it if the client sent a question's id with an answer.
    async fn run(
        &self,
        call: Call,
        answer: Option<(&str, Answer)>,
        approver: &FormApprover<'_>,
    ) -> Result<Outcome, Error> {
        let timer = self
            .metrics
            .as_ref()
            .map(|metrics| metrics.start(call.tool()));

        let outcome = match answer {
            // The box keeps this rare future from enlarging that of every call.
            Some((question, answer)) => {
                Box::pin(self.session.resume(call, question, &answer, APPROVER_NAME)).await
            }
            None => self.session.call_with(call, approver).await,
        };

        if let Some(timer) = timer {
            timer.finish(&outcome);
        }
        outcome
    }
}

/// From the revision 2026-07-28 on, a server sends no requests. It returns its question as a
/// result, and the client repeats the call with the answer.
fn retries_with_answer(context: &RequestContext<RoleServer>) -> bool {
    context
        .protocol_version()
        .is_some_and(|version| version.as_str() >= ProtocolVersion::V_2026_07_28.as_str())
}

fn protocol_error(error: Error) -> ErrorData {
    match error {
        Error::NoQuestion(_) => ErrorData::invalid_params(
            "this requestState was used already, has expired, or belongs to another call. Make the \
             call again without it",
            None,
        ),
        fault => ErrorData::internal_error(fault.to_string(), None),
    }
}

/// The index of the first tool of the page that `cursor` names.
///
/// A cursor is that tool's name, so a plugin that comes or goes between two pages shifts nothing.
fn page_start(tools: &[Arc<Tool>], cursor: Option<String>) -> Result<usize, ErrorData> {
    let Some(cursor) = cursor else {
        return Ok(0);
    };

    let start = tools.iter().position(|tool| tool.name() == cursor);
    start.ok_or_else(|| {
        let message = "this cursor is unknown or stale. List again from the start";
        ErrorData::invalid_params(message, None)
    })
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder()
            .enable_tools()
            .enable_tool_list_changed()
            .build();
        ServerConfig::new(capabilities)
            .with_server_info(Implementation::new("toolpen", env!("CARGO_PKG_VERSION")))
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        if self.options.search {
            return;
        }

        let mut listings = self.watch_tools();
        tokio::spawn(async move {
            while !context.peer.is_transport_closed() {
                let Ok(change) = timeout(SESSION_POLL_INTERVAL, listings.changed()).await else {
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
        let wants_changes =
            subscription.accepted().tools_list_changed == Some(true) && !self.options.search;
        let mut listings = self.watch_tools();
        let notify = async {
            while listings.changed().await.is_ok() {
                if subscription
                    .sink()
                    .notify_tool_list_changed()
                    .await
                    .is_err()
                {
                    break;
                }
            }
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
        let tools = self.session.tools().await;
        let (listed, unlisted): (Vec<_>, Vec<_>) =
            tools.into_iter().partition(|tool| self.is_listed(tool));
        let start = page_start(&listed, page.and_then(|page| page.cursor))?;

        let mut remaining = listed.iter().skip(start);
        let mut definitions: Vec<_> = remaining
            .by_ref()
            .take(TOOLS_PER_PAGE)
            .map(|tool| tool_definition(tool))
            .collect();
        if start == 0 && (self.options.search || !unlisted.is_empty()) {
            definitions.extend(discovery::definitions());
        }

        let mut result = ListToolsResult::with_all_items(definitions);
        result.next_cursor = remaining.next().map(|tool| tool.name().to_owned());
        Ok(result)
    }

    /// The HTTP transport checks `Mcp-Param-*` headers against this tool's schema.
    fn get_tool(&self, name: &str) -> Option<rmcp::model::Tool> {
        if !self.session.sees(name) {
            return None;
        }

        let listing = self.listings.borrow();
        listing.tool(name).map(|tool| tool_definition(tool))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let reason = tokio::select! {
            biased;
            response = self.respond(request, &context) => return response,
            () = context.ct.cancelled() => "the call was cancelled",
            () = self.stopping.cancelled() => "the server is stopping",
        };
        Err(ErrorData::internal_error(reason, None))
    }
}
