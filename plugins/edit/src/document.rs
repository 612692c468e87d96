//! A file's text, apart from its byte order mark and encoding.

use toolpen_sdk::{Failure, Result};

const UTF8_MARK: &[u8] = b"\xef\xbb\xbf";

enum Encoding {
    /// UTF-8, or anything else that agrees with ASCII.
    Bytes,
    MarkedUtf8,
    Utf16(fn(u16) -> [u8; 2]),
}

pub struct Document {
    encoding: Encoding,
    text: Vec<u8>,
}

impl Document {
    /// UTF-16 with a mark is converted. Anything else passes through, valid or not.
    pub fn decode(mut bytes: Vec<u8>) -> Result<Self> {
        Ok(match &bytes[..] {
            [0xff, 0xfe, rest @ ..] => Self {
                text: from_utf16(rest, u16::from_le_bytes)?,
                encoding: Encoding::Utf16(u16::to_le_bytes),
            },
            [0xfe, 0xff, rest @ ..] => Self {
                text: from_utf16(rest, u16::from_be_bytes)?,
                encoding: Encoding::Utf16(u16::to_be_bytes),
            },
            // As for Git and read_file, an early NUL marks a binary file.
            _ if bytes[..bytes.len().min(8000)].contains(&0) => {
                let message =
                    "it is binary, or UTF-16 without a byte order mark. Only text can be edited.";
                return Err(Failure::new("binary", message));
            }
            _ if bytes.starts_with(UTF8_MARK) => {
                bytes.drain(..UTF8_MARK.len());
                Self {
                    text: bytes,
                    encoding: Encoding::MarkedUtf8,
                }
            }
            _ => Self {
                text: bytes,
                encoding: Encoding::Bytes,
            },
        })
    }

    pub fn text(&self) -> &[u8] {
        &self.text
    }

    /// The bytes of this file with `text` in place of its own.
    pub fn encode(self, text: Vec<u8>) -> Result<Vec<u8>> {
        // Such a character would be saved as UTF-8 among bytes that are not. If it is a U+FFFD, copied from
        // read_file, it would also take the place of the byte that it stood for.
        if str::from_utf8(&self.text).is_err() && beyond_ascii(&text) > beyond_ascii(&self.text) {
            let message = "it is not UTF-8, so only ASCII can be added to it. Use edit_file on its ASCII parts, \
                           or ask the user to convert it.";
            return Err(Failure::new("encoding", message));
        }
        drop(self.text);
        Ok(match self.encoding {
            Encoding::Bytes => text,
            Encoding::MarkedUtf8 => [UTF8_MARK, &text].concat(),
            Encoding::Utf16(bytes) => [0xfeff]
                .into_iter()
                .chain(str::from_utf8(&text)?.encode_utf16())
                .flat_map(bytes)
                .collect(),
        })
    }
}

/// How many characters of valid UTF-8 are not ASCII.
fn beyond_ascii(text: &[u8]) -> usize {
    text.utf8_chunks()
        .flat_map(|chunk| chunk.valid().chars())
        .filter(|character| !character.is_ascii())
        .count()
}

fn from_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<Vec<u8>> {
    let (pairs, odd) = bytes.as_chunks();
    match char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<String, _>>() {
        Ok(text) if odd.is_empty() => Ok(text.into_bytes()),
        _ => Err(Failure::new(
            "binary",
            "it is marked as UTF-16 but is not valid. Replace it with write_file.",
        )),
    }
}
