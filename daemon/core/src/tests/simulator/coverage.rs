//! Which hard cases an episode covered. A simulation that misses one proves little.

use std::collections::{BTreeMap, BTreeSet};

use rouse_api::{AttemptReason, DeliveryState, HoldReason, MessageUpdate, Payload, Status};

use crate::Core;
use crate::loaded::LoadedThread;
use crate::model::{ResultState, Run};

/// Each case must come up in this many episodes.
const MIN_EPISODES: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Disruption {
    Crash,
    Stop,
    Archive,
    Prune,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Case {
    /// The disruption hit a thread in one of the [`FRAGILE`] states.
    Met(Disruption, &'static str),
    State(&'static str),
    Steer {
        is_result: bool,
        is_taken: bool,
    },
    Attempt(&'static str),
    Hold(&'static str),
    /// A result went from one state to another.
    Result(&'static str, &'static str),
    /// This happened to the link of a live turn.
    Link(&'static str),
    WakeJoined,
    WakeLeft,
    PolicyFailed,
}

type State = (&'static str, fn(&LoadedThread) -> bool);

/// States in which a result or a run is easily lost.
const FRAGILE: [State; 9] = [
    ("a queued wake", |loaded| !loaded.queue.wakes.is_empty()),
    ("a live wake", |loaded| active(loaded, |run| run.wake.is_some())),
    ("an untaken steer", |loaded| active(loaded, |run| !run.steers.is_empty())),
    ("a parked run", LoadedThread::is_parked),
    ("a handover under way", |loaded| loaded.thread.needs_handover && loaded.live.is_some()),
    ("a checkpoint under way", |loaded| active(loaded, |run| run.status == Status::Waiting)),
    ("a result that a policy keeps", |loaded| !loaded.waits.is_empty()),
    ("a result that was read", |loaded| {
        loaded.tasks.values().any(|task| matches!(task.delivery, Some(ResultState::Read(_))))
    }),
    ("a child with tasks", |loaded| loaded.thread.task.is_some() && !loaded.tasks.is_empty()),
];

const RARE: [State; 12] = [
    ("a wait for a retry", |loaded| loaded.thread.retry_at.is_some()),
    ("a wait for a slot", |loaded| loaded.place.is_some()),
    ("a wake that waits for a slot", |loaded| loaded.place.iter().any(|it| !it.rank.is_new_work)),
    ("a request that nobody answered", |loaded| active(loaded, |run| run.next_note.is_some())),
    ("a move during a turn", |loaded| loaded.thread.last_agent.is_some() && loaded.live.is_some()),
    ("a wake on a fallback", |loaded| {
        loaded.thread.rank > 0 && active(loaded, |run| run.wake.is_some() && run.attempts.len() > 1)
    }),
    ("a retry by hand", |loaded| active(loaded, |run| run.origin.source == Some("retry".into()))),
    ("a turn of the agent's own before a prompt", |loaded| loaded.unprompted_turn.is_some()),
    ("a result withheld from a live turn", |loaded| {
        loaded.tasks.values().any(|task| task.withheld)
    }),
    ("a wake that is restarted", |loaded| {
        active(loaded, |run| run.wake.is_some() && !run.restart.is_empty())
    }),
    ("a third generation", |loaded| {
        active(loaded, |run| run.wake.iter().any(|it| it.generation > 2))
    }),
    ("a child's second task", |loaded| {
        loaded.thread.task.is_some()
            && !loaded.thread.task_had_run
            && loaded.thread.last_ended.is_some()
    }),
];

/// States of a turn that has outlived a daemon.
const INHERITED: [State; 4] = [
    ("an inherited stream", |it| is_inherited(it) && !it.transcript.streams.is_empty()),
    ("an inherited request", |it| is_inherited(it) && it.is_asking()),
    ("an inherited steer", |it| is_inherited(it) && active(it, |run| !run.steers.is_empty())),
    ("an inherited wake", |it| is_inherited(it) && active(it, |run| run.wake.is_some())),
];

fn is_inherited(loaded: &LoadedThread) -> bool {
    loaded.live.is_some_and(|live| live.is_inherited)
}

fn active(loaded: &LoadedThread, test: fn(&Run) -> bool) -> bool {
    loaded.active().is_some_and(test)
}

fn wanted() -> Vec<Case> {
    use DeliveryState::*;
    use HoldReason::*;
    let mut cases = vec![Case::WakeJoined, Case::WakeLeft, Case::PolicyFailed];
    for disruption in [Disruption::Crash, Disruption::Stop, Disruption::Archive, Disruption::Prune]
    {
        cases.extend(FRAGILE.map(|(name, _)| Case::Met(disruption, name)));
    }
    cases.extend(RARE.map(|(name, _)| Case::State(name)));
    for is_result in [true, false] {
        cases.extend([true, false].map(|is_taken| Case::Steer { is_result, is_taken }));
    }
    let attempts = [
        AttemptReason::Retry,
        AttemptReason::Restart,
        AttemptReason::Recovery,
        AttemptReason::UsageLimit,
    ];
    cases.extend(attempts.map(|reason| Case::Attempt(reason.as_str())));
    let holds = [Manual, Stopped, RunFailed, ProviderDisabled, UsageLimit, Budget, Retrying];
    cases.extend(holds.map(|reason| Case::Hold(reason.as_str())));
    for from in [Pending, Claimed, Acknowledged] {
        let ends: &[DeliveryState] = match from {
            Pending => &[Claimed, Acknowledged, Disposed],
            Claimed => &[Pending, Delivered, Acknowledged, Disposed],
            _ => &[Pending],
        };
        cases.extend(ends.iter().map(|to| Case::Result(from.as_str(), to.as_str())));
    }
    cases
}

/// Prints in how many of the `episodes` each case came up.
pub fn assert_all(episodes: &[Coverage]) {
    assert_covered(episodes, wanted());
}

pub fn assert_links(episodes: &[Coverage]) {
    let events = ["a link that is mended", "a supervisor that is lost", "a batch that is repeated"];
    let states = INHERITED.map(|(name, _)| Case::State(name));
    assert_covered(episodes, events.map(Case::Link).into_iter().chain(states).collect());
}

fn assert_covered(episodes: &[Coverage], wanted: Vec<Case>) {
    let count = |case| (case, episodes.iter().filter(|it| it.0.contains(&case)).count());
    let mut counts = Vec::from_iter(wanted.into_iter().map(count));
    counts.iter().for_each(|(case, count)| println!("{count:6} {case:?}"));
    counts.retain(|&(_, count)| count < MIN_EPISODES);
    assert!(counts.is_empty(), "the simulation rarely covers these: {counts:?}");
}

#[derive(Default)]
pub struct Coverage(BTreeSet<Case>);

impl Coverage {
    pub fn record_disruption<'a>(
        &mut self,
        disruption: Disruption,
        threads: impl Iterator<Item = &'a Box<LoadedThread>>,
    ) {
        for loaded in threads {
            let met = FRAGILE.iter().filter(|(_, holds)| holds(loaded));
            self.0.extend(met.map(|(name, _)| Case::Met(disruption, name)));
        }
    }

    pub fn link(&mut self, event: &'static str, thread: Option<&impl AsRef<LoadedThread>>) {
        self.0.extend(thread.and_then(|it| it.as_ref().live).map(|_| Case::Link(event)));
    }

    pub fn steer(&mut self, is_result: bool, is_taken: bool) {
        self.0.insert(Case::Steer { is_result, is_taken });
    }

    pub fn see_state(&mut self, core: &Core) {
        for loaded in core.threads.values() {
            let states = RARE.iter().chain(&INHERITED).filter(|(_, holds)| holds(loaded));
            self.0.extend(states.map(|(name, _)| Case::State(name)));
            let hold = loaded.hold.filter(|_| loaded.is_waiting());
            self.0.extend(hold.map(|hold| Case::Hold(hold.reason.as_str())));
        }
    }

    pub fn see_events(&mut self, events: &[Payload]) {
        let (mut results, mut wakes) = (BTreeMap::new(), BTreeMap::new());
        self.0.extend(events.iter().filter_map(|event| match event {
            Payload::AttemptCreated(attempt) => Some(Case::Attempt(attempt.reason.as_str())),
            Payload::PolicyFailed { .. } => Some(Case::PolicyFailed),
            Payload::TaskUpdated(task) => {
                let state = task.completion_delivery.as_ref()?.state.as_str();
                Some(Case::Result(results.insert(&task.id, state)?, state))
            }
            Payload::MessageUpdated(MessageUpdate::Whole(message)) => {
                let tasks = message.delegated_completion.as_ref()?.task_ids.len();
                let before = wakes.insert(&message.id, tasks)?;
                Some(if tasks > before { Case::WakeJoined } else { Case::WakeLeft })
            }
            _ => None,
        }));
    }
}
