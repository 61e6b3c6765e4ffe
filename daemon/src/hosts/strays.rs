//! Removes the places, such as pods, that no thread needs, once their work is saved.

use std::sync::Arc;
use std::time::Duration;

use rouse_hosts::{LinkError, Place};
use rouse_workspace::remote::SyncError;
use tokio::sync::RwLock;
use tokio::task::JoinSet;

use super::link::Route;
use super::upkeep;
use crate::daemon::Daemon;

/// A cluster may be out of reach for a night. These tries take about two days.
const TRIES: u32 = 600;
const LONGEST_DELAY: Duration = Duration::from_secs(300);
const CONNECT_TIME_LIMIT: Duration = Duration::from_secs(60);

/// A host check holds this, since its place belongs to no thread and would count as a stray.
pub static CHECKING: RwLock<()> = RwLock::const_new(());

/// Looks at all that an earlier daemon left.
pub fn remove(daemon: &Arc<Daemon>) {
    for (name, host) in &daemon.plugins.config().hosts {
        if host.kubernetes.is_some() {
            daemon.background.spawn(remove_on(daemon.clone(), name.clone(), None));
        }
    }
}

pub fn remove_once_saved(daemon: &Arc<Daemon>, Place { host, worktree }: Place) {
    daemon.background.spawn(remove_on(daemon.clone(), host, worktree));
}

async fn remove_on(daemon: Arc<Daemon>, host: String, only: Option<String>) {
    let mut delay = Duration::from_secs(1);
    for _ in 0..TRIES {
        let list = async {
            let route = Route::new(&daemon, &host, String::new())?;
            let _no_check = if only.is_none() { Some(CHECKING.write().await) } else { None };
            route.transport.places(&host).await
        };
        match list.await {
            Ok(mut places) => {
                places.retain(|(place, _)| only.is_none() || place.worktree == only);
                let visits =
                    places.into_iter().map(|(place, runs)| visit(daemon.clone(), place, runs));
                if !JoinSet::from_iter(visits).join_all().await.contains(&false) {
                    return;
                }
            }
            Err(LinkError::Away(_)) => {}
            Err(cause) => return tracing::warn!("can't look for strays: {:?}", cause.to_string()),
        }
        tokio::time::sleep(delay).await;
        delay = LONGEST_DELAY.min(2 * delay);
    }
}

/// Returns false if the place has to be tried again. One that is in use gets a link too, since that
/// is what notices when it is idle.
async fn visit(daemon: Arc<Daemon>, Place { host, worktree }: Place, is_running: bool) -> bool {
    let copy = worktree.unwrap_or_default();
    let Ok(route) = Route::new(&daemon, &host, copy.clone()) else { return true };
    let mut is_saved = !is_running || matches!(upkeep::owner_of(&daemon, &copy), Ok(None));
    if !is_saved
        && let Ok(Ok(peer)) = tokio::time::timeout(CONNECT_TIME_LIMIT, route.connect(&daemon)).await
    {
        let cleared = upkeep::clear(&daemon, &peer, copy.clone()).await;
        is_saved = matches!(cleared, Ok(()) | Err(SyncError::Gone));
    }
    if upkeep::is_in_use(&daemon, &copy) {
        return true;
    }
    match is_saved {
        true => route.release(&daemon).await,
        // A link would keep the place from ending by itself.
        false => daemon.links.close(&route.place),
    }
    is_saved
}
