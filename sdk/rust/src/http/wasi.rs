//! The exchange with the host, in as few calls as `wasi:http` allows.

use std::io::{self, BufRead, Cursor, Read};

use wasip2::http::outgoing_handler;
use wasip2::http::types::{
    ErrorCode, Fields, HeaderError, IncomingBody, IncomingResponse, Method, OutgoingBody,
    OutgoingRequest, Scheme, http_error_code,
};
use wasip2::io::streams::{InputStream, StreamError};

use super::address::Address;
use super::{Request, Response, find_header};
use crate::{Failure, Result};

const CHUNK_BYTES: u64 = 1 << 20;

pub fn send(request: &Request) -> Result<Response> {
    let outgoing = outgoing(request)?;
    let body =
        (!request.body.is_empty()).then(|| outgoing.body().expect("a new request has its body"));
    let future = outgoing_handler::handle(outgoing, None).map_err(failure)?;
    // An upload breaks off when the host refuses or the server answers early. The response says which.
    if let Some(body) = body
        && upload(&body, &request.body).is_ok()
    {
        let _ = OutgoingBody::finish(body, None);
    }
    future.subscribe().block();
    let response = future
        .get()
        .and_then(Result::ok)
        .expect("the response is ready, and is taken once");
    Ok(incoming(request, &response.map_err(failure)?))
}

fn outgoing(request: &Request) -> Result<OutgoingRequest> {
    let address = Address::parse(&request.url)?;
    let outgoing = OutgoingRequest::new(fields(request)?);
    if request.method != "GET" {
        outgoing
            .set_method(&method(&request.method))
            .map_err(|()| invalid("the method"))?;
    }
    let scheme = if address.secure {
        Scheme::Https
    } else {
        Scheme::Http
    };
    outgoing
        .set_scheme(Some(&scheme))
        .map_err(|()| invalid("the URL's scheme"))?;
    outgoing
        .set_authority(Some(address.authority))
        .map_err(|()| invalid("the URL's host or port"))?;
    outgoing
        .set_path_with_query(Some(&address.path_and_query))
        .map_err(|()| invalid("the URL's path or query"))?;
    Ok(outgoing)
}

fn method(name: &str) -> Method {
    match name {
        "HEAD" => Method::Head,
        "POST" => Method::Post,
        "PUT" => Method::Put,
        "PATCH" => Method::Patch,
        "DELETE" => Method::Delete,
        "OPTIONS" => Method::Options,
        other => Method::Other(other.into()),
    }
}

fn fields(request: &Request) -> Result<Fields> {
    let mut entries: Vec<_> = request
        .headers
        .iter()
        .map(|(name, value)| (name.clone(), value.clone().into()))
        .collect();
    let length = request.body.len();
    match find_header(&request.headers, "content-length") {
        Some(stated) if stated.parse() != Ok(length) => {
            return Err(Failure::new(
                "invalid_request",
                "`Content-Length` is not the body's length: leave it out",
            ));
        }
        // Some servers insist on a length with these methods, even of 0.
        None if length > 0 || matches!(&*request.method, "POST" | "PUT" | "PATCH") => {
            entries.push(("content-length".into(), length.to_string().into()));
        }
        _ => {}
    }
    Fields::from_list(&entries).map_err(|error| {
        let culprit = entries
            .chunks(1)
            .find(|entry| Fields::from_list(entry).is_err());
        let header = culprit.map_or("a header".into(), |entry| {
            format!("the header `{}`", entry[0].0)
        });
        match error {
            HeaderError::Forbidden => Failure::new(
                "invalid_request",
                format!("the host sets {header}: leave it out"),
            ),
            _ => invalid(&header),
        }
    })
}

fn upload(body: &OutgoingBody, mut rest: &[u8]) -> Result<(), StreamError> {
    let stream = body.write().expect("a new body has its stream");
    while !rest.is_empty() {
        match stream.check_write()?.min(rest.len() as u64) {
            0 => stream.subscribe().block(),
            room => {
                let (now, later) = rest.split_at(room as usize);
                stream.write(now)?;
                rest = later;
            }
        }
    }
    stream.blocking_flush()
}

fn incoming(request: &Request, response: &IncomingResponse) -> Response {
    let entries = response.headers().entries().into_iter();
    let headers = entries
        .map(|(name, value)| (name, String::from_utf8_lossy(&value).into()))
        .collect();
    let parent = response.consume().expect("a new response has its body");
    let stream = parent.stream().expect("a new body has its stream");
    let body = Box::new(Body {
        chunk: Cursor::default(),
        ended: false,
        stream,
        _parent: parent,
    });
    Response {
        url: request.url.clone(),
        status: response.status(),
        headers,
        body,
    }
}

struct Body {
    chunk: Cursor<Vec<u8>>,
    ended: bool,
    // The host traps unless the stream is dropped before its parent, so it is declared first.
    stream: InputStream,
    _parent: IncomingBody,
}

impl BufRead for Body {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while !self.ended && self.chunk.fill_buf()?.is_empty() {
            match self.stream.blocking_read(CHUNK_BYTES) {
                Ok(chunk) => self.chunk = Cursor::new(chunk),
                Err(StreamError::Closed) => self.ended = true,
                Err(StreamError::LastOperationFailed(error)) => {
                    let cause = http_error_code(&error)
                        .map_or_else(|| error.to_debug_string(), |code| failure(code).message);
                    return Err(io::Error::other(format!("the body broke off: {cause}")));
                }
            }
        }
        self.chunk.fill_buf()
    }

    fn consume(&mut self, amount: usize) {
        self.chunk.consume(amount);
    }
}

impl Read for Body {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?;
        self.chunk.read(buffer)
    }
}

fn invalid(what: &str) -> Failure {
    Failure::new("invalid_request", format!("{what} is not valid"))
}

fn failure(error: ErrorCode) -> Failure {
    use ErrorCode::*;
    match error {
        HttpRequestDenied => Failure::new("permission_denied", "the sandbox refused the request"),
        HttpRequestUriInvalid => invalid("the URL"),
        DnsTimeout
        | ConnectionTimeout
        | ConnectionReadTimeout
        | ConnectionWriteTimeout
        | HttpResponseTimeout => Failure::new("timed_out", "the server did not answer in time"),
        InternalError(Some(message)) => Failure::new("network", message),
        other => Failure::new(
            "network",
            format!("{other:?}").trim_start_matches("ErrorCode::"),
        ),
    }
}
