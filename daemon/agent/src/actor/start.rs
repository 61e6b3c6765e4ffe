//! Takes a turn from its `Start` instruction to its prompt, and starts an agent for it if need be.

use std::sync::Arc;

use rouse_api::Failure;
use rouse_core::effect::Start;
use rouse_core::report::{Outcome, Report};
use rouse_link::Setup;
use rouse_wasm::{Plugin, wit};
use tokio::task::JoinSet;
use tokio::time::Instant;
use tracing::debug;

use super::agent::Agent;
use super::turn::{PendingTurn, Stage};
use super::{Actor, Ready};
use crate::session::{Session, SessionConfig, Shutdown};
use crate::translate;

impl Actor {
    pub(super) fn prepare(&mut self, start: Arc<Start>) {
        debug!(turn = ?start.turn, "preparing a turn");
        if let Some(agent) = self.agent.as_mut().filter(|_| start.leaves_session) {
            agent.is_superseded = true;
            // This undoes any token of the old session that was still on its way to the core.
            self.outbox.send(Report::Session(None));
        }
        let stage = Stage::Preparing(self.owner.clone().prepare(start.clone()));
        self.pending = Some(PendingTurn { start, stage, attachments: Vec::new() });
    }

    pub(super) fn on_prepared(&mut self, result: Result<Ready, Failure>) {
        match (result, &mut self.pending) {
            (Ok(mut prepared), Some(pending)) => {
                let notice = prepared.setup.notice.take();
                pending.attachments = std::mem::take(&mut prepared.setup.attachments);
                pending.stage = Stage::Prepared(prepared.into());
                notice.into_iter().for_each(|text| self.notice(text));
            }
            (Err(failure), _) => self.end_pending(Outcome::Failed(failure)),
            (Ok(_), None) => {}
        }
    }

    /// Takes the pending turn one stage further, unless it has to wait. Returns whether it did.
    pub(super) async fn advance_pending(&mut self) -> bool {
        let Some(PendingTurn { start, stage, .. }) = &self.pending else { return false };
        if self.turn.is_some() || self.is_in_handshake() {
            return false;
        }
        let start = start.clone();
        let options =
            translate::options(start.mode, start.model.clone(), start.instructions.clone());
        match (stage, &mut self.agent) {
            (Stage::Preparing(_), _) => return false,
            (Stage::Prepared(prepared), Some(agent)) => {
                agent.checkpoints = prepared.setup.checkpoints;
                if agent.can_serve(&prepared.setup, &options) {
                    self.send_prompt(&start, options).await;
                } else {
                    debug!("restarting the agent: its provider, options or directory changed");
                    self.end_agent(Shutdown::Graceful).await;
                }
            }
            (Stage::Prepared(prepared), None) => {
                let (setup, plugin) = (prepared.setup.clone(), prepared.plugin.clone());
                let opened = async { self.open_agent(setup, &*plugin?, &start, options).await };
                if let Err(failure) = opened.await {
                    self.end_pending(Outcome::Failed(failure));
                }
            }
            (Stage::Handshake, Some(_)) => self.send_prompt(&start, options).await,
            (Stage::Handshake, None) => unreachable!("a turn ends with the agent started for it"),
        }
        true
    }

    async fn open_agent(
        &mut self,
        setup: Setup,
        plugin: &Plugin,
        start: &Start,
        options: wit::Options,
    ) -> Result<(), Failure> {
        let (spec, home, resumes) = (setup.spec?, self.owner.home(), start.session.is_some());
        let fingerprint = spec.fingerprint.clone();
        debug!(provider = spec.name, plugin = spec.plugin, resumes, "opening a session");
        let config = SessionConfig {
            cwd: setup.cwd,
            environment: setup.environment,
            sandbox: setup.sandbox,
            options: options.clone(),
            resume: start.session.clone(),
            attachments_dir: home.attachments(&start.location.key).to_str().map(Into::into),
            supervisor_dir: self.owner.supervisor_dir(),
        };
        let (session, open) = Session::from_spec(home, spec, plugin, config).await?;
        if start.has_history && !resumes && !start.needs_handover {
            self.notice_new_session("This agent can't resume a conversation");
        }
        self.agent = Some(Agent {
            session,
            fingerprint,
            options,
            opened_at: Instant::now(),
            is_ready: false,
            can_steer: false,
            capabilities: Vec::new(),
            can_resume: resumes,
            is_blank: !resumes,
            is_superseded: false,
            has_background: false,
            checkpoints: setup.checkpoints,
            tool_calls: JoinSet::new(),
        });
        self.update_status();
        self.inputs.push_back(open);
        self.pending.iter_mut().for_each(|pending| pending.stage = Stage::Handshake);
        Ok(())
    }
}
