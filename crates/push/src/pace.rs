//! How a burst becomes one notification that sounds once. It does no I/O.

use std::time::Duration;

use tidings_schema::push::Shown;

/// While its notification is unread, a device gets an update at most this often.
pub const UPDATE_INTERVAL_MS: u64 = 3000;
/// For this long after a sound, an update makes none.
const SOUND_INTERVAL_MS: u64 = 30_000;

#[derive(Debug, PartialEq)]
pub enum Pace {
    Wait(Duration),
    /// In place of this notification.
    Silently(Shown),
    WithSound,
}

/// `unread` is the conversation's notification on the device, if the user has yet to read its message.
pub fn pace(unread: Option<Shown>, is_first_mention: bool, now_ms: u64) -> Pace {
    // A first mention is news, however recently the device has sounded.
    let Some(shown) = unread.filter(|_| !is_first_mention) else {
        return Pace::WithSound;
    };
    match UPDATE_INTERVAL_MS.saturating_sub(now_ms.abs_diff(shown.sent_at)) {
        0 if now_ms.abs_diff(shown.sounded_at) < SOUND_INTERVAL_MS => Pace::Silently(shown),
        0 => Pace::WithSound,
        wait_ms => Pace::Wait(Duration::from_millis(wait_ms)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_update_waits_and_is_silent_unless_it_is_a_first_mention() {
        let shown = Shown::default;
        let wait = |ms| Pace::Wait(Duration::from_millis(ms));
        let silently = || Pace::Silently(shown());
        assert_eq!(
            [2999, 3000, 29_999, 30_000].map(|now_ms| pace(Some(shown()), false, now_ms)),
            [wait(1), silently(), silently(), Pace::WithSound]
        );
        assert_eq!(pace(Some(shown()), true, 0), Pace::WithSound);
        assert_eq!(pace(None, false, 0), Pace::WithSound);
    }
}
