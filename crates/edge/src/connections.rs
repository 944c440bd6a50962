//! The limit on how many sockets one address holds.

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::Arc,
};

use parking_lot::Mutex;

use crate::addresses::AddressKey;

type OpenCounts = Arc<Mutex<HashMap<AddressKey, u32>>>;

/// Counts the open sockets of each address. An address without a socket has no entry, so the
/// listener's limit on sockets bounds the table.
pub struct ConnectionLimiter {
    per_address: u32,
    open: OpenCounts,
}

/// Counts as one socket of its address until it is dropped.
pub struct ConnectionPermit {
    address: AddressKey,
    open: OpenCounts,
}

impl ConnectionLimiter {
    pub fn new(per_address: u32) -> Self {
        Self { per_address, open: OpenCounts::default() }
    }

    pub fn try_acquire(&self, address: AddressKey) -> Option<ConnectionPermit> {
        let mut open = self.open.lock();
        let count = open.entry(address).or_default();
        (*count < self.per_address).then(|| {
            *count += 1;
            ConnectionPermit { address, open: self.open.clone() }
        })
    }
}

impl Drop for ConnectionPermit {
    fn drop(&mut self) {
        if let Entry::Occupied(mut count) = self.open.lock().entry(self.address) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    fn address(number: u32) -> AddressKey {
        AddressKey::of(Ipv4Addr::from_bits(number).into())
    }

    #[test]
    fn a_dropped_permit_is_returned_and_an_address_without_one_is_forgotten() {
        let limiter = ConnectionLimiter::new(2);
        let mut held = [1, 1, 1, 2].map(|number| limiter.try_acquire(address(number)));
        assert_eq!(held.each_ref().map(Option::is_some), [true, true, false, true]);
        held[0] = None;
        assert!(limiter.try_acquire(address(1)).is_some());
        drop(held);
        assert!(limiter.open.lock().is_empty());
    }
}
