//! Performs what the core has asked for and the store has committed.

use std::sync::Arc;

use rouse_core::CoreConfig;
use rouse_core::effect::{Effect, Instruction};
use rouse_core::model::{self, Cleanup};
use rouse_core::policy::Policies;

use super::Daemon;
use crate::engine::Runtime;
use rouse_workspace::When;

impl Runtime for Arc<Daemon> {
    fn rules(&self) -> CoreConfig {
        self.plugins.config().rules.clone()
    }

    fn policies(&self) -> impl Policies {
        self.plugins.deciding()
    }

    fn perform(&self, effect: Effect) {
        match effect {
            Effect::Agent(no, instruction) => self.agents.instruct(self.clone(), no, instruction),
            Effect::Notify(notification) => self.notifier.send(self, notification),
            Effect::Checkpoint { place, run, after } => {
                self.background.spawn(checkpoint(self.clone(), place, run, after));
            }
            Effect::CleanUp(job) => {
                // Now, so that it comes before any later start.
                let ended = self.agents.end(&Vec::from_iter(job.places.iter().map(|it| it.thread)));
                self.background.spawn(clean_up(self.clone(), job, ended));
            }
            Effect::Forget { place, runs } => {
                if runs.is_none() {
                    self.agents.instruct(self.clone(), place.thread, Instruction::End);
                }
                let daemon = self.clone();
                self.background
                    .spawn(async move { forget(&daemon, &place, runs.as_deref()).await });
            }
        }
    }

    fn reset(&self) {
        drop(self.agents.end_all());
    }
}

async fn checkpoint(daemon: Arc<Daemon>, place: model::Location, run: u32, after: bool) {
    let when = if after { When::After } else { When::Before };
    let notice = daemon.workspaces.checkpoint(&(&place).into(), run, when).await.err();
    let no = place.thread;
    match notice {
        notice if after => daemon.engine.tell(move |step| step.checkpointed(no, run, notice)).await,
        Some(notice) => daemon.engine.tell(move |step| step.notice(no, notice)).await,
        None => {}
    }
}

async fn clean_up(daemon: Arc<Daemon>, job: Cleanup, agents_ended: impl Future<Output = ()>) {
    agents_ended.await;
    let mut notices = Vec::new();
    for place in &job.places {
        match daemon.workspaces.retire(&place.into()).await {
            Ok(()) if job.forget => forget(&daemon, place, None).await,
            Ok(()) => {}
            Err(notice) => {
                tracing::warn!("{}: {notice:?}", place.name);
                notices.push((place.thread, notice));
            }
        }
    }
    daemon.engine.tell(move |step| step.cleaned_up(job.id, notices)).await;
}

async fn forget(daemon: &Daemon, place: &model::Location, runs: Option<&[u32]>) {
    // A prune can ask for thousands at once, and each starts git.
    static ONE_AT_A_TIME: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
    let _turn = ONE_AT_A_TIME.lock().await;
    if let Err(cause) = daemon.workspaces.forget(&place.into(), runs).await {
        tracing::warn!("the checkpoints of {} stay: {cause:?}", place.name);
    }
}
