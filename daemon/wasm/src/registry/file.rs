//! One saved version of a plugin's file, and the result of loading it.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use rouse_os::user_file;

use crate::loader::{LoadError, Loader, MAX_SCRIPT_BYTES, Plugin};
use crate::toolchain;

/// Which of the two folders, `plugins/` or `policies/`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum DirKind {
    Providers,
    Policies,
}

impl DirKind {
    pub const ALL: [Self; 2] = [Self::Providers, Self::Policies];

    /// The folder in which `plugin` belongs.
    pub fn of(plugin: &Plugin) -> Self {
        if plugin.provider().is_ok() { Self::Providers } else { Self::Policies }
    }
}

/// Why a file in one of the folders did not load.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("there is both a .rhai and a .wasm file of this name: remove one")]
    Ambiguous,
    #[error("rename it: {}", user_file::NAME_RULE)]
    BadName,
    #[error("it is of the wrong kind for this folder: a policy belongs in policies/")]
    PolicyAmongProviders,
    #[error("it is of the wrong kind for this folder: a provider belongs in plugins/")]
    ProviderAmongPolicies,
    #[error(transparent)]
    Load(#[from] LoadError),
}

pub struct FileVersion {
    dir: DirKind,
    /// Two paths if both `NAME.rhai` and `NAME.wasm` exist.
    paths: Vec<PathBuf>,
    fingerprint: Option<Fingerprint>,
    loaded: OnceLock<Result<Arc<Plugin>, FileError>>,
    /// Whether a background thread has started to load it.
    pub claimed: AtomicBool,
    /// Tasks wait for the load under this lock, so that together they block only one thread.
    pub waiters: tokio::sync::Mutex<()>,
}

/// Changes with each save.
#[derive(PartialEq)]
struct Fingerprint {
    inode: u64,
    length: u64,
    ctime: (i64, i64),
    /// Only for a small file, which can be saved twice within one tick of a coarse clock.
    hash: Option<String>,
}

impl Fingerprint {
    fn of(path: &Path) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        Some(Self {
            inode: metadata.ino(),
            length: metadata.len(),
            ctime: (metadata.ctime(), metadata.ctime_nsec()),
            hash: user_file::read(path, MAX_SCRIPT_BYTES).ok().map(|file| toolchain::hash(&file)),
        })
    }
}

impl FileVersion {
    /// The version that is on disk now. `paths` is not empty.
    pub fn current(dir: DirKind, mut paths: Vec<PathBuf>) -> Self {
        paths.sort();
        let fingerprint = Fingerprint::of(&paths[0]);
        let (loaded, claimed, waiters) = Default::default();
        Self { dir, paths, fingerprint, loaded, claimed, waiters }
    }

    pub fn same_as(&self, other: &Self) -> bool {
        self.paths == other.paths && self.fingerprint == other.fingerprint
    }

    pub fn path(&self) -> &Path {
        &self.paths[0]
    }

    /// `None` until loading has finished.
    pub fn loaded(&self) -> Option<&Result<Arc<Plugin>, FileError>> {
        self.loaded.get()
    }

    /// Blocks until [`FileVersion::loaded`] is known.
    pub fn load(&self, loader: &Loader) {
        self.loaded.get_or_init(|| {
            let started = Instant::now();
            let result = self.try_load(loader).map(Arc::new);
            let (path, elapsed) = (self.path().display(), started.elapsed());
            tracing::debug!(%path, ?elapsed, ok = result.is_ok(), "read a plugin file");
            result
        });
    }

    fn try_load(&self, loader: &Loader) -> Result<Plugin, FileError> {
        let [path] = self.paths.as_slice() else { return Err(FileError::Ambiguous) };
        if !path.file_stem().and_then(|stem| stem.to_str()).is_some_and(user_file::is_name) {
            return Err(FileError::BadName);
        }
        let plugin = loader.load(path)?;
        match (self.dir, DirKind::of(&plugin)) {
            (DirKind::Providers, DirKind::Policies) => Err(FileError::PolicyAmongProviders),
            (DirKind::Policies, DirKind::Providers) => Err(FileError::ProviderAmongPolicies),
            _ => Ok(plugin),
        }
    }
}

/// The name of the plugin in a file. `None` for other files, such as editors' backups and locks.
pub fn plugin_name(path: &Path) -> Option<String> {
    let name = path.file_stem()?.to_string_lossy();
    let is_plugin = path.extension().is_some_and(|it| it == "wasm" || it == "rhai");
    (is_plugin && !name.starts_with('.')).then(|| name.into_owned())
}
