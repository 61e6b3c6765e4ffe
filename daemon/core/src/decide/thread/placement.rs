//! Chooses the host of each worktree, and moves its threads when that host is given up.
//!
//! A worktree stays on the host of its first turn. Each stay is a lease, and an answer that names
//! an earlier lease is ignored.

use std::collections::BTreeSet;

use rouse_api::{Failure, FailureClass, LOCAL_HOST, Status};

use crate::decide::run::turns::MAX_ATTEMPTS;
use crate::decide::{Result, invalid};
use crate::effect::Effect;
use crate::model::{Ending, Phase, Placement, Thread};
use crate::rows::key;
use crate::{Core, Step, ThreadNo};

impl Core {
    /// The first of `hosts` with room. One that is away counts only if all are.
    pub(crate) fn free_host<'a>(&self, hosts: &'a [String]) -> Option<&'a String> {
        self.usable_hosts(hosts).find(|host| self.has_room_at(host))
    }

    pub(super) fn knows_host(&self, host: &str) -> bool {
        host == LOCAL_HOST || self.config.hosts.contains_key(host)
    }

    fn usable_hosts<'a>(&self, hosts: &'a [String]) -> impl Iterator<Item = &'a String> {
        let is_up =
            |host: &String| self.knows_host(host) && !self.away.contains_key(&(host.clone(), None));
        let any_is_up = hosts.iter().any(is_up);
        hosts.iter().filter(move |host| !any_is_up || is_up(host))
    }

    /// Whether work that may run on any of `hosts` could start. An empty list is this machine.
    pub(crate) fn has_host_for(&self, hosts: &[String]) -> bool {
        match hosts {
            [] => self.has_room_at(LOCAL_HOST),
            _ => self.free_host(hosts).is_some(),
        }
    }
}

impl Step<'_> {
    /// The hosts of a new thread: the one that it names, or else its project's.
    pub(crate) fn hosts_for(
        &self,
        named: Option<String>,
        project: &[String],
    ) -> Result<Vec<String>> {
        let hosts = named.map_or_else(|| project.into(), |host| vec![host]);
        let known = &self.core.config.hosts;
        if let Some(host) = hosts.iter().find(|host| !self.core.knows_host(host)) {
            let others = known.keys().map(String::as_str).filter(|it| *it != LOCAL_HOST);
            let names = Vec::from_iter([LOCAL_HOST].into_iter().chain(others)).join(", ");
            return Err(invalid(format!("There is no host named {:?}.", format!("{host:.80}")))
                .hint(format!("use one of {names}, or add it to the config as [hosts.NAME]")));
        }
        Ok(if hosts.iter().all(|host| host == LOCAL_HOST) { Vec::new() } else { hosts })
    }

    /// Puts a new task where its parent runs, or on the host that it names.
    pub(crate) fn place_task(
        &mut self,
        child: &mut Thread,
        parent: ThreadNo,
        named: Option<String>,
        project: &[String],
    ) -> Result {
        let parent = self.thread(parent).clone();
        let owner = parent.worktree_owner();
        let own = self.hosts_of_worktree(owner);
        let named = named.filter(|host| host != parent.host());
        match (named, &child.worktree) {
            (None, None) => child.shares_with = (!own.is_empty()).then_some(owner),
            (None, Some(_)) => {
                let host = parent.placement.map(|it| it.host);
                child.placement = host.map(|host| Placement::of(child, host));
                child.hosts = own;
            }
            (Some(_), None) => {
                return Err(invalid("A task on another host needs a worktree of its own.")
                    .hint("set its isolation to worktree, or leave the host out"));
            }
            // A host is less trusted, so its agent can't reach a machine that the user never chose.
            (Some(host), _)
                if parent.remote().is_some()
                    && !own.contains(&host)
                    && !project.contains(&host) =>
            {
                let message =
                    format!("A thread on {} can't start a task on {host:.80}.", parent.host());
                return Err(invalid(message).hint("name one of the project's `hosts`, or none"));
            }
            (named, _) => child.hosts = self.hosts_for(named, &[])?,
        }
        Ok(())
    }

    pub(super) fn hosts_of_worktree(&mut self, owner: ThreadNo) -> Vec<String> {
        if self.exists(owner) { self.thread(owner).hosts.clone() } else { Vec::new() }
    }

    /// Where the thread's next turn may run.
    pub(crate) fn possible_hosts(&mut self, no: ThreadNo) -> Vec<String> {
        let owner = self.thread(no).worktree_owner();
        if !self.exists(owner) {
            return Vec::new();
        }
        let owner = self.thread(owner);
        owner.placement.as_ref().map_or_else(|| owner.hosts.clone(), |it| vec![it.host.clone()])
    }

    /// Gives a thread that is about to start a turn the host of its worktree. Returns whether it
    /// has moved, and so is to be reconciled.
    pub(crate) fn place(&mut self, no: ThreadNo) -> bool {
        let before = self.thread(no).placement.clone();
        let hosts = self.possible_hosts(no);
        // A parent's one child needs no room.
        let first = || self.core.usable_hosts(&hosts).next();
        let Some(host) = self.core.free_host(&hosts).or_else(first).cloned() else { return false };
        let owner = self.thread(no).worktree_owner();
        if self.thread(owner).placement.is_none() {
            let thread = self.thread_mut(owner);
            thread.placement = Some(Placement::of(thread, host));
            self.reconcile_where(|thread| thread.worktree_owner() == owner);
        }
        let placement = self.thread(owner).placement.clone();
        if self.thread(no).placement != placement {
            self.leave_host(no);
            self.thread_mut(no).placement = placement;
        }
        self.thread(no).placement != before
    }

    /// An agent's session stays on the machine that it ran on.
    fn leave_host(&mut self, no: ThreadNo) {
        let thread = self.thread_mut(no);
        let had_host = thread.placement.take().is_some();
        thread.session_is_spent |= had_host && (thread.prompted || thread.session.is_some());
        (thread.host_cwd, thread.background) = (None, false);
    }

    pub(crate) fn set_host_cwd(&mut self, no: ThreadNo, placement: Placement, cwd: String) {
        if self.is_at(no, &placement) && self.thread(no).host_cwd.as_ref() != Some(&cwd) {
            self.thread_mut(no).host_cwd = Some(cwd);
        }
    }

    fn is_at(&mut self, no: ThreadNo, placement: &Placement) -> bool {
        self.exists(no) && self.thread(no).placement.as_ref() == Some(placement)
    }

    pub(crate) fn host_away(
        &mut self,
        host: String,
        worktree: Option<String>,
        why: Option<String>,
    ) {
        match why {
            Some(why) => self.core.away.insert((host, worktree), why),
            None => self.core.away.remove(&(host, worktree)),
        };
        self.slots_changed();
    }

    pub(crate) fn host_lost(&mut self, placement: Placement, reason: String) {
        let owner = placement.owner;
        if !self.is_at(owner, &placement) {
            return;
        }
        self.thread_mut(owner).lease = placement.lease + 1;
        let loaded = self.core.threads.values().map(|loaded| &loaded.thread);
        let there = loaded.filter(|thread| thread.placement.as_ref() == Some(&placement));
        let mut threads = BTreeSet::from_iter(there.map(|thread| thread.no));
        // Idle threads have supervisors too.
        let tables = self.tables();
        let links = tables.listed(vec![key::LINKS]).filter_map(|no| tables.link(no));
        let linked = links.map(|link| link.supervisor.location);
        let linked = linked.filter(|location| location.placement.as_ref() == Some(&placement));
        for no in Vec::from_iter(linked.map(|location| location.thread)) {
            self.drop_link(no);
            threads.extend(self.exists(no).then_some(no));
        }
        // The daemon must let go of these agents before it is told to start others.
        self.batch.push_effect(Effect::LeaveHost {
            placement,
            threads: threads.iter().copied().collect(),
        });
        for no in threads {
            self.leave_host(no);
            self.abandon_attempt(no, &reason);
        }
        self.reconcile_where(|thread| thread.worktree_owner() == owner);
        self.slots_changed();
    }

    /// Ends the attempt whose files are on a lost host. The run waits in line for another.
    fn abandon_attempt(&mut self, no: ThreadNo, reason: &str) {
        let Some(run) = self.loaded(no).active().filter(|run| !run.is_parked()) else { return };
        let (number, may_go_on) = (run.no, run.attempts.len() < MAX_ATTEMPTS);
        let is_ending = run.phase.ending().map(|it| it.status != Status::Completed);
        if run.phase.is_stopped() || is_ending == Some(true) {
            self.add_notice(no, number, format!("{reason} This turn's changes are still there."));
            if is_ending.is_some() {
                return self.finish_run(no);
            }
            self.close_turn(no, Status::Interrupted);
            return self.end_run(no, Status::Interrupted, None);
        }
        self.close_turn(no, Status::Interrupted);
        if !may_go_on {
            let failure = Failure::new(FailureClass::Workspace, reason);
            return self.end_run(no, Status::Failed, Some(failure));
        }
        // A turn whose files never came back has to be done again.
        if self.run(no, number).status == Status::Waiting {
            self.set_status(no, number, Status::Running);
        }
        self.run_mut(no, number).times_recovered = 0;
        let message = format!("{reason} The turn goes on from its last checkpoint.");
        self.park(no, Status::Interrupted, Failure::new(FailureClass::Workspace, message));
    }

    pub(crate) fn files_returned(
        &mut self,
        no: ThreadNo,
        run: u32,
        placement: Placement,
        result: std::result::Result<Option<String>, String>,
    ) {
        if !self.is_at(no, &placement) {
            return;
        }
        let notice = result.unwrap_or_else(|message| {
            let is_active = self.thread(no).active == Some(run);
            let phase = is_active.then(|| &mut self.run_mut(no, run).phase);
            match phase {
                // No job may land without that work.
                Some(Phase::Checkpointing { ending, .. }) if ending.status == Status::Completed => {
                    let failure = Some(Failure::new(FailureClass::Workspace, message));
                    *ending = Ending { status: Status::Failed, failure };
                    None
                }
                _ => Some(message),
            }
        });
        self.checkpointed(no, run, notice);
    }
}
