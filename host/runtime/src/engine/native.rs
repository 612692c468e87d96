//! Native tools: an embedder's own functions, which are trusted.
//!
//! Nothing confines one, but it queues as a plugin does, and the limits on time and results hold.

use std::any::Any;
use std::sync::Arc;

use futures::future::BoxFuture;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio_util::task::AbortOnDropHandle;

use super::queue::Queue;
use super::{Invocation, RunError, Success, reply};
use crate::services::{Activity, CallServices, Deadline, Failure, Reply, ReplyPart, Staged};
use crate::types::outcome::Part;
use crate::types::stop::Stop;
use crate::types::text::shortened;

/// Why a native tool failed. The model reads its `Display`.
pub type NativeError = Box<dyn std::error::Error + Send + Sync>;

/// What a native tool replies. A string, a JSON value and a list of parts each convert into one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum NativeReply {
    /// A structured result, which is checked against the tool's output schema.
    Json(Value),
    /// Text and images.
    Parts(Vec<Part>),
}

/// A function of the validated arguments, as JSON. None of the embedder's code runs until the
/// future is polled.
pub(crate) type NativeFunction =
    Arc<dyn Fn(String) -> BoxFuture<'static, Result<NativeReply, NativeError>> + Send + Sync>;

/// A tool as it was given to the builder, still unchecked.
pub(crate) struct NativeTool {
    pub manifest: Value,
    pub function: NativeFunction,
}

impl NativeTool {
    pub fn new<A, R, F>(manifest: Value, function: impl Fn(A) -> F + Send + Sync + 'static) -> Self
    where
        A: DeserializeOwned,
        R: Into<NativeReply>,
        F: Future<Output = Result<R, NativeError>> + Send,
    {
        let function = Arc::new(function);
        let function: NativeFunction = Arc::new(move |arguments| {
            let function = function.clone();
            Box::pin(async move {
                let running = function(serde_json::from_str(&arguments)?);
                running.await.map(Into::into)
            })
        });

        Self { manifest, function }
    }
}

pub(super) async fn run(
    queue: &Queue,
    function: &NativeFunction,
    invocation: &Invocation<'_>,
    mut call: Box<CallServices>,
    activity: &mut Activity,
) -> Result<Success, RunError> {
    let tool = invocation.tool;
    if call.is_dry_run() {
        let message =
            format!("{tool} did not run: a native tool's effects cannot be staged for a dry run.");
        return Err(failure("dry_run", message).into());
    }

    let run = async {
        let slot = queue.enter(invocation.code).await?;
        let running = function(invocation.json.to_owned());

        // A task of its own keeps a panic from the caller, and ends when the caller gives up.
        let task = tokio::spawn(async move {
            let _slot = slot;
            running.await
        });
        Ok::<_, Stop>(AbortOnDropHandle::new(task).await)
    };

    let mut reply = match Deadline::after(invocation.timeout).bound(run).await? {
        Ok(Ok(reply)) => Ok(reply.into()),
        Ok(Err(error)) => Err(failure("failed", error.to_string())),
        Err(ended) => {
            let panic = ended.try_into_panic().ok();
            let message = panic
                .as_deref()
                .and_then(panic_message)
                .unwrap_or("it gave no reason");
            Err(failure(
                "panic",
                format!("{tool} panicked: {}", shortened(message, 500)),
            ))
        }
    };

    call.finish(activity);
    reply::check_size(
        &reply,
        invocation.services.limits().result,
        invocation.memory,
    )?;
    call.filter_reply(&mut reply);

    Ok(Success {
        reply: reply?,
        staged: Staged::nothing(),
    })
}

fn failure(code: &str, message: String) -> Failure {
    Failure {
        code: code.into(),
        message,
    }
}

fn panic_message(panic: &(dyn Any + Send)) -> Option<&str> {
    panic
        .downcast_ref::<String>()
        .map(String::as_str)
        .or_else(|| panic.downcast_ref().copied())
}

/// The reply as a plugin would have given it, so that it gets the same checks.
impl From<NativeReply> for Reply {
    fn from(reply: NativeReply) -> Self {
        let encode = |part| match part {
            Part::Text(text) => ReplyPart {
                media_type: "text/plain".into(),
                data: text.into(),
            },
            Part::Media { media_type, data } => ReplyPart { media_type, data },
        };

        match reply {
            NativeReply::Json(value) => reply::of_one_part("application/json", value.to_string()),
            NativeReply::Parts(parts) => Self {
                parts: parts.into_iter().map(encode).collect(),
                meta: String::new(),
            },
        }
    }
}

impl From<Value> for NativeReply {
    fn from(value: Value) -> Self {
        Self::Json(value)
    }
}

impl From<Vec<Part>> for NativeReply {
    fn from(parts: Vec<Part>) -> Self {
        Self::Parts(parts)
    }
}

impl From<String> for NativeReply {
    fn from(text: String) -> Self {
        Self::Parts(vec![Part::Text(text)])
    }
}

impl From<&str> for NativeReply {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}
