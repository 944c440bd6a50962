//! Decides when one set of keys is loaded again.

use std::{collections::BTreeMap, mem, sync::Arc};

use crate::{
    Inputs, Settings, Validity,
    inputs::{Snapshot, values_of},
};

/// Keys that are replaced together, such as a certificate and its private key.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct KeySet {
    /// Its label in metrics, such as `api_keys`.
    pub label: &'static str,
    /// Its name in a sentence, such as "the API keys".
    pub name: &'static str,
}

impl KeySet {
    pub const TLS_CERTIFICATE: Self =
        Self { label: "tls_certificate", name: "the TLS certificate" };
}

#[derive(Clone, Copy, PartialEq)]
pub enum Trigger {
    /// A change is loaded once two polls agree, since half of a file can look like a whole one.
    Poll,
    /// A change is loaded at once.
    Sighup,
}

pub(crate) type Loader = Box<dyn FnMut(&mut Inputs) -> Result<(), String> + Send>;
/// The certificates among the new keys, by flag, or why the old keys stay.
pub(crate) type Outcome = Result<BTreeMap<&'static str, Validity>, String>;

pub(crate) struct Source {
    pub keys: KeySet,
    load: Loader,
    /// The settings of the keys that are in use.
    in_use: Settings,
    last_tried: Snapshot,
    last_polled: Snapshot,
}

impl Source {
    pub fn new(keys: KeySet, load: Loader, loaded: Snapshot) -> Self {
        let (in_use, last_polled) = (loaded.settings.clone(), loaded.clone());
        Self { keys, load, in_use, last_tried: loaded, last_polled }
    }

    /// Returns `None` if there is nothing new to load.
    pub fn check(&mut self, settings: Arc<Settings>, trigger: Trigger) -> Option<Outcome> {
        let now = self.last_tried.read_again(&settings);
        let before = mem::replace(&mut self.last_polled, now.clone());
        if now == self.last_tried || (trigger == Trigger::Poll && now.files != before.files) {
            return None;
        }
        if let Some(flag) = self.removed_setting(&settings) {
            let current = |flag: &String| (flag.clone(), values_of(&settings, flag));
            self.last_tried =
                Snapshot { settings: self.in_use.keys().map(current).collect(), ..now };
            return Some(Err(format!(
                "{flag} is gone from the settings file; put it back, or restart to do without it"
            )));
        }
        let mut inputs = Inputs::new(settings, now.files);
        let outcome = (self.load)(&mut inputs);
        if outcome.is_ok() {
            self.in_use = inputs.read.settings.clone();
        }
        self.last_tried = inputs.read;
        Some(outcome.map(|()| inputs.certificates))
    }

    /// A settings file that is cut short is still valid. Falling back on a default could then bring
    /// back a key that was replaced, or trust other authorities.
    fn removed_setting(&self, settings: &Settings) -> Option<String> {
        let is_any_given = self.in_use.keys().any(|flag| !values_of(settings, flag).is_empty());
        let (flag, _) = self.in_use.iter().find(|(_, values)| !values.is_empty())?;
        (!is_any_given).then(|| flag.clone())
    }
}
