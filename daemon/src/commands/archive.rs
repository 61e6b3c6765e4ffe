//! Archives and deletions, which are answered only once the work of each worktree is on its branch.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rouse_core::model::Location;
use rouse_core::read::Reader;

use super::request::{CommandRequest, Submitted};
use super::resolve_and_enqueue;
use crate::daemon::Daemon;

const TIME_LIMIT: Duration = Duration::from_secs(20);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

pub async fn submit(daemon: &Arc<Daemon>, thread_id: String, request: CommandRequest) -> Submitted {
    let worktrees = daemon.read(|it| Ok(it.worktrees_of(it.tables.thread_no(&thread_id)?)));
    let worktrees = worktrees.unwrap_or_default();
    let submitted = resolve_and_enqueue(daemon, request).await;
    if worktrees.is_empty() {
        return submitted;
    }
    let mut result = submitted.result().await;
    if let Ok(accepted) = &mut result {
        let is_under_way = |reader: &Reader| {
            let mut cleaning = reader.globals().cleanups.iter().flat_map(|it| &it.locations);
            Ok(cleaning.any(|it| worktrees.iter().any(|own| own.thread == it.thread)))
        };
        let ended = tokio::time::timeout(TIME_LIMIT, async {
            while daemon.read(is_under_way).unwrap_or(false) {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        });
        let has_ended = ended.await.is_ok();
        accepted.warnings.extend(worktrees.iter().filter_map(|it| note(it, has_ended)));
    }
    Submitted::Done(result)
}

/// Says so if the thread's folder is still there.
fn note(Location { name, worktree, .. }: &Location, has_ended: bool) -> Option<String> {
    let folder = &worktree.as_ref()?.folder;
    Path::new(folder).exists().then(|| match has_ended {
        true => format!("The worktree of {name} was kept: {folder}. `rouse daemon log` says why."),
        false => format!("The work of {name} is still being saved. Then {folder} goes."),
    })
}
