//! The token secret and the API keys. They come from the settings, or else a single-node server
//! generates them into its data folder.

use std::{
    fs,
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::PathBuf,
};

use anyhow::Context;
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use tidings_schema::ids;

use crate::{
    config::{self, ConfigFile},
    exit::Exit,
};

/// The shortest key that is accepted. HS256 needs this many bytes to resist guessing.
const MIN_KEY_BYTES: usize = 32;

#[derive(Clone, Copy)]
pub enum Key {
    JwtSecret,
    ApiKey,
}

impl Key {
    /// The name of the key's flag, and of its file.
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
pub struct DataFolder {
    /// The data folder, which also holds the keys that were not given
    #[arg(long, env = "TIDINGS_DATA", default_value = "tidings-data", value_name = "DIR")]
    pub data: PathBuf,
}

#[derive(Clone, clap::Args)]
pub struct KeyArgs {
    #[command(flatten)]
    config: ConfigFile,
    #[command(flatten)]
    pub folder: DataFolder,
    /// The HS256 secret of users' tokens: 32 bytes or more
    #[arg(long, env = "TIDINGS_JWT_SECRET", hide_env_values = true, value_name = "SECRET")]
    jwt_secret: Option<String>,
    /// The key of the admin API: 32 bytes or more. The server accepts several; commands use the first
    #[arg(
        long,
        env = "TIDINGS_API_KEY",
        hide_env_values = true,
        value_name = "KEY,…",
        value_delimiter = ','
    )]
    api_key: Vec<String>,
}

/// The lists that these methods return hold at most one token secret, or any number of API keys.
impl KeyArgs {
    /// The keys from the settings. They are checked here, because clap's error would show the value.
    pub fn given(&self, key: Key) -> anyhow::Result<Vec<String>> {
        let given = match key {
            Key::JwtSecret => self.jwt_secret.as_slice(),
            Key::ApiKey => &self.api_key,
        };
        if given.is_empty() {
            return Ok(Vec::new());
        }
        parse_keys(key, &given.join(","), &format!("--{}", key.name()))
    }

    pub fn file(&self, key: Key) -> PathBuf {
        self.folder.data.join(key.name())
    }

    fn find(&self, key: Key) -> anyhow::Result<Vec<String>> {
        let (given, path) = (self.given(key)?, self.file(key));
        if !given.is_empty() {
            return Ok(given);
        }
        match fs::read_to_string(&path) {
            Ok(text) => parse_keys(
                key,
                text.trim_start_matches('\u{feff}').trim(),
                &path.display().to_string(),
            ),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            Err(cause) => Err(cause).with_context(|| format!("cannot read {}", path.display())),
        }
    }

    /// The key from the settings or the data folder: the first, if there are several.
    pub fn get(&self, key: Key) -> anyhow::Result<String> {
        let missing = || {
            Exit::Usage.because(format!(
                "there is no {}; point --data at the server's folder, or {}{}",
                self.file(key).display(),
                key.how_to_give(),
                config::hint_if_unreadable()
            ))
        };
        self.find(key)?.into_iter().next().ok_or_else(missing)
    }

    /// The caller must hold the data folder's lock.
    pub fn get_or_generate(&self, key: Key) -> anyhow::Result<Vec<String>> {
        let found = self.find(key)?;
        let keys = if found.is_empty() { self.generate(key)? } else { found };
        if self.given(key)?.is_empty() {
            self.warn_if_changed(key, &keys);
        }
        Ok(keys)
    }

    /// Warns if the key's file changed since the last start. Operators may edit the file, so damage
    /// cannot be told from an edit, and is not an error.
    fn warn_if_changed(&self, key: Key, keys: &[String]) {
        let (path, digest) = (self.file(key), ids::digest(&[keys.join(",").as_bytes()]));
        let (seen_path, digest) = (path.with_extension("seen"), URL_SAFE_NO_PAD.encode(digest));
        let seen = fs::read(&seen_path).ok();
        if seen.as_deref() == Some(digest.as_bytes()) {
            return;
        }
        if seen.is_some() {
            tracing::warn!(
                "{} is not what it was at the last start, so what worked with the old key is refused; unless you changed it, put it back",
                path.display()
            );
        }
        // A failed write is ignored: at worst, the next start misses a warning or repeats one.
        drop(fs::write(seen_path, digest));
    }

    fn generate(&self, key: Key) -> anyhow::Result<Vec<String>> {
        let (value, path) = (URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>()), self.file(key));
        let write = || {
            let temporary = path.with_extension("new");
            let mut file = fs::File::options()
                .write(true)
                .create(true)
                .truncate(true)
                .mode(0o600)
                .open(&temporary)?;
            writeln!(file, "{value}")?;
            file.sync_all()?;
            fs::rename(temporary, &path)?;
            fs::File::open(&self.folder.data)?.sync_all()
        };
        write().with_context(|| format!("cannot write {}", path.display()))?;
        Ok(vec![value])
    }
}

/// Returns at least one key. Commas and line ends separate API keys, but may be part of a secret.
fn parse_keys(key: Key, text: &str, origin: &str) -> anyhow::Result<Vec<String>> {
    let (values, subject): (Vec<_>, _) = match key {
        Key::JwtSecret => (vec![text], origin.to_owned()),
        Key::ApiKey => (
            text.split([',', '\r', '\n']).map(str::trim).filter(|key| !key.is_empty()).collect(),
            format!("each key in {origin} (commas and line ends separate keys)"),
        ),
    };
    if values.is_empty() || values.iter().any(|value| value.len() < MIN_KEY_BYTES) {
        let remedy = "make one with `openssl rand -base64 32`";
        return Err(Exit::Usage
            .because(format!("{subject} must be at least {MIN_KEY_BYTES} bytes long; {remedy}")));
    }
    let fits_a_header = |value: &&str| value.bytes().all(|byte| byte.is_ascii_graphic());
    if matches!(key, Key::ApiKey) && !values.iter().all(fits_a_header) {
        return Err(Exit::Usage.because(format!(
            "{subject} travels in a header, so it must be ASCII without spaces"
        )));
    }
    Ok(values.into_iter().map(str::to_owned).collect())
}
