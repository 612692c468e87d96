//! Running a native tool. Nothing confines it, but it takes its turn, and the limits on time and results hold.

use std::any::Any;

use tokio_util::task::AbortOnDropHandle;

use super::bindings::exports::toolpen::plugin::tools::Part as RawPart;
use super::deadline::Deadline;
use super::{Failure, Job, Reply, Sandbox, Stop, Success, reply};
use crate::call::Part;
use crate::catalog::Code;
use crate::native::{NativeFunction, NativeReply};
use crate::types::text::shortened;

impl Sandbox {
    pub(super) async fn run_native(
        &self,
        code: &Code,
        function: &NativeFunction,
        job: Job<'_>,
    ) -> Result<Result<Success, Failure>, Stop> {
        let failure = |code: &str, message| Failure {
            code: code.into(),
            message,
        };
        if job.powers.dry_run {
            let why = format!(
                "{} did not run: a native tool's effects cannot be staged for a dry run.",
                job.tool
            );
            return Ok(Err(failure("dry_run", why)));
        }
        let call = async {
            let (turn, running) = (self.queue.turn(code).await?, function(job.json.to_owned()));
            // A task of its own keeps a panic from the caller, and ends when the caller gives up.
            let task = tokio::spawn(async move {
                let _turn = turn;
                running.await
            });
            Ok(AbortOnDropHandle::new(task).await)
        };
        let ended = Deadline::after(job.timeout).bound(call).await?;
        let answer = match ended {
            Ok(Ok(reply)) => Ok(raw(reply)),
            Ok(Err(error)) => Err(failure("failed", error.to_string())),
            Err(ended) => {
                let panic = ended.try_into_panic().ok();
                let words = panic
                    .as_deref()
                    .and_then(words_of)
                    .unwrap_or("it gave no reason");
                Err(failure(
                    "panic",
                    format!("{} panicked: {}", job.tool, shortened(words, 500)),
                ))
            }
        };
        reply::weigh(&answer, self.limits.result, job.memory)?;
        Ok(answer.map(|reply| Success {
            reply,
            staged: Ok(Default::default()),
            state: None,
        }))
    }
}

/// The reply as a plugin would have given it, for the same checks.
fn raw(reply: NativeReply) -> Reply {
    let part = |media_type: &str, data| RawPart {
        media_type: media_type.into(),
        data,
    };
    let parts = match reply {
        NativeReply::Json(value) => vec![part("application/json", value.to_string().into())],
        NativeReply::Parts(parts) => (parts.into_iter())
            .map(|given| match given {
                Part::Text(text) => part("text/plain", text.into()),
                Part::Media { media_type, data } => part(&media_type, data),
            })
            .collect(),
    };
    Reply {
        parts,
        meta: String::new(),
    }
}

fn words_of(panic: &(dyn Any + Send)) -> Option<&str> {
    panic
        .downcast_ref::<String>()
        .map(String::as_str)
        .or_else(|| panic.downcast_ref().copied())
}
