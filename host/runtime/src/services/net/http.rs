//! The hook through which `wasi:http` hands a guest's request to the host.

use std::any::Any;
use std::sync::Arc;

use wasmtime_wasi_http::FieldMap;
use wasmtime_wasi_http::p2::bindings::http::types::{Method, Scheme};
use wasmtime_wasi_http::p2::types::{
    HostIncomingResponse, HostOutgoingRequest, HostOutgoingResponse,
};
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpCtxView, WasiHttpHooks};

use super::{CallNetwork, NetContext};
use crate::services::context::GuestContext;

/// Wasmtime buffers two chunks of an unsent body, and its trailers, and does not say how full they
/// are. So an unsent body is counted at its largest.
const UNSENT_BODY_BYTES: usize = (2 << 20) + (128 << 10);

/// The memory that a header takes beside its text.
const HEADER_BYTES: usize = 128;

type HookFuture<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

pub(super) struct Hooks(pub Arc<NetContext>);

impl WasiHttpHooks for Hooks {
    /// The client sets the `Host` header itself, from the URL that was authorized.
    fn set_host_header(&mut self) -> bool {
        false
    }

    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        options: Option<RequestOptions>,
        _: HookFuture<()>,
    ) -> HookFuture<(http::Response<WasiBody>, HookFuture<()>)> {
        let context = self.0.clone();
        let timeout = options.and_then(|options| options.first_byte_timeout);

        Box::new(async move {
            let exchange = context.exchange(request);
            let response = match timeout {
                Some(timeout) => tokio::time::timeout(timeout, exchange)
                    .await
                    .map_err(|_| Error::HttpResponseTimeout)?,
                None => exchange.await,
            };
            Ok((response?, Box::new(async { Ok(()) }) as HookFuture<()>))
        })
    }
}

impl CallNetwork {
    /// What wasmtime's `wasi:http` works on. Each of the guest's calls to it starts here.
    pub fn http<'a>(&'a mut self, guest: &'a mut GuestContext) -> WasiHttpCtxView<'a> {
        guest.halt_if_late();
        guest.weigh_handles();

        WasiHttpCtxView {
            ctx: &mut self.http,
            table: &mut guest.table,
            hooks: &mut self.hooks,
        }
    }
}

/// The bytes that the host holds for a handle, if it is headers, a request or a response.
pub(in crate::services) fn handle_weight(entry: &dyn Any) -> Option<usize> {
    let body_weight = |has_body: bool| usize::from(has_body) * UNSENT_BODY_BYTES;

    if let Some(fields) = entry.downcast_ref() {
        return Some(headers_weight(fields));
    }
    if let Some(response) = entry.downcast_ref::<HostIncomingResponse>() {
        return Some(headers_weight(&response.headers));
    }
    if let Some(response) = entry.downcast_ref::<HostOutgoingResponse>() {
        return Some(headers_weight(&response.headers) + body_weight(response.body.is_some()));
    }

    let request = entry.downcast_ref::<HostOutgoingRequest>()?;
    let method = if let Method::Other(method) = &request.method {
        method.len()
    } else {
        0
    };
    let scheme = if let Some(Scheme::Other(scheme)) = &request.scheme {
        scheme.len()
    } else {
        0
    };
    let target: usize = request
        .authority
        .iter()
        .chain(&request.path_with_query)
        .map(String::len)
        .sum();

    Some(
        method
            + scheme
            + target
            + headers_weight(&request.headers)
            + body_weight(request.body.is_some()),
    )
}

fn headers_weight(fields: &FieldMap) -> usize {
    fields
        .iter()
        .map(|(name, value)| HEADER_BYTES + name.as_str().len() + value.len())
        .sum()
}
