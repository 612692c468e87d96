//! Setting, listing and removing secrets.

use super::Host;
use crate::services::{Binding, KnownSecret, SecretError, SecretSource};

impl Host {
    /// The binding that setting the secret `name` would give it. What is not given here comes from
    /// the config, or else from the secret as it was last set.
    pub async fn secret_binding(
        &self,
        name: &str,
        origin: Option<&str>,
        header: Option<&str>,
    ) -> Result<Binding, SecretError> {
        let settings = self.settings().await;
        settings
            .services()
            .secrets()
            .binding(name, origin, header)
            .await
    }

    /// Stores a secret, in place of any of that name, and says where its value went.
    ///
    /// A byte order mark and one final line ending are dropped. What is left must be 8 bytes to
    /// 16 KiB of printable ASCII.
    pub async fn set_secret(
        &self,
        name: &str,
        binding: &Binding,
        value: &str,
    ) -> Result<SecretSource, SecretError> {
        let settings = self.settings().await;
        settings
            .services()
            .secrets()
            .set(name, binding, value)
            .await
    }

    /// Deletes a stored secret. No process sends it in a call that starts afterwards.
    pub async fn remove_secret(&self, name: &str) -> Result<(), SecretError> {
        self.settings()
            .await
            .services()
            .secrets()
            .remove(name)
            .await
    }

    /// The secrets that are stored or that the config names, by name. The keyring is not opened.
    pub async fn secrets(&self) -> Result<Vec<KnownSecret>, SecretError> {
        self.settings().await.services().secrets().list().await
    }
}
