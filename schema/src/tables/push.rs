//! Where devices, their notifications and the queues of notifications are stored.

use tidings_protocol::{ConversationId, UserId};

use crate::{
    catalog::Table,
    notification_queue::Job,
    push::{Device, DeviceId, Devices, LastOutcome, Shown, WebPushKey, user_digest},
    row::{Partition, Row, Slot},
};

/// Present once any client has asked about push. Until then no message needs to be looked at.
pub fn web_push_key() -> Slot<WebPushKey> {
    Partition::new(Table::PushKeys, 0, 0).at(())
}

pub fn push_devices(user: &UserId) -> Slot<Devices> {
    Partition::new(Table::PushDevices, user.clone(), 0).at(())
}

/// By a token's digest, the user who registered it last. By a user's digest, that user.
pub fn push_owner(digest: [u8; 16]) -> Slot<UserId> {
    Partition::new(Table::PushOwners, digest, 0).at(())
}

pub fn push_outcome(device: DeviceId) -> Slot<LastOutcome> {
    Partition::new(Table::PushOutcomes, device, 0).at(())
}

/// The badge that the device was sent last.
pub fn push_badge(device: DeviceId) -> Slot<u64> {
    Partition::new(Table::PushBadges, device, 0).at(())
}

pub fn shown_notifications(conversation: ConversationId) -> Partition<DeviceId, Shown> {
    Partition::new(Table::PushShown, conversation, 0)
}

pub fn notification_page(queue: u64, page: u64) -> Slot<Vec<Job>> {
    let key = (u128::from(queue) << 64 | u128::from(page)).to_be_bytes();
    Partition::new(Table::NotificationPages, key, 0).at(())
}

/// The writes that make these the user's devices.
pub fn rows_of_devices(user: &UserId, devices: &Devices) -> [Row; 2] {
    let has_any = !devices.is_empty();
    [
        push_devices(user).put_or_delete(has_any.then_some(devices)),
        push_owner(user_digest(user)).put_or_delete(has_any.then_some(user)),
    ]
}

pub fn deleted_with_device(Device { id, address, .. }: &Device) -> [Row; 3] {
    [push_owner(address.digest()).delete(), push_outcome(*id).delete(), push_badge(*id).delete()]
}
