//! MCP's stdio framing: one JSON-RPC message a line.
//!
//! The fuzz tests compile this file by itself, so it imports nothing from the rest of the crate.

use std::fmt;
use std::io::{self, BufRead, BufReader, Read};
use std::marker::PhantomData;

use rmcp::ErrorData;
use rmcp::model::{
    CallToolRequest, CallToolRequestMethod, CallToolRequestParams, ClientJsonRpcMessage,
    ClientRequest, ConstString, JsonRpcRequest, JsonRpcVersion2_0, RequestId, ServerJsonRpcMessage,
};
use serde::de::value::MapAccessDeserializer;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
/// How much of its buffer a reader keeps after a long line.
const KEPT_CAPACITY: usize = 4 << 20;

/// A message and its size in bytes, or the error to answer a bad line with.
pub type Frame = Result<(ClientJsonRpcMessage, usize), Box<ServerJsonRpcMessage>>;

/// Splits a stream into lines of `limit` bytes at most, and decodes each.
pub struct FrameReader<R> {
    input: BufReader<R>,
    limit: usize,
    line: Vec<u8>,
    /// Whether the rest of the current line is to be dropped, because the line passed the limit.
    skipping: bool,
}

impl<R: Read> FrameReader<R> {
    pub fn new(input: BufReader<R>, limit: usize) -> Self {
        Self {
            input,
            limit,
            line: Vec::new(),
            skipping: false,
        }
    }

    /// Whether no more input is buffered.
    pub fn is_caught_up(&self) -> bool {
        self.input.buffer().is_empty()
    }

    /// The next frame, or `None` at the end of the input.
    pub fn next(&mut self) -> io::Result<Option<Frame>> {
        loop {
            (&mut self.input)
                .take(self.limit as u64 + 1)
                .read_until(b'\n', &mut self.line)?;
            if self.line.is_empty() {
                return Ok(None);
            }

            let is_truncated = self.line.len() > self.limit && !self.line.ends_with(b"\n");
            let was_skipping = std::mem::replace(&mut self.skipping, is_truncated);
            let line = self.line.strip_prefix(BYTE_ORDER_MARK);
            let line = line.unwrap_or(&self.line).trim_ascii();

            let frame = if was_skipping {
                None
            } else if is_truncated {
                Some(Err(too_long(line, self.limit)))
            } else if line.is_empty() {
                None
            } else {
                Some(decode(line).map(|message| (message, line.len())))
            };

            self.line.clear();
            self.line.shrink_to(KEPT_CAPACITY);
            if frame.is_some() {
                return Ok(frame);
            }
        }
    }
}

/// A `tools/call` request.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ToolCall {
    #[serde(rename = "jsonrpc")]
    _version: JsonRpcVersion2_0,
    #[serde(rename = "method")]
    _method: CallToolRequestMethod,
    id: RequestId,
    params: Object<CallToolRequestParams>,
}

/// A struct that was written as an object. Serde alone would also accept an array of its fields.
struct Object<T>(T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Object<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct ObjectVisitor<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for ObjectVisitor<T> {
            type Value = T;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, members: A) -> Result<T, A::Error> {
                T::deserialize(MapAccessDeserializer::new(members))
            }
        }

        deserializer
            .deserialize_map(ObjectVisitor(PhantomData))
            .map(Self)
    }
}

fn decode(line: &[u8]) -> Result<ClientJsonRpcMessage, Box<ServerJsonRpcMessage>> {
    // rmcp's own decoder copies the message and tries each kind of request in turn. Nearly all
    // messages are tool calls, so those are tried first.
    let call_error = match decode_tool_call(line) {
        Ok(message) => return Ok(message),
        Err(error) => error,
    };

    let error = match serde_json::from_slice(line) {
        // rmcp takes a tool call with bad parameters for a request with a method of its own.
        Ok(ClientJsonRpcMessage::Request(JsonRpcRequest {
            request: ClientRequest::CustomRequest(request),
            ..
        })) if request.method == CallToolRequestMethod::VALUE => ErrorData::invalid_params(
            format!("these are not the parameters of a tool call: {call_error}"),
            None,
        ),
        Ok(message) => return Ok(message),
        Err(error) if error.is_data() => {
            ErrorData::invalid_request(format!("this is not a JSON-RPC message: {error}"), None)
        }
        Err(error) => {
            ErrorData::parse_error(format!("this line cannot be read as JSON: {error}"), None)
        }
    };
    Err(rejection(error, line))
}

fn decode_tool_call(line: &[u8]) -> serde_json::Result<ClientJsonRpcMessage> {
    let Object(call): Object<ToolCall> = serde_json::from_slice(line)?;
    let Object(mut params) = call.params;

    // rmcp keeps a request's `_meta` among its extensions.
    let meta = params.meta.take();
    let mut request = CallToolRequest::new(params);
    if let Some(meta) = meta {
        request.extensions.insert(meta);
    }
    Ok(ClientJsonRpcMessage::request(request.into(), call.id))
}

fn too_long(start: &[u8], limit: usize) -> Box<ServerJsonRpcMessage> {
    let message = format!(
        "this message is longer than {limit} bytes. The user can raise `arguments` under [limits] \
         in the config, and restart the server"
    );
    rejection(ErrorData::invalid_request(message, None), start)
}

/// The reply to a bad line. It has the line's id, so that the sender does not wait for ever.
fn rejection(error: ErrorData, line: &[u8]) -> Box<ServerJsonRpcMessage> {
    Box::new(ServerJsonRpcMessage::error(error, find_id(line)))
}

/// The id of a message, even if the message is damaged after the id.
fn find_id(line: &[u8]) -> Option<RequestId> {
    struct IdVisitor<'a>(&'a mut Option<RequestId>);

    impl<'de> Visitor<'de> for IdVisitor<'_> {
        type Value = ();

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a JSON-RPC message")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
            while members.next_key::<String>()?.is_some_and(|key| key != "id") {
                members.next_value::<IgnoredAny>()?;
            }
            *self.0 = Some(members.next_value()?);
            Ok(())
        }
    }

    let mut id = None;
    let _ = serde_json::Deserializer::from_slice(line).deserialize_map(IdVisitor(&mut id));
    id
}
