//! The git directory that a sandbox commits to, in place of its worktree's real one.
//!
//! It borrows the repository's objects, and has copies of its refs. Rouse never runs git there, and
//! follows no link out of it. Only the worktree's own branch and HEAD come back, with their objects.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Mode, OFlags, mkdirat, openat, renameat, unlinkat};
use serde::{Deserialize, Serialize};

use super::{Grants, around};
use crate::git::Git;
use crate::objects::quoted;
use crate::repository::{git_dir, not_a_repository, shared_git_dir};
use crate::{Result, cannot};

/// In the worktree's real git directory, so that it is removed with the worktree.
const FOLDER: &str = "rouse-sandbox";
const MAX_PACKED_REFS_BYTES: u64 = 64 << 20;
/// Holds the last commit that the sandbox made while the real branch moved too.
const DISPLACED: &str = "refs/worktree/sandbox";

pub struct PrivateGit {
    real: PathBuf,
    shared: PathBuf,
}

/// Where a git directory stands.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Heads {
    /// The tip of the worktree's own branch.
    tip: Option<String>,
    /// HEAD, unless that branch is checked out.
    detached: Option<String>,
    /// The other side of an unfinished merge.
    merging: Option<String>,
}

/// What both directories had when they last agreed.
#[derive(Serialize, Deserialize)]
struct Synced {
    /// The branch's full name.
    branch: Option<String>,
    heads: Heads,
}

impl PrivateGit {
    /// That of the working tree at `top`, whether or not it exists.
    pub fn of(top: &Path) -> Result<Self> {
        let real = git_dir(top).ok_or_else(|| not_a_repository(top))?;
        Ok(Self { real, shared: shared_git_dir(top)? })
    }

    pub fn exists(&self) -> bool {
        self.own_file("synced").exists()
    }

    /// The only part that the sandbox can write to.
    pub fn dir(&self) -> PathBuf {
        self.own_file("git")
    }

    /// What the sandbox sees as the worktree's `.git`.
    pub fn pointer(&self) -> PathBuf {
        self.own_file("pointer")
    }

    fn own_file(&self, name: &str) -> PathBuf {
        self.real.join(FOLDER).join(name)
    }

    /// Makes it if need be, and shows it the repository's refs as they are now.
    pub async fn open(&self, git: &Git, branch: Option<&str>) -> Result<()> {
        let branch = branch.map(|name| format!("refs/heads/{name}"));
        if !self.exists() {
            let format = git.command(&["rev-parse", "--show-object-format"]).line().await?;
            self.create(&format).map_err(cannot("make", &self.dir()))?;
            let heads = real_heads(git, branch.as_deref()).await?;
            self.export(Synced { branch: branch.clone(), heads })?;
        }
        let list = ["for-each-ref", "--format=%(objectname) %(refname)"];
        let list = git.command(&list).arg("refs/heads").arg("refs/remotes").arg("refs/tags");
        let listing = list.line().await?;
        let mut refs = self.packed_refs();
        let others = parse_refs(&listing).filter(|(name, _)| Some(name) != branch.as_ref());
        refs.extend(others);
        let lines: String = refs.iter().map(|(name, id)| format!("{id} {name}\n")).collect();
        self.write("packed-refs", &lines).map_err(cannot("write to", &self.dir()))
    }

    pub fn remove(&self) -> Result<()> {
        let folder = self.real.join(FOLDER);
        crate::worktree_dir::remove_all(&folder).map_err(cannot("remove", &folder))
    }

    /// Brings over what has changed on either side. If both have, the real one wins.
    pub async fn sync(&self, git: &Git, branch: &str) -> Result<()> {
        let Ok(saved) = fs::read(self.own_file("synced")) else { return Ok(()) };
        let synced: Synced = serde_json::from_slice(&saved)
            .map_err(|error| cannot("read", &self.own_file("synced"))(error.into()))?;
        let branch = format!("refs/heads/{branch}");
        let (real, private) = (real_heads(git, Some(&branch)).await?, self.heads(&synced));
        let has_moved = real != synced.heads || synced.branch.as_ref() != Some(&branch);
        if private != synced.heads {
            self.fetch(git, &private, &real).await.map_err(|failure| {
                let folder = self.real.join(FOLDER);
                failure.hint(format!(
                    "remove {} to drop the sandbox's newest commits; the files stay",
                    folder.display()
                ))
            })?;
            if !has_moved || private == real {
                self.import(git, &branch, &real, &private).await?;
                return self.save(&Synced { branch: Some(branch), heads: private });
            }
            if let Some(head) = private.detached.or(private.tip) {
                git.command(&["update-ref", "--create-reflog", DISPLACED, &head]).run().await?;
            }
        }
        if has_moved { self.export(Synced { branch: Some(branch), heads: real }) } else { Ok(()) }
    }

    /// What can't be read counts as unchanged.
    fn heads(&self, synced: &Synced) -> Heads {
        let resolve = |name: &str| {
            let loose = self.read(name, 1024).and_then(|text| object_id(&text));
            loose.or_else(|| self.packed_refs().remove(name))
        };
        let head = self.read("HEAD", 4096).unwrap_or_default();
        let detached = match head.trim_end().strip_prefix("ref: ") {
            Some(name) if Some(name) == synced.branch.as_deref() => None,
            Some(name) => resolve(name).or(synced.heads.detached.clone()),
            None => object_id(&head).or(synced.heads.detached.clone()),
        };
        let tip = synced.branch.as_deref().and_then(resolve).or(synced.heads.tip.clone());
        Heads {
            tip,
            detached,
            merging: self.read("MERGE_HEAD", 1024).and_then(|it| object_id(&it)),
        }
    }

    /// Copies the new objects through a pack, so that each is hashed and checked on the way.
    async fn fetch(&self, git: &Git, wanted: &Heads, had: &Heads) -> Result<()> {
        let had = had.commits().map(|id| format!("^{id}\n"));
        let revisions: String =
            wanted.commits().map(|id| format!("{id}^{{commit}}\n")).chain(had).collect();
        let folder = self.real.join(FOLDER);
        let pack = tempfile::tempfile_in(&folder).map_err(cannot("write to", &folder))?;
        let sink = pack.try_clone().map_err(cannot("write to", &folder))?;
        let objects = quoted(&self.dir().join("objects"));
        // Git follows the links among those objects, and must find nothing hidden there.
        let sandbox = around(git, Grants { hide: git.hidden().into(), ..Grants::default() })?;
        let alternates = quoted(&self.shared.join("objects")) + "\n";
        self.write("objects/info/alternates", &alternates)
            .map_err(cannot("write to", &self.dir()))?;
        let packing = git
            .command_in(&sandbox, &["pack-objects", "--quiet", "--revs", "--stdout", "--window=0"]);
        let packing = packing.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", objects.as_ref());
        packing.input(revisions).write_to(sink).run().await?;
        io::Seek::rewind(&mut &pack).map_err(cannot("read from", &folder))?;
        git.command(&["unpack-objects", "-q", "--strict"]).read_from(pack).run().await.map(drop)
    }

    async fn import(&self, git: &Git, branch: &str, old: &Heads, new: &Heads) -> Result<()> {
        let update = || git.command(&["update-ref", "-m", "rouse: from the sandbox", "--no-deref"]);
        if let Some(tip) = &new.tip {
            update().arg(branch).arg(tip).arg(old.tip.as_deref().unwrap_or("")).run().await?;
        }
        match &new.detached {
            Some(head) => update().arg("HEAD").arg(head).run().await?,
            None => git.command(&["symbolic-ref", "HEAD", branch]).run().await?,
        };
        git.command(&["read-tree", "--reset", "HEAD"]).run().await?;
        let file = self.real.join("MERGE_HEAD");
        match &new.merging {
            Some(other) => fs::write(&file, format!("{other}\n")).map_err(cannot("write", &file)),
            None => crate::landing::remove_if_present(&file),
        }
    }

    fn export(&self, synced: Synced) -> Result<()> {
        let Synced { branch, heads: Heads { tip, detached, merging } } = &synced;
        let write = || {
            if let (Some(branch), Some(tip)) = (branch, tip) {
                self.write(branch, &format!("{tip}\n"))?;
            }
            let on_branch = || format!("ref: {}", branch.as_deref().unwrap_or("refs/heads/main"));
            self.write("HEAD", &(detached.clone().unwrap_or_else(on_branch) + "\n"))?;
            match merging {
                Some(other) => self.write("MERGE_HEAD", &format!("{other}\n"))?,
                None => drop(unlinkat(CWD, self.dir().join("MERGE_HEAD"), AtFlags::empty())),
            }
            crate::tree::copy_index(&self.real.join("index"), &self.own_file("draft"))?;
            self.publish("index")
        };
        write().map_err(cannot("write to", &self.dir()))?;
        self.save(&synced)
    }

    fn save(&self, synced: &Synced) -> Result<()> {
        let (draft, file) = (self.own_file("draft"), self.own_file("synced"));
        let saved = fs::write(&draft, serde_json::to_vec(synced).expect("it is plain data"));
        saved.and_then(|()| fs::rename(draft, &file)).map_err(cannot("write", &file))
    }

    fn create(&self, object_format: &str) -> io::Result<()> {
        let Self { real, shared } = self;
        let dir = self.dir();
        crate::worktree_dir::remove_all(&dir)?;
        for folder in ["info", "objects/info", "refs/heads"] {
            fs::create_dir_all(dir.join(folder))?;
        }
        fs::write(dir.join("objects/info/alternates"), quoted(&shared.join("objects")) + "\n")?;
        for name in ["hooks", "info/attributes", "info/exclude"] {
            symlink(shared.join(name), dir.join(name))?;
        }
        for (from, name) in [(shared, "shallow"), (real, "info/sparse-checkout")] {
            if from.join(name).exists() {
                fs::copy(from.join(name), dir.join(name))?;
            }
        }
        let mut config = String::from("[include]\n");
        for file in [shared.join("config"), real.join("config.worktree")] {
            let path = file.display().to_string().replace('\\', r"\\").replace('"', "\\\"");
            config += &format!("\tpath = \"{}\"\n", path.replace('\n', r"\n"));
        }
        config += "[gc]\n\tauto = 0\n[core]\n\tbare = false\n\tfsmonitor = false\n";
        if object_format != "sha1" {
            config += &format!(
                "\trepositoryFormatVersion = 1\n[extensions]\n\tobjectFormat = {object_format}\n"
            );
        }
        fs::write(dir.join("config"), config)?;
        fs::write(self.pointer(), format!("gitdir: {}\n", dir.display()))
    }

    fn packed_refs(&self) -> BTreeMap<String, String> {
        parse_refs(&self.read("packed-refs", MAX_PACKED_REFS_BYTES).unwrap_or_default()).collect()
    }

    fn read(&self, name: &str, max_bytes: u64) -> Option<String> {
        let (folder, name) = self.folder_of(name, false).ok()?;
        // Opening a named pipe would block.
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = File::from(openat(folder, name, flags, Mode::empty()).ok()?);
        io::read_to_string(file.take(max_bytes)).ok()
    }

    fn write(&self, name: &str, text: &str) -> io::Result<()> {
        fs::write(self.own_file("draft"), text)?;
        self.publish(name)
    }

    /// Moves the draft into place. A rename replaces a link, where a write would follow it.
    fn publish(&self, name: &str) -> io::Result<()> {
        let (folder, name) = self.folder_of(name, true)?;
        Ok(renameat(CWD, self.own_file("draft"), folder, name)?)
    }

    /// Opens the folder that holds `path` one step at a time, and returns it with the last name.
    fn folder_of<'a>(&self, path: &'a str, creates: bool) -> io::Result<(OwnedFd, &'a str)> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let mut folder = openat(CWD, self.dir(), flags, Mode::empty())?;
        let (steps, name) = path.rsplit_once('/').unwrap_or(("", path));
        for step in steps.split('/').filter(|step| !matches!(*step, "" | "..")) {
            if creates {
                // It is there most of the time. Any other failure shows in the next step.
                let _ = mkdirat(&folder, step, Mode::RWXU);
            }
            folder = openat(&folder, step, flags, Mode::empty())?;
        }
        Ok((folder, name))
    }
}

impl Heads {
    fn commits(&self) -> impl Iterator<Item = &String> {
        [&self.tip, &self.detached, &self.merging].into_iter().flatten()
    }
}

async fn real_heads(git: &Git, branch: Option<&str>) -> Result<Heads> {
    let names = ["HEAD", "MERGE_HEAD"].into_iter().chain(branch).map(String::from);
    let names = Vec::from_iter(names);
    let (found, current) = tokio::try_join!(git.objects_named(&names), git.current_branch())?;
    let mut found = found.into_iter();
    let [head, merging, tip] = std::array::from_fn(|_| found.next().flatten());
    let is_on_branch =
        branch.is_some() && current.map(|it| format!("refs/heads/{it}")).as_deref() == branch;
    Ok(Heads { tip, detached: head.filter(|_| !is_on_branch), merging })
}

fn object_id(text: &str) -> Option<String> {
    let id = text.lines().next()?;
    let is_id = matches!(id.len(), 40 | 64) && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_id.then(|| id.to_ascii_lowercase())
}

/// Reads lines of "ID NAME", as names and ids.
fn parse_refs(listing: &str) -> impl Iterator<Item = (String, String)> {
    let pairs = listing.lines().filter_map(|line| line.split_once(' '));
    pairs.filter_map(|(id, name)| Some((name.into(), object_id(id)?)))
}
