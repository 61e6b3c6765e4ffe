//! Takes a turn from its `Start` instruction to its prompt, and starts an agent for it if need be.

use std::sync::Arc;

use rouse_api::Failure;
use rouse_core::effect::Start;
use rouse_core::report::{Outcome, Report};
use rouse_os::env::Environment;
use rouse_wasm::{ProviderSpec, wit};
use tokio::task::JoinSet;
use tokio::time::Instant;
use tracing::debug;

use super::Actor;
use super::agent::Agent;
use super::turn::{PendingTurn, Stage};
use crate::host::Prepared;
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
        let stage = Stage::Preparing(self.host.clone().prepare(start.clone()));
        self.pending = Some(PendingTurn { start, stage, attachments: Vec::new() });
    }

    pub(super) fn on_prepared(&mut self, result: Result<Prepared, Failure>) {
        match (result, &mut self.pending) {
            (Ok(mut prepared), Some(pending)) => {
                let notice = prepared.notice.take();
                pending.attachments = std::mem::take(&mut prepared.attachments);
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
                agent.checkpoints = prepared.checkpoints;
                if agent.can_serve(prepared, &options) {
                    self.send_prompt(&start, options).await;
                } else {
                    debug!("restarting the agent: its provider, options or directory changed");
                    self.end_agent(Shutdown::Graceful).await;
                }
            }
            (Stage::Prepared(prepared), None) => {
                let (spec, checkpoints) = (prepared.spec.clone(), prepared.checkpoints);
                let environment = prepared.environment.clone();
                let opened = async {
                    self.open_agent(spec?, environment, &start, options, checkpoints).await
                };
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
        spec: ProviderSpec,
        environment: Environment,
        start: &Start,
        options: wit::Options,
        checkpoints: bool,
    ) -> Result<(), Failure> {
        let resumes = start.session.is_some();
        debug!(provider = spec.name, plugin = spec.plugin, resumes, "opening a session");
        let config = SessionConfig {
            cwd: start.location.cwd.clone(),
            environment,
            options: options.clone(),
            resume: start.session.clone(),
            attachments_dir: self.home.attachments(&start.location.key).to_str().map(Into::into),
        };
        let (session, open) = Session::from_spec(&self.home, &spec, config).await?;
        if start.has_history && !resumes && !start.needs_handover {
            self.notice_new_session("This agent can't resume a conversation");
        }
        self.agent = Some(Agent {
            _token: self.table.register_token(session.token_hash(), self.thread),
            session,
            spec,
            options,
            opened_at: Instant::now(),
            is_ready: false,
            can_steer: false,
            capabilities: Vec::new(),
            can_resume: resumes,
            is_blank: !resumes,
            is_superseded: false,
            has_background: false,
            checkpoints,
            tool_calls: JoinSet::new(),
        });
        self.inputs.push_back(open);
        self.pending.iter_mut().for_each(|pending| pending.stage = Stage::Handshake);
        Ok(())
    }
}
