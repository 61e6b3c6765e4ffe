//! Swaps staged files into a working tree, and takes them out again.
//!
//! Only renames touch the working tree, so no file is ever half written, and neither direction
//! needs git, a filter or room on the disk. The journal is on disk before the first of them.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rouse_api::{Refusal, RefusalCode};
use rouse_core::model::Location;
use serde::{Deserialize, Serialize};

use super::{is_dir, parents};
use crate::{Result, cannot, crash};

/// Tells one version of a file from another, and survives a rename.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    inode: u64,
    size: u64,
    modified: (i64, i64),
    mode: u32,
}

impl Stamp {
    /// The stamp of the file or link at `path` below `top`. No link on the way is followed.
    pub fn of(top: &Path, path: &Path) -> Option<Self> {
        let it = top.join(path).symlink_metadata().ok().filter(|it| !it.is_dir())?;
        let modified = (it.mtime(), it.mtime_nsec());
        let stamp = Self { inode: it.ino(), size: it.size(), modified, mode: it.mode() };
        parents(path).all(|dir| is_dir(&top.join(dir)) == Some(true)).then_some(stamp)
    }

    /// The permissions, unless it is a link.
    pub fn permissions(self) -> Option<u32> {
        (self.mode & 0o170_000 == 0o100_000).then_some(self.mode & 0o7777)
    }
}

/// One path's change. Paths are `OsString`s, which serde can write even if they are not UTF-8.
#[derive(Serialize, Deserialize)]
pub struct Step {
    pub path: OsString,
    pub old: Option<Stamp>,
    pub new: Option<Stamp>,
}

/// A change that has begun.
#[derive(Serialize, Deserialize)]
pub struct Journal {
    #[serde(skip)]
    pub file: PathBuf,
    pub location: Location,
    pub top: OsString,
    /// Has the new files in `new/PATH`, and those that were replaced in `old/STEP`.
    pub staging: OsString,
    pub steps: Vec<Step>,
    /// The folders above the paths that were there before, with their permissions.
    pub old_folders: Vec<(OsString, u32)>,
    /// The permissions of folders that may have to be made.
    pub new_folders: Vec<(OsString, u32)>,
    /// The update of refs that is left, once all files are in place. With this, recovery finishes
    /// the change. Without it, recovery takes it back.
    pub refs: Option<String>,
}

impl Journal {
    pub fn read(file: PathBuf) -> Result<Self> {
        let read = fs::read(&file).and_then(|bytes| Ok(serde_json::from_slice::<Self>(&bytes)?));
        let journal = read.map_err(cannot("read", &file))?;
        Ok(Self { file, ..journal })
    }

    pub fn write(&self) -> Result<()> {
        crash::point(self.top());
        let (draft, folder) = (self.file.with_extension("draft"), self.file.with_file_name(""));
        let write = || {
            rouse_os::home::private_dir(&folder)?;
            let mut file = File::create(&draft)?;
            file.write_all(&serde_json::to_vec(self)?)?;
            file.sync_all()?;
            fs::rename(&draft, &self.file)?;
            File::open(&folder)?.sync_all()
        };
        write().map_err(cannot("write", &self.file))
    }

    /// Ends the change, one way or the other.
    pub fn remove(&self) -> Result<()> {
        crash::point(self.top());
        match fs::remove_dir_all(&self.staging) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            removed => removed.map_err(cannot("remove", &self.staging))?,
        }
        let _ = fs::remove_file(self.file.with_extension("draft"));
        fs::remove_file(&self.file).map_err(cannot("remove", &self.file))
    }

    pub fn top(&self) -> &Path {
        Path::new(&self.top)
    }

    pub fn new_files(&self) -> PathBuf {
        Path::new(&self.staging).join("new")
    }

    pub fn old_files(&self) -> PathBuf {
        Path::new(&self.staging).join("old")
    }

    /// The steps with no new file come first, since a folder may take the place of their file.
    fn ordered(&self) -> impl DoubleEndedIterator<Item = (&Step, &Path, PathBuf)> {
        let those = |has_new: bool| {
            self.steps.iter().enumerate().filter(move |(_, step)| step.new.is_some() == has_new)
        };
        let steps = those(false).chain(those(true));
        steps.map(|(n, step)| (step, Path::new(&step.path), self.old_files().join(n.to_string())))
    }

    pub fn swap_in(&self) -> Result<()> {
        let top = self.top();
        for (step, path, kept) in self.ordered() {
            crash::point(top);
            if Stamp::of(top, path) != step.old {
                let message = format!("Nothing was changed: {} is being edited.", path.display());
                return Err(Refusal::new(RefusalCode::MergeConflict, message).hint("try again"));
            }
            let file = top.join(path);
            let swap = || match (step.old, step.new) {
                (None, None) => Ok(()),
                (Some(_), None) => fs::rename(&file, &kept),
                (None, Some(_)) => {
                    self.place(&self.new_files().join(path), path, &self.new_folders)
                }
                (Some(_), Some(_)) => {
                    // With a link, there is no moment at which the file is missing.
                    fs::hard_link(&file, &kept).or_else(|_| fs::rename(&file, &kept))?;
                    crash::point(top);
                    fs::rename(self.new_files().join(path), &file)
                }
            };
            swap().map_err(cannot("write", &file))?;
        }
        for step in self.steps.iter().filter(|step| step.new.is_none()) {
            // This ends at the first folder that is not empty.
            let _ = parents(Path::new(&step.path)).try_for_each(|it| fs::remove_dir(top.join(it)));
        }
        self.sync_folders()
    }

    /// Undoes as much of [`swap_in`](Self::swap_in) as was done. A file that someone has edited
    /// since stays, and the undo ref has the one that it replaced.
    pub fn swap_out(&self) -> Result<()> {
        let top = self.top();
        if !top.is_dir() {
            return Ok(());
        }
        let old_folders = BTreeSet::from_iter(self.old_folders.iter().map(|it| Path::new(&it.0)));
        for (step, path, kept) in self.ordered().rev() {
            crash::point(top);
            let (file, found) = (top.join(path), Stamp::of(top, path));
            let undo = || match (found, is_dir(&kept).is_some()) {
                (Some(_), _) if found != step.new => Ok(()),
                (_, true) => self.place(&kept, path, &[]),
                (Some(_), false) => fs::remove_file(&file),
                (None, false) => Ok(()),
            };
            undo().map_err(cannot("put back", &file))?;
            for made in parents(path).take_while(|dir| !old_folders.contains(dir)) {
                let _ = fs::remove_dir(top.join(made));
            }
        }
        self.sync_folders()
    }

    /// Moves `from` to `path`, making the folders above it and removing empty ones in its way.
    fn place(&self, from: &Path, path: &Path, modes: &[(OsString, u32)]) -> io::Result<()> {
        let top = self.top();
        for dir in Vec::from_iter(parents(path)).into_iter().rev() {
            if is_dir(&top.join(dir)) != Some(true) {
                fs::create_dir(top.join(dir))?;
                let known = self.old_folders.iter().chain(modes).find(|(it, _)| it == dir);
                if let Some(&(_, mode)) = known {
                    fs::set_permissions(top.join(dir), Permissions::from_mode(mode | 0o700))?;
                }
            }
        }
        remove_empty_folders(&top.join(path))?;
        fs::rename(from, top.join(path))
    }

    fn sync_folders(&self) -> Result<()> {
        let folders = self.steps.iter().flat_map(|step| Path::new(&step.path).ancestors().skip(1));
        for folder in BTreeSet::from_iter(folders).into_iter().map(|it| self.top().join(it)) {
            if is_dir(&folder) == Some(true) {
                File::open(&folder)
                    .and_then(|it| it.sync_all())
                    .map_err(cannot("sync", &folder))?;
            }
        }
        Ok(())
    }
}

fn remove_empty_folders(path: &Path) -> io::Result<()> {
    if is_dir(path) != Some(true) {
        return Ok(());
    }
    for entry in path.read_dir()? {
        remove_empty_folders(&entry?.path())?;
    }
    fs::remove_dir(path)
}
