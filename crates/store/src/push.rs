//! Reads of a user's devices, and of the push notifications that wait.

use std::collections::BTreeMap;

use futures_util::future::try_join_all;
use tidings_protocol::{
    UserId,
    admin::{Push, PushService},
    push::PushDevice,
};
use tidings_schema::{
    Dataset,
    access::Access,
    format::decode,
    notification_queue::{NotifierState, push_consumer},
    push::Device,
    tables,
};

use crate::{Result, Store};

impl Store {
    /// The user's devices that no revocation has ended, each also as it is shown.
    pub async fn push_devices(
        &self,
        user: &UserId,
        access: &Access,
    ) -> Result<Vec<(Device, PushDevice)>> {
        let mut devices = self.get(tables::push_devices(user)).await?.unwrap_or_default();
        devices.retain(|device| !device.is_revoked(access));
        let slots = Vec::from_iter(devices.iter().map(|device| tables::push_outcome(device.id)));
        let both = devices.into_iter().zip(self.get_each(slots).await?).map(|(device, last)| {
            let shown = device.to_wire(last.ok().flatten());
            (device, shown)
        });
        Ok(both.collect())
    }

    /// The backlog over all lanes, as their notifiers last stored it.
    pub async fn push_backlog(&self, dataset: &Dataset) -> Result<Push> {
        let (name, mut all, mut services) = (push_consumer(), Push::default(), BTreeMap::new());
        let reads = Vec::from_iter(dataset.lanes.all().map(|lane| self.progress(lane, &name)));
        for progress in try_join_all(reads).await?.into_iter().flatten() {
            let state: NotifierState = decode(&progress.state).unwrap_or_default();
            all.backlog += state.backlog();
            all.dropped += state.dropped;
            for one in state.services {
                let new = PushService { name: one.name.clone(), ..PushService::default() };
                let service = services.entry(one.name.clone()).or_insert(new);
                service.backlog += one.backlog();
                service.failure = service.failure.take().or(one.failure);
            }
        }
        Ok(Push { services: services.into_values().collect(), ..all })
    }
}
