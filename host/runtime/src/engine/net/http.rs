//! The hook through which `wasi:http` hands a guest's request to the host.

use std::sync::Arc;

use wasmtime_wasi_http::{
    Error, RequestOptions, WasiBody, WasiHttpCtxView, WasiHttpHooks, WasiHttpView,
};

use super::Line;
use crate::engine::guest::Guest;

type Sent<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

pub(super) struct Hooks(pub Arc<Line>);

impl WasiHttpHooks for Hooks {
    /// The client sets it, from the URL that was judged.
    fn set_host_header(&mut self) -> bool {
        false
    }

    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Sent<()>,
    ) -> Sent<(http::Response<WasiBody>, Sent<()>)> {
        let line = self.0.clone();
        let patience = options.and_then(|options| options.first_byte_timeout);
        Box::new(async move {
            let exchange = line.exchange(request);
            let response = match patience {
                Some(patience) => tokio::time::timeout(patience, exchange)
                    .await
                    .map_err(|_| Error::HttpResponseTimeout)?,
                None => exchange.await,
            };
            Ok((response?, Box::new(async { Ok(()) }) as Sent<()>))
        })
    }
}

impl WasiHttpView for Guest {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        self.in_time().weigh_handles();
        WasiHttpCtxView {
            ctx: &mut self.net.http,
            table: &mut self.table,
            hooks: &mut self.net.hooks,
        }
    }
}
