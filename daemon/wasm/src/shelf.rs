//! The plugins of one folder, `plugins/` or `policies/`, over the bundled ones of that sort.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use rouse_protocol::{PluginKind, method};

use super::loader::{Loader, MAX_SCRIPT_BYTES, Plugin};
use super::toolchain;
use rouse_os::user_file;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Sort {
    Providers,
    Policies,
}

#[derive(Clone)]
pub struct Shelf {
    pub sort: Sort,
    pub dir: PathBuf,
    bundled: BTreeMap<String, Arc<Plugin>>,
    pub files: BTreeMap<String, Slot>,
}

/// What became of a name in the folder.
#[derive(Clone)]
pub struct Slot {
    /// The file as it was last seen.
    pub draft: Arc<Draft>,
    /// The last version that was accepted.
    pub serving: Option<Arc<Plugin>>,
    /// Why the last one that finished loading was refused.
    pub error: Option<String>,
    /// It was there when the daemon started, and no stand-in serves while it first loads.
    pub awaited: bool,
}

/// One state of a file, and what loading it gives.
pub struct Draft {
    /// Two if both `NAME.rhai` and `NAME.wasm` exist.
    paths: Vec<PathBuf>,
    stamp: Option<Stamp>,
    outcome: OnceLock<Result<Arc<Plugin>, String>>,
    /// A background thread has taken it on.
    pub claimed: AtomicBool,
    /// So that many waiting tasks hold one thread between them.
    pub waiting: tokio::sync::Mutex<()>,
}

/// Differs after each save.
#[derive(PartialEq)]
struct Stamp {
    inode: u64,
    length: u64,
    changed: (i64, i64),
    /// Of a small file, which can be saved twice within one tick of a coarse clock.
    hash: Option<String>,
}

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        Some(Self {
            inode: metadata.ino(),
            length: metadata.len(),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
            hash: user_file::read(path, MAX_SCRIPT_BYTES).ok().map(|file| toolchain::hash(&file)),
        })
    }
}

impl Draft {
    pub fn outcome(&self) -> Option<&Result<Arc<Plugin>, String>> {
        self.outcome.get()
    }

    /// Blocks until [`Draft::outcome`] is known.
    pub fn load(&self, loader: &Loader, sort: Sort) {
        self.outcome.get_or_init(|| {
            let [path] = self.paths.as_slice() else {
                return Err(
                    "there is both a .rhai and a .wasm file of this name: remove one".into()
                );
            };
            if !path.file_stem().and_then(|stem| stem.to_str()).is_some_and(user_file::is_name) {
                return Err(format!("rename it: {}", user_file::NAME_RULE));
            }
            let plugin = loader.load(path)?;
            match (sort, plugin.provider().is_ok()) {
                (Sort::Providers, false) => Err(wrong_folder("a policy", "policies")),
                (Sort::Policies, true) => Err(wrong_folder("a provider", "plugins")),
                _ => Ok(Arc::new(plugin)),
            }
        });
    }

    pub fn path(&self) -> &Path {
        &self.paths[0]
    }
}

fn wrong_folder(what: &str, folder: &str) -> String {
    format!("it is of the wrong kind for this folder: {what} belongs in {folder}/")
}

/// The stem of a plugin's file. Editors' backups and lock files are hidden, or end otherwise.
pub fn plugin_name(path: &Path) -> Option<String> {
    let name = path.file_stem()?.to_string_lossy();
    let end = path.extension()?;
    (!name.starts_with('.') && (end == "wasm" || end == "rhai")).then(|| name.into_owned())
}

/// The plugin files in `dir`, by their stems.
pub fn plugin_files(dir: &Path) -> std::io::Result<BTreeMap<String, Vec<PathBuf>>> {
    let mut files = BTreeMap::<_, Vec<_>>::new();
    let entries = match fs::read_dir(dir) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(files),
        entries => entries?,
    };
    for entry in entries {
        let path = entry?.path();
        if let Some(name) = plugin_name(&path) {
            files.entry(name).or_default().push(path);
        }
    }
    Ok(files)
}

impl Shelf {
    pub fn new(sort: Sort, dir: PathBuf, loader: &Loader) -> Self {
        let belongs = |it: &&Arc<Plugin>| it.provider().is_ok() == (sort == Sort::Providers);
        let bundled = loader.bundled().iter().filter(belongs);
        let bundled = bundled.map(|plugin| (plugin.name.clone(), plugin.clone())).collect();
        let mut shelf = Self { sort, dir, bundled, files: BTreeMap::new() };
        shelf.scan(|_| true);
        shelf.files.values_mut().for_each(|slot| slot.awaited = true);
        shelf
    }

    /// Notes how the files whose names are `wanted` have changed. Nothing is loaded yet.
    pub fn scan(&mut self, wanted: impl Fn(&str) -> bool) {
        let found = match plugin_files(&self.dir) {
            Ok(found) => found,
            Err(error) => return tracing::warn!("can't read {}: {error}", self.dir.display()),
        };
        self.files.retain(|name, _| found.contains_key(name) || !wanted(name));
        for (name, mut paths) in found.into_iter().filter(|(name, _)| wanted(name)) {
            paths.sort();
            let stamp = Stamp::of(&paths[0]);
            let slot = self.files.get_mut(&name);
            if slot.as_ref().is_some_and(|it| it.draft.paths == paths && it.draft.stamp == stamp) {
                continue;
            }
            let (outcome, claimed, waiting) = Default::default();
            let draft = Arc::new(Draft { paths, stamp, outcome, claimed, waiting });
            match slot {
                Some(slot) => slot.draft = draft,
                None => {
                    let slot = Slot { draft, serving: None, error: None, awaited: false };
                    self.files.insert(name, slot);
                }
            }
        }
    }

    /// The version in use. A user's file goes before a bundled plugin.
    pub fn get(&self, name: &str) -> Option<&Arc<Plugin>> {
        let own = self.files.get(name).and_then(|slot| slot.serving.as_ref());
        own.or_else(|| self.bundled.get(name))
    }

    pub fn is_bundled(&self, name: &str) -> bool {
        self.bundled.contains_key(name)
    }

    pub fn names(&self) -> BTreeSet<&str> {
        self.bundled.keys().chain(self.files.keys()).map(String::as_str).collect()
    }

    /// All that are in use, users' files first.
    pub fn plugins(&self) -> impl Iterator<Item = &Arc<Plugin>> {
        let own = self.files.values().filter_map(|slot| slot.serving.as_ref());
        let unshadowed = |it: &&Arc<Plugin>| self.get(&it.name).is_some_and(|b| Arc::ptr_eq(it, b));
        own.chain(self.bundled.values().filter(unshadowed))
    }

    pub fn names_of(&self, kind: PluginKind) -> Vec<&str> {
        let serves = |name: &&str| self.get(name).is_some_and(|it| it.kinds.contains(&kind));
        self.names().into_iter().filter(serves).collect()
    }

    /// A file that is still loading for the first time is left out.
    pub fn list(&self) -> Vec<method::Plugin> {
        let mut list = Vec::new();
        for name in self.names() {
            let (slot, plugin) = (self.files.get(name), self.get(name));
            let policy = plugin.and_then(|plugin| plugin.policy().ok());
            let suspension =
                || policy.and_then(|it| it.strikes.suspension().or(it.shadow_strikes.suspension()));
            let entry = method::Plugin {
                name: name.into(),
                kind: None,
                hash: plugin.map(|plugin| plugin.hash.clone()),
                error: slot.and_then(|slot| slot.error.clone()).or_else(suspension),
                path: slot.map(|slot| slot.draft.path().to_string_lossy().into_owned()),
            };
            match plugin {
                Some(plugin) => list.extend(
                    (plugin.kinds.iter())
                        .map(|kind| method::Plugin { kind: Some(*kind), ..entry.clone() }),
                ),
                None if entry.error.is_some() => list.push(entry),
                None => {}
            }
        }
        list
    }
}
