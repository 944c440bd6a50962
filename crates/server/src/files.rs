//! The settings of files, and of where they are kept.

use std::{path::Path, time::Duration};

use anyhow::Context;
use clap::builder::BoolishValueParser;
use tidings_files::{Objects, S3Credentials, S3Settings, Settings, Storage};
use tidings_media::Inspector;
use tidings_reload::{Inputs, KeySet, Reloader};

use crate::{
    exit::Exit,
    http_client::{BACKEND_CA, HttpClientArgs},
    parse::{period, size},
    reload::usage,
};

/// The hidden command with which the server runs itself, to examine one file.
pub const INSPECT: &str = "inspect-file";
/// A file's record lists its pieces, and must stay small.
const LARGEST_FILE: u64 = 16 << 30;
const S3_KEYS: KeySet = KeySet { label: "s3_credentials", name: "the S3 credentials" };

#[derive(clap::Args)]
pub struct FileArgs {
    /// The largest file. The sender's `storage` quota must have room for it too
    #[arg(long, env = "TIDINGS_MAX_FILE_SIZE", default_value = "100MiB", value_name = "SIZE", value_parser = file_size, help_heading = "Files")]
    pub max_file_size: u64,
    /// How long an upload may take, and wait to be sent
    #[arg(long, env = "TIDINGS_UPLOAD_RETENTION", default_value = "24h", value_name = "TIME", value_parser = period, help_heading = "Files")]
    upload_retention: Duration,
    /// How long a download's URL works at most
    #[arg(long, env = "TIDINGS_FILE_URL_LIFETIME", default_value = "30m", value_name = "TIME", value_parser = period, help_heading = "Files")]
    file_url_lifetime: Duration,
    /// Leave the location data in photos and video
    #[arg(long, env = "TIDINGS_KEEP_LOCATION", value_parser = BoolishValueParser::new(), help_heading = "Files")]
    keep_location: bool,
    /// The free space that uploads leave for messages, besides room to compact them [default: 1GiB, or a quarter of a small disk]
    #[arg(long, env = "TIDINGS_FILE_DISK_RESERVE", value_name = "SIZE", value_parser = size, help_heading = "Files")]
    pub file_disk_reserve: Option<u64>,
    #[command(flatten)]
    pub s3: S3Args,
}

#[derive(Clone, clap::Args)]
pub struct S3Args {
    /// Keep files in this bucket, under a prefix that nothing else uses. A cluster needs it for files
    #[arg(long, env = "TIDINGS_S3_URL", value_name = "s3://BUCKET/PREFIX", value_parser = bucket, help_heading = "Files")]
    s3_url: Option<(String, String)>,
    /// The address of a service other than Amazon's
    #[arg(
        long,
        env = "TIDINGS_S3_ENDPOINT",
        value_name = "URL",
        requires = "s3_url",
        help_heading = "Files"
    )]
    s3_endpoint: Option<String>,
    /// The bucket's region
    #[arg(
        long,
        env = "TIDINGS_S3_REGION",
        default_value = "us-east-1",
        value_name = "NAME",
        help_heading = "Files"
    )]
    s3_region: String,
    /// The id of the S3 key
    #[arg(long, env = "TIDINGS_S3_ACCESS_KEY_ID", value_name = "ID", help_heading = "Files")]
    s3_access_key_id: Option<String>,
    /// The S3 key's secret
    #[arg(
        long,
        env = "TIDINGS_S3_SECRET_ACCESS_KEY",
        value_name = "SECRET",
        hide_env_values = true,
        help_heading = "Files"
    )]
    s3_secret_access_key: Option<String>,
    /// In place of keys, use the AWS_… variables, or else ask the instance metadata service for a role
    #[arg(long, env = "TIDINGS_S3_AMBIENT_CREDENTIALS", value_parser = BoolishValueParser::new(), help_heading = "Files")]
    s3_ambient_credentials: bool,
}

impl FileArgs {
    pub fn settings(&self) -> anyhow::Result<Settings> {
        // Unlike its path, this still names the running program after an upgrade has replaced that.
        let program = if cfg!(target_os = "linux") {
            "/proc/self/exe".into()
        } else {
            std::env::current_exe()?
        };
        Ok(Settings {
            inspector: Inspector::new(program, vec![INSPECT.into()]),
            max_file_bytes: self.max_file_size,
            upload_retention: self.upload_retention,
            url_lifetime: self.file_url_lifetime,
            keeps_location: self.keep_location,
        })
    }
}

impl S3Args {
    /// `None` if no bucket is given. It connects to nothing.
    pub fn open(&self, http_client: &HttpClientArgs) -> anyhow::Result<Option<Storage>> {
        let Some(bucket) = &self.s3_url else { return Ok(None) };
        let objects = self.objects(bucket.clone(), http_client, &mut Inputs::default())?;
        Ok(Some(Storage::in_s3(objects.into())))
    }

    /// Like [`open`](Self::open), with keys and authorities that follow their files.
    pub fn follow(
        &self,
        http_client: &HttpClientArgs,
        reloader: &Reloader,
    ) -> anyhow::Result<Option<Storage>> {
        let Some(bucket) = self.s3_url.clone() else { return Ok(None) };
        let (mut args, mut http_client) = (self.clone(), http_client.clone());
        let objects = reloader.follow(S3_KEYS, move |inputs| {
            args.s3_access_key_id = inputs.values("--s3-access-key-id").pop();
            args.s3_secret_access_key = inputs.values("--s3-secret-access-key").pop();
            http_client.backend_ca = inputs.path(BACKEND_CA);
            args.objects(bucket.clone(), &http_client, inputs)
        });
        Ok(Some(Storage::in_s3(objects?)))
    }

    fn objects(
        &self,
        (bucket, prefix): (String, String),
        http_client: &HttpClientArgs,
        inputs: &mut Inputs,
    ) -> anyhow::Result<Objects> {
        let given = |text: &Option<String>| {
            text.as_deref().map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned)
        };
        let credentials = match (
            given(&self.s3_access_key_id),
            given(&self.s3_secret_access_key),
            self.s3_ambient_credentials,
        ) {
            (Some(id), Some(secret), false) => S3Credentials::Keys { id, secret },
            (None, None, true) => S3Credentials::FromEnvironment,
            _ => {
                return Err(Exit::Usage.because(
                    "--s3-url needs either TIDINGS_S3_ACCESS_KEY_ID and TIDINGS_S3_SECRET_ACCESS_KEY, or --s3-ambient-credentials",
                ));
            }
        };
        let region = self.s3_region.trim().to_owned();
        // The library panics if one of these cannot be put in a header.
        let id = if let S3Credentials::Keys { id, .. } = &credentials { id.as_str() } else { "-" };
        if !id.bytes().all(|byte| byte.is_ascii_graphic()) || !is_label(&region) {
            return Err(Exit::Usage
                .because("--s3-access-key-id or --s3-region has a character that it cannot have"));
        }
        let endpoint = self
            .s3_endpoint
            .as_ref()
            .map(|text| http_client.url("--s3-endpoint", text))
            .transpose()?;
        if endpoint.as_ref().is_some_and(|url| {
            !url.username().is_empty() || url.password().is_some() || url.query().is_some()
        }) {
            return Err(Exit::Usage.because("--s3-endpoint takes no user, password or query"));
        }
        // Amazon's own certificates come from the system's authorities.
        let authorities = (http_client.backend_ca.as_ref().filter(|_| endpoint.is_some()))
            .map(|path| inputs.authorities(BACKEND_CA, path).map(String::into_bytes))
            .transpose()
            .map_err(usage)?;
        let settings = S3Settings {
            bucket,
            prefix,
            endpoint: endpoint.map(Into::into),
            region,
            credentials,
            authorities,
        };
        Objects::in_s3(settings).map_err(|cause| Exit::Usage.because(format!("--s3-url: {cause}")))
    }
}

pub fn in_data_folder(data: &Path) -> anyhow::Result<Storage> {
    Storage::in_data_folder(data)
        .with_context(|| format!("cannot keep files in {}", data.display()))
}

fn is_label(text: &str) -> bool {
    !text.is_empty()
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte))
}

fn bucket(text: &str) -> Result<(String, String), String> {
    let rest =
        text.trim().split_once("://").filter(|(scheme, _)| scheme.eq_ignore_ascii_case("s3"));
    let parts = rest.map(|(_, rest)| rest.split_once('/').unwrap_or((rest, "")));
    let parts = parts
        .filter(|(bucket, _)| is_label(bucket))
        .map(|(bucket, prefix)| (bucket.into(), prefix.into()));
    parts.ok_or_else(|| "expected s3://BUCKET or s3://BUCKET/PREFIX; the service's address goes in --s3-endpoint".into())
}

fn file_size(text: &str) -> Result<u64, String> {
    Some(size(text)?)
        .filter(|bytes| *bytes <= LARGEST_FILE)
        .ok_or_else(|| "the largest size is 16GiB".into())
}
