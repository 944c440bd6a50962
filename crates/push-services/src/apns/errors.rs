//! What the answers of APNs mean.

use serde::Deserialize;

use crate::{Outcome, transport::Answer};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Rejection {
    reason: String,
    timestamp: Option<u64>,
}

fn rejection(answer: &Answer) -> Rejection {
    serde_json::from_slice(&answer.body).unwrap_or_default()
}

pub fn is_token_expired(answer: &Answer) -> bool {
    answer.status == 403 && rejection(answer).reason == "ExpiredProviderToken"
}

pub fn outcome(answer: &Answer) -> Outcome {
    if answer.is_success() {
        return Outcome::Sent;
    }
    let Rejection { reason: code, timestamp } = rejection(answer);
    let (reason, retry_after) = (answer.reason(&code), answer.retry_after);
    match (answer.status, code.as_str()) {
        (410, _) => Outcome::Gone { reason, since_ms: timestamp },
        // These are about the connection or the settings, and so hold for every device.
        (400, "IdleTimeout" | "BadTopic" | "TopicDisallowed")
        | (429, "TooManyProviderTokenUpdates") => Outcome::Down { reason, retry_after },
        (429, _) => Outcome::Throttled { reason, retry_after },
        (300..=400 | 413 | 414, _) => Outcome::Refused { reason },
        _ => Outcome::Down { reason, retry_after },
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::examples::{answer, kind};

    #[test]
    fn each_answer_has_its_outcome() {
        for (status, code, expected) in [
            (200, "", "sent"),
            (307, "", "refused"),
            (400, "BadDeviceToken", "refused"),
            (400, "DeviceTokenNotForTopic", "refused"),
            (400, "TopicDisallowed", "down"),
            (400, "IdleTimeout", "down"),
            (403, "InvalidProviderToken", "down"),
            (403, "ExpiredProviderToken", "down"),
            (404, "BadPath", "down"),
            (410, "ExpiredToken", "gone"),
            (413, "PayloadTooLarge", "refused"),
            (429, "TooManyRequests", "throttled"),
            (429, "TooManyProviderTokenUpdates", "down"),
            (500, "InternalServerError", "down"),
            (503, "Shutdown", "down"),
        ] {
            let outcome = outcome(&answer(status, &json!({"reason": code})));
            assert_eq!(kind(&outcome), expected, "{status} {code}");
        }
    }

    #[test]
    fn a_dead_token_has_the_time_of_its_death() {
        assert_eq!(
            outcome(&answer(410, &json!({"reason": "Unregistered", "timestamp": 1234}))),
            Outcome::Gone { reason: "status 410 Unregistered".into(), since_ms: Some(1234) }
        );
    }

    #[test]
    fn a_reason_repeats_nothing_but_a_code() {
        for text in ["Bad\u{1b}[2J", "no such token", "0a1b2c3d", &"A".repeat(41)] {
            let outcome = outcome(&answer(400, &json!({"reason": text})));
            assert_eq!(outcome, Outcome::refused("status 400"));
        }
    }
}
