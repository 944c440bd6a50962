//! The log's line for each change by an operator or the backend, and each bulk read.

use std::net::IpAddr;

use tidings_protocol::{
    Error, ErrorCode,
    backend::{HttpCall, SystemRequest},
};

/// Logged at any `--log-level`.
pub const AUDIT: &str = "tidings::audit";

#[derive(Clone)]
pub struct Caller {
    pub address: IpAddr,
    /// Which of the API keys, counted from one.
    pub key: usize,
    /// As the caller names itself.
    pub operator: Option<String>,
}

pub struct Deed {
    pub action: String,
    pub subject: Option<String>,
    pub detail: Option<String>,
}

impl Deed {
    pub fn new(action: &str, subject: Option<String>, detail: Option<String>) -> Self {
        Self { action: action.into(), subject, detail }
    }

    pub fn of_call(r#type: &str, call: &HttpCall) -> Option<Self> {
        let HttpCall::System(request) = call else { return None };
        let (subject, detail) = match request {
            SystemRequest::UserKick(one) => (Some(one.user.to_string()), None),
            SystemRequest::UserBan(one) => {
                (Some(one.user.to_string()), one.until.map(|until| format!("until {until}")))
            }
            SystemRequest::UserUnban(one) => (Some(one.user.to_string()), None),
            SystemRequest::UserRevoke(one) => (Some(one.user.to_string()), None),
            SystemRequest::UserExport(one) if one.page_token.is_none() => {
                (Some(one.user.to_string()), None)
            }
            // A log would keep the name.
            SystemRequest::UserErase(_) => (None, None),
            SystemRequest::ConversationFreeze(one) => (
                Some(one.conversation.to_string()),
                (one.frozen == Some(false)).then(|| "opened again".into()),
            ),
            SystemRequest::ConversationDelete(one) => (Some(one.conversation.to_string()), None),
            SystemRequest::UserExport(_)
            | SystemRequest::UserGet(_)
            | SystemRequest::PresenceGet(_)
            | SystemRequest::UnreadGet(_) => return None,
        };
        Some(Self::new(r#type, subject, detail))
    }
}

impl Caller {
    pub fn record(&self, Deed { action, subject, detail }: Deed, outcome: &str) {
        let Self { address, key, operator } = self;
        tracing::info!(target: AUDIT, action, subject, detail, outcome, operator, key, %address, "audit");
    }

    /// The work goes on, and gets its line, even if the caller hangs up. A refusal has changed
    /// nothing, so it gets none.
    pub async fn perform<T: Send + 'static>(
        self,
        deed: Deed,
        work: impl Future<Output = Result<T, Error>> + Send + 'static,
    ) -> Result<T, Error> {
        let logged = tokio::spawn(async move {
            let result = work.await;
            let outcome = match &result {
                Ok(_) => "ok",
                Err(error) if error.code == ErrorCode::Unavailable => "unknown",
                Err(_) => return result,
            };
            self.record(deed, outcome);
            result
        });
        logged
            .await
            .unwrap_or_else(|_| Err(ErrorCode::Unavailable.because("the server is stopping")))
    }
}
