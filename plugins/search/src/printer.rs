//! Matches as ripgrep prints them, up to the cap.

use std::borrow::Cow;
use std::io;

use grep_matcher::Matcher;
use grep_regex::RegexMatcher;
use grep_searcher::{Searcher, Sink, SinkContext, SinkContextKind, SinkMatch};
use toolpen_common::Output;

/// A longer line is cut, so that one minified file cannot fill the reply.
const LONGEST_LINE: usize = 2000;

/// The output of one search.
pub struct Printer<'a> {
    matcher: &'a RegexMatcher,
    with_context: bool,
    max_matches: u64,
    output: Output,
    matches: u64,
    /// Where the output stopped, once it has.
    capped_at: Option<String>,
}

impl<'a> Printer<'a> {
    pub fn new(matcher: &'a RegexMatcher, with_context: bool, max_matches: u64) -> Self {
        let output = Output::default();
        Self {
            matcher,
            with_context,
            max_matches,
            output,
            matches: 0,
            capped_at: None,
        }
    }

    /// The sink for the file that is printed as `path`.
    pub fn file<'f>(&'f mut self, path: &'f str) -> FilePrinter<'f, 'a> {
        FilePrinter {
            printer: self,
            path,
            last_line: None,
            binary: false,
        }
    }

    pub fn is_capped(&self) -> bool {
        self.capped_at.is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.output.is_empty()
    }

    pub fn finish(mut self) -> Output {
        let matches = self.matches;
        if let Some(place) = self.capped_at {
            let or_raise = if matches == self.max_matches {
                ", or raise `max_results`"
            } else {
                ""
            };
            self.output.note(&format!(
                "Capped at {matches} matches, before {place}. For the rest, narrow `pattern`, \
                 `path`, `glob` or `context`{or_raise}."
            ));
        } else if matches == 0 {
            self.output.note("No matches.");
        }
        self.output
    }

    /// `line` without its newline. Of a long one, only the part around its first match.
    fn text<'l>(&self, line: &'l [u8]) -> Cow<'l, str> {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        if line.len() <= LONGEST_LINE {
            return String::from_utf8_lossy(line);
        }
        let found = self
            .matcher
            .find(line)
            .ok()
            .flatten()
            .map_or(0, |found| found.start());
        let start = character_start(line, found.saturating_sub(LONGEST_LINE / 4));
        let end = character_start(line, line.len().min(start + LONGEST_LINE));
        let (part, length) = (String::from_utf8_lossy(&line[start..end]), line.len());
        format!("{part} [cut: bytes {start}-{end} of a line of {length}]").into()
    }
}

/// The start of the UTF-8 character that holds the byte at `index`.
fn character_start(bytes: &[u8], index: usize) -> usize {
    let starts_here = |&index: &usize| bytes.get(index).is_none_or(|byte| byte & 0xc0 != 0x80);
    (index.saturating_sub(3)..=index)
        .rfind(starts_here)
        .unwrap_or(index)
}

/// Takes one file's lines from the searcher.
pub struct FilePrinter<'f, 'a> {
    printer: &'f mut Printer<'a>,
    path: &'f str,
    last_line: Option<u64>,
    binary: bool,
}

impl FilePrinter<'_, '_> {
    pub fn is_binary(&self) -> bool {
        self.binary
    }

    /// Prints a line if it is `wanted` and fits. Otherwise caps the output and returns false.
    fn print(&mut self, number: Option<u64>, mark: char, line: &[u8], wanted: bool) -> bool {
        let (printer, path, number) = (&mut *self.printer, self.path, number.unwrap_or(0));
        let adjoins = self
            .last_line
            .replace(number)
            .is_some_and(|last| last + 1 == number);
        let gap = if printer.with_context && !adjoins && !printer.is_empty() {
            "--\n"
        } else {
            ""
        };
        let line = format!("{gap}{path}{mark}{number}{mark}{}\n", printer.text(line));
        let printed = wanted && printer.output.push(&line);
        if !printed {
            printer.capped_at = Some(format!("line {number} of {path:.200}"));
        }
        printed
    }

    fn wants_match(&self) -> bool {
        self.printer.matches < self.printer.max_matches
    }
}

impl Sink for FilePrinter<'_, '_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, line: &SinkMatch) -> io::Result<bool> {
        let printed = self.print(line.line_number(), ':', line.bytes(), self.wants_match());
        self.printer.matches += u64::from(printed);
        Ok(printed)
    }

    fn context(&mut self, _: &Searcher, line: &SinkContext) -> io::Result<bool> {
        let wanted = self.wants_match() || *line.kind() == SinkContextKind::After;
        Ok(self.print(line.line_number(), '-', line.bytes(), wanted))
    }

    fn binary_data(&mut self, _: &Searcher, _offset: u64) -> io::Result<bool> {
        self.binary = true;
        if self.last_line.is_some() {
            let note = format!(
                "[The rest of {} is binary and was not searched.]\n",
                self.path
            );
            if !self.printer.output.push(&note) {
                self.printer.capped_at = Some(format!("the end of {:.200}", self.path));
            }
        }
        Ok(false)
    }
}
