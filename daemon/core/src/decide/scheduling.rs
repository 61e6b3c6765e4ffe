//! Chooses what gets the next slot. The limits say what may start, and the policy which of that
//! does. It has no say over an overdue wake or an owed child.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rouse_api::{Payload, PluginKind};

use crate::line::{Deferral, Lane, Rank};
use crate::loaded::LoadedThread;
use crate::model::Job;
use crate::policy::{Admission, Context, Fault, Schedule, VISIBLE_WORK, Verdict, Work, WorkKind};
use crate::{Core, JobNo, Step, ThreadNo};

/// A policy can't make the core call it in a busy loop, or never again.
const MIN_WAIT_MS: u64 = 50;
const MAX_WAIT_MS: u64 = 3_600_000;
/// Of the work that the policy sees, this much may be kept for the heads of projects.
const VISIBLE_HEADS: usize = VISIBLE_WORK / 2;
/// The policy sees this many of each project's ready jobs.
const VISIBLE_JOBS: usize = 64;
/// How far down a project's ready jobs to look for those whose agents have a slot.
const CONSIDERED_JOBS: usize = 1_000;

/// What waits for a slot: a thread with a run to start, or a job that has no thread yet.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Waiter {
    Thread(ThreadNo),
    Job(JobNo),
}

/// Waiting work that the limits would let start.
struct Candidate {
    rank: Rank,
    is_head: bool,
    waiter: Waiter,
}

impl Step<'_> {
    /// What to start now, if anything.
    pub(super) fn next_to_start(&mut self) -> Option<Waiter> {
        if !self.core.line.changed {
            return None;
        }
        let overdue = self.core.first_wake().filter(|&(due, _)| due <= self.env.now);
        let next = (overdue.map(|(_, no)| Waiter::Thread(no)))
            .or_else(|| self.ask_scheduling_policy())
            .or_else(|| self.core.owed_child().map(Waiter::Thread));
        self.core.line.changed = next.is_some();
        next
    }

    fn ask_scheduling_policy(&mut self) -> Option<Waiter> {
        let now = self.env.now;
        let last = self.core.line.deferral.take();
        let candidates = self.core.candidates();
        if candidates.is_empty()
            || self.env.policies.loading().contains(&self.core.config.scheduling)
        {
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
                    return Some(candidates[index.expect("the answer was checked")].waiter);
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
        let lanes = self.line.lanes().filter(move |(need, _)| has_room && self.can_meet(need));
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
            all.extend(entries.map(|(&(rank, no), is_head)| Candidate {
                rank,
                is_head,
                waiter: Waiter::Thread(no),
            }));
        }
        // Most jobs have the same hosts, and counting their runs is not free.
        let mut has_host = BTreeMap::new();
        for (project, backlog) in self.jobs.backlogs.iter().filter(|_| self.has_room()) {
            if backlog.has_room(self.config.jobs(project).max_jobs) {
                let jobs =
                    backlog.ready.iter().take(CONSIDERED_JOBS).map(|(_, no)| &self.jobs.loaded[no]);
                let jobs = jobs.filter(|job| {
                    self.has_room_on(&job.agents[0].instance_id)
                        && *has_host
                            .entry(&job.hosts)
                            .or_insert_with(|| self.has_host_for(&job.hosts))
                });
                all.extend(
                    jobs.take(VISIBLE_JOBS)
                        .enumerate()
                        .map(|(index, job)| candidate(job, index == 0)),
                );
            }
        }
        visible(all)
    }

    fn waiting_work(&self, Candidate { rank, waiter, .. }: &Candidate) -> Work {
        match waiter {
            Waiter::Thread(no) => {
                let kind = if rank.is_new_work { WorkKind::Message } else { WorkKind::Wake };
                work(&self.threads[no], kind, rank.since)
            }
            Waiter::Job(no) => {
                let job = &self.jobs.loaded[no];
                Work {
                    id: no.id(),
                    name: job.name.clone(),
                    kind: WorkKind::Job,
                    priority: job.priority,
                    provider: job.agents[0].instance_id.clone(),
                    project: job.project.clone(),
                    waiting_since: rank.since,
                }
            }
        }
    }
}

fn candidate(job: &Job, is_head: bool) -> Candidate {
    let (priority, arrival) = (Reverse(job.priority), job.no.0.into());
    let rank = Rank { priority, is_new_work: true, since: job.created_at, arrival };
    Candidate { rank, is_head, waiter: Waiter::Job(job.no) }
}

/// Sorts the candidates, and keeps the first heads and as many of the others as still fit.
fn visible(mut all: Vec<Candidate>) -> Vec<Candidate> {
    all.sort_by_key(|it| (it.rank, it.waiter, !it.is_head));
    all.dedup_by_key(|it| it.waiter);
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
    let kind = match (&run.wake, loaded.thread.job) {
        (Some(_), _) => WorkKind::Wake,
        (None, Some(_)) => WorkKind::Job,
        (None, None) => WorkKind::Message,
    };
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
