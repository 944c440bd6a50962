//! The requests about a user's devices: `push.register`, `push.list` and the operator's test.

use futures_util::{future::try_join_all, try_join};
use tidings_delivery::command::Actor;
use tidings_delivery::features::push::{CreateWebPushKey, RegisterDevice};
use tidings_protocol::{
    Error, ErrorCode, UserId,
    admin::PushTest,
    answer::PushDevices,
    push::{Notification, NotificationType, PushDevice, PushResult},
    request::PushRegister,
};
use tidings_push_services::Vapid;
use tidings_queries::{people::user_access, unavailable};
use tidings_schema::{
    access::Access,
    notification_queue::Priority,
    push::{Device, LastOutcome},
    tables,
};

use crate::sender::Push;

impl Push {
    /// Checks the request, and returns its command. The caller's token must be valid under `access`.
    pub async fn registration(
        &self,
        user: &UserId,
        access: &Access,
        request: PushRegister,
    ) -> Result<RegisterDevice, Error> {
        let address = self.settings.services.address(&request)?;
        self.begin_use().await?;
        let device = Device::new(user, request.device, address, access, self.now_ms());
        Ok(RegisterDevice { user: user.clone(), device: Box::new(device) })
    }

    pub async fn list(&self, user: &UserId) -> Result<PushDevices, Error> {
        let (devices, vapid) = try_join!(self.devices(user), self.begin_use())?;
        Ok(PushDevices { devices, vapid_key: vapid.public_key() })
    }

    pub async fn devices(&self, user: &UserId) -> Result<Vec<PushDevice>, Error> {
        Ok(self.stored_devices(user).await?.into_iter().map(|(_, shown)| shown).collect())
    }

    async fn stored_devices(&self, user: &UserId) -> Result<Vec<(Device, PushDevice)>, Error> {
        let (store, dataset) = (&self.queries.store, &self.queries.dataset);
        let access = user_access(store, dataset, user).await?;
        store.push_devices(user, &access).await.map_err(unavailable)
    }

    /// Generates the key if there is none yet, which also wakes the notifiers.
    async fn begin_use(&self) -> Result<&Vapid, Error> {
        if let Some(vapid) = self.vapid().await.map_err(unavailable)? {
            return Ok(vapid);
        }
        let no_key = || ErrorCode::Unavailable.because("the key of Web Push could not be made");
        let key = Vapid::generate().map_err(|_| no_key())?;
        self.lanes.commit_one(&Actor::SYSTEM, CreateWebPushKey(key)).await?;
        self.vapid().await.map_err(unavailable)?.ok_or_else(no_key)
    }

    /// Calls each device's service once, whatever the user's settings.
    pub async fn test(&self, user: &UserId) -> Result<PushTest, Error> {
        let (store, devices) = (&self.queries.store, self.stored_devices(user).await?);
        let badge = self.queries.totals(user).await.map_err(unavailable)?.unread;
        let notification = &Notification::blank(NotificationType::Test, badge);
        let tests = devices.into_iter().map(|(device, _)| async move {
            let (_, last) =
                self.send((user, &device), (notification, None), Priority::Personal).await?;
            if last.result != PushResult::Gone {
                let row = tables::push_outcome(device.id).put(&last);
                store.write(&[row.expiring(Some(last.at + LastOutcome::KEPT_MS))], last.at).await?;
            }
            Ok(device.to_wire(Some(last)))
        });
        Ok(PushTest { devices: try_join_all(tests).await.map_err(unavailable)? })
    }
}
