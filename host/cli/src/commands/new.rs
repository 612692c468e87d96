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
    #[arg(long, value_parser = language_names())]
    lang: String,
}

impl New {
    pub fn run(self) -> Result<()> {
        let language = LANGUAGES
            .iter()
            .find(|language| language.name == self.lang)
            .context("unknown language")?;
        Project::create(&self.name, language)?;

        let folder = self.name.display();
        print(&format!(
            "Created {folder}. Next: cd {folder}, toolpen build, toolpen test"
        ))?;
        Ok(())
    }
}

fn language_names() -> PossibleValuesParser {
    PossibleValuesParser::new(LANGUAGES.iter().map(|language| language.name))
}
