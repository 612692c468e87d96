//! Lines that keep their own endings, and looser ways to compare them.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

pub const LF: &[u8] = b"\n";
const CRLF: &[u8] = b"\r\n";

/// The lines of `text`, each with its ending.
pub fn split(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|&byte| byte == b'\n')
}

/// LF, CRLF, or nothing for a last line that has neither.
pub fn ending(line: &[u8]) -> Option<&'static [u8]> {
    [CRLF, LF].into_iter().find(|ending| line.ends_with(ending))
}

/// `line` without its ending.
pub fn body(line: &[u8]) -> &[u8] {
    &line[..line.len() - ending(line).map_or(0, <[u8]>::len)]
}

/// How closely two lines must agree.
#[derive(Clone, Copy)]
pub enum Likeness {
    Exact,
    TrailingSpace,
    SurroundingSpace,
    /// Dashes, quotes and spaces are folded, and accents composed.
    Typography,
}

impl Likeness {
    pub const STRICTEST_FIRST: [Self; 4] = [
        Self::Exact,
        Self::TrailingSpace,
        Self::SurroundingSpace,
        Self::Typography,
    ];

    /// What is equal in lines that are alike.
    pub fn key(self, line: &[u8]) -> Cow<'_, [u8]> {
        match self {
            Self::Exact => body(line).into(),
            Self::TrailingSpace => line.trim_ascii_end().into(),
            Self::Typography if !line.is_ascii() => {
                let folded: String = String::from_utf8_lossy(line).nfc().map(plain).collect();
                folded.trim().as_bytes().to_vec().into()
            }
            Self::SurroundingSpace | Self::Typography => line.trim_ascii().into(),
        }
    }
}

fn plain(character: char) -> char {
    match character {
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        '\u{2018}'..='\u{201b}' => '\'',
        '\u{201c}'..='\u{201f}' => '"',
        '\u{a0}' | '\u{2002}'..='\u{200a}' | '\u{202f}' | '\u{205f}' | '\u{3000}' => ' ',
        other => other,
    }
}
