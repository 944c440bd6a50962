//! A list of keys, from a setting or from a file that has one on each line.

use std::path::Path;

use tidings_reload::Inputs;

#[derive(Default)]
pub struct KeyList {
    pub keys: Vec<String>,
    /// Where they are from, for errors.
    pub origin: String,
}

impl KeyList {
    /// The keys of `flag` or of its `-file` twin, or `None` if neither is given.
    pub fn of_setting(inputs: &mut Inputs, flag: &str) -> Result<Option<Self>, String> {
        let file_flag = format!("{flag}-file");
        let given = Self::given(flag, inputs.values(flag));
        match (given, inputs.path(&file_flag)) {
            (Some(_), Some(_)) => Err(format!("give only one of {flag} and {file_flag}")),
            (None, Some(path)) => Self::in_file(inputs, &file_flag, &path).map(Some),
            (given, None) => Ok(given),
        }
    }

    pub fn given(flag: &str, keys: Vec<String>) -> Option<Self> {
        (!keys.is_empty()).then(|| Self { keys, origin: flag.into() })
    }

    pub fn in_file(inputs: &mut Inputs, flag: &str, path: &Path) -> Result<Self, String> {
        let keys = inputs.file(flag, path, parse)?;
        Ok(Self { keys, origin: format!("{flag} {}", path.display()) })
    }

    /// For keys that cannot hold a comma.
    pub fn split_at_commas(&self) -> impl Iterator<Item = &str> {
        let keys = self.keys.iter().flat_map(|text| text.split([',', '\r', '\n']));
        keys.map(str::trim).filter(|key| !key.is_empty())
    }
}

/// Text that anybody can guess must not become a key: neither a comment nor a PEM file's first line.
fn parse(file: &[u8]) -> Result<Vec<String>, String> {
    let text = tidings_reload::text(file)?;
    let keys: Vec<_> = text.lines().filter(|line| !line.starts_with('#')).collect();
    let mistake = match () {
        () if keys.is_empty() => "it holds no key (a line that starts with # is a comment)",
        () if keys.iter().any(|key| key.contains("-----BEGIN ")) => {
            "it is PEM, but must have one key on each line"
        }
        () if keys.iter().any(|key| key.contains(char::REPLACEMENT_CHARACTER)) => {
            "it is not UTF-8 text; save it as UTF-8"
        }
        () => return Ok(keys.into_iter().map(str::to_owned).collect()),
    };
    Err(mistake.into())
}
