//! Reads and writes git's objects in bulk.

use std::collections::hash_map::DefaultHasher;
use std::fmt::Write;
use std::hash::{Hash, Hasher};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::git::{Git, GitCommand, Output};
use super::repository::shared_git_dir;
use super::{Result, Workspaces, cannot};

/// The start of the names of one daemon's folders for new objects.
pub struct QuarantineName {
    /// The same for every daemon of one home. `git gc` removes old folders named `tmp_*`.
    home: String,
    daemon: String,
}

impl QuarantineName {
    pub fn new(home: &Path) -> Self {
        let mut hasher = DefaultHasher::new();
        home.hash(&mut hasher);
        let home = format!("tmp_objdir-rouse-{:x}-", hasher.finish());
        Self { daemon: format!("{home}{:x}-", u32::from_ne_bytes(rouse_os::random())), home }
    }
}

impl Workspaces {
    /// Runs a command that writes objects. They enter the repository only if it ends by itself,
    /// so one that is killed leaves no half-written file there.
    pub(super) async fn quarantined(&self, git: &Git, command: GitCommand) -> Result<Output> {
        let objects = shared_git_dir(&git.dir)?.join("objects");
        let QuarantineName { home, daemon } = &self.quarantine;
        for entry in objects.read_dir().into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.starts_with(home) && !name.starts_with(daemon) {
                let _ = std::fs::remove_dir_all(entry.path());
            }
        }
        let made = tempfile::Builder::new().prefix(daemon).tempdir_in(&objects);
        let folder = made.map_err(cannot("write to", &objects))?;
        let command = command
            .env("GIT_OBJECT_DIRECTORY", folder.path())
            .env("GIT_ALTERNATE_OBJECT_DIRECTORIES", Path::new(&quoted(&objects)));
        let output = command.output().await?;
        rouse_os::unblock(move || {
            move_objects(folder.path(), &objects).map_err(cannot("write to", &objects))
        })
        .await?;
        Ok(output)
    }

    /// Stores files as they are, with no filter, and returns their ids.
    pub(super) async fn store_files(&self, git: &Git, paths: &[&Path]) -> Result<Vec<String>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let lines: String = paths.iter().map(|path| quoted(path) + "\n").collect();
        let store = git.command(&["hash-object", "-w", "--no-filters", "--stdin-paths"]);
        let output = self.quarantined(git, store.input(lines)).await?;
        let ids = Vec::from_iter(output.line().lines().map(String::from));
        if ids.len() != paths.len() {
            return Err(cannot("store the files of", &git.dir)(io::Error::other(
                output.stderr_tail,
            )));
        }
        Ok(ids)
    }
}

fn move_objects(from: &Path, to: &Path) -> io::Result<()> {
    for folder in from.read_dir()? {
        let folder = folder?.path();
        let target = to.join(folder.file_name().unwrap_or_default());
        // A whole folder keeps the mode that git gave it, which matters in a shared repository.
        if !folder.is_dir() || !target.exists() && std::fs::rename(&folder, &target).is_ok() {
            continue;
        }
        let mut names: Vec<PathBuf> =
            folder.read_dir()?.map(|it| Ok(it?.file_name().into())).collect::<io::Result<_>>()?;
        // Git finds a pack by its index, so that comes last.
        names.sort_by_key(|name| name.extension().is_some_and(|it| it == "idx"));
        for name in names {
            std::fs::rename(folder.join(&name), target.join(&name))?;
        }
    }
    Ok(())
}

/// A path in the C-style quotes that git reads where it has no `-z`.
pub fn quoted(path: &Path) -> String {
    let mut text = String::from('"');
    for &byte in path.as_os_str().as_bytes() {
        match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => text.push(byte.into()),
            _ => drop(write!(text, "\\{byte:03o}")),
        }
    }
    text + "\""
}

/// The size of each object, or `None` for one that is missing.
pub async fn sizes(git: &Git, ids: &[&str]) -> Result<Vec<Option<u64>>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let batch = git.command(&["cat-file", "--buffer", "--batch-check=%(objectsize)"]);
    let listing = batch.input(ids.join("\n") + "\n").line().await?;
    Ok(listing.lines().map(|line| line.parse().ok()).collect())
}

/// The contents of small blobs. One that is missing reads as empty.
pub async fn read(git: &Git, ids: &[&str]) -> Result<Vec<Vec<u8>>> {
    let mut blobs = Vec::new();
    for ids in ids.chunks(10_000) {
        let batch = git.command(&["cat-file", "--buffer", "--batch=%(objectsize)"]);
        let output = batch.input(ids.join("\n") + "\n").run().await?;
        let mut rest = &output[..];
        while let Some(end) = rest.iter().position(|&byte| byte == b'\n') {
            let size: Option<usize> = String::from_utf8_lossy(&rest[..end]).parse().ok();
            rest = &rest[end + 1..];
            blobs.push(rest.get(..size.unwrap_or(0)).unwrap_or_default().into());
            rest = rest.get(size.map_or(0, |size| size + 1)..).unwrap_or_default();
        }
    }
    Ok(blobs)
}

/// Makes all that has been written to the repository survive a power cut. Git syncs neither loose
/// objects nor refs, and an agent's own commits and those of Git LFS count too.
pub async fn sync(git_dir: PathBuf) -> Result<()> {
    rouse_os::unblock(move || {
        let folder = std::fs::File::open(&git_dir).map_err(cannot("sync", &git_dir))?;
        #[cfg(target_os = "linux")]
        rustix::fs::syncfs(&folder).map_err(|error| cannot("sync", &git_dir)(error.into()))?;
        #[cfg(not(target_os = "linux"))]
        rustix::fs::sync();
        folder.sync_all().map_err(cannot("sync", &git_dir))
    })
    .await
}
