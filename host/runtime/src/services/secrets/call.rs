//! The secrets that one call holds.

use std::sync::Arc;

use toolpen_policy::{Capability, Want};

use super::{Redactor, Secret, SecretError, Secrets};
use crate::services::{Activity, CallSetup, Failure, Reply, StartError};

/// The audit entry's list of the names of the secrets that were sent.
pub(in crate::services) const AUDIT_KEY: &str = "secrets";

#[derive(Default)]
pub(in crate::services) struct CallSecrets {
    pub held: Vec<Arc<Secret>>,
    pub redactor: Option<Redactor>,
    /// Why each secret that the call can do without is missing.
    unset: Vec<SecretError>,
}

impl Secrets {
    pub(in crate::services) async fn for_call(
        &self,
        setup: &CallSetup<'_>,
    ) -> Result<CallSecrets, StartError> {
        let mut secrets = CallSecrets::default();

        for capability in &setup.permissions.allowed {
            let Capability::Secret(name) = capability else {
                continue;
            };
            let is_needed = setup
                .wants
                .iter()
                .any(|want| matches!(want, Want::Fixed(own) if own == capability));

            match Box::pin(self.get(name)).await {
                Ok(secret) => secrets.held.push(secret),
                Err(SecretError::Host(fault)) => return Err(StartError::Host(fault)),
                Err(error) if is_needed => return Err(StartError::NotSetUp(error.into())),
                Err(error) => secrets.unset.push(error),
            }
        }

        secrets.redactor = Redactor::of(&secrets.held);
        Ok(secrets)
    }
}

impl CallSecrets {
    /// A guest never gets a secret from the host, but it may have found one in a file.
    pub fn redact_reply(&self, reply: &mut Result<Reply, Failure>) {
        let Some(redactor) = &self.redactor else {
            return;
        };

        match reply {
            Ok(reply) => {
                self.redact(&mut reply.meta);
                for part in &mut reply.parts {
                    part.data = redactor.bytes(&part.data).into_owned();
                }
            }
            Err(failure) => {
                self.redact(&mut failure.code);
                self.redact(&mut failure.message);
            }
        }
    }

    pub fn finish(&mut self, activity: &mut Activity) {
        self.redact(&mut activity.console);

        let problems = self
            .unset
            .drain(..)
            .map(|error| format!("A secret was not sent: {error}"));
        activity.problems.extend(problems);
    }

    fn redact(&self, text: &mut String) {
        if let Some(redactor) = &self.redactor {
            *text = redactor.text(text).into_owned();
        }
    }
}
