//! A thread's agent and its fallbacks: choosing among them, and moving from one to another.

use rouse_api::{ModelSelection, Refusal, RefusalCode};

use super::settings::check_settings;
use crate::decide::run::turns::MAX_ATTEMPTS;
use crate::decide::{Result, check_id, nonempty};
use crate::model::Thread;
use crate::{Step, ThreadNo};

const MAX_FALLBACKS: usize = 8;

impl Step<'_> {
    /// Applies a user's choice of agents, which has been checked.
    pub(crate) fn set_agents(
        &mut self,
        no: ThreadNo,
        agent: Option<ModelSelection>,
        model: Option<String>,
        fallbacks: Option<Vec<ModelSelection>>,
    ) {
        let is_new_order = agent.is_some() || fallbacks.is_some();
        let mut agent = agent.unwrap_or_else(|| self.thread(no).agent());
        agent.model = model.map_or(agent.model, |model| nonempty(Some(model)));
        self.assign(no, agent.clone());
        if !is_new_order {
            return;
        }
        let thread = self.thread_mut(no);
        thread.fallbacks = fallbacks.unwrap_or_else(|| std::mem::take(&mut thread.fallbacks));
        thread.fallbacks.retain(|fallback| *fallback != agent);
        (thread.rank, thread.displaced, thread.retry_at) = (0, false, None);
        if let Some(run) = thread.active {
            let failover = &mut self.run_mut(no, run).failover;
            (failover.retried, failover.failed, failover.may_move) = (0, Vec::new(), true);
        }
    }

    /// Makes `agent` that of the next turn. The session stays until that turn begins, so a thread
    /// that comes back in time loses nothing.
    fn assign(&mut self, no: ThreadNo, agent: ModelSelection) {
        let thread = self.thread_mut(no);
        let last = thread.agent_in_use();
        let has_begun = thread.runs_started > 0 || thread.session.is_some();
        thread.last_agent = (has_begun && last != agent).then_some(last);
        (thread.provider, thread.model) = (agent.instance_id, agent.model);
        // A thread that waits for a slot may have one now.
        self.slots_changed();
    }

    /// Moves to `agent`, and keeps the current one as a fallback, in its place.
    pub(crate) fn switch_agent(&mut self, no: ThreadNo, agent: ModelSelection, for_limit: bool) {
        let thread = self.thread_mut(no);
        let mut agents = thread.agents();
        let rank = agents.iter().position(|other| *other == agent);
        match rank {
            Some(rank) => drop(agents.remove(rank)),
            None => agents.truncate(MAX_FALLBACKS),
        }
        thread.rank = rank.unwrap_or(agents.len());
        (thread.fallbacks, thread.displaced) = (agents, for_limit && thread.rank > 0);
        if let Some(run) = thread.active {
            self.run_mut(no, run).failover.retried = 0;
        }
        self.assign(no, agent);
    }

    /// Moves a thread that has a turn to begin to the first of its agents that no usage limit
    /// holds, or else to the one whose limit ends first.
    pub(crate) fn choose_agent(&mut self, no: ThreadNo) {
        let loaded = self.loaded(no);
        if loaded.thread.fallbacks.is_empty() {
            return;
        }
        let (loaded, globals) = (&self.core.threads[&no], &self.core.globals);
        let (thread, now) = (&loaded.thread, self.env.now);
        let is_held = globals.usage_hold(thread, now).is_some();
        let may_move = match loaded.active() {
            Some(run) => run.is_parked() && run.failover.may_move && is_held,
            None => !loaded.queue.is_empty() && (is_held || thread.displaced),
        };
        if !may_move {
            return;
        }
        let current = thread.agent();
        // Among agents whose limits end together, the current one is kept, with its session.
        let free_at = |agent: &ModelSelection| match globals.usage_hold_on(agent, thread, now) {
            None => (0, false),
            Some(hold) => (hold.until.map_or(u64::MAX, |until| until.0), *agent != current),
        };
        let best = self.usable_agents(no).into_iter().min_by_key(free_at);
        if let Some(best) = best.filter(|best| *best != current) {
            self.switch_agent(no, best, true);
        }
    }

    /// A loaded thread's agents, without those that are disabled or have failed in its active run.
    pub(crate) fn usable_agents(&self, no: ThreadNo) -> Vec<ModelSelection> {
        let loaded = &self.core.threads[&no];
        let mut agents = loaded.thread.agents();
        agents.retain(|agent| {
            !self.core.globals.is_disabled(&agent.instance_id, &loaded.thread.project)
                && loaded.active().is_none_or(|run| !run.failover.failed.contains(agent))
        });
        agents
    }

    /// Drops the session before a turn, if another provider has it or it is spent. Returns whether
    /// it did.
    pub(crate) fn leave_session(&mut self, no: ThreadNo) -> bool {
        let thread = self.thread(no);
        if thread.last_agent.is_none() && !thread.session_is_spent {
            return false;
        }
        let thread = self.thread_mut(no);
        let last = thread.last_agent.take().filter(|last| last.instance_id != thread.provider);
        let change = match (last, std::mem::take(&mut thread.session_is_spent)) {
            (Some(last), _) => format!("Switched from {last} to {}", thread.agent()),
            (None, true) => "Began a new session".into(),
            (None, false) => return false,
        };
        self.lose_session(no);
        let handover = if self.thread(no).needs_handover { ", with a handover" } else { "" };
        self.notice(no, format!("{change}{handover}."));
        true
    }

    pub(crate) fn lose_session(&mut self, no: ThreadNo) {
        let thread = self.thread_mut(no);
        (thread.session, thread.needs_handover) = (None, thread.prompted);
        (thread.terminal, thread.session_cost) = Default::default();
    }
}

/// Gives a new task its parent's fallbacks and retries. An agent that was named for it comes first.
pub(crate) fn inherit_agents(child: &mut Thread, parent: &Thread) {
    child.retries = parent.retries;
    let agent = child.agent();
    if agent == parent.agent() {
        child.effort = parent.effort.clone();
        child.fallbacks = parent.fallbacks.clone();
        (child.rank, child.displaced) = (parent.rank, parent.displaced);
    } else if !parent.fallbacks.is_empty() {
        let others = parent.agents().into_iter().filter(|other| *other != agent);
        child.fallbacks = others.take(MAX_FALLBACKS).collect();
    }
}

/// An agent as it is stored.
pub(crate) fn checked_agent(agent: ModelSelection) -> Result<ModelSelection> {
    check_id("provider's name", &Some(agent.instance_id.clone()))?;
    check_settings(&None, &agent.model, &None)?;
    Ok(ModelSelection { model: nonempty(agent.model), ..agent })
}

/// The fallbacks as they are stored.
pub(crate) fn checked_fallbacks(fallbacks: Vec<ModelSelection>) -> Result<Vec<ModelSelection>> {
    if fallbacks.len() > MAX_FALLBACKS {
        let message =
            format!("There are {} fallbacks, and the limit is {MAX_FALLBACKS}.", fallbacks.len());
        return Err(Refusal::new(RefusalCode::LimitExceeded, message).hint("name fewer agents"));
    }
    fallbacks.into_iter().map(checked_agent).collect()
}

pub(crate) fn check_retries(retries: Option<u32>) -> Result {
    if retries.is_none_or(|retries| (retries as usize) < MAX_ATTEMPTS) {
        return Ok(());
    }
    let message = format!("A run has at most {MAX_ATTEMPTS} attempts.");
    Err(Refusal::new(RefusalCode::LimitExceeded, message)
        .hint(format!("ask for at most {} retries", MAX_ATTEMPTS - 1)))
}
