//! MCP's stdio framing: one JSON-RPC message a line.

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

/// How much of its buffer a reader keeps after a long line.
const KEPT_CAPACITY: usize = 4 << 20;

/// A message and its size in bytes, or the error to answer a bad line with.
pub type Frame = Result<(ClientJsonRpcMessage, usize), Box<ServerJsonRpcMessage>>;

pub struct Frames<R> {
    input: BufReader<R>,
    limit: usize,
    line: Vec<u8>,
    /// The rest of this line is to be dropped, because it passed the limit.
    skipping: bool,
}

impl<R: Read> Frames<R> {
    pub fn new(input: BufReader<R>, limit: usize) -> Self {
        Self {
            input,
            limit,
            line: Vec::new(),
            skipping: false,
        }
    }

    /// Whether all that has arrived has been taken.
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
            let is_cut = self.line.len() > self.limit && !self.line.ends_with(b"\n");
            let line = self
                .line
                .strip_prefix("\u{feff}".as_bytes())
                .unwrap_or(&self.line)
                .trim_ascii();
            let frame = match (std::mem::replace(&mut self.skipping, is_cut), is_cut) {
                (false, true) => Some(Err(too_long(line, self.limit))),
                (false, false) if !line.is_empty() => {
                    Some(decode(line).map(|message| (message, line.len())))
                }
                _ => None,
            };
            self.line.clear();
            self.line.shrink_to(KEPT_CAPACITY);
            if frame.is_some() {
                return Ok(frame);
            }
        }
    }
}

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

/// A struct that was written as an object. Serde would also take an array of its fields.
struct Object<T>(T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Object<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Members<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Members<T> {
            type Value = T;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, members: A) -> Result<T, A::Error> {
                T::deserialize(MapAccessDeserializer::new(members))
            }
        }

        deserializer.deserialize_map(Members(PhantomData)).map(Self)
    }
}

fn decode(line: &[u8]) -> Result<ClientJsonRpcMessage, Box<ServerJsonRpcMessage>> {
    // rmcp's own decoder copies the message and tries each kind of request in turn. Nearly all are calls.
    let no_call = match serde_json::from_slice(line) {
        Ok(Object(ToolCall {
            id,
            params: Object(mut params),
            ..
        })) => {
            let meta = params.meta.take();
            let mut request = CallToolRequest::new(params);
            if let Some(meta) = meta {
                request.extensions.insert(meta);
            }
            return Ok(ClientJsonRpcMessage::request(request.into(), id));
        }
        Err(error) => error,
    };
    let error = match serde_json::from_slice(line) {
        Ok(ClientJsonRpcMessage::Request(JsonRpcRequest {
            request: ClientRequest::CustomRequest(request),
            ..
        })) if request.method == CallToolRequestMethod::VALUE => ErrorData::invalid_params(
            format!("these are not the parameters of a tool call: {no_call}"),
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
    Err(Box::new(ServerJsonRpcMessage::error(error, id_of(line))))
}

fn too_long(start: &[u8], limit: usize) -> Box<ServerJsonRpcMessage> {
    let words = format!(
        "this message is longer than {limit} bytes. The user can raise `arguments` under [limits] in the config"
    );
    Box::new(ServerJsonRpcMessage::error(
        ErrorData::invalid_request(words, None),
        id_of(start),
    ))
}

/// The id of a message that is damaged somewhere after it, so that its sender does not wait for ever.
fn id_of(line: &[u8]) -> Option<RequestId> {
    struct FindId<'a>(&'a mut Option<RequestId>);

    impl<'de> Visitor<'de> for FindId<'_> {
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
    let _ = serde_json::Deserializer::from_slice(line).deserialize_map(FindId(&mut id));
    id
}
