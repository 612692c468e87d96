//! `toolpen publish` and `toolpen keygen`.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use minisign::{KeyAlgorithm, KeyPair, SecretKey, SecretKeyBox};

use crate::share::source::Source;
use crate::share::{oci, signature};
use crate::terminal::{note, print};

const PASSWORD_VARIABLE: &str = "TOOLPEN_KEY_PASSWORD";

#[derive(clap::Args)]
pub struct Publish {
    /// The plugin's .wasm file. A NAME.toml beside it goes along
    file: PathBuf,
    /// Where to put it: HOST/NAME:TAG
    #[arg(value_name = "REF")]
    reference: String,
    /// Sign with this minisign key. Its password is asked for, or read from TOOLPEN_KEY_PASSWORD
    #[arg(long, value_name = "SECRET_KEY_FILE")]
    sign: Option<PathBuf>,
}

impl Publish {
    pub async fn run(self) -> Result<()> {
        let reference = oci::reference(&self.reference)?;
        ensure!(
            reference.digest().is_none(),
            "publish to a tag, not to a digest: HOST/NAME:TAG"
        );
        // How large a plugin may be is for whoever installs it to say.
        let mut plugin = Source::Path(std::path::absolute(&self.file)?)
            .fetch(u64::MAX)
            .await?;
        // A .minisig beside the file may be left over from an earlier build.
        plugin.signature = None;
        if let Some(path) = &self.sign {
            let key =
                secret_key(path).with_context(|| format!("cannot sign with {}", path.display()))?;
            plugin.signature = Some(signature::sign(&key, &plugin)?);
        }
        let digest = oci::push(&reference, plugin)
            .await
            .with_context(|| format!("cannot publish {}", self.file.display()))?;
        note(&format!("Published {reference}"));
        Ok(print(&digest)?)
    }
}

#[derive(clap::Args)]
pub struct Keygen {
    /// Where to write the secret key. The public key goes beside it, as NAME.pub
    #[arg(value_name = "SECRET_KEY_FILE")]
    file: PathBuf,
}

impl Keygen {
    pub fn run(self) -> Result<()> {
        let public = self.file.with_extension("pub");
        ensure!(
            public != self.file,
            "name the secret key's file, such as publisher.key"
        );
        for path in [&self.file, &public] {
            ensure!(
                !path.exists(),
                "{} already exists. Choose another name",
                path.display()
            );
        }
        let password = password(true)?;
        // Every version of minisign reads this kind of key.
        let pair = if password.is_empty() {
            KeyPair::generate_unencrypted_keypair(KeyAlgorithm::Ed25519)
        } else {
            KeyPair::generate_encrypted_keypair(KeyAlgorithm::Ed25519, Some(password))
        }?;
        create(&self.file, 0o600, &pair.sk.to_box(None)?.to_bytes())?;
        create(&public, 0o644, &pair.pk.to_box()?.to_bytes())?;
        note(&format!(
            "Keep {} secret. Give your users {}, or this key:",
            self.file.display(),
            public.display()
        ));
        Ok(print(&pair.pk.to_base64())?)
    }
}

fn create(path: &Path, mode: u32, content: &[u8]) -> Result<()> {
    let file = File::options()
        .write(true)
        .create_new(true)
        .mode(mode)
        .open(path);
    file.and_then(|mut file| file.write_all(content))
        .with_context(|| format!("cannot write {}", path.display()))
}

fn secret_key(path: &Path) -> Result<SecretKey> {
    let text = fs::read_to_string(path)?;
    match SecretKeyBox::from(text.clone()).into_unencrypted_secret_key() {
        Ok(key) => Ok(key),
        Err(_) => SecretKeyBox::from(text)
            .into_secret_key(Some(password(false)?))
            .map_err(|error| anyhow!("{error}")),
    }
}

fn password(is_new: bool) -> Result<String> {
    if let Ok(password) = std::env::var(PASSWORD_VARIABLE) {
        return Ok(password);
    }
    ensure!(
        io::stdin().is_terminal(),
        "there is no terminal to ask for the key's password. Set {PASSWORD_VARIABLE}"
    );
    let prompt = dialoguer::Password::new()
        .with_prompt("The key's password")
        .allow_empty_password(true);
    Ok(if is_new {
        prompt.with_confirmation("Again", "They differ")
    } else {
        prompt
    }
    .interact()?)
}
