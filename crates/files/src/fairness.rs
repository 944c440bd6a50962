//! Keeps one user's uploads from crowding out the others'.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use tidings_bus::messages::limiter::{Limiter, Take};
use tidings_protocol::{Action, UserId};
use tokio::{sync::OwnedMutexGuard, time::sleep};

/// A user has one file at a time in the queue for the child processes. A small file can take
/// seconds to decode, so the quota of bytes alone would let one user fill that queue for an hour.
#[derive(Default)]
pub struct Turns(Mutex<HashMap<UserId, Weak<tokio::sync::Mutex<()>>>>);

impl Turns {
    pub async fn wait(&self, user: &UserId) -> OwnedMutexGuard<()> {
        let own = {
            let mut users = self.0.lock();
            // Forgetting idle users only when the map is full keeps the cost of each call constant.
            if users.len() == users.capacity() {
                users.retain(|_, own| own.strong_count() > 0);
            }
            let own = users.get(user).and_then(Weak::upgrade).unwrap_or_default();
            users.insert(user.clone(), Arc::downgrade(&own));
            own
        };
        own.lock_owned().await
    }
}

/// Each request that writes costs an fsync and a commit, however few its bytes. It waits for its
/// quota instead of being refused, because tus clients give up at a 429.
pub async fn pace(limiter: &dyn Limiter, user: &UserId) {
    loop {
        let grant = limiter.take(Take::requests(user, Action::Append, 1)).await;
        if grant.count > 0 {
            return;
        }
        sleep(grant.retry_after).await;
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn a_user_waits_only_for_their_own_file() {
        let (turns, user) = (Turns::default(), |number: usize| number.to_string().parse().unwrap());
        let first = turns.wait(&user(0)).now_or_never().unwrap();
        assert!((1..1000).all(|other| turns.wait(&user(other)).now_or_never().is_some()));
        assert!(turns.wait(&user(0)).now_or_never().is_none() && turns.0.lock().len() < 10);
        drop(first);
        assert!(turns.wait(&user(0)).now_or_never().is_some());
    }
}
