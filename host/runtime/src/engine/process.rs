//! `toolpen:plugin/process`.

use toolpen_policy::Kind;

use super::bindings::toolpen::plugin::process::Host;
use super::guest::Guest;
use super::trace::{Refusal, list};
use crate::services::exec::{CommandError, CommandRequest, SandboxException};

enum Fault {
    Failed(String),
    Command(CommandError),
}

impl From<CommandError> for Fault {
    fn from(error: CommandError) -> Self {
        Self::Command(error)
    }
}

impl Host for Guest {
    async fn run(&mut self, request: String) -> Result<String, String> {
        let request = CommandRequest::parse(&request).map_err(|error| error.to_string())?;
        if self.powers.dry_run {
            return Err(self.refuse_command(&request, "a dry run starts no command"));
        }
        self.permit(request.capability())?;
        self.run_command(&request)
            .await
            .map_err(|fault| match fault {
                Fault::Failed(words) => words,
                Fault::Command(CommandError::OverLimit(limit)) => {
                    list(&mut self.trace.limits_met, limit.to_string());
                    format!("`{request}` was killed")
                }
                Fault::Command(CommandError::Confined { why, output }) => {
                    let words = format!("`{request}`: {why}.\n{}", output.unwrap_or_default());
                    self.trace.leave = Some(
                        request.approval(SandboxException::Unsandboxed, Some(why.to_string())),
                    );
                    words.trim_end().to_owned()
                }
                Fault::Command(error) => error.to_string(),
            })
    }
}

impl Guest {
    async fn run_command(&mut self, request: &CommandRequest) -> Result<String, Fault> {
        let may_write = self
            .powers
            .allowed
            .iter()
            .any(|capability| capability.kind() == Kind::Write);
        if request.writes() && !may_write {
            return Err(Fault::Failed(
                self.refuse_command(request, "`write` needs a `write:` grant"),
            ));
        }
        let runner = self
            .powers
            .runner
            .as_mut()
            .ok_or_else(|| Fault::Failed("no command is granted".into()))?;
        // The trace is written before the command runs, since a timeout or a cancel never comes back here.
        let finished = if runner.take_approval(request, SandboxException::Unsandboxed) {
            self.trace
                .command(format!("{request} (outside the sandbox)"), true);
            runner.unconfined(request, &self.environment).await?
        } else {
            runner.sandbox()?;
            if request.writes() && !runner.take_approval(request, SandboxException::Write) {
                self.trace.leave = Some(request.approval(SandboxException::Write, None));
                return Err(Fault::Failed(self.refuse_command(
                    request,
                    "`write` needs a person's approval each time",
                )));
            }
            self.trace.command(
                format!(
                    "{request}{}",
                    if request.writes() { " (writing)" } else { "" }
                ),
                request.writes(),
            );
            let survey = self.view.survey(runner.config.readable(), request.writes());
            let finished = runner
                .confined(request, survey, &self.environment, &mut self.trace.problems)
                .await?;
            if finished.met_read_only() {
                list(
                    &mut self.trace.problems,
                    "Files are read-only to a command unless `write` is true".into(),
                );
            }
            finished
        };
        serde_json::to_string(&finished).map_err(|error| Fault::Failed(error.to_string()))
    }

    fn refuse_command(&mut self, request: &CommandRequest, reason: &str) -> String {
        self.trace.refuse(Refusal {
            attempt: request.capability(),
            reason: reason.into(),
            cure: None,
        });
        format!("`{request}` was not run: {reason}")
    }
}
