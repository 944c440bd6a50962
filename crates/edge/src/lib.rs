//! What stands between the internet and a WebSocket.

mod addresses;
mod dates;
mod limits;
mod log_throttle;
mod origins;
mod report;
mod tls;

use std::{net::IpAddr, num::NonZeroU32, sync::Arc, time::Instant};

pub use addresses::Network;
use axum::http::{HeaderMap, header};
pub use limits::ConnectionPermit;
pub use log_throttle::LogThrottle;
pub use origins::OriginPattern;
use parking_lot::Mutex;
use prometheus_client::registry::Registry;
use tidings_protocol::{Error, ErrorCode, Quota};
pub use tls::{Tls, TlsFiles};

use self::{
    addresses::{FORWARDED_FOR, Source, is_among},
    limits::{Excess, Handshakes, Seats},
    report::Report,
};

/// Sockets of one address that may wait to be told 429. Any more are closed unanswered.
const REFUSALS_PER_ADDRESS: u32 = 64;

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
    connections: Seats,
    refusals: Seats,
    handshakes: Mutex<Handshakes>,
    report: Report,
}

/// What was decided about a socket before a byte of it was read.
pub struct AdmittedSocket {
    pub peer: IpAddr,
    seat: Option<Arc<ConnectionPermit>>,
    excess: Option<Excess>,
}

impl AdmittedSocket {
    pub fn uncounted(peer: IpAddr) -> Self {
        Self { peer, seat: None, excess: None }
    }

    /// It gets one answer, which is a refusal unless it is a health probe.
    pub fn is_over_limit(&self) -> bool {
        self.excess.is_some()
    }
}

impl Edge {
    pub fn new(settings: EdgeSettings) -> Self {
        Self {
            connections: Seats::new(settings.connections_per_address.get()),
            refusals: Seats::new(REFUSALS_PER_ADDRESS),
            handshakes: Mutex::new(Handshakes::new(settings.handshakes)),
            report: Report::default(),
            settings,
        }
    }

    pub fn tls(&self) -> Option<Tls> {
        self.settings.tls.clone()
    }

    pub fn register(&self, registry: &mut Registry) {
        self.report.register(registry);
        if let Some(tls) = &self.settings.tls {
            tls.register(registry);
        }
    }

    /// `None` if the socket is to be closed at once.
    pub fn admit_socket(&self, peer: IpAddr) -> Option<AdmittedSocket> {
        let mut arrival = AdmittedSocket::uncounted(peer.to_canonical());
        if self.is_proxy(arrival.peer) {
            return Some(arrival);
        }
        match self.count(arrival.peer) {
            Ok(seat) => arrival.seat = seat,
            Err(excess) => {
                let source = Source::of(arrival.peer);
                // Over TLS an answer costs a handshake, which is what the limits are there to save.
                let seat = self.refusals.take(source).filter(|_| self.settings.tls.is_none());
                arrival.seat = seat.map(Arc::new);
                if arrival.seat.is_none() {
                    self.report.over_limit(source, excess);
                    return None;
                }
                arrival.excess = Some(excess);
            }
        }
        Some(arrival)
    }

    /// Decides on a handshake, and gives the seat for the WebSocket to keep. A proxy's client is
    /// known, and counted, only now.
    pub fn admit_handshake(
        &self,
        arrival: &AdmittedSocket,
        headers: &HeaderMap,
    ) -> Result<Option<Arc<ConnectionPermit>>, Error> {
        let (client, counted) = if self.is_proxy(arrival.peer) {
            let client = addresses::client(arrival.peer, headers, &self.settings.trusted_proxies);
            if !headers.contains_key(FORWARDED_FOR) {
                self.report.silent_proxy(arrival.peer);
            }
            (client, self.count(client))
        } else if self.is_local_proxy(arrival.peer, headers) {
            let trusted = [&self.settings.trusted_proxies[..], &[arrival.peer.into()]].concat();
            let client = addresses::client(arrival.peer, headers, &trusted);
            (client, self.count(client))
        } else {
            if headers.contains_key(FORWARDED_FOR) {
                self.report.untrusted_proxy(arrival.peer);
            }
            (arrival.peer, arrival.excess.map_or_else(|| Ok(arrival.seat.clone()), Err))
        };
        let seat = counted.map_err(|excess| {
            self.report.over_limit(Source::of(client), excess);
            Error::from(excess)
        })?;
        for origin in headers.get_all(header::ORIGIN) {
            let origin = String::from_utf8_lossy(origin.as_bytes());
            if !origins::allow(&self.settings.allowed_origins, &origin) {
                self.report.foreign_origin(&origin);
                return Err(ErrorCode::Forbidden
                    .because("this `Origin` is not among the server's allowed origins"));
            }
        }
        Ok(seat)
    }

    fn is_proxy(&self, peer: IpAddr) -> bool {
        is_among(&self.settings.trusted_proxies, peer)
    }

    /// Unless it is believed, all its clients share its exemption. It has nothing to gain by lying.
    fn is_local_proxy(&self, peer: IpAddr, headers: &HeaderMap) -> bool {
        peer.is_loopback()
            && is_among(&self.settings.exempt_addresses, peer)
            && headers.contains_key(FORWARDED_FOR)
    }

    fn count(&self, client: IpAddr) -> Result<Option<Arc<ConnectionPermit>>, Excess> {
        if is_among(&self.settings.exempt_addresses, client) {
            return Ok(None);
        }
        let source = Source::of(client);
        let seat = self.connections.take(source).ok_or(Excess::Connections)?;
        self.handshakes.lock().take(source, Instant::now())?;
        Ok(Some(seat.into()))
    }
}
