//! Each line gets one frame however the bytes arrive, a message is what rmcp's own decoder makes of
//! it, and no request loses its id.
//!
//! The input is a byte for the limit on a line, a byte for the size of a read, and the stream.

#[path = "../../../host/mcp/src/stdio/framing.rs"]
mod stdio;

use std::io::BufReader;

use rmcp::model::{ClientJsonRpcMessage, RequestId};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::stdio::{Frame, FrameReader};

pub fn check(input: &[u8]) -> bool {
    let &[limit, read_size, ref stream @ ..] = input else {
        return false;
    };
    let limit = 2 * usize::from(limit);
    let mut frames = FrameReader::new(
        BufReader::with_capacity(1 + usize::from(read_size), stream),
        limit,
    );

    let mut any_message = false;
    for line in stream.split(|&byte| byte == b'\n') {
        let json = line
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(line)
            .trim_ascii();
        if line.len() > limit {
            let refusal = frames.next().unwrap().unwrap().unwrap_err();
            assert!(
                as_json(&refusal).to_string().contains("longer than"),
                "{refusal:?}"
            );
        } else if !json.is_empty() {
            let frame = frames.next().unwrap().unwrap();
            agrees_with_rmcp(json, &frame);
            keeps_its_id(json, &frame);
            any_message |= frame.is_ok();
        }
    }

    assert!(frames.next().unwrap().is_none() && frames.is_caught_up());
    any_message
}

fn agrees_with_rmcp(json: &[u8], frame: &Frame) {
    let line = json.escape_ascii();
    match (frame, serde_json::from_slice::<ClientJsonRpcMessage>(json)) {
        (Ok((ours, size)), Ok(theirs)) => assert_eq!(
            (as_json(ours), *size),
            (as_json(&theirs), json.len()),
            "{line}"
        ),
        // The fast path for calls skips unknown parameters, whereas rmcp fails on one that it
        // cannot hold, such as 1e999.
        (Ok(_), Err(error)) => assert!(!error.is_data() && json.starts_with(b"{"), "{line}"),
        // We refuse a message that rmcp accepts only if it is a request, which would otherwise get
        // no useful answer.
        (Err(_), Ok(_)) => {
            assert!(
                serde_json::from_slice::<Value>(json).is_ok_and(|value| value.get("id").is_some()),
                "{line}"
            );
        }
        (Err(_), Err(_)) => {}
    }
}

/// Whoever sends a request waits for an answer with its id.
fn keeps_its_id(json: &[u8], frame: &Frame) {
    #[derive(Deserialize)]
    struct Request {
        id: RequestId,
        #[serde(rename = "method")]
        _method: String,
    }

    let (b"{", Ok(Request { id, .. })) = (&json[..1], serde_json::from_slice(json)) else {
        return;
    };

    let answered = match frame {
        Ok((ClientJsonRpcMessage::Request(request), _)) => as_json(&request.id),
        Ok((other, _)) => panic!("{} was taken for {other:?}", json.escape_ascii()),
        Err(refusal) => as_json(refusal)["id"].take(),
    };
    assert_eq!(answered, as_json(&id), "{}", json.escape_ascii());
}

fn as_json(message: &impl Serialize) -> Value {
    serde_json::to_value(message).unwrap()
}
