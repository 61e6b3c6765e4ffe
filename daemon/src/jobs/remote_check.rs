//! Runs a job's check on a host.

use std::sync::Arc;

use rouse_api::LOCAL_HOST;
use rouse_core::effect::{CheckOutcome, Obstacle};
use rouse_core::model::Placement;
use rouse_hosts::{LinkError, plain};
use rouse_workspace::remote::SyncError;

use super::Check;
use crate::daemon::Daemon;
use crate::hosts::link::Route;
use crate::hosts::protocol::{CheckEnded, CheckRequest, MAX_TEXT_BYTES, Peer, Request};
use crate::hosts::worktree::{MAX_BROKEN_LINKS, store_name};

impl Check {
    /// Runs it on the job's host or, while that is away, on another of its hosts. A check that
    /// loses its link begins again.
    pub(super) async fn run_remotely(
        &self,
        daemon: &Arc<Daemon>,
        placement: &Placement,
        setup: &[String],
    ) -> Result<CheckOutcome, Obstacle> {
        let thread = daemon.read(|reader| Ok(reader.tables.thread(placement.owner)))?;
        let mut hosts = thread.map(|thread| thread.hosts).unwrap_or_default();
        hosts.retain(|host| *host != placement.host);
        hosts.insert(0, placement.host.clone());
        let mut broken = 0;
        loop {
            let mut errors = Vec::new();
            for host in &hosts {
                if host == LOCAL_HOST {
                    return self.run_here(&daemon.home, &daemon.workspaces, setup, None).await;
                }
                let attempt = async {
                    let route = Route::new(daemon, host, placement.copy_name())?;
                    let peer = match route.connect(daemon).await {
                        // A check needs nothing that was in an evicted pod, so a new one will do.
                        Err(LinkError::Lost(why)) if route.place.worktree.is_some() => {
                            route.release(daemon).await;
                            return Ok(Err(SyncError::Link(why)));
                        }
                        peer => peer?,
                    };
                    let ended = self.run_on(daemon, &peer, setup).await;
                    if *host != placement.host {
                        route.release(daemon).await;
                    }
                    Ok(ended)
                };
                let ended = tokio::select! {
                    ended = attempt => ended,
                    () = self.cancelled.wait() => return Err(Obstacle("It was cancelled.".into())),
                };
                match ended {
                    Ok(Ok(outcome)) => return Ok(outcome),
                    Ok(Err(SyncError::Link(why))) if broken < MAX_BROKEN_LINKS => {
                        broken += 1;
                        errors.push(LinkError::Away(why));
                    }
                    Ok(Err(error)) => return Err(Obstacle(error.to_string())),
                    Err(error) => errors.push(error),
                }
            }
            if !errors.iter().any(|error| matches!(error, LinkError::Away(_))) {
                return Err(Obstacle(format!("No host can run its check. {}", errors[0])));
            }
        }
    }

    async fn run_on(
        &self,
        daemon: &Daemon,
        peer: &Peer<'_>,
        setup: &[String],
    ) -> Result<CheckOutcome, SyncError> {
        let store = store_name(&self.job.location);
        daemon.workspaces.send_commit(peer, &self.job.location, &store, &self.commit).await?;
        let request = CheckRequest {
            job: self.job.name.clone(),
            store,
            commit: self.commit.clone(),
            slot: self.slot,
            setup: setup.into(),
            command: self.command.clone(),
            timeout_ms: self.timeout_ms,
        };
        let CheckEnded { passed, status, output } = peer.ask(Request::Check(request)).await?;
        Ok(CheckOutcome {
            passed,
            status: plain(&status, 1000),
            output: plain(&output, MAX_TEXT_BYTES),
        })
    }
}
