//! What all connections share. Each holds one pointer to it, which keeps an idle connection small.

use std::{sync::Arc, time::Duration};

use tidings_api::Api;
use tidings_bus::Bus;
use tidings_idgen::Clock;

use crate::{
    acks::Acks, catch_up::EventReader, connections::Connections, hub::Hub, login::Logins,
    metrics::Metrics, occupancy::Occupancies, presence::Presences, profiles::ProfileWatches,
    resume::Resumer,
};

pub struct Settings {
    pub hello_timeout: Duration,
    pub heartbeat: Duration,
    pub idle_timeout: Duration,
    pub max_connections: usize,
    /// Counts the connections, and also the sockets that are in their handshake or being refused.
    pub max_sockets: usize,
}

pub struct Services {
    pub api: Arc<Api>,
    pub bus: Bus,
    pub logins: Logins,
    pub connections: Arc<Connections>,
    pub resumer: Resumer,
    pub events: Arc<EventReader>,
    pub hub: Arc<Hub>,
    pub acks: Arc<Acks>,
    pub presences: Arc<Presences>,
    pub occupancies: Occupancies,
    pub profiles: Arc<ProfileWatches>,
    pub clock: Clock,
    pub metrics: Metrics,
    pub settings: Settings,
}
