//! Simulated users: they send any command about anything, valid or not.

use rouse_api::method::{ProviderSetting, UpdateSettings};
use rouse_api::{Accepted, HoldReason};
use serde_json::{Value, json};

use super::Simulation;
use super::coverage::Disruption;
use crate::{ResolvedCommand, ThreadNo, input};

const PROVIDERS: [&str; 2] = ["a", "b"];

impl Simulation {
    pub(super) fn submit(&mut self, command: Value) -> Option<Accepted> {
        let request = self.world.resolve(command);
        self.submit_resolved(request)
    }

    pub(super) fn submit_resolved(&mut self, request: ResolvedCommand) -> Option<Accepted> {
        let accepted = self.world.submit(request.clone()).ok()?;
        self.unanswered.push((request, accepted.clone()));
        Some(accepted)
    }

    /// A text that can be told from all others when an agent gets it. Some have a tail.
    pub(super) fn marked(&mut self) -> String {
        self.marks += 1;
        format!("<m{}>{}", self.marks, " ".repeat(self.rng.choice([0, 0, 0, 1500]).unwrap()))
    }

    pub(super) fn provider(&mut self) -> Value {
        json!({"instanceId": self.rng.choice(PROVIDERS)})
    }

    fn fallbacks(&mut self) -> Vec<Value> {
        let agents = [json!({"instanceId": "b"}), json!({"instanceId": "a", "model": "small"})];
        agents.into_iter().filter(|_| self.rng.u8(..3) == 0).collect()
    }

    /// Starts a thread, or sends a message.
    pub(super) fn write(&mut self) {
        if self.world.core.threads.len() < 2 && self.rng.bool() {
            let policies = json!({
                "ordering": self.rng.choice(["results-first", "fifo", "wild"]),
                "delivery": self.rng.choice(["eager", "eager", "batch", "close-cohort", "never", "wild"]),
                "approval": self.rng.choice(["rules", "wild"]),
                "recovery": self.rng.choice(["retry", "retry", "wild"]),
            });
            let (provider, budget) = (self.provider(), self.rng.choice([0, 0, 300]));
            let (fallbacks, retries) = (self.fallbacks(), self.rng.choice([0, 2, 4]));
            let (priority, patience) = (self.rng.i32(-1..2), self.rng.choice([0, 1000]));
            self.submit(json!({
                "type": "thread.create", "cwd": "/work", "modelSelection": provider,
                "policies": policies, "tokenBudget": budget, "priority": priority,
                "declineAfterMs": patience,
                "fallbacks": fallbacks, "retries": retries,
                "isolation": self.has_hosts().then_some("worktree"),
            }));
            let no = self.world.core.globals.threads_made;
            return self.send(ThreadNo(no), "start_immediately");
        }
        let no = self.some_thread();
        if self.rng.bool() && self.unblock(no) {
            return;
        }
        let modes = ["queue_after_active", "queue_after_active", "steer_active", "restart_active"];
        let mode = self.rng.choice(modes).unwrap();
        self.send(no, mode);
    }

    pub(super) fn send(&mut self, no: ThreadNo, mode: &str) {
        let (thread, text) = (format!("th{no}"), self.marked());
        self.submit(json!({"type": "message.dispatch", "threadId": thread, "text": text, "dispatchMode": {"type": mode}}));
    }

    pub(super) fn send_random_command(&mut self) {
        let no = self.some_thread();
        if !(self.rng.bool() && self.unblock(no)) {
            let roll = self.rng.u8(..36);
            self.send_command(no, roll);
        }
    }

    /// A steer is under way so briefly that chance alone would seldom cut a turn then.
    pub(super) fn race_with_steer(&mut self) {
        let mut threads = self.world.core.threads.values();
        let steered = threads.find(|it| it.active().is_some_and(|run| !run.steers.is_empty()));
        if let Some(no) = steered.map(|it| it.thread.no) {
            let roll = self.rng.u8(17..25);
            self.send_command(no, roll);
        }
    }

    fn send_command(&mut self, no: ThreadNo, roll: u8) {
        let thread = format!("th{no}");
        let (run, other, task) = (self.some_run(no), self.some_run(no), self.some_task(no));
        let (kind, mut fields) = match roll {
            0..4 => ("queued-run.cancel", json!({"runId": run})),
            4..6 => ("queued-run.reorder", json!({"runId": run, "beforeRunId": other})),
            6 => ("queued-run.reorder", json!({"runId": run})),
            7 => ("queued-run.edit", json!({"runId": run, "text": self.marked()})),
            8..10 => ("queued-message.promote-to-steer", json!({"queuedRunId": run})),
            10 => ("queue.hold", json!({})),
            11..15 => ("queue.resume", json!({})),
            15..18 => ("run.interrupt", json!({"runId": run})),
            18..20 => ("thread.stop", json!({})),
            20..22 => (
                self.rng.choice(["thread.settle", "thread.settle", "thread.unsettle"]).unwrap(),
                json!({}),
            ),
            22..24 => (
                self.rng
                    .choice([
                        "thread.archive",
                        "thread.unarchive",
                        "thread.unarchive",
                        "thread.delete",
                    ])
                    .unwrap(),
                json!({}),
            ),
            24..26 => ("delegated_task.cancel", json!({"taskId": task})),
            26 => (
                "thread.update",
                json!({"runtimeMode": self.rng.choice(["read-only", "full-access"]), "tokenBudget": self.rng.choice([0, 100]), "priority": self.rng.i32(-1..2)}),
            ),
            27 => return self.answer_a_request(),
            28 => return self.switch_a_provider(),
            29 => return drop(self.world.apply(input::LockFiles { thread_id: thread })),
            30..32 => (
                "thread.update",
                json!({"modelSelection": self.provider(), "fallbacks": self.fallbacks()}),
            ),
            32..34 => ("run.retry", json!({})),
            _ => return self.repeat_a_command(),
        };
        let key = if kind == "delegated_task.cancel" { "parentThreadId" } else { "threadId" };
        (fields["type"], fields[key]) = (kind.into(), thread.into());
        // This lets the history checker see everything that the command could affect.
        self.commit();
        let disruption = match kind {
            "thread.stop" => Some(Disruption::Stop),
            "thread.archive" | "thread.delete" => Some(Disruption::Archive),
            _ => None,
        };
        if let Some(disruption) = disruption {
            let tree = self.world.core.threads.values().filter(|it| it.thread.is_within(no));
            self.coverage.record_disruption(disruption, tree);
        }
        self.submit(fields);
        if kind == "thread.delete" {
            self.commit();
        }
    }

    /// Gets a thread going again, if it needs a person, so that an episode does not stand still.
    pub(super) fn unblock(&mut self, no: ThreadNo) -> bool {
        let Some(loaded) = self.world.core.threads.get(&no) else { return false };
        let (id, root, is_locked) = (format!("th{no}"), loaded.thread.root(), loaded.locked);
        match loaded.hold.map(|hold| hold.reason) {
            _ if self.is_locked_by_its_job(no) => return false,
            _ if is_locked => {
                if let Some(run) = loaded.thread.last_ended.map(|run| no.run_id(run)) {
                    let rollback = json!({"type": "thread.rollback", "threadId": id, "runId": run});
                    let mut request = self.world.resolve(rollback);
                    request.resolved.as_mut().unwrap().files = vec!["file".into()];
                    self.submit_resolved(request);
                }
                self.world.apply(input::UnlockFiles { thread: no });
            }
            None => return false,
            Some(HoldReason::ProviderDisabled) => self.enable_all(),
            Some(HoldReason::Budget) => {
                self.submit(json!({"type": "queue.resume", "threadId": format!("th{root}")}));
            }
            Some(_) => drop(self.submit(json!({"type": "queue.resume", "threadId": id}))),
        }
        true
    }

    /// Promise 1.
    fn repeat_a_command(&mut self) {
        let Some((request, first)) = self.rng.choice(&self.answered) else { return };
        let before = self.world.core.sequence();
        assert_eq!(
            self.world.apply(input::Command { command: request.clone() }).as_ref(),
            Ok(first)
        );
        assert_eq!(self.world.core.sequence(), before, "a repeated command acted again");
    }

    fn answer_a_request(&mut self) {
        if let Some(request) = self.rng.choice(self.world.reader().pending_requests()) {
            self.submit(json!({
                "type": "runtime-request.respond", "threadId": request.thread_id,
                "requestId": request.id, "decision": "accept",
            }));
        }
    }

    fn switch_a_provider(&mut self) {
        let (provider, enabled) = (self.rng.choice(PROVIDERS).unwrap(), self.rng.u8(..3) > 0);
        self.set_enabled(provider, enabled);
    }

    pub(super) fn enable_all(&mut self) {
        PROVIDERS.into_iter().for_each(|provider| self.set_enabled(provider, true));
    }

    fn set_enabled(&mut self, provider: &str, enabled: bool) {
        let provider_instances = [(provider.into(), ProviderSetting { enabled })].into();
        let update = UpdateSettings { project_id: None, provider_instances };
        self.world.apply(input::UpdateSettings { update }).unwrap();
    }

    fn some_run(&mut self, no: ThreadNo) -> String {
        let loaded =
            self.world.core.threads.get(&no).and_then(|it| self.rng.choice(it.runs.keys()));
        no.run_id(loaded.copied().filter(|_| self.rng.u8(..8) > 0).unwrap_or(self.rng.u32(1..5)))
    }

    pub(super) fn some_task(&mut self, no: ThreadNo) -> String {
        let loaded =
            self.world.core.threads.get(&no).and_then(|it| self.rng.choice(it.tasks.keys()));
        no.task_id(loaded.copied().filter(|_| self.rng.u8(..8) > 0).unwrap_or(self.rng.u32(1..4)))
    }
}
