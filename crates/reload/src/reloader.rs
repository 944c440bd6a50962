//! Runs the loaders again when their inputs change, and reports how that went.

use std::{collections::BTreeSet, fmt::Display, sync::Arc};

use parking_lot::Mutex;
use prometheus_client::registry::Registry;

use crate::{
    Inputs, KeySet, Live, Settings, Status, Trigger, source::Source, status::StatusCollector,
};

/// Clones share the state.
#[derive(Clone, Default)]
pub struct Reloader {
    settings: Live<Settings>,
    /// Locked while files are read, so nothing that answers a request may wait for it.
    sources: Arc<Mutex<Vec<Source>>>,
    followed_flags: Arc<Mutex<BTreeSet<String>>>,
    status: Arc<Mutex<Status>>,
}

impl Reloader {
    pub fn new(settings: Settings) -> Self {
        Self { settings: settings.into(), ..Self::default() }
    }

    /// Keeps the settings in step with their file. Call it first, so that one [`check`](Self::check)
    /// carries a change through to the keys.
    pub fn follow_settings<E: Display>(
        &self,
        keys: KeySet,
        load: impl FnMut(&mut Inputs) -> Result<Settings, E> + Send + 'static,
    ) -> Result<(), E> {
        let target = |first| {
            self.settings.set(first);
            self.settings.clone()
        };
        self.add(keys, load, target).map(drop)
    }

    /// Loads keys now, and again whenever something that `load` has read changes. An error of `load`
    /// is logged, so it must hold no secret.
    pub fn follow<T: Send + Sync + 'static, E: Display>(
        &self,
        keys: KeySet,
        load: impl FnMut(&mut Inputs) -> Result<T, E> + Send + 'static,
    ) -> Result<Live<T>, E> {
        self.add(keys, load, Live::from)
    }

    fn add<T: Send + Sync + 'static, E: Display>(
        &self,
        keys: KeySet,
        mut load: impl FnMut(&mut Inputs) -> Result<T, E> + Send + 'static,
        target: impl FnOnce(T) -> Live<T>,
    ) -> Result<Live<T>, E> {
        let mut inputs = Inputs::new(self.settings.get(), Default::default());
        let live = target(load(&mut inputs)?);
        let target = live.clone();
        let reload = move |inputs: &mut Inputs| {
            load(inputs).map(|value| target.set(value)).map_err(|cause| format!("{cause:#}"))
        };
        self.followed_flags.lock().extend(inputs.read.settings.keys().cloned());
        self.status.lock().add(keys, inputs.certificates);
        self.sources.lock().push(Source::new(keys, Box::new(reload), inputs.read));
        Ok(live)
    }

    /// The settings as they are now.
    pub fn settings(&self) -> Arc<Settings> {
        self.settings.get()
    }

    /// Whether a new value of this setting takes effect without a restart.
    pub fn follows(&self, flag: &str) -> bool {
        self.followed_flags.lock().contains(flag)
    }

    /// Reads every file, and loads what has changed. It blocks.
    pub fn check(&self, trigger: Trigger) {
        for source in self.sources.lock().iter_mut() {
            let Some(outcome) = source.check(self.settings.get(), trigger) else { continue };
            if outcome.is_ok() {
                tracing::info!("reloaded {}", source.keys.name);
            }
            let failure = self.status.lock().record(source.keys, outcome);
            failure.inspect(|failure| tracing::warn!("{failure}"));
        }
    }

    pub fn status(&self) -> Status {
        self.status.lock().clone()
    }

    pub fn register(&self, registry: &mut Registry) {
        registry.register_collector(Box::new(StatusCollector(self.status.clone())));
    }
}
