//! Starts the gateway's parts and connects them to each other.

use std::{sync::Arc, time::Duration};

use prometheus_client::registry::Registry;
use tidings_api::{Api, SignerClock};
use tidings_auth::Tokens;
use tidings_bus::{Bus, CommitNotification, messages::occupancy::GetArrivals};
use tidings_idgen::Clock;
use tidings_queries::{ChannelCache, NodePosition, ProfileReader};
use tidings_schema::{Checkpoint, Dataset};
use tidings_store::Store;
use tokio::time::timeout;

use crate::{
    acks::Acks,
    catch_up::EventReader,
    connection::{self, Services, Settings},
    connections::Connections,
    enforcer::AccessEnforcer,
    http::ClientListener,
    hub::Hub,
    login::Logins,
    metrics::Metrics,
    occupancy::Occupancies,
    presence::Presences,
    profiles::ProfileWatches,
    resume::Resumer,
    socket::Stream,
};

/// How long a shutdown waits for acknowledgements and last-seen times to be stored.
const LAST_WRITES_TIMEOUT: Duration = Duration::from_secs(2);

/// What a [`Gateway`] is built from.
pub struct Parts {
    pub bus: Bus,
    pub store: Store,
    pub dataset: Arc<Dataset>,
    pub clock: Clock,
    pub api: Arc<Api>,
    pub tokens: Arc<Tokens>,
    pub signer_clock: Arc<SignerClock>,
    pub position: Arc<NodePosition>,
    pub channels: Arc<ChannelCache>,
    pub presences: Arc<Presences>,
    pub occupancies: Occupancies,
    pub profiles: ProfileReader,
}

pub struct Gateway {
    services: Arc<Services>,
    enforcer: Arc<AccessEnforcer>,
    channels: Arc<ChannelCache>,
}

impl Gateway {
    /// The caller must pass every commit after `checkpoints` to [`Gateway::on_commit`].
    pub fn start(
        parts: Parts,
        settings: Settings,
        checkpoints: &[Checkpoint],
        registry: &mut Registry,
    ) -> Self {
        let Parts {
            bus,
            store,
            dataset,
            clock,
            api,
            tokens,
            signer_clock,
            position,
            channels,
            presences,
            occupancies,
            profiles,
        } = parts;
        let hub = Arc::new(Hub::new(dataset.clone(), position.clone(), checkpoints, registry));
        let (typing_hub, mut typing) = (hub.clone(), bus.subscribe());
        tokio::spawn(async move {
            while let Some(typing) = typing.recv().await {
                typing_hub.show_typing(&typing);
            }
        });
        let (signal_hub, mut signals) = (hub.clone(), bus.subscribe());
        tokio::spawn(async move {
            while let Some(signal) = signals.recv().await {
                signal_hub.show_signal(&signal);
            }
        });
        let enforcer = AccessEnforcer::start(
            hub.clone(),
            presences.clone(),
            store.clone(),
            dataset.clone(),
            clock,
        );
        let (arrivals_hub, mut requests) = (hub.clone(), bus.serve_node::<GetArrivals>());
        tokio::spawn(async move {
            while let Some((request, responder)) = requests.next().await {
                responder.reply(arrivals_hub.arrivals(&request));
            }
        });
        let acks = Acks::start(store.clone(), dataset.clone(), clock);
        let events = EventReader::new(
            hub.clone(),
            store.clone(),
            dataset.clone(),
            channels.clone(),
            clock,
            registry,
        );
        let services = Services {
            logins: Logins { tokens, signer_clock, store, dataset: dataset.clone(), clock },
            resumer: Resumer { acks: acks.clone(), position, dataset },
            connections: Arc::new(Connections::new(
                hub.clone(),
                settings.max_connections,
                registry,
            )),
            events: Arc::new(events),
            metrics: Metrics::register(registry),
            profiles: ProfileWatches::start(hub.clone(), presences.clone(), profiles),
            occupancies,
            api,
            bus,
            hub,
            acks,
            presences,
            clock,
            settings,
        };
        Self { services: Arc::new(services), enforcer, channels }
    }

    pub fn on_commit(&self, commit: &CommitNotification) {
        // The hub goes last. It advances the node's position, which tells readers that the cache
        // is current, and a banned user's connection must be closed before it gets more events.
        self.enforcer.on_commit(commit);
        self.channels.on_commit(commit);
        self.services.occupancies.on_commit(commit);
        self.services.profiles.on_commit(commit);
        self.services.hub.publish(commit);
    }

    pub fn connections(&self) -> Arc<Connections> {
        self.services.connections.clone()
    }

    pub fn acks(&self) -> Arc<Acks> {
        self.services.acks.clone()
    }

    pub fn event_reader(&self) -> Arc<EventReader> {
        self.services.events.clone()
    }

    /// Serves the client listener. `problems` lists what keeps the node from being ready.
    pub fn serve_clients<P>(
        &self,
        listener: ClientListener,
        problems: P,
    ) -> impl Future<Output = ()> + use<P>
    where
        P: Fn() -> Vec<String> + Clone + Send + Sync + 'static,
    {
        listener.serve(self.services.clone(), problems)
    }

    /// Serves one WebSocket whose handshake is done.
    pub fn serve_socket(&self, stream: Box<dyn Stream>) -> impl Future<Output = ()> + use<> {
        connection::run(self.services.clone(), stream)
    }

    /// Closes every connection within `time`, then stores their acknowledgements and last-seen times.
    pub async fn shut_down(&self, time: Duration) {
        let Services { connections, acks, presences, .. } = &*self.services;
        connections.shut_down(time).await;
        let last_writes = async { tokio::join!(acks.flush(), presences.flush()) };
        drop(timeout(LAST_WRITES_TIMEOUT, last_writes).await);
    }
}
