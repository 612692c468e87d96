//! `toolpen test`.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::{Exit, build};
use crate::options::HostOptions;
use crate::project::runner::CaseRunner;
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

        let runner = CaseRunner::new(&project, options)?;
        let mut failed = 0;
        for case in &cases {
            let problems = match runner.run(case).await {
                Ok(problems) => problems,
                Err(error) => vec![format!("{error:#}")],
            };
            failed += usize::from(!problems.is_empty());

            let verdict = if problems.is_empty() { "ok" } else { "FAILED" };
            print(&format!("{verdict:6}  {}", case.name))?;
            for line in problems.iter().flat_map(|problem| problem.lines()) {
                print(&format!("        {line}"))?;
            }
        }

        print(&format!("{} passed, {failed} failed", cases.len() - failed))?;
        match failed {
            0 => Ok(Exit::Done),
            _ => Ok(Exit::ToolFailed),
        }
    }
}
