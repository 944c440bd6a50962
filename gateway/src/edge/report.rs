//! Tells the operator whom the edge turns away, without letting a peer fill the log.

use std::net::IpAddr;

use prometheus_client::registry::Registry;

use super::{addresses::Source, limits::Excess};
use crate::{
    metrics::{Labelled, start_at_zero},
    warning::Warning,
};

const ORIGIN_CHARS: usize = 200;

#[derive(Default)]
pub struct Report {
    refusals: Labelled,
    connections: Warning,
    handshakes: Warning,
    origin: Warning,
    untrusted_proxy: Warning,
    silent_proxy: Warning,
}

impl Report {
    pub fn register(&self, registry: &mut Registry) {
        start_at_zero(&self.refusals, "reason", &["connections", "handshakes", "origin"]);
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
