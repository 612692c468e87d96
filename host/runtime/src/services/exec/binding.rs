//! `toolpen:plugin/process`.

use toolpen_policy::Kind;
use wasmtime::component::Linker;

use super::CallCommands;
use super::child::CommandResult;
use super::error::{CommandError, InvalidCommand};
use super::request::CommandRequest;
use crate::services::Guest;
use crate::services::bindings::toolpen::plugin::process;
use crate::services::context::{
    Activity, GetView, HasView, Refusal, Refused, ServiceView, add_distinct,
};
use crate::types::question::{CommandApproval, Permission, SandboxException};

/// The audit entry's list of the commands that were started.
const AUDIT_KEY: &str = "commands";

/// Why a guest gets no result from a command.
#[derive(Debug, thiserror::Error)]
enum RunError {
    #[error(transparent)]
    Invalid(#[from] InvalidCommand),
    #[error(transparent)]
    NotGranted(#[from] Refused),
    #[error("`{command}` was not run: {reason}")]
    NotRun {
        command: String,
        reason: &'static str,
    },
    #[error("`{command}` was killed")]
    Killed { command: String },
    #[error("`{command}`: {report}")]
    Confined { command: String, report: String },
    #[error(transparent)]
    Command(#[from] CommandError),
    #[error(transparent)]
    Unencodable(#[from] serde_json::Error),
}

pub(in crate::services) fn add_to_linker(
    linker: &mut Linker<Guest>,
    view: GetView<CallCommands>,
) -> wasmtime::Result<()> {
    process::add_to_linker::<_, HasView<CallCommands>>(linker, view)
}

impl process::Host for ServiceView<'_, CallCommands> {
    async fn run(&mut self, request: String) -> Result<String, String> {
        self.try_run(&request)
            .await
            .map_err(|error| error.to_string())
    }
}

impl ServiceView<'_, CallCommands> {
    async fn try_run(&mut self, request: &str) -> Result<String, RunError> {
        let request = CommandRequest::parse(request)?;
        self.check_permissions(&request)?;

        match self.start(&request).await {
            Ok(result) => Ok(serde_json::to_string(&result)?),
            Err(RunError::Command(error)) => {
                Err(explain(&mut self.context.activity, &request, error))
            }
            Err(error) => Err(error),
        }
    }

    fn check_permissions(&mut self, request: &CommandRequest) -> Result<(), RunError> {
        if self.permissions.dry_run {
            return Err(refuse(
                &mut self.context.activity,
                request,
                "a dry run starts no command",
            ));
        }
        self.permit(request.capability())?;

        let may_write = self
            .permissions
            .allowed
            .iter()
            .any(|capability| capability.kind() == Kind::Write);
        if request.writes() && !may_write {
            return Err(refuse(
                &mut self.context.activity,
                request,
                "`write` needs a `write:` grant",
            ));
        }

        Ok(())
    }

    async fn start(&mut self, request: &CommandRequest) -> Result<CommandResult, RunError> {
        let activity = &mut self.context.activity;
        let Some(runner) = &mut self.service.0 else {
            return Err(refuse(activity, request, "no command is granted"));
        };

        // A command is logged before it runs, since a timeout or a cancel never comes back here.
        if runner.take_approval(request, SandboxException::Unsandboxed) {
            log(activity, format!("{request} (outside the sandbox)"), true);
            return Ok(runner.unconfined(request, self.permissions).await?);
        }

        runner.sandbox()?;
        if !request.writes() {
            log(activity, request.to_string(), false);
        } else if runner.take_approval(request, SandboxException::Write) {
            log(activity, format!("{request} (writing)"), true);
        } else {
            ask_for(activity, request.approval(SandboxException::Write, None));
            return Err(refuse(
                activity,
                request,
                "`write` needs a person's approval each time",
            ));
        }

        let result = runner
            .confined(request, self.permissions, &mut activity.problems)
            .await?;
        if result.met_read_only() {
            add_distinct(
                &mut activity.problems,
                "Files are read-only to a command unless `write` is true".into(),
            );
        }

        Ok(result)
    }
}

/// Records what the user can do about `error`, and words it for the guest.
fn explain(activity: &mut Activity, request: &CommandRequest, error: CommandError) -> RunError {
    let command = request.to_string();

    match error {
        CommandError::OverLimit(limit) => {
            add_distinct(&mut activity.limits_met, limit.to_string());
            RunError::Killed { command }
        }
        CommandError::Confined { why, output } => {
            ask_for(
                activity,
                request.approval(SandboxException::Unsandboxed, Some(why.to_string())),
            );
            let report = format!("{why}.\n{}", output.unwrap_or_default())
                .trim_end()
                .to_owned();
            RunError::Confined { command, report }
        }
        other => other.into(),
    }
}

fn log(activity: &mut Activity, line: String, can_write: bool) {
    if can_write {
        add_distinct(&mut activity.effects, format!("ran {line}"));
    }
    activity.log(AUDIT_KEY, line);
}

/// Has a person asked for `approval` if the call fails. Only the last command's is asked for.
fn ask_for(activity: &mut Activity, approval: CommandApproval) {
    activity.needs = Some(Box::new(Permission {
        command: Some(approval.into()),
        ..Permission::default()
    }));
}

fn refuse(activity: &mut Activity, request: &CommandRequest, reason: &'static str) -> RunError {
    activity.refuse(Refusal {
        attempt: request.capability(),
        reason: reason.into(),
        missing_grant: None,
    });
    RunError::NotRun {
        command: request.to_string(),
        reason,
    }
}
