//! Compares what the hosts did with what the reference model expects.

use std::fs;

use toolpen_runtime::policy::Capability;
use toolpen_runtime::{Outcome, Status, Topic};

use super::World;
use super::reference::{Asked, CallKey, Expected};

impl World {
    pub fn check_outcome(&mut self, key: &CallKey, outcome: &Outcome, expected: Expected) {
        let text = outcome.text();
        let question = outcome.question.as_ref();

        let (kind, is_right) = match &expected {
            Expected::Done => (
                "done",
                outcome.status == Status::Done && !text.contains("already applied"),
            ),
            Expected::AlreadyApplied => (
                "already applied",
                outcome.status == Status::Done && text.contains("already applied"),
            ),
            Expected::DeniedByPerson => (
                "denied by a person",
                outcome.status == Status::Denied && text.contains("The user denied"),
            ),
            Expected::DeniedByMode => (
                "denied by the mode",
                outcome.status == Status::Denied && text.contains("`never`"),
            ),
            Expected::Failed => ("failed", outcome.status == Status::Failed),
            Expected::SameQuestion(id) => (
                "same question",
                question.is_some_and(|question| question.id == *id),
            ),
            Expected::NewQuestion(asked) => {
                let kind = match asked {
                    Asked::Diff { .. } => "diff",
                    Asked::Permission {
                        confirms: Some(_), ..
                    } => "confirmation",
                    Asked::Permission {
                        escalated: true, ..
                    } => "escalation",
                    Asked::Permission { .. } => "permission",
                };
                let is_new = question
                    .is_some_and(|question| !self.model.waiting().contains_key(&question.id));
                (kind, is_new && self.shows(&question.unwrap().topic, asked))
            }
        };
        assert!(is_right, "expected {expected:?}, and got: {text}");

        self.seen.insert(kind);
        if let (Expected::NewQuestion(asked), Some(question)) = (expected, question) {
            self.model.note_question(key, &question.id, asked);
        }
    }

    /// Whether a question shows exactly what the model will grant for it.
    fn shows(&self, topic: &Topic, asked: &Asked) -> bool {
        let spelled = |capabilities: &[Capability]| {
            sorted(capabilities.iter().map(|capability| self.spell(capability)))
        };

        match (topic, asked) {
            (Topic::Changes(proposal), Asked::Diff { .. }) => {
                spelled(&proposal.waivers) == ["commit:/w"]
            }
            (
                Topic::Permission(permission),
                Asked::Permission {
                    missing,
                    confirms,
                    escalated,
                    ..
                },
            ) => {
                let inherited = confirms.as_ref().map(|(_, shown)| {
                    sorted(
                        shown
                            .iter()
                            .map(|serial| self.model.grants[serial].capability.to_string()),
                    )
                });

                spelled(&permission.capabilities) == spelled(missing.as_slice())
                    && permission
                        .changed
                        .as_ref()
                        .map(|changed| spelled(&changed.inherits))
                        == inherited
                    && permission.escalated == *escalated
            }
            _ => false,
        }
    }

    pub async fn compare(&self) {
        let pending = self
            .host()
            .pending()
            .await
            .unwrap()
            .into_iter()
            .map(|question| question.id);
        assert_eq!(sorted(pending), sorted(self.model.waiting().into_keys()));

        let held = self
            .host()
            .grants()
            .await
            .unwrap()
            .into_iter()
            .map(|held| (self.spell(&held.capability), held.session));
        let expected = self
            .model
            .grants
            .values()
            .map(|grant| (grant.capability.to_string(), grant.session.clone()));
        assert_eq!(sorted(held), sorted(expected));

        for (file, (text, _)) in self.model.files.iter().enumerate() {
            assert_eq!(
                fs::read_to_string(self.workspace.join(file.to_string())).unwrap(),
                *text
            );
        }
    }

    /// A capability as the model has it, where the workspace is `/w`.
    fn spell(&self, capability: &Capability) -> String {
        capability
            .to_string()
            .replace(self.workspace.to_str().unwrap(), "/w")
    }
}

fn sorted<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut items: Vec<_> = items.collect();
    items.sort();
    items
}
