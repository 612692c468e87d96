//! A file's bytes as UTF-8.

use std::io::{self, BufRead, BufReader, Cursor, Read};

/// A NUL among this many first bytes marks a binary file, as it does for Git.
const SNIFFED: usize = 8000;

/// The text of `file` without its byte order mark, or `None` when it is binary.
///
/// UTF-16 is converted. Anything else passes through, valid or not.
pub fn as_text(mut file: impl Read + 'static) -> io::Result<Option<Box<dyn BufRead>>> {
    let mut head = Vec::with_capacity(SNIFFED);
    file.by_ref().take(SNIFFED as u64).read_to_end(&mut head)?;
    let (mark, unit): (u64, Option<Unit>) = match head[..] {
        [0xff, 0xfe, ..] => (2, Some(u16::from_le_bytes)),
        [0xfe, 0xff, ..] => (2, Some(u16::from_be_bytes)),
        _ if head.contains(&0) => return Ok(None),
        [0xef, 0xbb, 0xbf, ..] => (3, None),
        _ => (0, None),
    };
    let mut head = Cursor::new(head);
    head.set_position(mark);
    let bytes = head.chain(BufReader::new(file));
    Ok(Some(match unit {
        Some(unit) => Box::new(BufReader::new(Utf16 {
            bytes,
            unit,
            decoded: Cursor::default(),
        })),
        None => Box::new(bytes),
    }))
}

/// Reads a UTF-16 code unit in one byte order.
type Unit = fn([u8; 2]) -> u16;

struct Utf16<R> {
    bytes: R,
    unit: Unit,
    decoded: Cursor<String>,
}

impl<R: Read> Utf16<R> {
    fn units(&mut self, count: u64) -> io::Result<Vec<u16>> {
        let mut bytes = Vec::new();
        self.bytes
            .by_ref()
            .take(2 * count)
            .read_to_end(&mut bytes)?;
        Ok(bytes.as_chunks().0.iter().copied().map(self.unit).collect())
    }
}

impl<R: Read> Read for Utf16<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.decoded.fill_buf()?.is_empty() {
            let mut units = self.units(4096)?;
            // A surrogate pair must not be split between batches.
            if let Some(0xd800..=0xdbff) = units.last() {
                units.extend(self.units(1)?);
            }
            self.decoded = Cursor::new(String::from_utf16_lossy(&units));
        }
        self.decoded.read(buffer)
    }
}
