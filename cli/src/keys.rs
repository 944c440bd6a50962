//! The two secrets: given, or on one machine generated into the data folder.

use std::{
    fs,
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::PathBuf,
};

use anyhow::Context;
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use tidings_gateway::Tokens;

use crate::{config::ConfigFile, exit::Exit};

/// What HS256 needs to resist guessing.
const SHORTEST_BYTES: usize = 32;

#[derive(Clone, Copy)]
pub enum Key {
    JwtSecret,
    ApiKey,
}

impl Key {
    /// Of both its flag and its file.
    fn name(self) -> &'static str {
        match self {
            Self::JwtSecret => "jwt-secret",
            Self::ApiKey => "api-key",
        }
    }

    pub fn how_to_give(self) -> String {
        format!(
            "set TIDINGS_{} or pass --{}",
            self.name().to_uppercase().replace('-', "_"),
            self.name()
        )
    }
}

#[derive(Clone, clap::Args)]
pub struct KeySource {
    #[command(flatten)]
    config: ConfigFile,
    /// The data folder, which also holds the keys that were not given
    #[arg(long, env = "TIDINGS_DATA", default_value = "tidings-data", value_name = "DIR")]
    pub data: PathBuf,
    /// The HS256 secret of users' tokens: 32 bytes or more
    #[arg(
        long,
        env = "TIDINGS_JWT_SECRET",
        hide_env_values = true,
        hide_default_value = true,
        value_name = "SECRET"
    )]
    jwt_secret: Option<String>,
    /// The key of the admin API: 32 bytes or more
    #[arg(
        long,
        env = "TIDINGS_API_KEY",
        hide_env_values = true,
        hide_default_value = true,
        value_name = "KEY"
    )]
    api_key: Option<String>,
}

impl KeySource {
    /// Checked here and not by clap, whose error would show the value.
    pub fn given(&self, key: Key) -> anyhow::Result<Option<String>> {
        let given = match key {
            Key::JwtSecret => &self.jwt_secret,
            Key::ApiKey => &self.api_key,
        };
        given.as_deref().map(|value| checked(key, value, &format!("--{}", key.name()))).transpose()
    }

    fn find(&self, key: Key) -> anyhow::Result<Option<String>> {
        let path = self.data.join(key.name());
        if let Some(given) = self.given(key)? {
            return Ok(Some(given));
        }
        match fs::read_to_string(&path) {
            Ok(text) => checked(
                key,
                text.trim_start_matches('\u{feff}').trim(),
                &path.display().to_string(),
            )
            .map(Some),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(cause).with_context(|| format!("cannot read {}", path.display())),
        }
    }

    pub fn get(&self, key: Key) -> anyhow::Result<String> {
        let missing = || {
            let path = self.data.join(key.name());
            Exit::Usage.because(format!(
                "there is no {}; point --data at the server's folder, or {}",
                path.display(),
                key.how_to_give()
            ))
        };
        self.find(key)?.ok_or_else(missing)
    }

    /// The data folder must be locked.
    pub fn get_or_generate(&self, key: Key) -> anyhow::Result<String> {
        if let Some(found) = self.find(key)? {
            return Ok(found);
        }
        let (value, path) =
            (URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>()), self.data.join(key.name()));
        let write = || {
            let draft = path.with_extension("new");
            let mut file = fs::File::options()
                .write(true)
                .create(true)
                .truncate(true)
                .mode(0o600)
                .open(&draft)?;
            writeln!(file, "{value}")?;
            file.sync_all()?;
            fs::rename(draft, &path)?;
            fs::File::open(&self.data)?.sync_all()
        };
        write().with_context(|| format!("cannot write {}", path.display()))?;
        Ok(value)
    }

    /// For signing tokens with the server's secret.
    pub fn tokens(&self) -> anyhow::Result<Tokens> {
        Ok(Tokens::new(&self.get(Key::JwtSecret)?)?)
    }
}

fn checked(key: Key, value: &str, source: &str) -> anyhow::Result<String> {
    if value.len() < SHORTEST_BYTES {
        let remedy = "make one with `openssl rand -base64 32`";
        return Err(Exit::Usage
            .because(format!("{source} must be at least {SHORTEST_BYTES} bytes long; {remedy}")));
    }
    if matches!(key, Key::ApiKey) && !value.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Exit::Usage
            .because(format!("{source} travels in a header, so it must be ASCII without spaces")));
    }
    Ok(value.to_owned())
}
