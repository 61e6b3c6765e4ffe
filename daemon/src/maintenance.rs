//! Background work: applying config reloads, and pruning the store.

use std::sync::Arc;
use std::time::Duration;

use rouse_api::method::Pruned;
use rouse_api::{Refusal, Timestamp};
use rouse_core::{Batch, Core, Env, Sweep, input};

use crate::daemon::Daemon;

const DAY_MS: u64 = 24 * 3_600_000;

/// Removes finished work and events that are older than the given age, or the config's retention.
pub async fn prune(daemon: &Daemon, older_than_ms: Option<u64>) -> Result<Pruned, Refusal> {
    let mut sweep = sweep(daemon, older_than_ms);
    // Each step removes a bounded amount, so that other inputs are decided in between.
    while !sweep.is_done() {
        sweep = daemon.engine.execute(input::Prune { sweep }).await?;
    }
    Ok(sweep.removed)
}

/// Counts what [`prune`] would remove: a core of its own prunes a snapshot, and commits nothing.
pub async fn preview_prune(
    daemon: Arc<Daemon>,
    older_than_ms: Option<u64>,
) -> Result<Pruned, Refusal> {
    let preview = move || {
        let (mut sweep, policies) = (sweep(&daemon, older_than_ms), daemon.plugins.previewing());
        daemon.store.read(|rows| {
            let mut core = Core::load(rows, daemon.plugins.config().core.clone());
            let env = Env { rows, policies: &policies, now: Timestamp::now().0 };
            let mut batch = Batch::default();
            while !sweep.is_done() {
                sweep = core.apply(env, &mut batch, input::Prune { sweep });
            }
            Ok(sweep.removed)
        })
    };
    rouse_os::unblock(preview).await
}

fn sweep(daemon: &Daemon, older_than_ms: Option<u64>) -> Sweep {
    let retention_ms = u64::from(daemon.plugins.config().retention.days) * DAY_MS;
    let age = older_than_ms.unwrap_or(retention_ms);
    // With an age of zero, what happened in this very millisecond is removed too.
    Sweep::new((Timestamp::now().0 + 1).saturating_sub(age))
}

/// Returns once the history of every deleted thread is gone, or the daemon stops.
pub async fn purge(daemon: Arc<Daemon>) {
    while daemon.read(|reader| Ok(!reader.globals().purges.is_empty())).unwrap_or(false) {
        if daemon.engine.execute(input::Purge).await.is_err() {
            // The rest waits for the next deletion or start, so that a failing disk gets no more.
            return;
        }
    }
}

/// Applies each reload of the config to the agents and the core.
pub async fn follow_config(daemon: Arc<Daemon>, mut changes: tokio::sync::watch::Receiver<u64>) {
    while changes.changed().await.is_ok() {
        daemon.callers.set_enabled(daemon.plugins.config().environment.from_caller);
        let config = daemon.plugins.config().core.clone();
        daemon.agents.reconfigure(config.limits.max_idle_agents);
        daemon.engine.record(input::Reconfigure { config }).await;
    }
}

/// Prunes about once a day. Only a commit triggers the check, so an idle daemon stays asleep.
pub async fn prune_daily(daemon: Arc<Daemon>) {
    let mut committed = daemon.engine.committed();
    while committed.changed().await.is_ok() {
        let last = daemon.read(|reader| Ok(reader.globals().pruned_at));
        if last.is_ok_and(|last| Timestamp::now().0.abs_diff(last) >= DAY_MS) {
            match prune(&daemon, None).await {
                Ok(pruned) if pruned == Pruned::default() => {}
                Ok(pruned) => tracing::info!("retention: {pruned:?}"),
                Err(cause) => tracing::warn!("pruning failed, and will be tried again: {cause}"),
            }
        }
        tokio::time::sleep(Duration::from_secs(3600)).await;
    }
}
