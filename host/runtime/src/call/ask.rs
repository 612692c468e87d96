//! Ending an attempt with a stored question, and starting the next with its answer.

use jiff::Timestamp;

use super::record::Record;
use super::{Exit, Given, Outcome, Status, Validated};
use crate::store::Transaction;
use crate::types::error::Error;
use crate::types::question::{Permission, Question, Topic};
use crate::types::text::{new_id, shortened};

/// How much of a question the model is shown. The person sees all of it.
const SHOWN: usize = 8000;

impl Validated<'_> {
    pub fn ask_permission(
        &self,
        mut permission: Permission,
        effects: &[String],
    ) -> Result<Outcome, Error> {
        permission.files_meet_network = self.tool().plugin().mixes_files_and_network();
        self.ask(Topic::Permission(permission), effects, |_, _| Ok(()))
    }

    /// Stores a question, with whatever `attach` keeps under its id, and returns the outcome that waits on it.
    pub fn ask(
        &self,
        topic: Topic,
        effects: &[String],
        attach: impl FnOnce(&Transaction<'_>, &str) -> Result<(), Error>,
    ) -> Result<Outcome, Error> {
        let (host, tool) = (self.host(), self.tool());
        let (plugin, limits) = (tool.plugin(), &host.config.limits);
        let pinned_as = self
            .terms()
            .granted_as
            .iter()
            .cloned()
            .chain([plugin.name().to_owned()]);
        let asked = Timestamp::now();
        let question = Question {
            id: new_id(),
            asked,
            expires: asked
                .saturating_add(limits.question_lifetime)
                .unwrap_or(Timestamp::MAX),
            tool: tool.name().to_owned(),
            plugin: plugin.name().to_owned(),
            digest: plugin.digest().to_owned(),
            built_in: plugin.is_built_in(),
            workspace: host.places.workspace.clone(),
            caller: self.session().id().to_owned(),
            arguments: self.preview(),
            effects: effects.to_vec(),
            topic,
            session_lifetime: self.session().answer_lifetime(),
            pins: (!plugin.is_built_in()).then(|| (pinned_as.collect(), plugin.manifest().clone())),
        };
        let question = host.store.write(|store| {
            let question = store.ask(self.identity(), question, limits.questions.get())?;
            attach(store, &question.id).map(|()| question)
        })?;
        Ok(Outcome::waiting(question))
    }

    /// Takes an answer to this call's own question. When that approves changes, the call ends with its held reply.
    pub fn answer(&self, given: &Given<'_>, record: &mut Record<'_>) -> Result<(), Exit> {
        let (host, identity) = (self.host(), self.identity());
        let (_, reply) = match host.answer(given.question, given.answer, given.by, Some(identity)) {
            // Someone else answered first, and the call goes on by their answer.
            Err(Error::NoQuestion(_)) if host.store.read(|store| store.has_news(identity))? => {
                return Ok(());
            }
            answered => answered?,
        };
        reply.map_or(Ok(()), |reply| Err(record.released(reply).into()))
    }
}

impl Outcome {
    /// The outcome of a call that waits on `question`.
    pub(crate) fn waiting(question: Question) -> Self {
        let next = match question.topic {
            Topic::Permission(_) => ", and then make the same call again.",
            Topic::Changes(_) => {
                ". That applies the changes, and the same call made again then gets the tool's reply."
            }
        };
        let so_far = if question.effects.is_empty() {
            "Nothing has happened yet"
        } else {
            "No file has changed yet"
        };
        let text = format!(
            "{so_far}: this call needs a person's approval.\n\n{}\n\
             Ask the user to run `toolpen approve {}` in a terminal{next}",
            shortened(&question.to_string(), SHOWN),
            question.id
        );
        Self {
            question: Some(question),
            ..Self::new(Status::Waiting, text)
        }
    }
}
