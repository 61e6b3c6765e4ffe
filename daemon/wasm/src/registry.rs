//! Holds the catalog in force, and replaces it as files change and finish loading.
//!
//! Readers take a snapshot and never wait for a reload. Loading holds no lock, so a plugin that
//! takes a minute to compile delays neither the config nor another file.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use tokio::sync::watch;

use super::catalog::Catalog;
use super::compile::Compiler;
use super::interest::Subject;
use super::journal::Journal;
use super::loader::Loader;
use super::shelf::{Draft, Shelf, Sort};
use super::{lock, unblock};
use rouse_config::Config;
use rouse_os::home::Home;

/// Files that load in the background at one time.
const MAX_LOADING: usize = 4;

pub struct Registry {
    loader: Loader,
    catalog: Mutex<Arc<Catalog>>,
    /// Held while the next catalog is worked out.
    updating: Mutex<()>,
    loading: AtomicUsize,
    pub changes: watch::Sender<u64>,
    pub journal: Journal,
}

impl Registry {
    /// Compiles only those bundled plugins that must judge a part of the config. The user's files
    /// are left to load in the background.
    pub fn open(home: &Home) -> Result<Arc<Self>, String> {
        // A unit test's program has no `__compile`.
        let loader = Loader::with(Compiler { cache: home.cache().into(), in_child: !cfg!(test) });
        let config_file = home.config_file();
        let config = Arc::new(Config::read(&config_file).map_err(|it| it.in_file(&config_file))?);
        let catalog = Catalog {
            saved: Ok(config.clone()),
            config,
            config_file,
            config_error: None,
            providers: Shelf::new(Sort::Providers, home.plugins(), &loader),
            policies: Shelf::new(Sort::Policies, home.policies(), &loader),
        };
        catalog.fit(&catalog.config).map_err(|problem| problem.in_file(&catalog.config_file))?;
        catalog.warn_of_idle_settings();
        Ok(Arc::new(Self {
            loader,
            catalog: Mutex::new(Arc::new(catalog)),
            updating: Mutex::default(),
            loading: AtomicUsize::default(),
            changes: watch::Sender::new(0),
            journal: Journal::default(),
        }))
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        lock(&self.catalog).clone()
    }

    /// Reads these again and no others, which may be half written.
    pub fn reread(self: &Arc<Self>, subjects: &[Subject]) {
        self.update(|catalog| {
            for subject in subjects {
                match subject {
                    Subject::Config => {
                        catalog.saved = Config::read(&catalog.config_file).map(Arc::new);
                    }
                    Subject::Folder(sort) => catalog.shelf_mut(*sort).scan(|_| true),
                    Subject::Plugin(sort, name) => catalog.shelf_mut(*sort).scan(|it| it == name),
                }
            }
        });
    }

    /// Blocks if the policy `name` is a file that has not loaded since the daemon started.
    pub fn catalog_with_policy(self: &Arc<Self>, name: &str) -> Arc<Catalog> {
        let catalog = self.catalog();
        let Some(slot) = catalog.policies.files.get(name).filter(|slot| slot.awaited) else {
            return catalog;
        };
        self.load(&slot.draft, Sort::Policies);
        self.catalog()
    }

    /// Waits for those of a folder's files that are `wanted` and have no version in use yet.
    pub async fn catalog_with(
        self: &Arc<Self>,
        sort: Sort,
        wanted: impl Fn(&str) -> bool,
    ) -> Arc<Catalog> {
        let catalog = self.catalog();
        for (name, slot) in &catalog.shelf(sort).files {
            let first = slot.awaited || catalog.shelf(sort).get(name).is_none();
            let judged = slot.error.is_some() && slot.draft.outcome().is_some();
            if first && !judged && wanted(name) {
                let _turn = slot.draft.waiting.lock().await;
                let (this, draft) = (self.clone(), slot.draft.clone());
                unblock(move || this.load(&draft, sort)).await;
            }
        }
        self.catalog()
    }

    /// Looks for a file that was saved a moment ago, before the watcher has reported it.
    pub async fn look_for(self: &Arc<Self>, sort: Sort, name: &str) -> Arc<Catalog> {
        let (this, subject) = (self.clone(), Subject::Plugin(sort, name.into()));
        unblock(move || this.reread(&[subject])).await;
        self.catalog_with(sort, |it| it == name).await
    }

    fn load(self: &Arc<Self>, draft: &Draft, sort: Sort) {
        draft.load(&self.loader, sort);
        self.update(|_| {});
    }

    fn update(self: &Arc<Self>, look: impl FnOnce(&mut Catalog)) {
        let _alone = lock(&self.updating);
        let old = self.catalog();
        let mut new = Catalog::clone(&old);
        look(&mut new);
        new.settle();
        let new = Arc::new(new);
        *lock(&self.catalog) = new.clone();
        if differ(&old, &new) {
            self.changes.send_modify(|count| *count += 1);
        }
        for shelf in [&new.providers, &new.policies] {
            for slot in shelf.files.values().filter(|slot| slot.draft.outcome().is_none()) {
                self.load_in_background(&slot.draft, shelf.sort);
            }
        }
    }

    /// Each that ends calls `update`, which starts those that found no room.
    fn load_in_background(self: &Arc<Self>, draft: &Arc<Draft>, sort: Sort) {
        if self.loading.load(Ordering::SeqCst) >= MAX_LOADING
            || draft.claimed.swap(true, Ordering::SeqCst)
        {
            return;
        }
        self.loading.fetch_add(1, Ordering::SeqCst);
        let (this, claimed) = (self.clone(), draft.clone());
        let spawned = std::thread::Builder::new().name("plugin-load".into()).spawn(move || {
            claimed.load(&this.loader, sort);
            this.loading.fetch_sub(1, Ordering::SeqCst);
            this.update(|_| {});
        });
        if let Err(error) = spawned {
            tracing::warn!("can't load {} now: {error}", draft.path().display());
            self.loading.fetch_sub(1, Ordering::SeqCst);
            draft.claimed.store(false, Ordering::SeqCst);
        }
    }
}

/// Whether anything that is in force is another than before.
fn differ(old: &Catalog, new: &Catalog) -> bool {
    let same = |a: &Shelf, b: &Shelf| a.plugins().map(Arc::as_ptr).eq(b.plugins().map(Arc::as_ptr));
    !(Arc::ptr_eq(&old.config, &new.config)
        && same(&old.providers, &new.providers)
        && same(&old.policies, &new.policies))
}
