//! How a burst becomes one notification that sounds once. It does no I/O.

use std::time::Duration;

use tidings_schema::push::Shown;

/// While its notification is unread, a device gets an update at most this often.
const UPDATE_INTERVAL_MS: u64 = 3000;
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
pub fn pace(unread: Option<Shown>, is_mention: bool, now_ms: u64) -> Pace {
    // A first mention is news, however recently the device has sounded.
    let Some(shown) = unread.filter(|shown| shown.is_mention || !is_mention) else {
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
        let (token, seq, thread_seq, through, is_cleared) = Default::default();
        let shown = |is_mention| Shown {
            token,
            seq,
            is_mention,
            thread_seq,
            through,
            sent_at: 0,
            sounded_at: 0,
            is_cleared,
        };
        let wait = |ms| Pace::Wait(Duration::from_millis(ms));
        let silently = || Pace::Silently(shown(false));
        assert_eq!(
            [2999, 3000, 29_999, 30_000].map(|now_ms| pace(Some(shown(false)), false, now_ms)),
            [wait(1), silently(), silently(), Pace::WithSound]
        );
        assert_eq!(
            [false, true].map(|was| pace(Some(shown(was)), true, 0)),
            [Pace::WithSound, wait(3000)]
        );
        assert_eq!(pace(None, false, 0), Pace::WithSound);
    }
}
