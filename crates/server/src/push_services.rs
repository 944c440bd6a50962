//! The settings that say which push services are called, and with which credentials.

use std::{collections::BTreeMap, fmt::Display, path::PathBuf, sync::Arc};

use tidings_push_services::{
    ApnsApp, ApnsKey, Authorities, FcmProject, Providers, ServiceAccount, Services, Settings, Url,
};
use tidings_reload::{Inputs, KeySet, Reloader};

use crate::{exit::Exit, http_client::HttpClientArgs, reload};

const CREDENTIALS: KeySet = KeySet { label: "push_credentials", name: "the push credentials" };

/// The APNs keys in use, by team id, key id and file contents. A key that is loaded again keeps its
/// provider token, because Apple limits how often that may change.
type ApnsKeys = BTreeMap<(String, String, Vec<u8>), Arc<ApnsKey>>;

#[derive(Clone, clap::Args)]
pub struct PushServiceArgs {
    /// Apple apps, each with its .p8 key, which serves production and the sandbox. An entry that ends in :sandbox gives the sandbox a key of its own
    #[arg(
        long,
        env = "TIDINGS_APNS_APPS",
        value_name = "BUNDLE_ID:TEAM_ID:KEY_ID:FILE,…",
        value_delimiter = ',',
        help_heading = "Push"
    )]
    apns_apps: Vec<String>,
    /// The JSON key of a service account, for each Firebase project
    #[arg(
        long,
        env = "TIDINGS_FCM_CREDENTIALS",
        value_name = "FILE,…",
        value_delimiter = ',',
        help_heading = "Push"
    )]
    fcm_credentials: Vec<String>,
    /// Web Push or UnifiedPush servers to allow beside the browsers' own, such as https://ntfy.sh
    #[arg(
        long,
        env = "TIDINGS_PUSH_ENDPOINTS",
        value_name = "ORIGIN,…",
        value_delimiter = ',',
        help_heading = "Push"
    )]
    push_endpoints: Vec<String>,
    /// Where a Web Push service can reach you: a mailto: or https: URL
    #[arg(long, env = "TIDINGS_PUSH_CONTACT", value_name = "URL", default_value = Settings::DEFAULT_CONTACT, value_parser = contact, help_heading = "Push")]
    push_contact: String,
    /// Where APNs is
    #[arg(
        long,
        env = "TIDINGS_APNS_URL",
        value_name = "URL",
        default_value = "https://api.push.apple.com",
        help_heading = "Push"
    )]
    apns_url: String,
    /// Where the sandbox of APNs is
    #[arg(
        long,
        env = "TIDINGS_APNS_SANDBOX_URL",
        value_name = "URL",
        default_value = "https://api.sandbox.push.apple.com",
        help_heading = "Push"
    )]
    apns_sandbox_url: String,
    /// Where FCM is
    #[arg(
        long,
        env = "TIDINGS_FCM_URL",
        value_name = "URL",
        default_value = "https://fcm.googleapis.com",
        help_heading = "Push"
    )]
    fcm_url: String,
    /// PEM authorities to trust, beside the system's, when calling push services
    #[arg(long, env = "TIDINGS_PUSH_CA", value_name = "FILE", help_heading = "Push")]
    push_ca: Option<PathBuf>,
}

impl PushServiceArgs {
    /// Reads every key and signs with it, but calls no service.
    pub fn open(
        &self,
        http_client: &HttpClientArgs,
        reloader: &Reloader,
    ) -> anyhow::Result<Services> {
        let (args, http_client, mut keys) = (self.clone(), http_client.clone(), ApnsKeys::new());
        let providers = reloader.follow(CREDENTIALS, move |inputs| {
            anyhow::Ok(Providers::new(Settings {
                apns_apps: args.apns_apps(&http_client, inputs, &mut keys)?,
                fcm_projects: args.fcm_projects(&http_client, inputs)?,
                endpoints: args.endpoints(&http_client)?,
                contact: args.push_contact.clone(),
                authorities: authorities(inputs).map_err(reload::usage)?,
            }))
        });
        Ok(Services::following(providers?))
    }

    fn apns_apps(
        &self,
        http_client: &HttpClientArgs,
        inputs: &mut Inputs,
        keys: &mut ApnsKeys,
    ) -> anyhow::Result<Vec<ApnsApp>> {
        const FLAG: &str = "--apns-apps";
        let production = base_url(http_client, "--apns-url", &self.apns_url)?;
        let sandbox = base_url(http_client, "--apns-sandbox-url", &self.apns_sandbox_url)?;
        keys.retain(|_, key| Arc::strong_count(key) > 1);
        let mut apps = BTreeMap::new();
        let given = inputs.values(FLAG);
        for text in entries(&given) {
            let ApnsEntry { bundle_id, team_id, key_id, file, is_sandbox } =
                ApnsEntry::parse(text).map_err(|cause| usage(FLAG, cause))?;
            let key = inputs.file(FLAG, file.as_ref(), |bytes| {
                let key = Arc::new(ApnsKey::parse(team_id, key_id, bytes)?);
                Ok(keys.entry((team_id.into(), key_id.into(), bytes.into())).or_insert(key).clone())
            });
            if apps.insert((bundle_id, is_sandbox), key.map_err(reload::usage)?).is_some() {
                return Err(usage(FLAG, format!("{bundle_id} is given twice")));
            }
        }
        for ((bundle_id, _), key) in apps.clone() {
            apps.entry((bundle_id, true)).or_insert(key);
        }
        let app = |((bundle_id, is_sandbox), key): ((&str, bool), _)| {
            let url = if is_sandbox { &sandbox } else { &production };
            ApnsApp { bundle_id: bundle_id.into(), is_sandbox, key, url: url.clone() }
        };
        Ok(apps.into_iter().map(app).collect())
    }

    fn fcm_projects(
        &self,
        http_client: &HttpClientArgs,
        inputs: &mut Inputs,
    ) -> anyhow::Result<Vec<FcmProject>> {
        const FLAG: &str = "--fcm-credentials";
        let url = base_url(http_client, "--fcm-url", &self.fcm_url)?;
        let mut projects: Vec<FcmProject> = Vec::new();
        for file in entries(&inputs.values(FLAG)) {
            let account =
                inputs.file(FLAG, file.as_ref(), ServiceAccount::parse).map_err(reload::usage)?;
            let id = account.project_id();
            if projects.iter().any(|project| project.account.project_id() == id) {
                return Err(usage(&format!("{FLAG} {file}"), format!("{id} is given twice")));
            }
            let token_url =
                http_client.url(&format!("{FLAG} {file}: `token_uri`"), account.token_uri())?;
            projects.push(FcmProject { account, token_url, url: url.clone() });
        }
        Ok(projects)
    }

    fn endpoints(&self, http_client: &HttpClientArgs) -> anyhow::Result<Vec<Url>> {
        const FLAG: &str = "--push-endpoints";
        let mut origins = Vec::new();
        for text in entries(&self.push_endpoints) {
            let url = base_url(http_client, FLAG, text)?;
            // Either would look like a rule that is not applied.
            if url.path() != "/" || text.contains('*') {
                let cause = "give origins such as https://ntfy.sh, with no path or wildcard";
                return Err(usage(FLAG, cause));
            }
            if !origins.contains(&url) {
                origins.push(url);
            }
        }
        Ok(origins)
    }
}

struct ApnsEntry<'a> {
    bundle_id: &'a str,
    team_id: &'a str,
    key_id: &'a str,
    file: &'a str,
    is_sandbox: bool,
}

impl<'a> ApnsEntry<'a> {
    /// Checked here and not by clap, whose error would show a key that was pasted by mistake.
    fn parse(text: &'a str) -> Result<Self, String> {
        let for_sandbox = text.strip_suffix(":sandbox");
        let parts: Vec<_> = for_sandbox.unwrap_or(text).splitn(4, ':').map(str::trim).collect();
        let [bundle_id, team_id, key_id, file] = parts[..] else {
            return Err("expected BUNDLE_ID:TEAM_ID:KEY_ID:FILE".into());
        };
        let is_of_bundle_id = |byte: u8| byte.is_ascii_alphanumeric() || b".-_".contains(&byte);
        if bundle_id.is_empty() || !bundle_id.bytes().all(is_of_bundle_id) {
            return Err("an entry must start with a bundle id, such as com.example.app".into());
        }
        for (name, id) in [("team id", team_id), ("key id", key_id)] {
            if id.len() != 10 || !id.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
                return Err(format!("the {name} of {bundle_id} must be 10 letters and digits"));
            }
        }
        Ok(Self { bundle_id, team_id, key_id, file, is_sandbox: for_sandbox.is_some() })
    }
}

/// An empty variable, or a comma at the end, gives an empty entry.
fn entries(list: &[String]) -> impl Iterator<Item = &str> {
    list.iter().map(|text| text.trim()).filter(|text| !text.is_empty())
}

fn authorities(inputs: &mut Inputs) -> Result<Authorities, String> {
    const FLAG: &str = "--push-ca";
    let Some(path) = inputs.path(FLAG) else { return Ok(Authorities::default()) };
    Authorities::parse(&inputs.authorities(FLAG, &path)?)
        .map_err(|cause| format!("{FLAG} {}: {cause}", path.display()))
}

fn base_url(http_client: &HttpClientArgs, flag: &str, text: &str) -> anyhow::Result<Url> {
    let url = http_client.url(flag, text)?;
    let has_more = url.password().or(url.query()).or(url.fragment()).is_some();
    if has_more || !url.username().is_empty() {
        return Err(usage(flag, "the URL must have no user, password, query or fragment"));
    }
    Ok(url)
}

fn usage(setting: &str, cause: impl Display) -> anyhow::Error {
    Exit::Usage.because(format!("{setting}: {cause}"))
}

fn contact(text: &str) -> Result<String, &'static str> {
    const EXPECTED: &str = "expected mailto:you@example.com or https://example.com";
    let text = text.trim();
    let url = Url::parse(text).ok().filter(|_| !text.contains([' ', '<'])).ok_or(EXPECTED)?;
    let domain = match url.scheme() {
        "mailto" => url.path().split_once('@').map(|(_, domain)| domain),
        "https" => url.host_str(),
        _ => None,
    };
    match domain.ok_or(EXPECTED)?.contains('.') {
        true => Ok(text.to_owned()),
        false => Err("Apple refuses a contact without a public domain"),
    }
}
