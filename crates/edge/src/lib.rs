//! The checks that a client passes before it gets a WebSocket: TLS, the limits per address, and
//! the allowed origins.

mod addresses;
mod connections;
mod handshakes;
mod log_throttle;
mod origins;
mod refusals;
mod tls;

use std::{net::IpAddr, num::NonZeroU32, sync::Arc};

pub use addresses::Network;
use axum::http::{HeaderMap, header};
pub use connections::ConnectionPermit;
use governor::clock::MonotonicClock;
pub use log_throttle::LogThrottle;
pub use origins::OriginPattern;
use prometheus_client::registry::Registry;
use tidings_protocol::{Error, ErrorCode, Quota};
pub use tls::{Certificate, Tls};

use crate::{
    addresses::{AddressKey, FORWARDED_FOR, is_in_any},
    connections::ConnectionLimiter,
    handshakes::HandshakeLimiter,
    refusals::{LimitExceeded, RefusalLog},
};

/// How many sockets of one address may wait for a 429. Any more are closed without an answer.
const REFUSALS_PER_ADDRESS: u32 = 64;

/// An exempt address needs no permit.
type Counted = Result<Option<Arc<ConnectionPermit>>, LimitExceeded>;

pub struct EdgeSettings {
    pub tls: Option<Tls>,
    pub allowed_origins: Vec<OriginPattern>,
    pub trusted_proxies: Vec<Network>,
    pub exempt_addresses: Vec<Network>,
    pub connections_per_address: NonZeroU32,
    pub handshakes: Quota,
}

pub struct Edge {
    settings: EdgeSettings,
    connections: ConnectionLimiter,
    /// The sockets that are over a limit and wait for their 429.
    refused_sockets: ConnectionLimiter,
    handshakes: HandshakeLimiter,
    refusals: RefusalLog,
}

/// A socket that may send a request, and what the limits said of it before anything was read.
pub struct AdmittedSocket {
    pub peer: IpAddr,
    permit: Option<Arc<ConnectionPermit>>,
    exceeded: Option<LimitExceeded>,
}

impl AdmittedSocket {
    /// A socket to which the limits per address do not apply.
    pub fn uncounted(peer: IpAddr) -> Self {
        Self { peer, permit: None, exceeded: None }
    }

    /// Such a socket gets one answer, which is a refusal unless the request is a health probe.
    pub fn is_over_limit(&self) -> bool {
        self.exceeded.is_some()
    }
}

impl Edge {
    pub fn new(settings: EdgeSettings) -> Self {
        Self {
            connections: ConnectionLimiter::new(settings.connections_per_address.get()),
            refused_sockets: ConnectionLimiter::new(REFUSALS_PER_ADDRESS),
            handshakes: HandshakeLimiter::new(settings.handshakes, MonotonicClock),
            refusals: RefusalLog::default(),
            settings,
        }
    }

    pub fn tls(&self) -> Option<Tls> {
        self.settings.tls.clone()
    }

    pub fn register(&self, registry: &mut Registry) {
        self.refusals.register(registry);
        if let Some(tls) = &self.settings.tls {
            tls.register(registry);
        }
    }

    /// Applies the limits to a new socket. Returns `None` if it must be closed without an answer.
    pub fn admit_socket(&self, peer: IpAddr) -> Option<AdmittedSocket> {
        let mut socket = AdmittedSocket::uncounted(peer.to_canonical());
        if self.is_proxy(socket.peer) {
            return Some(socket);
        }
        match self.apply_limits(socket.peer) {
            Ok(permit) => socket.permit = permit,
            Err(exceeded) => {
                let address = AddressKey::of(socket.peer);
                // Over TLS nothing is answered, since the limits exist to save the handshake.
                let permit = self
                    .refused_sockets
                    .try_acquire(address)
                    .filter(|_| self.settings.tls.is_none());
                socket.permit = permit.map(Arc::new);
                if socket.permit.is_none() {
                    self.refusals.over_limit(address, exceeded);
                    return None;
                }
                socket.exceeded = Some(exceeded);
            }
        }
        Some(socket)
    }

    /// Checks a WebSocket handshake, and returns the permit that the WebSocket must hold. A client
    /// behind a proxy is counted here, because only the headers name it.
    pub fn admit_handshake(
        &self,
        socket: &AdmittedSocket,
        headers: &HeaderMap,
    ) -> Result<Option<Arc<ConnectionPermit>>, Error> {
        self.admit(socket, headers, Self::apply_limits)
    }

    /// Like [`Self::admit_handshake`], for a file's request. Behind a proxy it counts only while it
    /// lasts, because a page of thumbnails must not use up its address's handshakes.
    pub fn admit_transfer(
        &self,
        socket: &AdmittedSocket,
        headers: &HeaderMap,
    ) -> Result<Option<Arc<ConnectionPermit>>, Error> {
        self.admit(socket, headers, Self::count_connection)
    }

    fn admit(
        &self,
        socket: &AdmittedSocket,
        headers: &HeaderMap,
        count: fn(&Self, IpAddr) -> Counted,
    ) -> Result<Option<Arc<ConnectionPermit>>, Error> {
        let (client, counted) = if self.is_proxy(socket.peer) {
            let client = addresses::client(socket.peer, headers, &self.settings.trusted_proxies);
            if !headers.contains_key(FORWARDED_FOR) {
                self.refusals.proxy_without_header(socket.peer);
            }
            (client, count(self, client))
        } else if self.is_local_proxy(socket.peer, headers) {
            let trusted = [&self.settings.trusted_proxies[..], &[socket.peer.into()]].concat();
            let client = addresses::client(socket.peer, headers, &trusted);
            (client, count(self, client))
        } else {
            if headers.contains_key(FORWARDED_FOR) {
                self.refusals.untrusted_proxy(socket.peer);
            }
            (socket.peer, socket.exceeded.map_or_else(|| Ok(socket.permit.clone()), Err))
        };
        let permit = counted.map_err(|exceeded| {
            self.refusals.over_limit(AddressKey::of(client), exceeded);
            Error::from(exceeded)
        })?;
        for origin in headers.get_all(header::ORIGIN) {
            let origin = String::from_utf8_lossy(origin.as_bytes());
            if !origins::is_allowed(&self.settings.allowed_origins, &origin) {
                self.refusals.forbidden_origin(&origin);
                return Err(ErrorCode::Forbidden
                    .because("this `Origin` is not among the server's allowed origins"));
            }
        }
        Ok(permit)
    }

    fn is_proxy(&self, peer: IpAddr) -> bool {
        is_in_any(&self.settings.trusted_proxies, peer)
    }

    /// An exempt proxy on loopback is trusted without being listed. Otherwise all its clients would
    /// share its exemption, and a false header could gain it nothing.
    fn is_local_proxy(&self, peer: IpAddr, headers: &HeaderMap) -> bool {
        peer.is_loopback()
            && is_in_any(&self.settings.exempt_addresses, peer)
            && headers.contains_key(FORWARDED_FOR)
    }

    /// Counts a new connection against both limits.
    fn apply_limits(&self, client: IpAddr) -> Counted {
        let permit = self.count_connection(client)?;
        if permit.is_some() {
            self.handshakes.check(AddressKey::of(client)).map_err(LimitExceeded::Handshakes)?;
        }
        Ok(permit)
    }

    fn count_connection(&self, client: IpAddr) -> Counted {
        if is_in_any(&self.settings.exempt_addresses, client) {
            return Ok(None);
        }
        let permit = self.connections.try_acquire(AddressKey::of(client));
        Ok(Some(permit.ok_or(LimitExceeded::Connections)?.into()))
    }
}
