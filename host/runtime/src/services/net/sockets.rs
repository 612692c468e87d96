//! `wasi:sockets`: outgoing TCP to granted addresses. No listening, no UDP.
//!
//! Name lookup is our own, because a lookup of any other name could carry data out.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use futures::FutureExt;
use futures::future::{BoxFuture, MaybeDone, maybe_done, ready};
use toolpen_policy::{Capability, NetRule};
use url::Url;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi::WasiCtxBuilder;
use wasmtime_wasi::p2::bindings::sockets::ip_name_lookup::{self, ResolveAddressStream};
use wasmtime_wasi::p2::bindings::sockets::network::{self, ErrorCode, IpAddress, IpAddressFamily};
use wasmtime_wasi::p2::bindings::sockets::tcp_create_socket;
use wasmtime_wasi::p2::{
    DynPollable, Network, Pollable, SocketError, SocketResult, TcpSocket, subscribe,
};
use wasmtime_wasi::sockets::{SocketAddrUse, WasiSocketsCtxView, WasiSocketsView};

use super::judge::{Pass, rules};
use super::reach::{Barred, Reach};
use super::{CallNetwork, NetContext};
use crate::services::Guest;
use crate::services::context::Refusal;
use crate::services::context::{GetView, HasView, ServiceView};
use crate::services::context::{OpenPermit, retyped};

/// How many addresses a call's lookups are remembered for.
const ADDRESSES: usize = 1024;

struct Lookup {
    addresses: MaybeDone<BoxFuture<'static, Result<std::vec::IntoIter<IpAddr>, ErrorCode>>>,
    _permit: OpenPermit,
}

pub(super) fn add_to_linker(
    linker: &mut Linker<Guest>,
    view: GetView<CallNetwork>,
) -> wasmtime::Result<()> {
    ip_name_lookup::add_to_linker::<_, HasView<CallNetwork>>(linker, view)?;
    tcp_create_socket::add_to_linker::<_, HasView<CallNetwork>>(linker, view)
}

fn tcp_url(host: &str, port: u16) -> Option<Url> {
    let mut url = Url::parse(&format!("tcp://host:{port}")).ok()?;
    url.set_host(Some(host)).ok().map(|()| url)
}

impl NetContext {
    /// Leave to connect to `name` on some port, which is leave to look it up.
    fn lookup_pass(&self, name: &str) -> Option<Pass> {
        let ports = rules(&self.allowed).filter_map(NetRule::tcp_port);
        let (mut passes, mut denial) = (Vec::new(), None);
        for url in ports.filter_map(|port| tcp_url(name, port)) {
            match self.judge(None, &url) {
                Ok(pass) => passes.push(pass),
                Err(refusal) => {
                    denial = refusal
                        .filter(|refusal| refusal.missing_grant.is_none())
                        .or(denial)
                }
            }
        }
        let ungranted = || {
            let reason =
                format!("looking up this name needs a grant such as net:tcp://{name}:PORT");
            Some(Refusal {
                attempt: Capability::Net(name.parse::<NetRule>().ok()?),
                reason,
                missing_grant: None,
            })
        };
        if passes.is_empty()
            && let Some(refusal) = denial.map(|denial| *denial).or_else(ungranted)
        {
            self.activity.lock().refuse(refusal);
        }
        passes.into_iter().max_by_key(|pass| pass.reach.private)
    }

    async fn look_up(
        self: Arc<Self>,
        name: String,
        pass: Pass,
    ) -> Result<std::vec::IntoIter<IpAddr>, ErrorCode> {
        // Which addresses are denied depends on the port, so that waits for the connection.
        let reach = Reach {
            private: pass.reach.private,
            denied: Vec::new(),
        };
        let addresses = reach.addresses_of(&name).await.map_err(|error| {
            if let Some(barred) = Barred::behind(&error) {
                self.refuse_address(&pass, barred);
            }
            ErrorCode::NameUnresolvable
        })?;
        let mut names = self.names.lock();
        names.extend(addresses.iter().map(|&address| (name.clone(), address)));
        let forgotten = names.len().saturating_sub(ADDRESSES);
        names.drain(..forgotten);
        Ok(addresses.into_iter())
    }

    /// Whether `address` is granted, by a name that this call has looked up or as it stands.
    fn may_connect(&self, address: SocketAddr) -> bool {
        let Ok(literal) = Url::parse(&format!("tcp://{address}")) else {
            return false;
        };
        let names = self.names.lock();
        let mut named = names
            .iter()
            .filter(|(_, ip)| *ip == address.ip())
            .filter_map(|(name, _)| tcp_url(name, address.port()))
            .peekable();
        let first = named.peek().cloned();
        let is_granted = |url: &Url| {
            self.judge(None, url)
                .is_ok_and(|pass| pass.reach.check(address.ip()).is_ok())
        };
        match named.chain([literal.clone()]).find(is_granted) {
            Some(url) => self.sending(None, &url),
            None => {
                if let Some(pass) = self.pass(None, &first.unwrap_or(literal))
                    && let Err(barred) = pass.reach.check(address.ip())
                {
                    self.refuse_address(&pass, barred);
                }
                return false;
            }
        }
        true
    }

    fn may_use(&self, address: SocketAddr, purpose: SocketAddrUse) -> bool {
        match purpose {
            SocketAddrUse::TcpConnect => self.may_connect(address),
            // This is the bind that every connection makes by itself.
            SocketAddrUse::TcpBind if address.ip().is_unspecified() && address.port() == 0 => true,
            _ => {
                self.problem("The sandbox refused to listen, or to bind an address: a plugin can only connect".into());
                false
            }
        }
    }
}

impl tcp_create_socket::Host for ServiceView<'_, CallNetwork> {
    fn create_tcp_socket(&mut self, family: IpAddressFamily) -> SocketResult<Resource<TcpSocket>> {
        let line = self.service.context().clone();
        // Dropping a socket is wasmtime-wasi's business, so the ones that are left are counted here.
        self.service.sockets.truncate(
            self.context
                .table
                .iter_mut()
                .filter(|entry| entry.is::<TcpSocket>())
                .count(),
        );
        self.service
            .sockets
            .push(line.open.hold().ok_or(ErrorCode::NewSocketLimit)?);

        // A socket keeps the check of the context that made it.
        let mut checked = WasiCtxBuilder::new();
        checked
            .allow_tcp(true)
            .socket_addr_check(move |address, purpose| {
                Box::pin(ready(line.may_use(address, purpose)))
            });
        WasiSocketsCtxView {
            ctx: checked.build().sockets(),
            table: &mut self.context.table,
        }
        .create_tcp_socket(family)
    }
}

impl ip_name_lookup::Host for ServiceView<'_, CallNetwork> {
    fn resolve_addresses(
        &mut self,
        _: Resource<Network>,
        name: String,
    ) -> SocketResult<Resource<ResolveAddressStream>> {
        let line = self.service.context().clone();
        let held = line.open.hold().ok_or(ErrorCode::NewSocketLimit)?;
        let addresses = match name.parse() {
            Ok(literal) => ready(Ok(vec![literal].into_iter())).boxed(),
            Err(_) => {
                let name = url::Host::parse(&name)
                    .map_err(|_| ErrorCode::InvalidArgument)?
                    .to_string();
                let pass = line.lookup_pass(&name).ok_or(ErrorCode::AccessDenied)?;
                line.look_up(name, pass).boxed()
            }
        };
        Ok(retyped(&self.context.table.push(Lookup {
            addresses: maybe_done(addresses),
            _permit: held,
        })?))
    }
}

impl ip_name_lookup::HostResolveAddressStream for ServiceView<'_, CallNetwork> {
    fn resolve_next_address(
        &mut self,
        lookup: Resource<ResolveAddressStream>,
    ) -> SocketResult<Option<IpAddress>> {
        let Lookup { addresses, .. } = self.context.table.get_mut(&retyped(&lookup))?;
        (&mut *addresses).now_or_never();
        match std::pin::Pin::new(addresses).output_mut() {
            Some(Ok(rest)) => Ok(rest.next().map(Into::into)),
            Some(Err(code)) => Err((*code).into()),
            None => Err(ErrorCode::WouldBlock.into()),
        }
    }

    fn subscribe(
        &mut self,
        lookup: Resource<ResolveAddressStream>,
    ) -> wasmtime::Result<Resource<DynPollable>> {
        subscribe(
            &mut self.context.table,
            Resource::<Lookup>::new_borrow(lookup.rep()),
        )
    }

    fn drop(&mut self, lookup: Resource<ResolveAddressStream>) -> wasmtime::Result<()> {
        self.context.table.delete::<Lookup>(retyped(&lookup))?;
        Ok(())
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Lookup {
    async fn ready(&mut self) {
        (&mut self.addresses).await;
    }
}

// The bindings want the interface that theirs borrow types from, which stays wasmtime-wasi's.
impl network::Host for ServiceView<'_, CallNetwork> {
    fn convert_error_code(&mut self, error: SocketError) -> wasmtime::Result<ErrorCode> {
        self.context.sockets().convert_error_code(error)
    }

    fn network_error_code(
        &mut self,
        error: Resource<wasmtime::Error>,
    ) -> wasmtime::Result<Option<ErrorCode>> {
        self.context.sockets().network_error_code(error)
    }
}

impl network::HostNetwork for ServiceView<'_, CallNetwork> {
    fn drop(&mut self, network: Resource<Network>) -> wasmtime::Result<()> {
        network::HostNetwork::drop(&mut self.context.sockets(), network)
    }
}
