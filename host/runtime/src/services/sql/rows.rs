//! A query's result, written as JSON a row at a time, within its limits.

use std::time::Instant;

use bytesize::ByteSize;
use serde::Serialize;

use super::SqlError;
use crate::types::limits::length;

/// Room for the fields that follow the rows, and for what a plugin adds to them.
const RESERVE: usize = 256;
/// The largest integer that every JSON reader keeps exactly.
const SAFE_INTEGER: u64 = (1 << 53) - 1;

/// How many bytes are encoded at once, so that a value which does not fit is never copied whole.
const HEX_CHUNK: usize = 4096;

/// A result that is being written.
pub(super) struct Rows {
    json: BoundedJson,
    count: u64,
    max_rows: u64,
    limit: ByteSize,
    truncated: bool,
    started: Instant,
}

/// JSON that stops growing at a limit. Each value is followed by a comma, which closing an array
/// takes back.
pub(super) struct BoundedJson {
    bytes: Vec<u8>,
    limit: usize,
    overflowed: bool,
}

impl Rows {
    pub fn new(max_rows: u64, limit: ByteSize) -> Self {
        let json = BoundedJson {
            bytes: Vec::new(),
            limit: length(limit).saturating_sub(RESERVE),
            overflowed: false,
        };
        Self {
            json,
            count: 0,
            max_rows,
            limit,
            truncated: false,
            started: Instant::now(),
        }
    }

    pub fn max_rows(&self) -> u64 {
        self.max_rows
    }

    pub fn has_max_rows(&self) -> bool {
        self.count == self.max_rows
    }

    pub fn byte_limit(&self) -> usize {
        length(self.limit)
    }

    /// Starts the result, with these columns.
    pub fn columns<'a>(&mut self, names: impl Iterator<Item = &'a str>) {
        self.json.put(br#"{"columns":"#);
        self.json.value(names.collect::<Vec<_>>());
        self.json.put(br#""rows":["#);
    }

    /// Adds the row whose values `write` gives, if the row fits. Returns whether the caller should
    /// go on to the next.
    pub fn push(&mut self, write: impl FnOnce(&mut BoundedJson)) -> Result<bool, SqlError> {
        if self.has_max_rows() {
            self.truncated = true;
            return Ok(false);
        }

        let start = self.json.bytes.len();
        self.json.open();
        write(&mut self.json);
        self.json.close();
        if !self.json.overflowed {
            self.count += 1;
            return Ok(true);
        }

        self.json.bytes.truncate(start);
        self.oversized().map(|()| false)
    }

    /// Notes that the next row is too large. That ends the result, or is an error if it would have
    /// no row.
    pub fn oversized(&mut self) -> Result<(), SqlError> {
        self.truncated = true;
        if self.count > 0 {
            return Ok(());
        }
        Err(SqlError::RowTooLarge(self.limit))
    }

    pub fn finish(mut self) -> Result<String, SqlError> {
        if self.json.overflowed && self.count == 0 {
            self.oversized()?;
        }

        // The closing fields go in the room that was reserved for them.
        self.json.limit = usize::MAX;
        self.json.overflowed = false;
        self.json.close();

        let Self {
            count, truncated, ..
        } = self;
        let ms = self.started.elapsed().as_millis();
        self.json.put(
            format!(r#""row_count":{count},"truncated":{truncated},"execution_time_ms":{ms}}}"#)
                .as_bytes(),
        );

        Ok(String::from_utf8(self.json.bytes)?)
    }
}

impl BoundedJson {
    fn put(&mut self, bytes: &[u8]) {
        self.overflowed |= bytes.len() > self.limit.saturating_sub(self.bytes.len());
        if !self.overflowed {
            self.bytes.extend_from_slice(bytes);
        }
    }

    pub fn open(&mut self) {
        self.put(b"[");
    }

    pub fn close(&mut self) {
        if !self.overflowed {
            self.bytes.pop_if(|last| *last == b',');
        }
        self.put(b"],");
    }

    /// Writes a value that is JSON already.
    pub fn raw(&mut self, json: &str) {
        self.put(json.as_bytes());
        self.put(b",");
    }

    pub fn value(&mut self, value: impl Serialize) {
        self.overflowed |= serde_json::to_writer(&mut *self, &value).is_err();
        self.put(b",");
    }

    /// Writes a number, as a string if a reader might round it.
    pub fn integer(&mut self, number: i64) {
        if number.unsigned_abs() <= SAFE_INTEGER {
            self.value(number)
        } else {
            self.value(number.to_string())
        }
    }

    /// Writes bytes as PostgreSQL spells them: `\x`, then hexadecimal.
    pub fn hex(&mut self, bytes: &[u8]) {
        self.put(br#""\\x"#);
        for chunk in bytes.chunks(HEX_CHUNK) {
            self.put(hex::encode(chunk).as_bytes());
        }
        self.put(b"\",");
    }
}

impl std::io::Write for BoundedJson {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.put(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
