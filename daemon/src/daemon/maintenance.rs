//! What the daemon does unasked: it follows the config, and prunes.

use std::sync::Arc;
use std::time::Duration;

use rouse_core::Sweep;
use rouse_protocol::method::Pruned;
use rouse_protocol::{PluginKind, Refusal, Timestamp};

use super::Daemon;

const DAY_MS: u64 = 24 * 3_600_000;

impl Daemon {
    /// Removes what is older than that, or than the config's retention.
    pub async fn prune(&self, older_than_ms: Option<u64>) -> Result<Pruned, Refusal> {
        let age = older_than_ms.unwrap_or(u64::from(self.plugins.config().retention.days) * DAY_MS);
        // With no age, what happened in this very millisecond goes too.
        let mut sweep = Sweep::new((Timestamp::now().0 + 1).saturating_sub(age));
        while !sweep.is_done() {
            let stride = self.engine.decide(move |step| {
                step.prune(&mut sweep);
                Ok(sweep)
            });
            sweep = stride.await?;
        }
        Ok(sweep.removed)
    }

    /// Has the config's policies compiled before the writer first needs them.
    pub(crate) fn warm_policies(self: &Arc<Self>) {
        let daemon = self.clone();
        self.background.spawn(async move {
            let rules = &daemon.plugins.config().rules;
            for (kind, name) in [
                (PluginKind::Delivery, &rules.delivery),
                (PluginKind::Ordering, &rules.ordering),
                (PluginKind::Approval, &rules.approval),
            ] {
                // If one is missing, its first call says so.
                let _ = daemon.plugins.prepare_policy(kind, name).await;
            }
        });
    }
}

pub async fn follow_config(daemon: Arc<Daemon>, mut changes: tokio::sync::watch::Receiver<u64>) {
    while changes.changed().await.is_ok() {
        let rules = daemon.plugins.config().rules.clone();
        daemon.agents.keep_warm(rules.limits.max_idle_agents);
        daemon.engine.tell(|step| step.reconfigure(rules)).await;
    }
}

/// About once a day. Only a commit sets it off, so an idle daemon stays asleep.
pub async fn prune_daily(daemon: Arc<Daemon>) {
    let mut committed = daemon.engine.committed();
    while committed.changed().await.is_ok() {
        let last = daemon.glance(|reader| Ok(reader.globals().pruned_at));
        if last.is_ok_and(|last| Timestamp::now().0.abs_diff(last) >= DAY_MS) {
            match daemon.prune(None).await {
                Ok(pruned) if pruned == Pruned::default() => {}
                Ok(pruned) => tracing::info!("retention: {pruned:?}"),
                Err(cause) => tracing::warn!("retention has to wait: {cause}"),
            }
        }
        tokio::time::sleep(Duration::from_secs(3600)).await;
    }
}
