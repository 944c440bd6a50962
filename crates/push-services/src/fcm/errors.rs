//! What the answers of FCM mean.

use std::time::Duration;

use serde_json::Value;

use crate::{Outcome, transport::Answer};

/// Google asks for this wait after a 429 that names none.
const QUOTA_WAIT: Duration = Duration::from_secs(60);

pub fn outcome(answer: &Answer) -> Outcome {
    if answer.is_success() {
        return Outcome::Sent;
    }
    let body: Value = serde_json::from_slice(&answer.body).unwrap_or_default();
    let error = &body["error"];
    let detail = |name: &str| error["details"].as_array()?.iter().find_map(|it| it[name].as_str());
    let fcm_code = detail("errorCode");
    let code = fcm_code.or(detail("reason")).or(error["status"].as_str()).unwrap_or_default();
    let (reason, retry_after) = (answer.reason(code), answer.retry_after);
    match (answer.status, code) {
        // A 404 without this code means a wrong project or URL, which must not cost every token.
        (_, "UNREGISTERED") => Outcome::Gone { reason, since_ms: None },
        // The second means that Firebase lacks an APNs key, which leaves Android unharmed.
        (_, "SENDER_ID_MISMATCH" | "THIRD_PARTY_AUTH_ERROR") | (300..=400 | 413, _) => {
            Outcome::Refused { reason }
        }
        (429, _) => {
            let retry_after = retry_after.or(Some(QUOTA_WAIT));
            // One code stands for both quotas. In doubt it is the device's, so that one busy
            // device cannot pause everybody's notifications.
            let is_of_project = fcm_code.is_none()
                || detail("reason") == Some("RATE_LIMIT_EXCEEDED")
                || error["message"].as_str().is_some_and(|text| text.contains("quota metric"));
            match is_of_project {
                true => Outcome::Down { reason, retry_after },
                false => Outcome::Throttled { reason, retry_after },
            }
        }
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
        let fcm = |code: &str| json!([{"fieldViolations": []}, {"errorCode": code}]);
        let project_quota =
            json!([{"errorCode": "QUOTA_EXCEEDED"}, {"reason": "RATE_LIMIT_EXCEEDED"}]);
        for (status, details, expected) in [
            (200, json!(null), "sent"),
            (302, json!(null), "refused"),
            (400, fcm("INVALID_ARGUMENT"), "refused"),
            (401, fcm("THIRD_PARTY_AUTH_ERROR"), "refused"),
            (401, json!([{"reason": "ACCESS_TOKEN_EXPIRED"}]), "down"),
            (403, fcm("SENDER_ID_MISMATCH"), "refused"),
            (403, json!([{"reason": "SERVICE_DISABLED"}]), "down"),
            (404, fcm("UNREGISTERED"), "gone"),
            (404, json!("anything else"), "down"),
            (429, fcm("QUOTA_EXCEEDED"), "throttled"),
            (429, project_quota, "down"),
            (429, json!(null), "down"),
            (500, fcm("INTERNAL"), "down"),
            (503, fcm("UNAVAILABLE"), "down"),
        ] {
            let outcome = outcome(&answer(status, &json!({"error": {"details": details}})));
            assert_eq!(kind(&outcome), expected, "{status} {details}");
        }
    }

    #[test]
    fn a_quota_means_a_minute_unless_the_answer_says_otherwise() {
        let body = json!({"error": {"status": "RESOURCE_EXHAUSTED", "message": "free text"}});
        for (given, expected) in [(None, 60), (Some(Duration::from_secs(5)), 5)] {
            let reason = "status 429 RESOURCE_EXHAUSTED".into();
            assert_eq!(
                outcome(&Answer { retry_after: given, ..answer(429, &body) }),
                Outcome::Down { reason, retry_after: Some(Duration::from_secs(expected)) }
            );
        }
    }
}
