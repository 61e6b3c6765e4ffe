//! The plugins of one folder, `plugins/` or `policies/`, with the bundled ones that they override.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use rouse_api::{PluginKind, method};

use super::file::{DirKind, FileVersion, plugin_name};
use crate::loader::{Loader, Plugin};

#[derive(Clone)]
pub struct PluginDir {
    pub kind: DirKind,
    pub path: PathBuf,
    bundled: BTreeMap<String, Arc<Plugin>>,
    pub files: BTreeMap<String, PluginFile>,
}

/// The state of one name in the folder.
#[derive(Clone)]
pub struct PluginFile {
    /// The file as it was last seen.
    pub latest: Arc<FileVersion>,
    /// The last version that was accepted.
    pub active: Option<Arc<Plugin>>,
    /// The message for the last version that finished loading, if that was refused.
    pub error: Option<String>,
    /// The file was there at startup and has not loaded yet. Callers wait for it, so that a
    /// bundled plugin of the same name does not answer in its place.
    pub startup_pending: bool,
}

impl PluginDir {
    pub fn open(kind: DirKind, path: PathBuf, loader: &Loader) -> Self {
        let bundled = loader.bundled().iter().filter(|plugin| DirKind::of(plugin) == kind);
        let bundled = bundled.map(|plugin| (plugin.name.clone(), plugin.clone())).collect();
        let mut dir = Self { kind, path, bundled, files: BTreeMap::new() };
        dir.scan(|_| true);
        dir.files.values_mut().for_each(|file| file.startup_pending = true);
        dir
    }

    /// Records the latest version of each file whose name is `wanted`. Loads nothing.
    pub fn scan(&mut self, wanted: impl Fn(&str) -> bool) {
        let found = match plugin_files(&self.path) {
            Ok(found) => found,
            Err(error) => return tracing::warn!("can't read {}: {error}", self.path.display()),
        };
        self.files.retain(|name, _| found.contains_key(name) || !wanted(name));
        for (name, paths) in found.into_iter().filter(|(name, _)| wanted(name)) {
            let latest = Arc::new(FileVersion::current(self.kind, paths));
            match self.files.get_mut(&name) {
                Some(file) if file.latest.same_as(&latest) => {}
                Some(file) => file.latest = latest,
                None => {
                    let file =
                        PluginFile { latest, active: None, error: None, startup_pending: false };
                    self.files.insert(name, file);
                }
            }
        }
    }

    /// The version in use. A user's file overrides a bundled plugin.
    pub fn get(&self, name: &str) -> Option<&Arc<Plugin>> {
        let own = self.files.get(name).and_then(|file| file.active.as_ref());
        own.or_else(|| self.bundled.get(name))
    }

    /// Why the user's file of this name was refused, if it was.
    pub fn error(&self, name: &str) -> Option<&str> {
        self.files.get(name)?.error.as_deref()
    }

    pub fn is_bundled(&self, name: &str) -> bool {
        self.bundled.contains_key(name)
    }

    pub fn names(&self) -> BTreeSet<&str> {
        self.bundled.keys().chain(self.files.keys()).map(String::as_str).collect()
    }

    /// The plugins in use, users' files first.
    pub fn plugins(&self) -> impl Iterator<Item = &Arc<Plugin>> {
        let own = self.files.values().filter_map(|file| file.active.as_ref());
        let is_in_use = |it: &&Arc<Plugin>| self.get(&it.name).is_some_and(|b| Arc::ptr_eq(it, b));
        own.chain(self.bundled.values().filter(is_in_use))
    }

    pub fn names_of(&self, kind: PluginKind) -> Vec<&str> {
        let serves = |name: &&str| self.get(name).is_some_and(|it| it.kinds.contains(&kind));
        self.names().into_iter().filter(serves).collect()
    }

    /// One entry for each kind of each plugin. A file that is still loading for the first
    /// time is left out.
    pub fn list(&self) -> Vec<method::Plugin> {
        let mut list = Vec::new();
        for name in self.names() {
            let (file, plugin) = (self.files.get(name), self.get(name));
            let policy = plugin.and_then(|plugin| plugin.policy().ok());
            let suspension =
                || policy.and_then(|it| it.breaker.suspension().or(it.shadow_breaker.suspension()));
            let entry = method::Plugin {
                name: name.into(),
                kind: None,
                hash: plugin.map(|plugin| plugin.hash.clone()),
                error: file.and_then(|file| file.error.clone()).or_else(suspension),
                path: file.map(|file| file.latest.path().to_string_lossy().into_owned()),
                is_default: false,
                failure: policy.and_then(|it| it.breaker.last_failure()),
                warnings: Vec::new(),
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

/// The plugin files in `dir`, by the plugins' names.
fn plugin_files(dir: &Path) -> io::Result<BTreeMap<String, Vec<PathBuf>>> {
    let mut files = BTreeMap::<_, Vec<_>>::new();
    let entries = match fs::read_dir(dir) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(files),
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
