//! Chooses what gets the next slot. The limits say what may start, and the policy which of that
//! does. It has no say over an overdue wake or an owed child.

use rouse_api::{Payload, PluginKind};

use crate::line::{Deferral, Lane, Rank};
use crate::loaded::LoadedThread;
use crate::policy::{Admission, Context, Fault, Schedule, VISIBLE_WORK, Verdict, Work, WorkKind};
use crate::{Core, Step, ThreadNo};

/// A policy can't make the core call it in a busy loop, or never again.
const MIN_WAIT_MS: u64 = 50;
const MAX_WAIT_MS: u64 = 3_600_000;
/// Of the work that the policy sees, this much may be kept for the heads of projects.
const VISIBLE_HEADS: usize = VISIBLE_WORK / 2;

/// Waiting work that the limits would let start.
struct Candidate {
    rank: Rank,
    is_head: bool,
    thread: ThreadNo,
}

impl Step<'_> {
    /// The thread to start now, if there is one.
    pub(crate) fn next_to_start(&mut self) -> Option<ThreadNo> {
        if !self.core.line.changed {
            return None;
        }
        let overdue = self.core.first_wake().filter(|&(due, _)| due <= self.env.now);
        let next = (overdue.map(|(_, no)| no))
            .or_else(|| self.ask_scheduling_policy())
            .or_else(|| self.core.owed_child());
        self.core.line.changed = next.is_some();
        next
    }

    fn ask_scheduling_policy(&mut self) -> Option<ThreadNo> {
        let now = self.env.now;
        let last = self.core.line.deferral.take();
        let candidates = self.core.candidates();
        if candidates.is_empty() {
            return None;
        }
        let hook = Schedule {
            waiting: candidates.iter().map(|it| self.core.waiting_work(it)).collect(),
            running: self.core.slot_holders().filter_map(running_work).collect(),
        };
        let (valid, reason) = match last.filter(|it| it.valid.contains(&now) && it.hook == hook) {
            Some(Deferral { valid, reason, .. }) => (valid, reason),
            None => match self.schedule(&hook) {
                Verdict { answer: Admission::Start(id), .. } => {
                    let index = hook.waiting.iter().position(|work| work.id == id);
                    return Some(candidates[index.expect("the answer was checked")].thread);
                }
                Verdict { answer: Admission::Wait(ms), reason } => {
                    (now..now + ms.clamp(MIN_WAIT_MS, MAX_WAIT_MS), reason)
                }
            },
        };
        let timer = self.core.first_wake().map_or(valid.end, |(due, _)| due.min(valid.end));
        self.core.line.deferral = Some(Deferral { hook, valid, timer, reason });
        None
    }

    fn schedule(&mut self, hook: &Schedule) -> Verdict<Admission> {
        let (policy, now) = (self.core.config.scheduling.clone(), self.env.now);
        let context = Context { policy, now, thread: None };
        let (verdict, fault) = self.env.policies.decide(&context, hook);
        if let Some(Fault::Failed(reason)) = fault {
            let (id, kind) = (context.policy, PluginKind::Scheduling);
            self.core.sequence += 1;
            self.batch.log(
                self.core.sequence,
                None,
                now,
                &Payload::PolicyFailed { id, kind, reason },
            );
        }
        verdict
    }
}

impl Core {
    /// The lanes from which the limits would let a thread start.
    fn open_lanes(&self) -> impl Iterator<Item = &Lane> {
        let has_room = self.has_room();
        let lanes = self.line.lanes().filter(move |(name, _)| has_room && self.has_room_on(name));
        lanes.map(|(_, lane)| lane)
    }

    /// Of the wakes that could start, the first to be overdue, and when it is.
    pub(crate) fn first_wake(&self) -> Option<(u64, ThreadNo)> {
        let &(result_at, no) = self.open_lanes().filter_map(|lane| lane.wakes.first()).min()?;
        Some((result_at.saturating_add(self.config.limits.max_wake_delay_ms), no))
    }

    /// What the policy is shown, by rank.
    fn candidates(&self) -> Vec<Candidate> {
        let mut all = Vec::new();
        for lane in self.open_lanes() {
            let heads = lane.heads.iter().take(VISIBLE_HEADS).map(|entry| (entry, true));
            let front = lane.entries.iter().take(VISIBLE_WORK).map(|entry| (entry, false));
            let entries = heads.chain(front);
            all.extend(entries.map(|(&(rank, thread), is_head)| Candidate {
                rank,
                is_head,
                thread,
            }));
        }
        visible(all)
    }

    fn waiting_work(&self, Candidate { rank, thread, .. }: &Candidate) -> Work {
        let kind = if rank.is_new_work { WorkKind::Message } else { WorkKind::Wake };
        work(&self.threads[thread], kind, rank.since)
    }
}

/// Sorts the candidates, and keeps the first heads and as many of the others as still fit.
fn visible(mut all: Vec<Candidate>) -> Vec<Candidate> {
    all.sort_by_key(|it| (it.rank, it.thread, !it.is_head));
    all.dedup_by_key(|it| it.thread);
    let mut heads = all.iter().filter(|it| it.is_head).count().min(VISIBLE_HEADS);
    let mut others = VISIBLE_WORK - heads;
    all.retain(|it| {
        let room = if it.is_head && heads > 0 { &mut heads } else { &mut others };
        room.checked_sub(1).map(|left| *room = left).is_some()
    });
    all
}

fn running_work(loaded: &LoadedThread) -> Option<Work> {
    let run = loaded.active()?;
    let kind = if run.wake.is_some() { WorkKind::Wake } else { WorkKind::Message };
    Some(work(loaded, kind, run.started_at.unwrap_or(run.created_at)))
}

fn work(LoadedThread { thread, .. }: &LoadedThread, kind: WorkKind, waiting_since: u64) -> Work {
    Work {
        id: thread.id.clone(),
        name: thread.name.clone(),
        kind,
        priority: thread.priority,
        provider: thread.provider.clone(),
        project: thread.project.clone(),
        waiting_since,
    }
}
