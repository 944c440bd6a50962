//! The devices that get push notifications, and the key of Web Push.
//!
//! One lane decides all of these, so that a token passes from one user to the next in one commit.

use serde::{Deserialize, Serialize};
use tidings_protocol::{
    Action, Error, Name, UserId, limits::PUSH_DEVICES, request::PushUnregister,
};
use tidings_schema::{
    Lanes,
    push::{Device, DeviceId, Devices, WebPushKey},
    row::Key,
    tables,
};
use tidings_store::Headroom;

use crate::{
    actor::Actor,
    draft::Draft,
    loader::Loader,
    outcome::Outcome,
    records::Read,
    rule::{Decision, Requester, Rule, StoredRequest},
};

const LANE: u16 = 0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RegisterDevice {
    pub user: UserId,
    pub device: Box<Device>,
}

impl Rule for RegisterDevice {
    /// The user's devices, the token's owner, and that owner's devices.
    type Reads = (Read<Devices>, Read<UserId>, Option<(UserId, Read<Devices>)>);

    fn lane(&self, _: Lanes) -> u16 {
        LANE
    }

    fn first_read(&self) -> Option<Key> {
        Some(tables::push_owner(self.device.address.digest()).key)
    }

    fn reads(&self, loader: &mut Loader, _: &Actor) -> Self::Reads {
        let owner = loader.read(tables::push_owner(self.device.address.digest()));
        let theirs =
            loader.peek(owner).map(|user| (user.clone(), loader.read(tables::push_devices(&user))));
        (loader.read(tables::push_devices(&self.user)), owner, theirs)
    }

    fn decide(&self, (own, owner, theirs): Self::Reads, draft: &mut Draft, _: &Actor) -> Decision {
        let (Self { user, device }, token) = (self, self.device.address.digest());
        let mut devices = draft.get(own)?.unwrap_or_default();
        if let Some(owner) = draft.get(owner)?.filter(|owner| owner != user) {
            let Some((_, theirs)) = theirs.filter(|(loaded, _)| *loaded == owner) else {
                return Err(draft.postpone());
            };
            let mut theirs = draft.get(theirs)?.unwrap_or_default();
            remove(draft, &mut theirs, |other| other.address.digest() == token);
            store(draft, &owner, &theirs);
        }
        // Registering the same token again keeps its last outcome.
        devices.retain(|other| other.id != device.id);
        remove(draft, &mut devices, |other| {
            other.name == device.name || other.revoked_before < device.revoked_before
        });
        if let Some(oldest) = devices.first().filter(|_| devices.len() >= PUSH_DEVICES) {
            let oldest = oldest.id;
            remove(draft, &mut devices, |other| other.id == oldest);
        }
        devices.push(Device::clone(device));
        store(draft, user, &devices);
        draft.put(tables::push_owner(token), user);
        Ok(Outcome::Done)
    }

    fn weight(&self) -> usize {
        self.device.address.token().len()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UnregisterDevices {
    pub user: UserId,
    pub which: Which,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Which {
    Named(Name),
    /// It is kept if it was registered after this time, since its token may be alive again.
    Dead {
        id: DeviceId,
        since_ms: u64,
    },
    All,
}

impl StoredRequest for PushUnregister {
    const ACTION: Action = Action::Update;
    type Command = UnregisterDevices;

    fn plan(self, requester: &Requester) -> Result<Self::Command, Error> {
        let user = requester.actor.person()?.clone();
        Ok(UnregisterDevices { user, which: Which::Named(self.device) })
    }
}

impl Rule for UnregisterDevices {
    type Reads = Read<Devices>;

    fn lane(&self, _: Lanes) -> u16 {
        LANE
    }

    fn reads(&self, loader: &mut Loader, _: &Actor) -> Self::Reads {
        loader.read(tables::push_devices(&self.user))
    }

    fn decide(&self, devices: Self::Reads, draft: &mut Draft, _: &Actor) -> Decision {
        let mut devices = draft.get(devices)?.unwrap_or_default();
        let count = devices.len();
        remove(draft, &mut devices, |device| match &self.which {
            Which::Named(name) => device.name == *name,
            Which::Dead { id, since_ms } => device.id == *id && device.registered_at <= *since_ms,
            Which::All => true,
        });
        if devices.len() < count {
            store(draft, &self.user, &devices);
        }
        Ok(Outcome::Done)
    }

    fn least_headroom(&self, _: &Actor) -> Headroom {
        Headroom::Reserve
    }
}

/// Stores the key, unless there is one already.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CreateWebPushKey(pub WebPushKey);

impl Rule for CreateWebPushKey {
    type Reads = Read<WebPushKey>;

    fn lane(&self, _: Lanes) -> u16 {
        LANE
    }

    fn reads(&self, loader: &mut Loader, _: &Actor) -> Self::Reads {
        loader.read(tables::web_push_key())
    }

    fn decide(&self, key: Self::Reads, draft: &mut Draft, _: &Actor) -> Decision {
        if draft.get(key)?.is_none() {
            draft.put(tables::web_push_key(), &self.0);
        }
        Ok(Outcome::Done)
    }

    fn is_idempotent(&self) -> bool {
        true
    }
}

/// Takes devices off the list, and deletes the rows that go with them.
fn remove(draft: &mut Draft, devices: &mut Devices, is_removed: impl Fn(&Device) -> bool) {
    for device in devices.extract_if(.., |device| is_removed(device)) {
        tables::deleted_with_device(&device).into_iter().for_each(|row| draft.write(row));
    }
}

fn store(draft: &mut Draft, user: &UserId, devices: &Devices) {
    tables::rows_of_devices(user, devices).into_iter().for_each(|row| draft.write(row));
}
