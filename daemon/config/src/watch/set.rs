//! Works out which paths affect each watched file, with links followed.

use std::collections::{HashMap, HashSet};
use std::fmt::Debug;
use std::hash::Hash;
use std::path::{Path, PathBuf};

use rouse_os::links;

/// The caller's name for a [`Root`].
pub trait Key: Copy + Eq + Hash + Debug + Send + Sync + 'static {}

impl<K: Copy + Eq + Hash + Debug + Send + Sync + 'static> Key for K {}

/// Names a file in a watched folder, or returns `None` for a file to ignore.
type MemberName = fn(&Path) -> Option<String>;

/// A file or a folder to watch. It need not exist yet.
pub struct Root<K> {
    key: K,
    path: PathBuf,
    member_name: Option<MemberName>,
}

impl<K: Key> Root<K> {
    pub fn file(key: K, path: PathBuf) -> Self {
        Self { key, path, member_name: None }
    }

    /// Also watches each file in the folder for which `member_name` returns a name.
    pub fn dir(key: K, path: PathBuf, member_name: MemberName) -> Self {
        Self { key, path, member_name: Some(member_name) }
    }

    pub(super) fn whole(&self) -> Change<K> {
        Change { root: self.key, member: None }
    }
}

/// Something that should be read again.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Change<K> {
    pub root: K,
    /// One file of a folder, or `None` for the whole root.
    pub member: Option<String>,
}

pub struct WatchSet<K> {
    /// The real folders in which new files may appear.
    folders: Vec<(PathBuf, K, MemberName)>,
    /// The files and folders themselves, and each link or missing folder on the way to one.
    entries: HashMap<PathBuf, Vec<Change<K>>>,
}

impl<K: Key> WatchSet<K> {
    pub fn of(roots: &[Root<K>]) -> Self {
        let mut set = Self { folders: Vec::new(), entries: HashMap::new() };
        for root in roots {
            let real = set.follow(&root.path, &root.whole());
            let Some((dir, member_name)) = real.zip(root.member_name) else { continue };
            for path in dir.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()) {
                if let Some(name) = member_name(&path) {
                    set.follow(&path, &Change { root: root.key, member: Some(name) });
                }
            }
            set.folders.push((dir, root.key, member_name));
        }
        set
    }

    /// The folders to watch.
    pub fn dirs(&self) -> HashSet<PathBuf> {
        let parents = self.entries.keys().filter_map(|entry| entry.parent());
        parents.chain(self.folders.iter().map(|(dir, ..)| dir.as_path())).map(Into::into).collect()
    }

    /// What an event on `path`, a file or a folder, may have changed.
    pub fn changes(&self, path: &Path) -> Vec<Change<K>> {
        let entries = self.entries.iter();
        let known = entries.filter(|(entry, _)| *entry == path || entry.parent() == Some(path));
        let folders = self.folders.iter().filter(|(dir, ..)| path.parent() == Some(dir));
        let new = folders.filter_map(|&(_, root, member_name)| {
            Some(Change { root, member: Some(member_name(path)?) })
        });
        known.flat_map(|(_, changes)| changes).cloned().chain(new).collect()
    }

    /// Records each entry that decides where `path` leads, and returns its target if that exists.
    fn follow(&mut self, path: &Path, change: &Change<K>) -> Option<PathBuf> {
        // Links above the file's own folder are not recorded, to avoid watching busy folders.
        let start = match path.parent()?.canonicalize() {
            Ok(dir) => dir.join(path.file_name()?),
            Err(_) => path.into(),
        };
        let resolution = links::resolve(&start);
        for entry in resolution.depends_on {
            self.entries.entry(entry).or_default().push(change.clone());
        }
        resolution.exists.then_some(resolution.path)
    }
}
