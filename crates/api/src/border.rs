//! The border between tenants, for the names in a request.
//!
//! A request that names a conversation meets the border where that is read: in the lanes' `In`, and
//! in `conversation_access`.

use tidings_delivery::command::Actor;
use tidings_protocol::{
    Error, ErrorCode, Tenant, UserId,
    backend::{ConversationListAll, PresenceGet, SystemRequest, TenantErase, TenantGet},
    check_length,
    request::Request,
};

#[derive(Clone, Copy)]
pub struct Border {
    pub has_tenants: bool,
}

impl Border {
    /// Checks the users whom the request names, and fills in its `tenant` field if it has one.
    /// Returns the tenant that the request acts in, if that is known.
    pub fn admit(self, actor: &Actor, request: &mut Request) -> Result<Option<Tenant>, Error> {
        let own =
            actor.user.as_ref().map(|user| self.tenant_of("actor", user)).transpose()?.flatten();
        let given = tenant_field(request).and_then(|field| field.clone());
        if let Some(given) = &given {
            self.check_has_tenants()?;
            if own.as_ref().is_some_and(|own| own != given) {
                return Err(ErrorCode::Forbidden.because("this is not your tenant").at("tenant"));
            }
        }
        // The system may read about the users of several tenants at once, but not bring them together.
        let must_agree = own.is_some() || tenant_field(request).is_some();
        // The system reads the reports of all tenants, unless it names one.
        let needs_tenant = self.has_tenants && !matches!(request, Request::ReportList(_));
        let mut tenant = own.or(given);
        request.check_users(|field, user| {
            let theirs = self.tenant_of(field, user)?;
            match &tenant {
                Some(tenant) if must_agree && theirs.as_ref() != Some(tenant) => {
                    return Err(foreign(field, user, tenant));
                }
                Some(_) => {}
                None => tenant = theirs,
            }
            Ok(())
        })?;
        if let Some(field) = tenant_field(request).filter(|_| needs_tenant) {
            let missing =
                || Error::bad_field("tenant", "this server has tenants, so give a `tenant`");
            *field = Some(tenant.clone().ok_or_else(missing)?);
        }
        Ok(tenant)
    }

    pub fn admit_system(self, request: &SystemRequest) -> Result<(), Error> {
        let viewer = match request {
            SystemRequest::PresenceGet(PresenceGet { viewer: Some(viewer), .. }) => {
                self.tenant_of("viewer", viewer)?
            }
            SystemRequest::TenantGet(TenantGet { .. })
            | SystemRequest::TenantErase(TenantErase { .. })
            | SystemRequest::ConversationListAll(ConversationListAll { tenant: Some(_), .. }) => {
                return self.check_has_tenants();
            }
            _ => None,
        };
        request.check_users(|field, user| match (self.tenant_of(field, user)?, &viewer) {
            (theirs, Some(tenant)) if theirs.as_ref() != Some(tenant) => {
                Err(foreign(field, user, tenant))
            }
            _ => Ok(()),
        })
    }

    pub fn check_has_tenants(self) -> Result<(), Error> {
        if self.has_tenants {
            Ok(())
        } else {
            Err(Error::bad_field("tenant", "this server has no tenants; see --tenant-claim"))
        }
    }

    /// Fails if no user of this server can have the name.
    pub fn tenant_of(self, field: &str, user: &UserId) -> Result<Option<Tenant>, Error> {
        if !self.has_tenants {
            return check_length(field, user).map(|()| None);
        }
        let malformed = || {
            Error::bad_field(
                field,
                format!("this server has tenants, so a user is TENANT/SUBJECT, not {user:?}"),
            )
        };
        Tenant::of(user).map(Some).ok_or_else(malformed)
    }
}

fn foreign(field: &str, user: &UserId, tenant: &Tenant) -> Error {
    ErrorCode::Forbidden
        .because(format!("{user:?} is not a user of the tenant {tenant:?}"))
        .at(field)
}

fn tenant_field(request: &mut Request) -> Option<&mut Option<Tenant>> {
    match request {
        Request::GroupCreate(one) => Some(&mut one.tenant),
        Request::ChannelCreate(one) => Some(&mut one.tenant),
        Request::ChannelList(one) => Some(&mut one.tenant),
        Request::ReportList(one) => Some(&mut one.tenant),
        Request::DirectoryList(one) => Some(&mut one.tenant),
        _ => None,
    }
}
