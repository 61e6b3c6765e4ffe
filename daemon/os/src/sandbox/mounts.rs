//! Turns a [`Sandbox`] into the mounts that lie over a read-only copy of the file system.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use super::{Error, Sandbox, make_folder};
use crate::links;

/// Where a session keeps its temporary files and its sockets.
const PRIVATE: [&str; 3] = ["/run", "/tmp", "/var/tmp"];
const PRIVATE_VARIABLES: [&str; 2] = ["TMPDIR", "XDG_RUNTIME_DIR"];
/// Parts of the system that may be in `/run`.
const SYSTEM: [&str; 2] = ["/etc/resolv.conf", "/run/current-system"];

#[derive(Debug, Clone, PartialEq)]
pub enum Mount {
    /// Shows this path, writable.
    Write(PathBuf),
    /// Shows this path, read-only.
    Read(PathBuf),
    /// An empty, writable folder that ends with the program.
    Private,
    /// An empty, read-only folder.
    EmptyFolder,
    /// A read-only file with this text.
    Text(&'static str),
    /// A file that can't be opened.
    Closed,
    Link(PathBuf),
}

impl Mount {
    /// What stands in for a missing entry, so that it can't be created.
    pub fn empty(name: &str) -> Self {
        match name {
            _ if name.ends_with('/') => Self::EmptyFolder,
            _ if name.ends_with(".json") => Self::Text("{}\n"),
            _ => Self::Text(""),
        }
    }
}

/// Each mount by its real path. In this order, a folder comes before what is in it.
#[derive(Default)]
pub struct Mounts {
    pub all: BTreeMap<PathBuf, Mount>,
    hidden: Vec<PathBuf>,
    /// The links on the way to what is shown.
    links: Vec<PathBuf>,
}

impl Mounts {
    /// `needed` has the files that the command names.
    pub fn of(sandbox: &Sandbox, needed: &[PathBuf]) -> Result<Self, Error> {
        let hidden = sandbox.hide.iter().map(|path| links::resolve(path.as_ref()).path);
        let mut mounts = Self { hidden: hidden.collect(), ..Self::default() };
        let variables = PRIVATE_VARIABLES.into_iter().filter_map(std::env::var_os);
        for path in PRIVATE.map(PathBuf::from).into_iter().chain(variables.map(PathBuf::from)) {
            if path.is_absolute() && path.is_dir() && !holds_home(&path)
                || path == Path::new("/tmp")
            {
                let path = mounts.resolve(&path);
                mounts.all.insert(path, Mount::Private);
            }
        }
        for path in &sandbox.read {
            let path = mounts.resolve(path.as_ref());
            mounts.all.extend(path.exists().then(|| (path.clone(), Mount::Read(path))));
        }
        let granted = mounts.add_writable(sandbox)?;
        for folder in &sandbox.agent_folders {
            let Some(path) = folder.path().map(|path| mounts.resolve(&path)) else { continue };
            let inside = folder.mounts(&path)?;
            let shown = Vec::from_iter(inside.into_iter().filter(|it| !mounts.is_hidden(&it.0)));
            mounts.all.extend(shown);
        }
        for path in mounts.hidden.clone().into_iter().filter(|path| path.exists()) {
            let mount = if path.is_dir() { Mount::EmptyFolder } else { Mount::Closed };
            mounts.all.insert(path, mount);
        }
        let replaced = sandbox.replace.iter();
        mounts.all.extend(replaced.map(|(path, other)| (path.into(), Mount::Read(other.into()))));

        let search_path = search_path();
        let shown = std::env::home_dir().into_iter().chain(SYSTEM.map(PathBuf::from));
        for path in shown.chain(search_path.clone()).chain(needed.iter().cloned()) {
            mounts.reveal(&path);
        }
        sandbox.protect.iter().for_each(|path| mounts.protect(path));
        // What is put on the PATH would be run from outside.
        for folder in &search_path {
            if granted.iter().any(|it| links::resolve(folder).path.starts_with(it)) {
                mounts.protect(&folder.join("").to_string_lossy());
            }
        }
        mounts.close_sockets(&granted);
        mounts.pin();
        mounts.add_links();
        Ok(mounts)
    }

    /// Returns the paths that the user has granted.
    fn add_writable(&mut self, sandbox: &Sandbox) -> Result<Vec<PathBuf>, Error> {
        let work = Vec::from_iter(sandbox.work.iter().map(PathBuf::from));
        if let Some(moved) = work.iter().find(|it| it.canonicalize().ok().as_ref() != Some(it)) {
            return Err(Error::Moved(moved.clone()));
        }
        let first_link = self.links.len();
        let granted = Vec::from_iter(sandbox.write.iter().map(|it| self.resolve(it.as_ref())));
        let writable = || work.iter().chain(&granted);
        let is_writable = |link: &&PathBuf| writable().any(|folder| link.starts_with(folder));
        if let Some(link) = self.links[first_link..].iter().find(is_writable) {
            return Err(Error::WritableLink(link.clone()));
        } else if let Some(path) = writable().find(|path| holds_home(path)) {
            return Err(Error::HoldsHome(path.clone()));
        } else if let Some(path) = granted.iter().find(|path| self.is_hidden(path)) {
            return Err(Error::WritesHidden(path.clone()));
        }
        granted.iter().try_for_each(|path| make_folder(path))?;
        self.all.extend(writable().map(|path| (path.clone(), Mount::Write(path.clone()))));
        Ok(granted)
    }

    /// Shows a path that a private folder would cover.
    fn reveal(&mut self, path: &Path) {
        if !path.is_absolute() || !path.exists() {
            return;
        }
        let path = self.resolve(path);
        if self.covering(&path) == Some(&Mount::Private) && !self.is_hidden(&path) {
            self.all.entry(path.clone()).or_insert(Mount::Read(path));
        }
    }

    fn protect(&mut self, name: &str) {
        let path = links::resolve(name.as_ref()).path;
        if self.is_writable(&path) && !self.all.contains_key(&path) {
            let mount = if path.exists() { Mount::Read(path.clone()) } else { Mount::empty(name) };
            self.all.insert(path, mount);
        }
    }

    /// A read-only mount does not stop a connection, so each socket that would show is covered.
    fn close_sockets(&mut self, granted: &[PathBuf]) {
        let listing = std::fs::read("/proc/net/unix").unwrap_or_default();
        let names = listing.split(|&byte| byte == b'\n').filter_map(|line| {
            let at = line.windows(2).position(|pair| pair == b" /")?;
            Some(Path::new(OsStr::from_bytes(&line[at + 1..])))
        });
        // The listing has the name that a socket was bound to. OpenSSH then gives it another.
        let folders = BTreeSet::from_iter(names.filter_map(|it| it.parent()?.canonicalize().ok()));
        for folder in folders {
            if !matches!(self.covering(&folder), None | Some(Mount::Read(_) | Mount::Write(_))) {
                continue;
            }
            let entries = folder.read_dir().into_iter().flatten().flatten();
            let sockets = entries.filter(|entry| entry.file_type().is_ok_and(|it| it.is_socket()));
            for path in sockets.map(|entry| entry.path()) {
                if !granted.iter().any(|granted| path.starts_with(granted)) {
                    self.all.entry(path).or_insert(Mount::Closed);
                }
            }
        }
    }

    /// A mount point can't be renamed, but a folder above it can. The next sandbox would then
    /// guard the wrong file, so those folders become mount points too.
    fn pin(&mut self) {
        let above = self.all.keys().flat_map(|path| path.ancestors().skip(1));
        let loose = above.filter(|it| self.is_writable(it) && it.is_dir()).map(PathBuf::from);
        for folder in Vec::from_iter(loose) {
            self.all.entry(folder.clone()).or_insert(Mount::Write(folder));
        }
    }

    fn add_links(&mut self) {
        for link in std::mem::take(&mut self.links) {
            if let (Some(Mount::Private), Ok(target)) = (self.covering(&link), link.read_link()) {
                self.all.entry(link).or_insert(Mount::Link(target));
            }
        }
    }

    fn resolve(&mut self, path: &Path) -> PathBuf {
        let resolution = links::resolve(path);
        self.links.extend(resolution.depends_on.into_iter().filter(|it| it.is_symlink()));
        resolution.path
    }

    /// The innermost mount that holds `path`.
    fn covering(&self, path: &Path) -> Option<&Mount> {
        path.ancestors().find_map(|folder| self.all.get(folder))
    }

    pub fn is_writable(&self, path: &Path) -> bool {
        matches!(self.covering(path), Some(Mount::Write(_)))
    }

    fn is_hidden(&self, path: &Path) -> bool {
        self.hidden.iter().any(|hidden| path.starts_with(hidden))
    }
}

/// The absolute folders of this process's PATH.
pub fn search_path() -> Vec<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).filter(|folder| folder.is_absolute()).collect()
}

fn holds_home(path: &Path) -> bool {
    std::env::home_dir().is_some_and(|home| links::resolve(&home).path.starts_with(path))
}
