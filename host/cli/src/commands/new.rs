//! `toolpen new`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;

use crate::project::{LANGUAGES, Project};
use crate::terminal::print;

#[derive(clap::Args)]
pub struct New {
    /// The plugin's name, and its folder
    name: PathBuf,
    /// The language to write it in
    #[arg(long, value_parser = PossibleValuesParser::new(LANGUAGES.iter().map(|language| language.name)))]
    lang: String,
}

impl New {
    pub fn run(self) -> Result<()> {
        let language = LANGUAGES
            .iter()
            .find(|language| language.name == self.lang)
            .context("unknown language")?;
        Project::create(&self.name, language)?;
        Ok(print(&format!(
            "Created {0}. Next: cd {0}, toolpen build, toolpen test",
            self.name.display()
        ))?)
    }
}
