//! The hosts that a subscription may name. Its URL comes from a user, so no other is ever called.

use std::fmt;

use reqwest::Url;

use crate::transport::Protocol;

const KNOWN: [Hosts; 5] = [
    Hosts::Exactly("fcm.googleapis.com"),
    Hosts::Exactly("jmt17.google.com"),
    Hosts::Under { domain: "push.services.mozilla.com", usual: Some("updates") },
    Hosts::Under { domain: "push.apple.com", usual: Some("web") },
    Hosts::Under { domain: "notify.windows.com", usual: None },
];

/// The hosts of one service.
pub enum Hosts {
    Exactly(&'static str),
    /// `usual` is the subdomain that browsers use, if there is only one.
    Under {
        domain: &'static str,
        usual: Option<&'static str>,
    },
    /// An origin that the operator has listed.
    Listed(Url),
}

/// The known ones come first, so that listing one does not change how it is treated.
pub fn allowed(listed: &[Url]) -> impl Iterator<Item = Hosts> {
    KNOWN.into_iter().chain(listed.iter().cloned().map(Hosts::Listed))
}

impl Hosts {
    pub fn has(&self, url: &Url) -> bool {
        let is_standard = url.scheme() == "https" && url.port().is_none();
        match self {
            Self::Exactly(host) => is_standard && url.domain() == Some(host),
            Self::Under { domain, .. } => is_standard && subdomain(url, domain).is_some(),
            Self::Listed(origin) => {
                (url.scheme(), url.host(), url.port())
                    == (origin.scheme(), origin.host(), origin.port())
            }
        }
    }

    /// Whether the host of an allowed URL may not exist at all.
    pub fn may_be_made_up(&self, url: &Url) -> bool {
        matches!(self, Self::Under { domain, usual } if subdomain(url, domain) != *usual)
    }

    pub fn protocol(&self) -> Protocol {
        match self {
            Self::Exactly("fcm.googleapis.com") => Protocol::Http2,
            Self::Exactly(_) | Self::Under { .. } => Protocol::Negotiated,
            Self::Listed(origin) => Protocol::of(origin),
        }
    }
}

impl fmt::Display for Hosts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exactly(name) | Self::Under { domain: name, .. } => f.write_str(name),
            Self::Listed(origin) => f.write_str(&origin.origin().ascii_serialization()),
        }
    }
}

fn subdomain<'a>(url: &'a Url, domain: &str) -> Option<&'a str> {
    let is_label = |label: &str| {
        !label.is_empty() && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    let subdomain = url.domain()?.strip_suffix(domain)?.strip_suffix('.')?;
    subdomain.split('.').all(is_label).then_some(subdomain)
}
