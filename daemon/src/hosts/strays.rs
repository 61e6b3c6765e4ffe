//! Finds the places, such as pods, that an earlier daemon left, and removes those that nothing needs.

use std::sync::Arc;
use std::time::Duration;

use rouse_hosts::{LinkError, Place};
use tokio::sync::RwLock;
use tokio::task::JoinSet;

use super::link::Route;
use super::upkeep;
use crate::daemon::Daemon;

/// The network may come up after the daemon. The delays double, to about four hours in all.
const TRIES: u32 = 14;
const CONNECT_TIME_LIMIT: Duration = Duration::from_secs(60);

/// A host check holds this, since its place belongs to no thread and would count as a stray.
pub static CHECKING: RwLock<()> = RwLock::const_new(());

pub fn remove(daemon: &Arc<Daemon>) {
    for (name, host) in &daemon.plugins.config().hosts {
        if host.kubernetes.is_some() {
            daemon.background.spawn(remove_on(daemon.clone(), name.clone()));
        }
    }
}

async fn remove_on(daemon: Arc<Daemon>, host: String) {
    for tries in 0..TRIES {
        let list = async {
            let route = Route::new(&daemon, &host, String::new())?;
            let _no_check = CHECKING.write().await;
            route.transport.places(&host).await
        };
        match list.await {
            Ok(places) => {
                let visits = places.into_iter().map(|place| visit(daemon.clone(), place));
                JoinSet::from_iter(visits).join_all().await;
                return;
            }
            Err(LinkError::Away(_)) => tokio::time::sleep(Duration::from_secs(1 << tries)).await,
            Err(cause) => return tracing::warn!("can't look for strays: {:?}", cause.to_string()),
        }
    }
}

/// A place that is in use needs a link too, since that is what notices when it is idle.
async fn visit(daemon: Arc<Daemon>, Place { host, worktree }: Place) {
    let copy = worktree.unwrap_or_default();
    let Ok(route) = Route::new(&daemon, &host, copy.clone()) else { return };
    if upkeep::owner_of(&daemon, &copy).is_ok_and(|owner| owner.is_some())
        && let Ok(Ok(peer)) = tokio::time::timeout(CONNECT_TIME_LIMIT, route.connect(&daemon)).await
    {
        upkeep::clear(&daemon, &peer, copy.clone()).await;
    }
    if !upkeep::is_in_use(&daemon, &copy) {
        route.release(&daemon).await;
    }
}
