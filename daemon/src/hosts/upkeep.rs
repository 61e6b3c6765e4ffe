//! Removes the copies and the places that threads have left, once their work is saved.

use std::sync::Arc;
use std::time::Duration;

use rouse_api::Refusal;
use rouse_core::model::{Placement, Thread};
use rouse_core::{ThreadNo, input};
use rouse_hosts::{Connection, Place};
use rouse_workspace::remote::{self, Copy, SyncError};

use super::link::Route;
use super::protocol::{Peer, Request};
use super::worktree::{Stay, has_copy, store_name};
use crate::daemon::Daemon;

/// Runs each time that a link comes up.
pub async fn tend(daemon: Arc<Daemon>, place: Place, connection: Connection) {
    let copy = place.worktree.clone().unwrap_or_default();
    let Ok(route) = Route::new(&daemon, &place.host, copy.clone()) else { return };
    let peer = route.peer(&daemon, connection);
    if place.worktree.is_none() {
        // A link that breaks leaves the rest to the next one.
        for name in remote::copies(&peer).await.unwrap_or_default() {
            let _ = clear(&daemon, &peer, name).await;
        }
    } else if let Some(limit) = route.transport.idle_limit() {
        tokio::select! {
            () = peer.connection.closed() => {}
            () = await_idle(&daemon, &peer, &copy, limit) => route.release(&daemon).await,
        }
    }
}

/// Removes the copy of a worktree that was archived or has lost its host. On a host that is away,
/// the next link does that.
pub async fn leave(daemon: &Arc<Daemon>, placement: &Placement) {
    let (Ok(route), copy) = (Route::of(daemon, placement), placement.copy_name()) else { return };
    let mut is_saved = false;
    if let Some(peer) = route.existing(daemon) {
        match clear(daemon, &peer, copy.clone()).await {
            Ok(()) | Err(SyncError::Gone) => is_saved = true,
            Err(SyncError::Failed(cause)) => {
                let (thread, text) = (placement.owner, cause.message);
                daemon.engine.record(input::Notice { thread, text }).await;
            }
            Err(_) => {}
        }
    }
    if route.place.worktree.is_none() || is_in_use(daemon, &copy) {
        return;
    }
    if is_saved {
        route.release(daemon).await;
    } else {
        daemon.links.close(&route.place);
        super::strays::remove_once_saved(daemon, route.place);
    }
}

/// The thread that a copy was made for, unless it has been deleted.
pub fn owner_of(daemon: &Daemon, copy: &str) -> Result<Option<Thread>, Refusal> {
    let no = copy.split('-').next().and_then(|no| no.parse().ok()).map(ThreadNo);
    let thread = daemon.read(|reader| Ok(no.and_then(|no| reader.tables.thread(no))))?;
    // The name may come from the host.
    Ok(thread.filter(|thread| {
        let lease = copy.strip_prefix(&format!("{}-", thread.location().key));
        lease.is_some_and(|lease| lease.parse::<u32>().is_ok_and(|it| it.to_string() == lease))
    }))
}

/// Whether a thread may still work in the copy of that name. If the store can't say, it may.
pub fn is_in_use(daemon: &Daemon, copy: &str) -> bool {
    owner_of(daemon, copy).map_or(true, |owner| owner.is_some_and(|it| has_copy(&it, copy)))
}

/// Removes a copy unless it is in use.
pub async fn clear(daemon: &Daemon, peer: &Peer<'_>, name: String) -> Result<(), SyncError> {
    let cleared: Result<(), SyncError> = async {
        let end_agents = peer.ask::<()>(Request::EndAgents { copy: name.clone() });
        let Some(owner) = owner_of(daemon, &name)? else {
            end_agents.await?;
            return remote::remove(peer, &name).await;
        };
        // A host speaks only for the threads that may be on it.
        if has_copy(&owner, &name) || !owner.hosts.contains(&peer.place.host) {
            return Ok(());
        }
        end_agents.await?;
        let (location, is_current) = (&owner.location(), &|| is_in_use(daemon, &name));
        let (workspaces, store) = (&daemon.workspaces, store_name(location));
        let copy =
            Copy { workspaces, remote: peer, location, name: name.clone(), store, is_current };
        if let Some(saved) = copy.salvage().await? {
            let text = format!(
                "The work that was left on the host {} is saved as {saved}.",
                peer.place.host
            );
            daemon.engine.record(input::Notice { thread: owner.no, text }).await;
        }
        Ok(())
    }
    .await;
    if let Err(SyncError::Failed(cause)) = &cleared {
        tracing::warn!("the copy {name:.80?} was kept: {:?}", cause.message);
    }
    cleared
}

/// Resolves once nothing has worked in a worktree's own place for `limit`, its agents have ended
/// and its files are saved.
async fn await_idle(daemon: &Arc<Daemon>, peer: &Peer<'_>, copy: &str, limit: Duration) {
    let mut last_seen = None;
    loop {
        tokio::time::sleep(limit / 2).await;
        let Some(owner) = owner_of(daemon, copy).ok().flatten().filter(|it| has_copy(it, copy))
        else {
            return;
        };
        let folder = owner.worktree.as_ref().map(|it| it.folder.clone()).unwrap_or_default();
        let users = daemon.spawn_read(move |reader, _| Ok(reader.threads_in(folder.as_ref())));
        let Ok(users) = users.await else { continue };
        let is_busy = users.iter().any(|it| it.active.is_some() || it.background);
        let turns =
            (!is_busy).then(|| users.iter().map(|it| u64::from(it.runs_started)).sum::<u64>());
        if std::mem::replace(&mut last_seen, turns) != turns || is_busy {
            continue;
        }
        daemon.agents.end(&Vec::from_iter(users.iter().map(|it| it.no))).await;
        let Some(Ok(stay)) = owner.remote().map(|it| Stay::new(daemon, it)) else { return };
        // A check has a stream, and so has an agent that has started meanwhile.
        if stay.refresh(false).await && peer.connection.open_streams() == 0 {
            return;
        }
    }
}
