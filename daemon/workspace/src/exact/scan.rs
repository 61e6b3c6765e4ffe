//! Finds the files of a snapshot that git could not give back as they are.
//!
//! A file that survives the trip through its filters is never copied, so the plain text of an
//! encrypted one stays out of the repository.

use std::collections::hash_map::DefaultHasher;
use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::hash::{Hash, Hasher};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, UNIX_EPOCH};

use rustix::fs::{AtFlags, FileType, Stat, statat};

use super::{Exact, Loss, Original, with_execute};
use crate::apply::line_ends;
use crate::git::Git;
use crate::listing::{Entry, fields, index_entries};
use crate::repository::shared_git_dir;
use crate::tree::Index;
use crate::{Result, Workspaces, cannot, objects};

const MAX_WORKING_TREES: usize = 32;
const MAX_THREADS: usize = 8;
/// Tests have small trees.
const MIN_FILES_PER_THREAD: usize = if cfg!(test) { 2 } else { 2000 };
const MAX_POINTER_BYTES: u64 = 1024;
/// A larger file that has a filter is copied without being compared.
const MAX_COMPARED_BYTES: u64 = 256 << 20;

/// The verdict on each file, by a hash of its path, blob and status.
type Verdicts = HashMap<u64, Option<Box<Original>>>;

/// The last scan of each working tree, so that the next reads only the files that have changed.
#[derive(Default)]
pub struct Scans(Mutex<HashMap<PathBuf, Arc<Verdicts>>>);

/// A file that has no verdict yet.
struct File {
    path: PathBuf,
    stored: Entry,
    size: u64,
    /// `None` if the file is so new that another write might not change its times.
    key: Option<u64>,
}

#[derive(Default)]
struct Scan {
    exact: Exact,
    verdicts: Verdicts,
    unjudged: Vec<File>,
}

impl Workspaces {
    /// What `index`, a snapshot of the files on disk, leaves out.
    pub(crate) async fn exact(&self, index: &Index) -> Result<Exact> {
        let git = &index.git;
        let (listing, known) =
            tokio::try_join!(git.command(&["ls-files", "-z", "--stage"]).run(), self.known(git))?;
        let (top, git_dir) = (git.dir.clone(), shared_git_dir(&git.dir)?);
        let scanning = rouse_os::unblock(move || {
            scan(&top, &git_dir, &listing, &known).map_err(cannot("read", &top))
        });
        let Scan { mut exact, mut verdicts, unjudged } = scanning.await?;

        let losses = self.losses(git, &unjudged).await?;
        let paths = Vec::from_iter(losses.iter().map(|(file, _)| &*file.path));
        verdicts.extend(unjudged.iter().filter_map(|file| Some((file.key?, None))));
        for (&(file, loss), id) in losses.iter().zip(self.store_files(git, &paths).await?) {
            let original = Original { loss, stored: file.stored.clone(), id };
            verdicts.extend(file.key.map(|key| (key, Some(Box::new(original.clone())))));
            exact.originals.insert(file.path.clone(), original);
        }
        let mut scans = rouse_os::lock(&self.scans.0);
        if scans.len() >= MAX_WORKING_TREES && !scans.contains_key(&git.dir) {
            scans.extract_if(|_, _| true).next();
        }
        scans.insert(git.dir.clone(), Arc::new(verdicts));
        Ok(exact)
    }

    /// The last verdicts, unless `git gc` has since removed a blob of theirs.
    async fn known(&self, git: &Git) -> Result<Arc<Verdicts>> {
        let known = rouse_os::lock(&self.scans.0).get(&git.dir).cloned().unwrap_or_default();
        let ids = Vec::from_iter(known.values().flatten().map(|original| &*original.id));
        let is_whole = objects::sizes(git, &ids).await?.iter().all(Option::is_some);
        Ok(if is_whole { known } else { Arc::default() })
    }

    async fn losses<'a>(&self, git: &Git, files: &'a [File]) -> Result<Vec<(&'a File, Loss)>> {
        let ids = Vec::from_iter(files.iter().map(|file| &*file.stored.id));
        let paths = Vec::from_iter(files.iter().map(|file| &*file.path));
        let (sizes, filtered) = tokio::try_join!(objects::sizes(git, &ids), filtered(git, &paths))?;
        let (mut small, mut suspects) = (Vec::new(), Vec::new());
        for ((file, size), is_filtered) in files.iter().zip(sizes).zip(filtered) {
            if is_filtered && size.is_some_and(|size| size <= MAX_POINTER_BYTES) {
                small.push(file);
            } else if is_filtered || size != Some(file.size) {
                // Git's own conversions all change a file's size.
                suspects.push(file);
            }
        }
        let ids = Vec::from_iter(small.iter().map(|file| &*file.stored.id));
        let mut pointers = Vec::new();
        for (file, blob) in small.into_iter().zip(objects::read(git, &ids).await?) {
            if is_pointer(&blob) { pointers.push(file) } else { suspects.push(file) }
        }
        let mut losses = self.compare_with_checkout(git, suspects).await?;
        losses.extend(uncommitted(git, pointers).await?.into_iter().map(|it| (it, Loss::Pointer)));
        Ok(losses)
    }

    async fn compare_with_checkout<'a>(
        &self,
        git: &Git,
        files: Vec<&'a File>,
    ) -> Result<Vec<(&'a File, Loss)>> {
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let folder = self.scratch()?;
        let compared = files.iter().filter(|file| file.size <= MAX_COMPARED_BYTES);
        // Where a filter fails, the file is missing from the folder, and so counts as lost.
        let checkout = git.check_out_to(folder.path()).paths(compared.map(|file| &file.path));
        checkout.whatever_its_status().await?;
        let (top, paths) =
            (git.dir.clone(), Vec::from_iter(files.iter().map(|it| it.path.clone())));
        let losses = rouse_os::unblock(move || {
            Vec::from_iter(
                paths.iter().map(|path| loss(&top.join(path), &folder.path().join(path))),
            )
        });
        let judged = files.into_iter().zip(losses.await);
        Ok(judged.filter_map(|(file, loss)| Some((file, loss?))).collect())
    }
}

fn loss(file: &Path, checkout: &Path) -> Option<Loss> {
    // Git has left out a file that can't be read, and has said so.
    std::fs::File::open(file).ok()?;
    let Ok(checkout) = std::fs::read(checkout) else { return Some(Loss::Content) };
    let bytes = std::fs::read(file).ok().filter(|bytes| *bytes != checkout)?;
    Some(if line_ends::same_but_for_them(&bytes, &checkout) {
        Loss::LineEnds
    } else {
        Loss::Content
    })
}

/// Whether each path has a `filter` attribute.
pub async fn filtered(git: &Git, paths: &[&Path]) -> Result<Vec<bool>> {
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    let check = git.command(&["check-attr", "-z", "--stdin", "filter"]);
    // Unless told otherwise, git writes each answer by itself.
    let listing = check.env("GIT_FLUSH", Path::new("0")).paths(paths).run().await?;
    // "PATH", "filter", "VALUE"
    let values = fields(&listing).skip(2).step_by(3);
    Ok(values.map(|value| value != b"unspecified" && value != b"unset").collect())
}

/// Git LFS's pointer, or one line with a hash in it, as git-annex and git-fat write.
fn is_pointer(blob: &[u8]) -> bool {
    let has_hash = || blob.split(|byte| !byte.is_ascii_hexdigit()).any(|run| run.len() >= 32);
    blob.starts_with(b"version https://git-lfs")
        || blob.len() <= 200 && !blob.trim_ascii_end().contains(&b'\n') && has_hash()
}

/// Those that HEAD lacks. The content of the others is their filter's to keep, and may be huge.
async fn uncommitted<'a>(git: &Git, mut pointers: Vec<&'a File>) -> Result<Vec<&'a File>> {
    if !pointers.is_empty() && git.commit_named("HEAD").await?.is_some() {
        let listing = git.command(&["ls-tree", "-r", "--object-only", "HEAD"]).line().await?;
        let committed: HashSet<_> = listing.lines().collect();
        pointers.retain(|file| !committed.contains(&*file.stored.id));
    }
    Ok(pointers)
}

/// Reads the status of each file in `listing`, and of the folders above them. As in git, a large
/// tree is shared among threads.
fn scan(top: &Path, git_dir: &Path, listing: &[u8], known: &Verdicts) -> std::io::Result<Scan> {
    // Git made this folder under the user's umask.
    let usual_mode = git_dir.metadata()?.mode() & 0o666;
    let (root, entries) = (std::fs::File::open(top)?, Vec::from_iter(index_entries(listing)));
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    let mut shares = entries.chunks(entries.len().div_ceil(threads).max(MIN_FILES_PER_THREAD));
    let scan_share = |share| scan_entries(&root, usual_mode, share, known);
    std::thread::scope(|scope| {
        let own = shares.next().unwrap_or_default();
        let spawn =
            |share| std::thread::Builder::new().spawn_scoped(scope, move || scan_share(share));
        let others = shares.map(spawn).collect::<std::io::Result<Vec<_>>>()?;
        let mut scan = scan_share(own);
        for other in others {
            let other = other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            scan.exact.modes.extend(other.exact.modes);
            scan.exact.originals.extend(other.exact.originals);
            scan.verdicts.extend(other.verdicts);
            scan.unjudged.extend(other.unjudged);
        }
        Ok(scan)
    })
}

fn scan_entries(
    root: &std::fs::File,
    usual_mode: u32,
    entries: &[(&str, &str, &[u8])],
    known: &Verdicts,
) -> Scan {
    let status = |path: &Path| statat(root, path, AtFlags::SYMLINK_NOFOLLOW).ok();
    let now = UNIX_EPOCH.elapsed().unwrap_or_default();
    let mut scan = Scan { verdicts: Verdicts::with_capacity(entries.len()), ..Scan::default() };
    scan.exact.usual_mode = usual_mode;
    let mut note_mode = |path: &Path, stat: &Stat, executable| {
        #[allow(clippy::useless_conversion, reason = "it has 16 bits on macOS")]
        let mode = u32::from(stat.st_mode) & 0o7777;
        if mode != with_execute(usual_mode, executable) {
            scan.exact.modes.insert(path.into(), mode);
        }
    };
    let (mut folders, mut last_folder) = (HashSet::from([Path::new("")]), &[][..]);
    for &(mode, id, path) in entries {
        let folder = &path[..path.iter().rposition(|&byte| byte == b'/').unwrap_or(0)];
        let path = Path::new(OsStr::from_bytes(path));
        // Most files follow one of the same folder, and hashing a path is slow.
        if std::mem::replace(&mut last_folder, folder) != folder {
            for folder in path.ancestors().skip(1).take_while(|&folder| folders.insert(folder)) {
                status(folder).inspect(|stat| note_mode(folder, stat, true));
            }
        }
        let is_file = |stat: &Stat| FileType::from_raw_mode(stat.st_mode).is_file();
        let Some(stat) = status(path).filter(|it| mode.starts_with("100") && is_file(it)) else {
            continue;
        };
        note_mode(path, &stat, mode == "100755");
        let mut hasher = DefaultHasher::new();
        (path.as_os_str(), id, stat.st_ino, stat.st_size).hash(&mut hasher);
        (stat.st_ctime, stat.st_ctime_nsec).hash(&mut hasher);
        let key = hasher.finish();
        if let Some(verdict) = known.get(&key) {
            scan.exact.originals.extend(verdict.clone().map(|original| (path.into(), *original)));
            scan.verdicts.insert(key, verdict.clone());
        } else {
            scan.unjudged.push(File {
                path: path.into(),
                stored: Entry { mode: mode.into(), id: id.into() },
                size: stat.st_size as u64,
                key: has_settled(&stat, now).then_some(key),
            });
        }
    }
    scan
}

/// Whether the clock that stamps files has ticked since this one last changed.
fn has_settled(stat: &Stat, now: Duration) -> bool {
    let tick = Duration::from_millis(if stat.st_ctime_nsec == 0 { 2000 } else { 20 });
    now.abs_diff(Duration::new(stat.st_ctime as u64, stat.st_ctime_nsec as u32)) > tick
}
