//! Tells the operator whom the edge turns away, without letting a peer fill the log.

use std::net::IpAddr;

use prometheus_client::{
    metrics::{counter::Counter, family::Family},
    registry::Registry,
};

use super::{addresses::Source, limits::Excess};
use crate::log_throttle::LogThrottle;

const ORIGIN_CHARS: usize = 200;

#[derive(Default)]
pub struct Report {
    refusals: Family<[(&'static str, &'static str); 1], Counter>,
    connections: LogThrottle,
    handshakes: LogThrottle,
    origin: LogThrottle,
    untrusted_proxy: LogThrottle,
    silent_proxy: LogThrottle,
}

impl Report {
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

    pub fn over_limit(&self, source: Source, excess: Excess) {
        let (reason, flag, warning) = match excess {
            Excess::Connections => ("connections", "--connections-per-address", &self.connections),
            Excess::Handshakes(_) => ("handshakes", "--handshake-rate", &self.handshakes),
        };
        self.count(reason);
        if warning.is_due() {
            tracing::warn!(
                "refusing {source}, which is over {flag}. If it is your proxy, it must send \
                 X-Forwarded-For and be in --trusted-proxies, or else be in --exempt-addresses"
            );
        }
    }

    pub fn foreign_origin(&self, origin: &str) {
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

    pub fn silent_proxy(&self, peer: IpAddr) {
        if self.silent_proxy.is_due() {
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
