//! Holds the current catalog, and replaces it as files change and finish loading.
//!
//! Readers take a snapshot and never wait for a reload. Loading holds no lock, so a plugin that
//! takes a minute to compile delays neither the config nor another file.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use rouse_os::home::Home;
use rouse_os::{lock, unblock};
use tokio::sync::watch;

use super::catalog::{Catalog, InvalidConfig};
use super::file::{DirKind, FileVersion};
use crate::loader::Loader;
use crate::policy::DecisionLog;
use crate::sandbox::compile::CompileIn;

const MAX_BACKGROUND_LOADS: usize = 4;

pub struct Registry {
    loader: Loader,
    catalog: Mutex<Arc<Catalog>>,
    /// Held while the next catalog is built.
    update_lock: Mutex<()>,
    background_loads: AtomicUsize,
    /// Incremented when the config or any plugin is replaced.
    pub generation: watch::Sender<u64>,
    pub decisions: DecisionLog,
}

impl Registry {
    /// The user's files start to load in the background at the first [`Registry::update`].
    pub fn open(home: &Home, compile_in: CompileIn) -> Result<Arc<Self>, InvalidConfig> {
        let loader = Loader::compiling_in(compile_in, home.cache());
        Ok(Arc::new(Self {
            catalog: Mutex::new(Arc::new(Catalog::open(home, &loader)?)),
            loader,
            update_lock: Mutex::default(),
            background_loads: AtomicUsize::default(),
            generation: watch::Sender::new(0),
            decisions: DecisionLog::default(),
        }))
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        lock(&self.catalog).clone()
    }

    /// Blocks if the policy `name` is a file that has not loaded since the daemon started.
    pub fn blocking_wait_for_policy(self: &Arc<Self>, name: &str) -> Arc<Catalog> {
        let catalog = self.catalog();
        match catalog.policies.files.get(name) {
            Some(file) if file.startup_pending => self.load(&file.latest),
            _ => return catalog,
        }
        self.catalog()
    }

    /// Waits for the files of a folder that are `wanted` and have no version in use yet.
    pub async fn wait_for(
        self: &Arc<Self>,
        kind: DirKind,
        wanted: impl Fn(&str) -> bool,
    ) -> Arc<Catalog> {
        let catalog = self.catalog();
        let dir = catalog.dir(kind);
        for (name, file) in &dir.files {
            let is_first_load = file.startup_pending || dir.get(name).is_none();
            let is_refused = file.error.is_some() && file.latest.loaded().is_some();
            if is_first_load && !is_refused && wanted(name) {
                let _guard = file.latest.waiters.lock().await;
                let (this, version) = (self.clone(), file.latest.clone());
                unblock(move || this.load(&version)).await;
            }
        }
        self.catalog()
    }

    /// Finds and loads a file that was saved so recently that the watcher has not reported it.
    pub async fn rescan(self: &Arc<Self>, kind: DirKind, name: &str) -> Arc<Catalog> {
        let (this, wanted) = (self.clone(), name.to_owned());
        unblock(move || this.update(|catalog| catalog.dir_mut(kind).scan(|it| it == wanted))).await;
        self.wait_for(kind, |it| it == name).await
    }

    /// Applies `change` to a copy of the catalog, publishes that, and starts loading new files.
    pub fn update(self: &Arc<Self>, change: impl FnOnce(&mut Catalog)) {
        let _guard = lock(&self.update_lock);
        let old = self.catalog();
        let mut new = Catalog::clone(&old);
        change(&mut new);
        new.reconcile();
        let new = Arc::new(new);
        *lock(&self.catalog) = new.clone();
        if !new.same_versions(&old) {
            self.generation.send_modify(|generation| *generation += 1);
        }
        let files = new.providers.files.values().chain(new.policies.files.values());
        for file in files.filter(|file| file.latest.loaded().is_none()) {
            self.load_in_background(&file.latest);
        }
    }

    fn load(self: &Arc<Self>, version: &FileVersion) {
        version.load(&self.loader);
        self.update(|_| {});
    }

    /// A file that is over the limit is started by the `update` at the end of another load.
    fn load_in_background(self: &Arc<Self>, version: &Arc<FileVersion>) {
        if self.background_loads.load(Ordering::SeqCst) >= MAX_BACKGROUND_LOADS
            || version.claimed.swap(true, Ordering::SeqCst)
        {
            return;
        }
        self.background_loads.fetch_add(1, Ordering::SeqCst);
        let (this, claimed) = (self.clone(), version.clone());
        let spawned = std::thread::Builder::new().name("plugin-load".into()).spawn(move || {
            claimed.load(&this.loader);
            this.background_loads.fetch_sub(1, Ordering::SeqCst);
            this.update(|_| {});
        });
        if let Err(error) = spawned {
            tracing::warn!("can't load {} now: {error}", version.path().display());
            self.background_loads.fetch_sub(1, Ordering::SeqCst);
            version.claimed.store(false, Ordering::SeqCst);
        }
    }
}
