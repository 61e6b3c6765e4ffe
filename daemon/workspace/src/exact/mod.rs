//! What a git tree can't say about files: their permissions, and the bytes that a checkout would
//! not give back.
//!
//! A record is stored as a tree of its own, with a `manifest` and the blobs that this names.

mod scan;

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub use self::scan::{Scans, filtered};
use super::Result;
use super::git::Git;
use super::listing::{Change, Entry, fields, path_from};

const USUAL_MODE: u32 = 0o644;

/// Why git's blob does not stand for a file.
#[derive(Clone, Copy, PartialEq)]
pub enum Loss {
    /// A checkout would have other line ends.
    LineEnds,
    /// A checkout would have other content, as when a filter strips a notebook's outputs.
    Content,
    /// The blob points at content that is kept elsewhere, and may be pruned there.
    Pointer,
}

const LOSSES: [(Loss, &str); 3] =
    [(Loss::LineEnds, "line-ends"), (Loss::Content, "content"), (Loss::Pointer, "pointer")];

/// A file's own bytes.
#[derive(Clone)]
pub struct Original {
    pub loss: Loss,
    /// The file as git stores it.
    pub stored: Entry,
    /// The blob that has the bytes.
    pub id: String,
}

/// The exceptions of one snapshot.
pub struct Exact {
    /// The permissions of a file that is not in `modes` and is not executable.
    usual_mode: u32,
    /// Files and folders with other permissions.
    pub modes: BTreeMap<PathBuf, u32>,
    pub originals: BTreeMap<PathBuf, Original>,
}

impl Default for Exact {
    fn default() -> Self {
        Self { usual_mode: USUAL_MODE, modes: BTreeMap::new(), originals: BTreeMap::new() }
    }
}

/// `mode`, made executable by those who may read it, or by nobody.
pub fn with_execute(mode: u32, executable: bool) -> u32 {
    if executable { mode | 0o100 | (mode & 0o444) >> 2 } else { mode & !0o111 }
}

impl Exact {
    pub fn mode(&self, path: &Path, executable: bool) -> u32 {
        self.modes.get(path).copied().unwrap_or(with_execute(self.usual_mode, executable))
    }

    /// The changes whose reversal puts the original bytes of the `wanted` files in a tree.
    pub fn substitutes(&self, wanted: impl Fn(&Path, Loss) -> bool) -> Vec<Change> {
        let originals = self.originals.iter().filter(|(path, it)| wanted(path, it.loss));
        let change = |(path, Original { stored, id, .. }): (&PathBuf, &Original)| Change {
            path: path.clone(),
            old: Entry { id: id.clone(), ..stored.clone() },
            new: stored.clone(),
        };
        originals.map(change).collect()
    }

    /// Writes the record, and returns its tree. Most snapshots need none.
    pub async fn save(&self, git: &Git) -> Result<Option<String>> {
        if self.usual_mode == USUAL_MODE && self.modes.is_empty() && self.originals.is_empty() {
            return Ok(None);
        }
        let mut manifest = Vec::new();
        let mut add = |words: String, path: &Path| {
            manifest.extend([words.as_bytes(), b"\t", path.as_os_str().as_bytes(), b"\0"].concat());
        };
        add(format!("usual {:o}", self.usual_mode), Path::new(""));
        self.modes.iter().for_each(|(path, mode)| add(format!("mode {mode:o}"), path));
        for (path, Original { loss, stored, id }) in &self.originals {
            let word = LOSSES.iter().find(|(it, _)| it == loss).map_or("", |(_, word)| word);
            add(format!("{word} {} {} {id}", stored.mode, stored.id), path);
        }
        let manifest =
            git.command(&["hash-object", "-w", "--stdin"]).input(manifest).line().await?;
        let ids = BTreeSet::from_iter(self.originals.values().map(|it| &it.id));
        let blobs: String = ids.iter().map(|id| format!("100644 blob {id}\t{id}\n")).collect();
        let entries = format!("{blobs}100644 blob {manifest}\tmanifest\n");
        git.command(&["mktree"]).input(entries).line().await.map(Some)
    }

    /// Reads the record whose tree [`save`](Self::save) returned.
    pub async fn load(git: &Git, tree: Option<String>) -> Result<Self> {
        let mut exact = Self::default();
        let Some(tree) = tree else { return Ok(exact) };
        let manifest =
            git.command(&["cat-file", "blob", &format!("{tree}:manifest")]).run().await?;
        for line in fields(&manifest) {
            exact.read_line(line);
        }
        Ok(exact)
    }

    fn read_line(&mut self, line: &[u8]) -> Option<()> {
        let tab = line.iter().position(|&byte| byte == b'\t')?;
        let path = path_from(&line[tab + 1..]);
        match Vec::from_iter(str::from_utf8(&line[..tab]).ok()?.split(' '))[..] {
            ["usual", mode] => self.usual_mode = u32::from_str_radix(mode, 8).ok()?,
            ["mode", mode] => drop(self.modes.insert(path, u32::from_str_radix(mode, 8).ok()?)),
            [word, mode, stored, id] => {
                let (loss, _) = LOSSES.into_iter().find(|(_, it)| *it == word)?;
                let stored = Entry { mode: mode.into(), id: stored.into() };
                self.originals.insert(path, Original { loss, stored, id: id.into() });
            }
            _ => {}
        }
        Some(())
    }
}
