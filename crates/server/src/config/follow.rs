//! Reads the settings file again when it changes, for the keys that it gives or names.

use clap::Arg;
use tidings_reload::{KeySet, Reloader, Settings};

use super::{
    Origin, SettingOrigins, file,
    names::{SettingValues, key_of, variable},
};

const SETTINGS_FILE: KeySet = KeySet { label: "settings_file", name: "the settings file" };

impl SettingOrigins {
    /// A reloader whose settings follow the file, unless a flag or a variable overrides them.
    pub fn reloader(&self) -> Result<Reloader, String> {
        let reloader = Reloader::new(self.settings_with(&self.in_file));
        // A pipe cannot be read again.
        let Some(path) = self.file.clone().filter(|path| path.is_file()) else {
            return Ok(reloader);
        };
        let (origins, keys) = (self.clone(), reloader.clone());
        reloader.follow_settings(SETTINGS_FILE, move |inputs| {
            let in_file = inputs.file("--config", &path, |bytes| {
                let in_file = file::parse(bytes, &origins.serve)?;
                match in_file.is_empty() && !origins.in_file.is_empty() {
                    true => Err("it holds no settings".into()),
                    false => Ok(in_file),
                }
            })?;
            let waiting = origins.needing_restart(&in_file, &keys).join(", ");
            if !waiting.is_empty() {
                tracing::warn!("{}: a change to {waiting} takes a restart", path.display());
            }
            Ok::<_, String>(origins.settings_with(&in_file))
        })?;
        Ok(reloader)
    }

    fn is_overridden(&self, arg: &Arg) -> bool {
        matches!(self.origin_of(arg), Some(Origin::Flag | Origin::Variable))
    }

    fn settings_with(&self, in_file: &SettingValues) -> Settings {
        let setting = |arg: &Arg| {
            let values = match self.is_overridden(arg) {
                true => self.matches.get_raw(arg.get_id().as_str())?.map(Into::into).collect(),
                false => in_file.get(&variable(arg)?)?.iter().map(Into::into).collect(),
            };
            Some((flag(arg), values))
        };
        self.serve.get_arguments().filter_map(setting).collect()
    }

    /// The keys of the file that differ from those at the start, and that nothing follows.
    fn needing_restart(&self, in_file: &SettingValues, reloader: &Reloader) -> Vec<String> {
        let has_changed = |name: String| in_file.get(&name) != self.in_file.get(&name);
        (self.serve.get_arguments())
            .filter(|arg| variable(arg).is_some_and(has_changed))
            .filter(|arg| !self.is_overridden(arg) && !reloader.follows(&flag(arg)))
            .filter_map(key_of)
            .collect()
    }
}

fn flag(arg: &Arg) -> String {
    format!("--{}", arg.get_long().unwrap_or_default())
}
