//! The token secrets and the API keys. They come from the settings, or else a single-node server
//! generates them into its data folder.

mod list;

use std::{
    fs,
    io::Write,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use anyhow::Context;
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
pub use list::KeyList;
use tidings_auth::KEYS_TRIED;
use tidings_reload::{Inputs, KeySet, Live, Reloader};
use tidings_schema::ids;

use crate::{
    config::{self, ConfigFile},
    reload::usage,
};

/// The shortest key that is accepted. HS256 needs this many bytes to resist guessing.
const MIN_KEY_BYTES: usize = 32;
/// What errors call a file of the data folder, which has no flag.
const KEY_FILE: &str = "the key file";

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

    fn flag(self) -> String {
        format!("--{}", self.name())
    }

    fn set(self) -> KeySet {
        match self {
            Self::JwtSecret => KeySet { label: "jwt_secrets", name: "the token secrets" },
            Self::ApiKey => KeySet { label: "api_keys", name: "the API keys" },
        }
    }

    pub fn how_to_give(self) -> String {
        format!(
            "set TIDINGS_{0}, or pass --{1} or --{1}-file",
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
    /// The HS256 secret of users' tokens: 32 bytes or more. If it is repeated, the server accepts each; commands sign with the first
    #[arg(long, env = "TIDINGS_JWT_SECRET", hide_env_values = true, value_name = "SECRET")]
    jwt_secret: Vec<String>,
    /// A file of those secrets, one on each line. Reloaded when it changes
    #[arg(long, env = "TIDINGS_JWT_SECRET_FILE", value_name = "FILE")]
    jwt_secret_file: Option<PathBuf>,
    /// The key of the admin API: 32 bytes or more. The server accepts several; commands use the first
    #[arg(
        long,
        env = "TIDINGS_API_KEY",
        hide_env_values = true,
        value_name = "KEY,…",
        value_delimiter = ','
    )]
    api_key: Vec<String>,
    /// A file of those keys, one on each line. Reloaded when it changes
    #[arg(long, env = "TIDINGS_API_KEY_FILE", value_name = "FILE")]
    api_key_file: Option<PathBuf>,
}

impl KeyArgs {
    fn settings(&self, key: Key) -> (&[String], Option<&Path>) {
        match key {
            Key::JwtSecret => (&self.jwt_secret, self.jwt_secret_file.as_deref()),
            Key::ApiKey => (&self.api_key, self.api_key_file.as_deref()),
        }
    }

    pub fn is_given(&self, key: Key) -> bool {
        !matches!(self.settings(key), ([], None))
    }

    /// The key's file in the data folder.
    pub fn file(&self, key: Key) -> PathBuf {
        self.folder.data.join(key.name())
    }

    /// For a command: the first key from the settings, or else from the data folder. A key beats a
    /// file of keys, which may come from the server's settings file.
    pub fn get(&self, key: Key) -> anyhow::Result<String> {
        let ((given, file), in_folder) = (self.settings(key), self.file(key));
        let read = |flag: &str, path| KeyList::in_file(&mut Inputs::default(), flag, path);
        let list = match (KeyList::given(&key.flag(), given.into()), file) {
            (Some(list), _) => Ok(list),
            (None, Some(path)) => read(&format!("{}-file", key.flag()), path),
            (None, None) if is_missing(&in_folder) => Err(format!(
                "there is no {}; point --data at the server's folder, or {}{}",
                in_folder.display(),
                key.how_to_give(),
                config::hint_if_unreadable()
            )),
            (None, None) => read(KEY_FILE, &in_folder),
        };
        let keys = list.and_then(|list| checked(key, list)).map_err(usage)?;
        Ok(keys.into_iter().next().unwrap_or_default())
    }

    /// Returns the key's file in the data folder, which it makes if there is none. The caller must
    /// hold the folder's lock.
    pub fn ensure_file(&self, key: Key) -> anyhow::Result<PathBuf> {
        let path = self.file(key);
        let write = || {
            let temporary = path.with_extension("new");
            let mut file = fs::File::options()
                .write(true)
                .create(true)
                .truncate(true)
                .mode(0o600)
                .open(&temporary)?;
            writeln!(file, "{}", URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>()))?;
            file.sync_all()?;
            fs::rename(temporary, &path)?;
            fs::File::open(&self.folder.data)?.sync_all()
        };
        if is_missing(&path) {
            write().with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(path)
    }
}

fn is_missing(path: &Path) -> bool {
    path.try_exists().is_ok_and(|exists| !exists)
}

/// For the server: follows the keys in the settings, or else those of the data folder's file. With
/// neither, `build` gets no keys.
pub fn follow<T: Send + Sync + 'static>(
    key: Key,
    in_folder: Option<PathBuf>,
    reloader: &Reloader,
    build: fn(Vec<String>) -> Result<T, String>,
) -> anyhow::Result<Live<T>> {
    let mut is_start = true;
    let load = move |inputs: &mut Inputs| {
        let is_start = std::mem::take(&mut is_start);
        build(match (KeyList::of_setting(inputs, &key.flag())?, &in_folder) {
            (Some(list), _) => checked(key, list)?,
            (None, Some(path)) => {
                let keys = checked(key, KeyList::in_file(inputs, KEY_FILE, path)?)?;
                // Operators may edit the file, so damage cannot be told from an edit, and is not an error.
                if note_as_seen(path, &keys) && is_start {
                    tracing::warn!(
                        "{} is not what it was when the server last ran, so what worked with the old key is refused; unless you changed it, put it back",
                        path.display()
                    );
                }
                keys
            }
            (None, None) => Vec::new(),
        })
    };
    reloader.follow(key.set(), load).map_err(usage)
}

/// Stores a hash of the keys beside their file, and returns whether it replaces another.
fn note_as_seen(path: &Path, keys: &[String]) -> bool {
    let digest = URL_SAFE_NO_PAD.encode(ids::digest(&[keys.join(",").as_bytes()]));
    let seen_path = path.with_extension("seen");
    let seen = fs::read(&seen_path).ok();
    if seen.as_deref() == Some(digest.as_bytes()) {
        return false;
    }
    // A failed write is ignored: at worst, the next start misses a warning or repeats one.
    drop(fs::write(seen_path, digest));
    seen.is_some()
}

/// Returns at least one key. They are checked here, because clap's error would show the value.
fn checked(key: Key, list: KeyList) -> Result<Vec<String>, String> {
    let origin = &list.origin;
    let (keys, subject) = match key {
        Key::JwtSecret if list.keys.len() == 1 => (list.keys, origin.clone()),
        Key::JwtSecret => {
            (list.keys, format!("each secret in {origin} (a file has one on each line)"))
        }
        Key::ApiKey => (
            list.split_at_commas().map(str::to_owned).collect(),
            format!("each key in {origin} (commas and line ends separate keys)"),
        ),
    };
    if keys.is_empty() || keys.iter().any(|one| one.len() < MIN_KEY_BYTES) {
        let remedy = "make one with `openssl rand -base64 32`";
        return Err(format!("{subject} must be at least {MIN_KEY_BYTES} bytes long; {remedy}"));
    }
    let fits_a_header = |one: &String| one.bytes().all(|byte| byte.is_ascii_graphic());
    match key {
        Key::ApiKey if !keys.iter().all(fits_a_header) => {
            Err(format!("{subject} travels in a header, so it must be ASCII without spaces"))
        }
        Key::JwtSecret if keys.len() > KEYS_TRIED => {
            Err(format!("{origin} takes at most {KEYS_TRIED} secrets, not {}", keys.len()))
        }
        _ => Ok(keys),
    }
}
