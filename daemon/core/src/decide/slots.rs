//! The limits on active runs, and which threads stand in line for a slot.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use crate::line::{Need, Place, Rank};
use crate::loaded::LoadedThread;
use crate::model::Run;
use crate::read::{SlotUse, Slots};
use crate::{Core, Step, ThreadNo};

/// The most runs that give up their slots to wait for a person. Each keeps an agent alive, so any
/// further ones keep their slots.
pub(crate) const MAX_ASKING: usize = 64;
/// How many threads are told their exact place in line.
const NUMBERED_PLACES: usize = 500;

impl Step<'_> {
    /// Keeps a thread in line exactly while only a slot keeps it from starting a run.
    pub(crate) fn update_line(&mut self, no: ThreadNo) {
        let place = self.is_ready(no).then(|| self.place_of(no));
        let loaded = self.loaded(no);
        if loaded.place == place {
            return;
        }
        if let Some(old) = std::mem::replace(&mut loaded.place, place.clone()) {
            self.core.line.remove(no, &old);
        }
        if let Some(new) = place {
            self.core.line.insert(no, &new);
        }
        self.slots_changed();
    }

    fn is_ready(&mut self, no: ThreadNo) -> bool {
        let cleanups = &self.core.globals.cleanups;
        let is_cleaning = cleanups.iter().flat_map(|job| &job.locations).any(|it| it.thread == no);
        let loaded = self.loaded(no);
        let has_next =
            loaded.is_parked() || (loaded.thread.active.is_none() && !loaded.queue.is_empty());
        has_next
            && loaded.hold.is_none()
            && !loaded.locked
            && !is_cleaning
            && !self.awaits_policy(no)
    }

    fn place_of(&mut self, no: ThreadNo) -> Place {
        let (since, arrival) = match &self.loaded(no).place {
            Some(Place { rank, .. }) => (rank.since, rank.arrival),
            None => (self.waiting_since(no), self.core.line.next_arrival()),
        };
        let hosts = self.possible_hosts(no);
        let loaded = self.loaded(no);
        let (thread, result_at) = (&loaded.thread, oldest_result(loaded));
        let is_new_work = result_at.is_none();
        Place {
            rank: Rank { priority: Reverse(thread.priority), is_new_work, since, arrival },
            need: Need { provider: thread.provider.clone(), hosts },
            project: thread.project.clone(),
            parent: thread.parent(),
            result_at,
        }
    }

    /// Comes from stored times, so that a restart keeps the order of the line. It is never before
    /// the thread's last run ended, or a long queue would keep its slot for good.
    fn waiting_since(&mut self, no: ThreadNo) -> u64 {
        let now = self.env.now;
        let loaded = self.loaded(no);
        let heads = [&loaded.queue.wakes, &loaded.queue.messages].map(|lane| lane.values().next());
        let runs = heads.into_iter().flatten().chain(&loaded.thread.active);
        let queued_at = runs.map(|run| loaded.runs[run].created_at).fold(now, u64::min);
        let last = loaded.thread.last_ended.filter(|_| queued_at < now);
        let ended_at = last.and_then(|run| self.find_run(no, run)?.completed_at);
        ended_at.unwrap_or(0).clamp(queued_at, now)
    }

    /// Whether a thread is in line, and the limits would let it start.
    pub(crate) fn may_start(&mut self, no: ThreadNo) -> bool {
        let place = self.loaded(no).place.clone();
        place.is_some_and(|it| self.core.has_room() && self.core.can_meet(&it.need))
    }

    pub(crate) fn drain(&mut self) {
        self.core.is_draining = true;
        self.slots_changed();
    }

    pub(crate) fn take_slot(&mut self, no: ThreadNo) {
        self.core.running.insert(no);
        self.needs_reconcile.insert(no);
        self.slots_changed();
    }

    pub(crate) fn free_slot(&mut self, no: ThreadNo) {
        self.core.running.remove(&no);
        self.slots_changed();
    }

    /// Call this when anything changes that the limits or the scheduling policy go by.
    pub(crate) fn slots_changed(&mut self) {
        self.core.line.changed = true;
        self.core.slots.take();
    }
}

/// If a wake is among what the thread waits to start, when its oldest result was ready.
fn oldest_result(loaded: &LoadedThread) -> Option<u64> {
    let ready_at = |run: &Run| {
        let tasks = run.wake.as_ref()?.tasks.iter().filter_map(|task| loaded.tasks.get(task));
        let times = tasks.filter_map(|task| Some(task.finish.as_ref()?.time()));
        Some(times.fold(run.created_at, u64::min))
    };
    let queued = loaded.queue.wakes.values().map(|run| &loaded.runs[run]);
    queued.chain(loaded.active()).filter_map(ready_at).min()
}

impl Core {
    /// The use of slots, for [`Reader::with_slots`](crate::read::Reader::with_slots).
    pub fn slots(&self) -> Arc<Slots> {
        let of_provider = |(provider, &limit): (&String, &u32)| {
            (provider.clone(), self.slot_use(Some(provider), limit))
        };
        let compute = || Slots {
            total: self.slot_use(None, self.config.limits.max_running),
            by_provider: self.config.max_running.iter().map(of_provider).collect(),
            by_host: self.host_use(),
            away: self.away.clone(),
            front: self.line.front(NUMBERED_PLACES),
            waiting: self.line.len(),
            running: self.running.len(),
            is_draining: self.is_draining,
            deferral: (self.line.deferral.as_ref())
                .map(|deferral| (self.config.scheduling.clone(), deferral.reason.clone())),
        };
        self.slots.get_or_init(|| Arc::new(compute())).clone()
    }

    /// The threads whose runs count towards the limits.
    pub(crate) fn slot_holders(&self) -> impl Iterator<Item = &LoadedThread> {
        let mut asking = 0;
        self.running.iter().map(|no| &*self.threads[no]).filter(move |loaded| {
            asking += usize::from(loaded.is_asking());
            !loaded.is_asking() || asking > MAX_ASKING
        })
    }

    fn slot_use(&self, provider: Option<&str>, limit: u32) -> SlotUse {
        let counts =
            |it: &&LoadedThread| provider.is_none_or(|name| it.thread.provider_in_use() == name);
        SlotUse { active: self.slot_holders().filter(counts).count(), limit: limit as usize }
    }

    /// Whether the daemon's own limit would let another run start.
    pub(crate) fn has_room(&self) -> bool {
        !self.is_draining && !self.slot_use(None, self.config.limits.max_running).is_full()
    }

    /// Whether the limit of `provider`, if it has one, would.
    pub(crate) fn has_room_on(&self, provider: &str) -> bool {
        let limit = self.config.max_running.get(provider);
        limit.is_none_or(|&limit| !self.slot_use(Some(provider), limit).is_full())
    }

    pub(crate) fn has_room_at(&self, host: &str) -> bool {
        let limit = self.config.hosts.get(host).copied().flatten();
        let active = || self.slot_holders().filter(|it| it.thread.host() == host).count();
        limit.is_none_or(|limit| active() < limit as usize)
    }

    pub(crate) fn can_meet(&self, need: &Need) -> bool {
        self.has_room_on(&need.provider) && self.has_host_for(&need.hosts)
    }

    fn host_use(&self) -> BTreeMap<String, SlotUse> {
        let unused = |(host, limit): (&String, &Option<u32>)| {
            (host.clone(), SlotUse { active: 0, limit: limit.map_or(usize::MAX, |it| it as usize) })
        };
        let mut uses = BTreeMap::from_iter(self.config.hosts.iter().map(unused));
        if !uses.is_empty() {
            for loaded in self.slot_holders() {
                uses.get_mut(loaded.thread.host()).into_iter().for_each(|it| it.active += 1);
            }
        }
        uses
    }

    /// A running parent may always have one running child, or a parent that waits for its task in
    /// a tool call could deadlock.
    pub(crate) fn owed_child(&self) -> Option<ThreadNo> {
        self.running.iter().find_map(|&parent| {
            let child = self.line.first_child_of(parent)?;
            self.slot_holders().all(|other| other.thread.parent() != Some(parent)).then_some(child)
        })
    }
}
