//! The threads that wait for a slot, indexed so that no decision looks at all of them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::ThreadNo;
use crate::policy::Schedule;

/// Sorts waiting work: by priority, then wakes, then by age.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    pub priority: Reverse<i32>,
    pub is_new_work: bool,
    pub since: u64,
    /// Orders what began to wait in the same millisecond.
    pub arrival: u64,
}

pub type Entry = (Rank, ThreadNo);

/// The slots that a thread needs, beside the daemon's own.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Need {
    pub provider: String,
    /// Any one of these will do. An empty list is this machine.
    pub hosts: Vec<String>,
}

/// All that a thread is indexed by.
#[derive(Debug, Clone, PartialEq)]
pub struct Place {
    pub rank: Rank,
    pub need: Need,
    pub project: String,
    pub parent: Option<ThreadNo>,
    /// For a wake, when its oldest result was ready.
    pub result_at: Option<u64>,
}

#[derive(Debug, Default)]
pub struct Line {
    /// Each provider and host may have a limit of its own. No lane is empty.
    lanes: BTreeMap<Need, Lane>,
    by_parent: BTreeMap<ThreadNo, BTreeSet<Entry>>,
    arrivals: u64,
    /// Something that waits or runs has changed since it was last found that nothing can start.
    pub changed: bool,
    /// Set while the scheduling policy leaves a free slot unused.
    pub deferral: Option<Deferral>,
}

#[derive(Debug, Default)]
pub struct Lane {
    pub entries: BTreeSet<Entry>,
    /// The first entry of each project, so that one project's long line can't hide the others.
    pub heads: BTreeSet<Entry>,
    /// The wakes, by [`Place::result_at`].
    pub wakes: BTreeSet<(u64, ThreadNo)>,
    by_project: BTreeMap<String, BTreeSet<Entry>>,
}

/// A scheduling policy's `wait`.
#[derive(Debug)]
pub struct Deferral {
    /// What the policy was asked. The same question is not put again within `valid`.
    pub hook: Schedule,
    pub valid: std::ops::Range<u64>,
    /// The end of `valid`, or an earlier time at which a wake is overdue.
    pub timer: u64,
    pub reason: String,
}

impl Line {
    pub fn next_arrival(&mut self) -> u64 {
        self.arrivals += 1;
        self.arrivals
    }

    pub fn insert(&mut self, no: ThreadNo, place: &Place) {
        self.edit(no, place, true);
    }

    pub fn remove(&mut self, no: ThreadNo, place: &Place) {
        self.edit(no, place, false);
    }

    fn edit(&mut self, no: ThreadNo, place: &Place, is_member: bool) {
        let entry = (place.rank, no);
        let lane = self.lanes.entry(place.need.clone()).or_default();
        set_member(&mut lane.entries, entry, is_member);
        if let Some(at) = place.result_at {
            set_member(&mut lane.wakes, (at, no), is_member);
        }
        let [old_head, new_head] =
            edit_group(&mut lane.by_project, &place.project, entry, is_member);
        if let Some(head) = old_head {
            lane.heads.remove(&head);
        }
        lane.heads.extend(new_head);
        if lane.entries.is_empty() {
            self.lanes.remove(&place.need);
        }
        if let Some(parent) = &place.parent {
            edit_group(&mut self.by_parent, parent, entry, is_member);
        }
    }

    /// Each lane, with what its threads need.
    pub fn lanes(&self) -> impl Iterator<Item = (&Need, &Lane)> {
        self.lanes.iter()
    }

    pub fn first_child_of(&self, parent: ThreadNo) -> Option<ThreadNo> {
        self.by_parent.get(&parent)?.first().map(|&(_, no)| no)
    }

    pub fn len(&self) -> usize {
        self.lanes.values().map(|lane| lane.entries.len()).sum()
    }

    /// The first `count` threads.
    pub fn front(&self, count: usize) -> Vec<ThreadNo> {
        let fronts = self.lanes.values().flat_map(|lane| lane.entries.iter().take(count));
        let mut entries = Vec::from_iter(fronts);
        entries.sort();
        entries.into_iter().take(count).map(|&(_, no)| no).collect()
    }
}

fn set_member<T: Ord>(set: &mut BTreeSet<T>, item: T, is_member: bool) {
    if is_member {
        set.insert(item);
    } else {
        set.remove(&item);
    }
}

/// Returns the group's first entry before and after. A group that is left empty is dropped.
fn edit_group<K: Ord + Clone>(
    groups: &mut BTreeMap<K, BTreeSet<Entry>>,
    key: &K,
    entry: Entry,
    is_member: bool,
) -> [Option<Entry>; 2] {
    let group = groups.entry(key.clone()).or_default();
    let before = group.first().copied();
    set_member(group, entry, is_member);
    let after = group.first().copied();
    if after.is_none() {
        groups.remove(key);
    }
    [before, after]
}
