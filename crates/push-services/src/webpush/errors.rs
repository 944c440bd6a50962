//! What the answers of a Web Push service mean.

use serde_json::Value;

use crate::{Outcome, transport::Answer};

pub fn outcome(answer: &Answer) -> Outcome {
    if answer.is_success() {
        return Outcome::Sent;
    }
    // Only Apple gives a code.
    let body: Value = serde_json::from_slice(&answer.body).unwrap_or_default();
    let code = body["reason"].as_str().unwrap_or_default();
    let (reason, retry_after) = (answer.reason(code), answer.retry_after);
    match (answer.status, code) {
        (404 | 410, _) => Outcome::Gone { reason, since_ms: None },
        // Microsoft throttles with 406, and ntfy answers 507 while a topic has no subscriber.
        (406 | 429 | 507, _) => Outcome::Throttled { reason, retry_after },
        (408, _) | (403, "BadJwtToken") => Outcome::Down { reason, retry_after },
        // Any other 401 or 403 means a subscription for another key, which any user can register.
        (300..500, _) => Outcome::Refused { reason },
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
            (201, "", "sent"),
            (301, "", "refused"),
            (400, "", "refused"),
            (401, "", "refused"),
            (403, "VapidPkHashMismatch", "refused"),
            (403, "BadJwtToken", "down"),
            (404, "", "gone"),
            (406, "", "throttled"),
            (410, "", "gone"),
            (413, "", "refused"),
            (429, "", "throttled"),
            (502, "", "down"),
            (507, "", "throttled"),
        ] {
            let outcome = outcome(&answer(status, &json!({"reason": code})));
            assert_eq!(kind(&outcome), expected, "{status} {code}");
        }
    }
}
