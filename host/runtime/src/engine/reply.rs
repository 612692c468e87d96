//! A tool's reply, and how large it may be.

use bytesize::ByteSize;

use crate::services::{Failure, Reply, ReplyPart};
use crate::types::limits::{exceeded, length};
use crate::types::stop::Stop;

/// What the host takes to hold one parsed JSON value, and on top of that to hold an array or an object.
const VALUE: usize = size_of::<serde_json::Value>();
const CONTAINER: usize = 4 * VALUE;

pub(super) fn of_one_part(media_type: &str, data: impl Into<Vec<u8>>) -> Reply {
    Reply {
        parts: vec![ReplyPart {
            media_type: media_type.into(),
            data: data.into(),
        }],
        meta: String::new(),
    }
}

/// Refuses an answer that is over the limit on results, or whose JSON would take more than `memory` once parsed.
pub(super) fn check_size(
    answer: &Result<Reply, Failure>,
    limit: ByteSize,
    memory: ByteSize,
) -> Result<(), Stop> {
    let size = match answer {
        Ok(reply) => {
            reply.meta.len()
                + reply
                    .parts
                    .iter()
                    .map(|part| part.media_type.len() + part.data.len())
                    .sum::<usize>()
        }
        Err(failure) => failure.code.len() + failure.message.len(),
    };
    if size > length(limit) {
        return Err(Stop::OverLimit(exceeded("its result", limit, "result")));
    }
    if let Ok(reply) = answer
        && size.saturating_mul(CONTAINER) > length(memory)
    {
        let json = reply
            .parts
            .iter()
            .filter(|part| part.media_type.contains("json"))
            .map(|part| &part.data[..]);
        if json
            .chain([reply.meta.as_bytes()])
            .map(parsed_size)
            .sum::<usize>()
            > length(memory)
        {
            return Err(Stop::OverLimit(exceeded(
                "the memory to read its JSON",
                memory,
                "memory",
            )));
        }
    }
    Ok(())
}

/// Roughly, and leaving out the text itself. `0,` grows some forty times.
fn parsed_size(json: &[u8]) -> usize {
    let (mut size, mut at) = (0, 0);
    while let Some(byte) = json.get(at) {
        at += 1;
        match byte {
            b',' => size += VALUE,
            b'[' | b'{' => size += CONTAINER,
            b'"' => at = end_of_string(json, at),
            _ => {}
        }
    }
    size
}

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
            2 * CONTAINER + 2 * VALUE
        );
        assert_eq!(parsed_size(br#""cut short, \"#), 0);
    }
}
