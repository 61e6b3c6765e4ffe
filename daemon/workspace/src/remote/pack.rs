//! Packs of git objects: making them, and checking those that come from a host.

use std::fs::File;
use std::io::{self, Seek};
use std::os::unix::fs::FileExt;

use super::{Id, failed};
use crate::git::Git;
use crate::tree::changes;
use crate::{Result, Workspaces, cannot, objects};

/// The most that a host may send at once.
pub const MAX_PACK_BYTES: u64 = 1 << 30;
/// The most that one update from a host may write to a worktree.
const MAX_CHECKOUT_BYTES: u64 = 4 << 30;
/// As in git, a pack with fewer objects is stored as loose ones, so that packs don't pile up.
const UNPACK_LIMIT: u32 = 100;

impl Workspaces {
    /// A file with no name, for a pack.
    pub fn pack_file(&self) -> io::Result<File> {
        tempfile::tempfile_in(self.scratch().map_err(io::Error::other)?.path())
    }

    /// Packs all that `wants` need and `haves` lack. Any of `haves` may be unknown here.
    pub(super) async fn pack(&self, git: &Git, wants: &[Id], haves: &[Id]) -> Result<File> {
        // Git leaves out the files of a commit only if it comes to that commit in its walk.
        let haves =
            haves.iter().flat_map(|Id(id)| ["object", "tree"].map(|it| format!("{id}^{{{it}}}")));
        let known = git.objects_named(&Vec::from_iter(haves)).await?.into_iter().flatten();
        let lines = wants.iter().map(|Id(id)| format!("{id}\n"));
        let lines: String = lines.chain(known.map(|id| format!("^{id}\n"))).collect();
        let files = self.pack_file().and_then(|file| Ok((file.try_clone()?, file)));
        let (sink, mut file) = files.map_err(cannot("write to", &self.scratch))?;
        let args =
            ["pack-objects", "--quiet", "--revs", "--stdout", "--delta-base-offset", "--no-sparse"];
        git.command(&args).input(lines).write_to(sink).run().await?;
        file.rewind().map_err(cannot("read from", &self.scratch))?;
        Ok(file)
    }

    /// Stores a pack from a host. Unless each object is well formed and all that it refers to is
    /// there, none enters the repository.
    pub(super) async fn unpack_checked(&self, git: &Git, pack: File) -> Result<()> {
        let command = git.command(unpacker(&pack)?).arg("--strict").read_from(pack);
        let output = self.quarantined(git, command.only_success()).await;
        output
            .map(drop)
            .map_err(|cause| failed(format!("What the host sent was refused: {}", cause.message)))
    }
}

/// Stores a pack from the daemon. A user's old commits need not pass git's strict checks.
pub(super) async fn unpack(git: &Git, pack: Option<File>) -> Result<()> {
    let Some(pack) = pack else { return Ok(()) };
    git.command(unpacker(&pack)?).read_from(pack).run().await.map(drop)
}

fn unpacker(pack: &File) -> Result<&'static [&'static str]> {
    let mut count = [0; 4];
    pack.read_exact_at(&mut count, 8).map_err(|_| failed("A pack of objects is cut short."))?;
    Ok(match u32::from_be_bytes(count) {
        ..UNPACK_LIMIT => &["unpack-objects", "-q"],
        _ => &["index-pack", "--stdin"],
    })
}

/// Refuses ids from a host that are not objects of the kinds that it claims.
pub(super) async fn check_kinds(git: &Git, commits: &[Id], trees: &[Id]) -> Result<()> {
    let lines: String = commits.iter().chain(trees).map(|Id(id)| format!("{id}\n")).collect();
    let kinds =
        git.command(&["cat-file", "--batch-check=%(objecttype)"]).input(lines).line().await?;
    let wanted = commits.iter().map(|_| "commit").chain(trees.iter().map(|_| "tree"));
    match kinds.lines().eq(wanted) {
        true => Ok(()),
        false => Err(failed("The host named objects that it did not send.")),
    }
}

/// Refuses a tree that would fill the disk, as a small pack can.
pub(super) async fn check_size(git: &Git, from: &str, to: &str) -> Result<()> {
    let changed = changes(git, from, to).await?;
    let blobs = changed.iter().map(|it| &it.new).filter(|it| it.exists() && !it.is_repository());
    let sizes = objects::sizes(git, &Vec::from_iter(blobs.map(|it| it.id.as_str()))).await?;
    let bytes = sizes.into_iter().flatten().fold(0, u64::saturating_add);
    if bytes <= MAX_CHECKOUT_BYTES {
        return Ok(());
    }
    let message = format!("The host's new files are over {} GiB.", MAX_CHECKOUT_BYTES >> 30);
    Err(failed(message).hint("tell the agent to remove or ignore the large ones"))
}
