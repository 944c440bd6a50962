//! Where devices, their notifications and the queues of notifications are stored.

use tidings_protocol::{ConversationId, UserId};

use crate::{
    catalog::Table,
    notification_queue::Job,
    push::{DeviceId, Devices, LastOutcome, Shown, WebPushKey},
    row::{Partition, Slot},
};

/// Present once any client has asked about push. Until then no message needs to be looked at.
pub fn web_push_key() -> Slot<WebPushKey> {
    Partition::new(Table::PushKeys, 0, 0).at(())
}

pub fn push_devices(user: &UserId) -> Slot<Devices> {
    Partition::new(Table::PushDevices, user.clone(), 0).at(())
}

/// The user who registered the token last.
pub fn push_token_owner(token_digest: [u8; 16]) -> Slot<UserId> {
    Partition::new(Table::PushTokens, token_digest, 0).at(())
}

pub fn push_outcome(device: DeviceId) -> Slot<LastOutcome> {
    Partition::new(Table::PushOutcomes, device, 0).at(())
}

pub fn shown_notifications(conversation: ConversationId) -> Partition<DeviceId, Shown> {
    Partition::new(Table::PushShown, conversation, 0)
}

pub fn notification_page(queue: u64, page: u64) -> Slot<Vec<Job>> {
    let key = (u128::from(queue) << 64 | u128::from(page)).to_be_bytes();
    Partition::new(Table::NotificationPages, key, 0).at(())
}
