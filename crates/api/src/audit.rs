//! The audit log: one line for each change by an operator or the backend, and for each bulk read.

use std::net::IpAddr;

use tidings_protocol::{
    Error, ErrorCode,
    backend::{HttpCall, SystemRequest},
    request::{MemberBan, MemberTimeout, MemberUnban, Request},
};

/// The log target of audit lines, which are written at any `--log-level`.
pub const AUDIT: &str = "tidings::audit";

/// Who made an authenticated HTTP request.
#[derive(Clone)]
pub struct Caller {
    pub address: IpAddr,
    /// Which API key was used, counted from one.
    pub key: usize,
    /// The name that the caller gave. It is not verified.
    pub operator: Option<String>,
}

pub struct AuditEntry {
    pub action: String,
    pub subject: Option<String>,
    pub detail: Option<String>,
}

impl AuditEntry {
    pub fn new(action: &str, subject: Option<String>, detail: Option<String>) -> Self {
        Self { action: action.into(), subject, detail }
    }

    /// Returns `None` for a call that is not audited.
    pub(crate) fn of_call(r#type: &str, call: &HttpCall) -> Option<Self> {
        let request = match call {
            HttpCall::System(request) => request,
            HttpCall::Shared(None, request) => return Self::of_moderation(r#type, request),
            HttpCall::Shared(Some(_), _) => return None,
        };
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
            // The log must not keep an erased user's name.
            SystemRequest::UserErase(_) => (None, None),
            SystemRequest::ConversationFreeze(one) => (
                Some(one.conversation.to_string()),
                (one.frozen == Some(false)).then(|| "opened again".into()),
            ),
            SystemRequest::ConversationDelete(one) => (Some(one.conversation.to_string()), None),
            SystemRequest::TenantErase(one) => (Some(one.tenant.to_string()), None),
            SystemRequest::ConversationListAll(one) if one.page_token.is_none() => {
                (one.tenant.as_deref().map(str::to_owned), None)
            }
            SystemRequest::ConversationListAll(_)
            | SystemRequest::TenantGet(_)
            | SystemRequest::UserExport(_)
            | SystemRequest::UserGet(_)
            | SystemRequest::PresenceGet(_)
            | SystemRequest::UnreadGet(_) => return None,
        };
        Some(Self::new(r#type, subject, detail))
    }

    /// What the system does as a moderator. A reason is a user's or an operator's text, and is left out.
    fn of_moderation(r#type: &str, request: &Request) -> Option<Self> {
        let (conversation, detail) = match request {
            Request::ReportList(one) if one.page_token.is_none() => (one.conversation, None),
            Request::ReportResolve(one) => (one.conversation, Some(format!("seq {}", one.seq))),
            Request::MemberTimeout(MemberTimeout { conversation, users, .. })
            | Request::MemberBan(MemberBan { conversation, users, .. })
            | Request::MemberUnban(MemberUnban { conversation, users, .. }) => {
                (*conversation, Some(format!("{users:?}")))
            }
            _ => return None,
        };
        Some(Self::new(r#type, conversation.map(|id| id.to_string()), detail))
    }
}

impl Caller {
    pub fn record(&self, AuditEntry { action, subject, detail }: AuditEntry, outcome: &str) {
        let Self { address, key, operator } = self;
        tracing::info!(target: AUDIT, action, subject, detail, outcome, operator, key, %address, "audit");
    }

    /// Runs `work` in a task, so that it finishes and is logged even if the caller disconnects.
    /// A refused request changed nothing, and is not logged.
    pub async fn run_audited<T: Send + 'static>(
        self,
        entry: AuditEntry,
        work: impl Future<Output = Result<T, Error>> + Send + 'static,
    ) -> Result<T, Error> {
        let logged = tokio::spawn(async move {
            let result = work.await;
            let outcome = match &result {
                Ok(_) => "ok",
                Err(error) if error.code == ErrorCode::Unavailable => "unknown",
                Err(_) => return result,
            };
            self.record(entry, outcome);
            result
        });
        logged
            .await
            .unwrap_or_else(|_| Err(ErrorCode::Unavailable.because("the server is stopping")))
    }
}
