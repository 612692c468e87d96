//! A tool's reply, and how large it may be.

use bytesize::ByteSize;

use crate::services::{Failure, Reply, ReplyPart};
use crate::types::limits::{exceeded, length};
use crate::types::stop::Stop;

/// The bytes that the host takes to hold one parsed JSON value.
const VALUE_BYTES: usize = size_of::<serde_json::Value>();

/// The further bytes that it takes to hold an array or an object.
const CONTAINER_BYTES: usize = 4 * VALUE_BYTES;

pub(super) fn of_one_part(media_type: &str, data: impl Into<Vec<u8>>) -> Reply {
    Reply {
        parts: vec![ReplyPart {
            media_type: media_type.into(),
            data: data.into(),
        }],
        meta: String::new(),
    }
}

/// Refuses a reply or a failure that is over `limit`, and a reply whose JSON would take more than
/// `memory` once parsed.
pub(super) fn check_size(
    result: &Result<Reply, Failure>,
    limit: ByteSize,
    memory: ByteSize,
) -> Result<(), Stop> {
    let size = match result {
        Ok(reply) => reply_size(reply),
        Err(failure) => failure.code.len() + failure.message.len(),
    };
    if size > length(limit) {
        return Err(Stop::OverLimit(exceeded("its result", limit, "result")));
    }

    // A reply is scanned only if it would be too large in the worst case.
    if let Ok(reply) = result
        && size.saturating_mul(CONTAINER_BYTES) > length(memory)
        && parsed_reply_size(reply) > length(memory)
    {
        let message = exceeded("the memory to read its JSON", memory, "memory");
        return Err(Stop::OverLimit(message));
    }

    Ok(())
}

fn reply_size(reply: &Reply) -> usize {
    let part_size = |part: &ReplyPart| part.media_type.len() + part.data.len();
    reply.meta.len() + reply.parts.iter().map(part_size).sum::<usize>()
}

fn parsed_reply_size(reply: &Reply) -> usize {
    reply
        .parts
        .iter()
        .filter(|part| part.media_type.contains("json"))
        .map(|part| &part.data[..])
        .chain([reply.meta.as_bytes()])
        .map(parsed_size)
        .sum()
}

/// Estimates the memory that `json` takes once parsed, apart from the text of its strings. The two
/// bytes `0,` grow some forty times.
fn parsed_size(json: &[u8]) -> usize {
    let mut size = 0;
    let mut at = 0;

    while let Some(byte) = json.get(at) {
        at += 1;
        match byte {
            b',' => size += VALUE_BYTES,
            b'[' | b'{' => size += CONTAINER_BYTES,
            b'"' => at = end_of_string(json, at),
            _ => {}
        }
    }

    size
}

/// The position after the closing quote of the string whose contents start at `at`.
fn end_of_string(json: &[u8], mut at: usize) -> usize {
    while let Some(offset) = json
        .get(at..)
        .and_then(|rest| memchr::memchr2(b'"', b'\\', rest))
    {
        if json[at + offset] == b'"' {
            return at + offset + 1;
        }
        at += offset + 2;
    }

    json.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn punctuation_counts_only_outside_strings() {
        assert_eq!(
            parsed_size(br#"["a,[\",{", "\\", {}]"#),
            2 * CONTAINER_BYTES + 2 * VALUE_BYTES
        );
        assert_eq!(parsed_size(br#""cut short, \"#), 0);
    }
}
