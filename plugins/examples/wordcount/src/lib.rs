//! A plugin that asks for one file and returns a structured result.

use std::fs::File;
use std::io::{self, BufRead, BufReader};

use schemars::JsonSchema;
use serde::Serialize;
use toolpen_sdk::{Failure, Json, Result, tool};

#[derive(Debug, Default, PartialEq, Serialize, JsonSchema)]
struct Counts {
    /// Lines, counting a last one that has no newline.
    lines: u64,
    /// Runs of characters between ASCII white space.
    words: u64,
    bytes: u64,
}

/// Counts the lines, words and bytes of a file.
#[tool(capabilities("read:{path}"))]
fn wordcount(
    /** The file to count. */
    path: &str,
) -> Result<Json<Counts>> {
    let counts = File::open(path).and_then(|file| count(BufReader::new(file)));
    counts
        .map(Json)
        .map_err(|error| Failure::from(error).about(path))
}

toolpen_sdk::plugin!(wordcount);

fn count(text: impl BufRead) -> io::Result<Counts> {
    let mut counts = Counts::default();
    let mut previous = b'\n';
    for byte in text.bytes() {
        let byte = byte?;
        counts.lines += u64::from(previous == b'\n');
        counts.words += u64::from(previous.is_ascii_whitespace() && !byte.is_ascii_whitespace());
        counts.bytes += 1;
        previous = byte;
    }
    Ok(counts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_a_last_line_without_a_newline() {
        let counts = count("one two\r\n\r\nthree".as_bytes()).unwrap();
        assert_eq!((counts.lines, counts.words, counts.bytes), (3, 3, 16));
    }

    #[test]
    fn a_missing_file_is_named() {
        let failure = wordcount("missing.txt").unwrap_err();
        assert_eq!(failure.code, "not_found");
        assert!(failure.message.starts_with("missing.txt: "));
    }
}
