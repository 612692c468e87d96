//! `wasi:sockets`: outgoing TCP to granted addresses. A guest cannot listen or use UDP.
//!
//! Name lookup is our own, because a lookup of a name that is not granted could carry data out.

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

use super::addresses::{AddressFilter, BlockedAddress};
use super::authorize::{Authorization, Unauthorized, rules};
use super::{CallNetwork, NetContext};
use crate::services::Guest;
use crate::services::context::{GetView, HasView, OpenPermit, Refusal, ServiceView, retyped};

/// How many of the addresses that a call has looked up are remembered.
const MAX_ADDRESSES: usize = 1024;

/// What stands behind a guest's stream of resolved addresses.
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

/// The refusal of a lookup that no grant covers, if a rule could name `name` at all.
fn ungranted_lookup(name: &str) -> Option<Refusal> {
    Some(Refusal {
        attempt: Capability::Net(name.parse().ok()?),
        reason: format!("looking up this name needs a grant such as net:tcp://{name}:PORT"),
        missing_grant: None,
    })
}

impl NetContext {
    /// A guest may look `name` up if it may connect to it on some port. A refusal is recorded.
    fn authorize_lookup(&self, name: &str) -> Option<Authorization> {
        let ports = rules(&self.allowed).filter_map(NetRule::tcp_port);
        let mut authorizations = Vec::new();
        let mut denial = None;

        for url in ports.filter_map(|port| tcp_url(name, port)) {
            match self.authorize(None, &url) {
                Ok(authorization) => authorizations.push(authorization),
                Err(Unauthorized::Refused(refusal)) if refusal.missing_grant.is_none() => {
                    denial = Some(*refusal);
                }
                Err(_) => {}
            }
        }

        if authorizations.is_empty()
            && let Some(refusal) = denial.or_else(|| ungranted_lookup(name))
        {
            self.activity.lock().refuse(refusal);
        }

        authorizations
            .into_iter()
            .max_by_key(|authorization| authorization.filter.allows_private)
    }

    async fn look_up(
        self: Arc<Self>,
        name: String,
        authorization: Authorization,
    ) -> Result<std::vec::IntoIter<IpAddr>, ErrorCode> {
        // Which addresses are denied depends on the port, so they are checked on connecting.
        let filter = AddressFilter {
            allows_private: authorization.filter.allows_private,
            denied: Vec::new(),
        };
        let addresses = filter.resolve_allowed(&name).await.map_err(|error| {
            if let Some(blocked) = BlockedAddress::find_in(&error) {
                self.record_blocked(&authorization, blocked);
            }
            ErrorCode::NameUnresolvable
        })?;

        let mut names = self.names.lock();
        names.extend(addresses.iter().map(|&address| (name.clone(), address)));
        let excess = names.len().saturating_sub(MAX_ADDRESSES);
        names.drain(..excess);

        Ok(addresses.into_iter())
    }

    /// Whether `address` is granted, by a name that this call has looked up or as a literal.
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
        let first_named = named.peek().cloned();

        let is_granted = |url: &Url| {
            self.authorize(None, url)
                .is_ok_and(|authorization| authorization.filter.check(address.ip()).is_ok())
        };
        if let Some(url) = named.chain([literal.clone()]).find(is_granted) {
            self.record_attempt(None, &url);
            return true;
        }

        // The refusal is recorded under the name that the guest looked up, if there is one.
        let url = first_named.unwrap_or(literal);
        if let Some(authorization) = self.authorize_or_record(None, &url)
            && let Err(blocked) = authorization.filter.check(address.ip())
        {
            self.record_blocked(&authorization, blocked);
        }
        false
    }

    fn may_use(&self, address: SocketAddr, purpose: SocketAddrUse) -> bool {
        match purpose {
            SocketAddrUse::TcpConnect => self.may_connect(address),
            // This is the bind that every connection makes by itself.
            SocketAddrUse::TcpBind if address.ip().is_unspecified() && address.port() == 0 => true,
            _ => {
                let problem = "The sandbox refused to listen, or to bind an address: \
                               a plugin can only connect";
                self.record_problem(problem.into());
                false
            }
        }
    }
}

impl tcp_create_socket::Host for ServiceView<'_, CallNetwork> {
    fn create_tcp_socket(&mut self, family: IpAddressFamily) -> SocketResult<Resource<TcpSocket>> {
        let net = self.service.context().clone();

        // Wasmtime-wasi drops sockets without telling us, so their permits are given back here.
        let entries = self.context.table.iter_mut();
        let open_sockets = entries.filter(|entry| entry.is::<TcpSocket>()).count();
        self.service.sockets.truncate(open_sockets);

        let permit = net.open.acquire().ok_or(ErrorCode::NewSocketLimit)?;
        self.service.sockets.push(permit);

        // A socket keeps the address check of the WASI context that made it.
        let mut checked = WasiCtxBuilder::new();
        checked
            .allow_tcp(true)
            .socket_addr_check(move |address, purpose| {
                Box::pin(ready(net.may_use(address, purpose)))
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
        let net = self.service.context().clone();
        let permit = net.open.acquire().ok_or(ErrorCode::NewSocketLimit)?;

        let addresses = match name.parse() {
            Ok(literal) => ready(Ok(vec![literal].into_iter())).boxed(),
            Err(_) => {
                let name = url::Host::parse(&name)
                    .map_err(|_| ErrorCode::InvalidArgument)?
                    .to_string();
                let authorization = net.authorize_lookup(&name).ok_or(ErrorCode::AccessDenied)?;
                net.look_up(name, authorization).boxed()
            }
        };

        let lookup = self.context.table.push(Lookup {
            addresses: maybe_done(addresses),
            _permit: permit,
        })?;
        Ok(retyped(&lookup))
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

// The two interfaces above use types from `network`, so the bindings require it here too. Each
// call is passed on to wasmtime-wasi.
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
