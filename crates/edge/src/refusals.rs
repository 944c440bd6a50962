//! Why the edge refuses a client, and the metric and log lines that tell the operator.

use std::{net::IpAddr, time::Duration};

use prometheus_client::{
    metrics::{counter::Counter, family::Family},
    registry::Registry,
};
use tidings_protocol::Error;

use crate::{addresses::AddressKey, log_throttle::LogThrottle};

/// A longer `Origin` is cut short in the log.
const ORIGIN_CHARS: usize = 200;
/// The wait that an address with too many connections is told. It is a guess, since nobody knows
/// when one of them will close.
const RETRY_WHEN_FULL: Duration = Duration::from_secs(5);

/// The limit that an address is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LimitExceeded {
    Connections,
    /// Holds the time until the next handshake is allowed.
    Handshakes(Duration),
}

impl From<LimitExceeded> for Error {
    fn from(exceeded: LimitExceeded) -> Self {
        let (message, wait) = match exceeded {
            LimitExceeded::Connections => {
                ("this address has too many connections", RETRY_WHEN_FULL)
            }
            LimitExceeded::Handshakes(wait) => ("this address connects too often", wait),
        };
        Self { message: message.into(), ..Self::rate_limited(wait) }
    }
}

/// Counts every refusal. Each kind of warning is throttled, so that a peer cannot fill the log.
#[derive(Default)]
pub struct RefusalLog {
    refusals: Family<[(&'static str, &'static str); 1], Counter>,
    connections: LogThrottle,
    handshakes: LogThrottle,
    origin: LogThrottle,
    untrusted_proxy: LogThrottle,
    proxy_without_header: LogThrottle,
}

impl RefusalLog {
    pub fn register(&self, registry: &mut Registry) {
        // Each series is exported from the start, at zero.
        for reason in ["connections", "handshakes", "origin"] {
            drop(self.refusals.get_or_create(&[("reason", reason)]));
        }
        registry.register(
            "edge_refusals",
            "Clients turned away for their address's connections or handshakes, or for their origin",
            self.refusals.clone(),
        );
    }

    pub fn over_limit(&self, address: AddressKey, exceeded: LimitExceeded) {
        let (reason, flag, warning) = match exceeded {
            LimitExceeded::Connections => {
                ("connections", "--connections-per-address", &self.connections)
            }
            LimitExceeded::Handshakes(_) => ("handshakes", "--handshake-rate", &self.handshakes),
        };
        self.count(reason);
        if warning.is_due() {
            tracing::warn!(
                "refusing {address}, which is over {flag}. If it is your proxy, it must send \
                 X-Forwarded-For and be in --trusted-proxies, or else be in --exempt-addresses"
            );
        }
    }

    pub fn forbidden_origin(&self, origin: &str) {
        self.count("origin");
        if self.origin.is_due() {
            let origin: String = origin.chars().take(ORIGIN_CHARS).collect();
            tracing::warn!("refusing a page from {origin:?}, which is not in --allowed-origins");
        }
    }

    pub fn untrusted_proxy(&self, peer: IpAddr) {
        if self.untrusted_proxy.is_due() {
            tracing::warn!(
                "ignoring X-Forwarded-For from {peer}. If that is your proxy, add it to \
                 --trusted-proxies, or all its clients count as that one address"
            );
        }
    }

    pub fn proxy_without_header(&self, peer: IpAddr) {
        if self.proxy_without_header.is_due() {
            tracing::warn!(
                "{peer} is in --trusted-proxies but sent no X-Forwarded-For, so all its clients \
                 count as that one address"
            );
        }
    }

    fn count(&self, reason: &'static str) {
        self.refusals.get_or_create(&[("reason", reason)]).inc();
    }
}
