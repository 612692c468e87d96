//! `toolpen publish` and `toolpen keygen`.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use dialoguer::Password;
use toolpen_install::{KeyError, KeyFiles, Publication, SecretKey};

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

#[derive(clap::Args)]
pub struct Keygen {
    /// Where to write the secret key. The public key goes beside it, as NAME.pub
    #[arg(value_name = "SECRET_KEY_FILE")]
    file: PathBuf,
}

impl Publish {
    pub async fn run(self) -> Result<()> {
        let mut publication = Publication::new(&self.file, &self.reference)?;
        if let Some(path) = &self.sign {
            let key = read_secret_key(path)
                .with_context(|| format!("cannot sign with {}", path.display()))?;
            publication.sign(&key)?;
        }

        let reference = publication.reference().to_string();
        let digest = publication.push().await?;
        note(&format!("Published {reference}"));
        Ok(print(&digest)?)
    }
}

impl Keygen {
    pub fn run(self) -> Result<()> {
        let files = KeyFiles::new(self.file)?;
        let prompt = password_prompt().with_confirmation("Again", "They differ");
        let key = files.generate(read_password(prompt)?)?;

        note(&format!(
            "Keep {} secret. Give your users {}, or this key:",
            files.secret().display(),
            files.public().display()
        ));
        Ok(print(&key.to_string())?)
    }
}

/// Asks for a password only if the key is encrypted.
fn read_secret_key(path: &Path) -> Result<SecretKey> {
    match SecretKey::read(path, None) {
        Err(KeyError::NeedsPassword) => {
            let password = read_password(password_prompt())?;
            Ok(SecretKey::read(path, Some(password))?)
        }
        key => Ok(key?),
    }
}

fn password_prompt() -> Password<'static> {
    Password::new()
        .with_prompt("The key's password")
        .allow_empty_password(true)
}

fn read_password(prompt: Password) -> Result<String> {
    if let Ok(password) = std::env::var(PASSWORD_VARIABLE) {
        return Ok(password);
    }

    ensure!(
        io::stdin().is_terminal(),
        "there is no terminal to ask for the key's password. Set {PASSWORD_VARIABLE}"
    );
    Ok(prompt.interact()?)
}
