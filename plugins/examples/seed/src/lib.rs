//! A plugin that has the model write a file, which a person reviews before it lands.

use std::fs;

use toolpen_sdk::model::{self, Options};
use toolpen_sdk::{Failure, Result, tool};

const SYSTEM: &str =
    "You write realistic, invented seed data. Reply with the file's content and nothing else.";

/// Writes a file of invented seed data.
#[tool(capabilities("model", "write:{path}"))]
fn seed(
    /** The file to write. Its extension, such as `.csv`, `.json` or `.sql`, gives the format. */
    path: &str,
    /** What a row holds, such as "customers with a name, a city and an email address". */
    description: &str,
    /** How many rows to ask for. */
    #[arg(default = 10, min = 1, max = 1000)]
    rows: u32,
) -> Result<String> {
    let prompt = format!(
        "Write {path}, in the format that its extension names, with {rows} rows of: {description}"
    );
    let answer = model::generate(
        &prompt,
        Options {
            system: Some(SYSTEM.into()),
            ..Options::default()
        },
    )?;
    if answer.truncated {
        return Err(Failure::new(
            "truncated",
            "The model ran out of tokens. Ask for fewer rows.",
        ));
    }
    let data = unfenced(&answer.text);
    if data.is_empty() {
        return Err(Failure::new(
            "empty",
            "The model wrote no data. Describe the rows another way.",
        ));
    }
    fs::write(path, format!("{data}\n")).map_err(|error| Failure::from(error).about(path))?;
    Ok(format!("Wrote {} lines to {path}.", data.lines().count()))
}

toolpen_sdk::plugin!(seed);

/// Models put a Markdown fence round their answer even when told not to.
fn unfenced(text: &str) -> &str {
    let text = text.trim();
    let fenced = text
        .strip_prefix("```")
        .and_then(|rest| rest.strip_suffix("```")?.split_once('\n'));
    fenced.map_or(text, |(_language, data)| data.trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fence_is_not_data() {
        assert_eq!(unfenced("```csv\r\nname\r\nZoë\r\n```\n"), "name\r\nZoë");
        assert_eq!(unfenced("name\nZoë\n"), "name\nZoë");
    }
}
