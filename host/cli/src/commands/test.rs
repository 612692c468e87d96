//! `toolpen test`.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::{Exit, build};
use crate::options::HostOptions;
use crate::project::trial::Trial;
use crate::project::{Project, cases};
use crate::terminal::print;

#[derive(clap::Args)]
pub struct Test {
    /// The plugin's project
    #[arg(default_value = ".")]
    path: PathBuf,
    /// Run only the cases with this in their names
    #[arg(
        long,
        value_name = "WORDS",
        default_value = "",
        hide_default_value = true
    )]
    only: String,
    /// Test the plugin as it was last built
    #[arg(long)]
    no_build: bool,
}

impl Test {
    pub async fn run(self, options: HostOptions) -> Result<Exit> {
        let project = Project::open(&self.path)?;
        let mut cases = cases::load(&project.root)?;
        cases.retain(|case| case.name.contains(&self.only));
        ensure!(!cases.is_empty(), "no case has `{}` in its name", self.only);
        if !self.no_build {
            build::project(&build::host(&options)?, &project).await?;
        }

        let trial = Trial::of(&project, options)?;
        let mut failed = 0;
        for case in &cases {
            let problems = trial
                .run(case)
                .await
                .unwrap_or_else(|error| vec![format!("{error:#}")]);
            failed += usize::from(!problems.is_empty());
            print(&format!(
                "{:6}  {}",
                if problems.is_empty() { "ok" } else { "FAILED" },
                case.name
            ))?;
            for line in problems.iter().flat_map(|problem| problem.lines()) {
                print(&format!("        {line}"))?;
            }
        }
        print(&format!("{} passed, {failed} failed", cases.len() - failed))?;
        Ok(if failed == 0 {
            Exit::Done
        } else {
            Exit::ToolFailed
        })
    }
}
