//! A thread in memory, with its unfinished runs and its open tasks.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use rouse_api::{self as api, Hold, HoldReason};

use crate::Tables;
use crate::effect::Turn;
use crate::line::Place;
use crate::model::{Link, Meter, Run, Task, Thread};
use crate::policy::{
    Context, Entry, Fault, Order, PastRequest, Policies, ThreadContext, VISIBLE_MESSAGES,
};
use crate::report::Stream;
use crate::rows::key::Owned;

#[derive(Debug)]
pub struct LoadedThread {
    pub thread: Thread,
    pub parent_id: Option<String>,
    /// The unfinished runs. During a step, this and `tasks` also hold finished ones that it has
    /// used.
    pub runs: BTreeMap<u32, Run>,
    pub tasks: BTreeMap<u32, Task>,
    pub queue: Queue,
    pub hold: Option<Hold>,
    /// Set while it has a supervisor.
    pub link: Option<Link>,

    // A restart ends what the fields below describe, unless `link` has a copy of them.
    /// The active run's turn.
    pub live: Option<LiveTurn>,
    /// A turn that the agent began while the active run's prompt was unsent. The run records it.
    pub unprompted_turn: Option<Turn>,
    pub transcript: Transcript,
    /// When to ask the delivery policy again, by cohort.
    pub waits: BTreeMap<u32, u64>,
    /// The deadline of each task that a tool call waits for. No wake carries its result until then.
    pub awaited: BTreeMap<u32, u64>,
    /// Its files are being merged or rolled back.
    pub locked: bool,
    /// Set while it is in line for a slot.
    pub place: Option<Place>,
    pub timer: Option<u64>,
    /// The hold of which the user has been notified.
    pub notified_hold: Option<HoldReason>,
    /// The store lists it as open.
    pub listed: bool,
    pub dirty: Dirty,
}

#[derive(Debug, Clone, Copy)]
pub struct LiveTurn {
    pub turn: Turn,
    pub can_steer: bool,
    /// An earlier daemon started it.
    pub is_inherited: bool,
}

/// Maps the provider's ids to items, for the current turn.
#[derive(Debug, Default, PartialEq)]
pub struct Transcript {
    pub streams: HashMap<(Stream, String), Streaming>,
    pub plan: Option<u32>,
    pub meter: Meter,
    pub requests: BTreeMap<u32, (Turn, String)>,
    /// How far the clock has been set back since each pending request was made.
    pub clock_set_back: BTreeMap<u32, u64>,
    /// The latest requests with their items, for approval policies.
    pub recent: VecDeque<(u32, PastRequest)>,
    /// The request that each of the latest tool calls made, by its key, for a repeat of the call.
    pub tool_calls: BTreeMap<String, u32>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Streaming {
    pub item: u32,
    /// How many rows of streamed text follow it.
    pub parts: u32,
}

/// What the current step has to write back or unload.
#[derive(Debug, Default)]
pub struct Dirty {
    /// The thread as clients saw it before this step, if the step has changed it.
    pub thread: Option<Box<api::Thread>>,
    pub runs: BTreeSet<u32>,
    pub tasks: BTreeSet<u32>,
    /// The link's numbers have changed.
    pub link: bool,
    /// Finished runs that were read back.
    pub fetched: Vec<u32>,
}

/// The queued runs, by position.
#[derive(Debug, Default, PartialEq)]
pub struct Queue {
    pub wakes: BTreeMap<u32, u32>,
    pub messages: BTreeMap<u32, u32>,
}

impl Queue {
    pub fn len(&self) -> usize {
        self.wakes.len() + self.messages.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn next_position(&self) -> u32 {
        self.wakes.keys().next_back().max(self.messages.keys().next_back()).map_or(1, |n| n + 1)
    }

    pub fn insert(&mut self, run: &Run) {
        if let Some(position) = run.position {
            self.lane(run).insert(position, run.no);
        }
    }

    pub fn remove(&mut self, run: &Run) {
        // During a reorder, another run may already have taken its position.
        if let Some(position) = run.position.filter(|p| self.lane(run).get(p) == Some(&run.no)) {
            self.lane(run).remove(&position);
        }
    }

    fn lane(&mut self, run: &Run) -> &mut BTreeMap<u32, u32> {
        if run.wake.is_some() { &mut self.wakes } else { &mut self.messages }
    }
}

impl LoadedThread {
    /// Makes a thread with no open work.
    pub fn new(thread: Thread, parent_id: Option<String>) -> Self {
        Self {
            thread,
            parent_id,
            runs: BTreeMap::new(),
            tasks: BTreeMap::new(),
            queue: Queue::default(),
            hold: None,
            link: None,
            live: None,
            unprompted_turn: None,
            transcript: Transcript::default(),
            waits: BTreeMap::new(),
            awaited: BTreeMap::new(),
            locked: false,
            place: None,
            timer: None,
            notified_hold: None,
            listed: false,
            dirty: Dirty::default(),
        }
    }

    pub fn idle(tables: Tables, thread: Thread) -> Self {
        let parent = thread.parent().and_then(|parent| tables.thread(parent));
        Self { link: tables.link(thread.no), ..Self::new(thread, parent.map(|parent| parent.id)) }
    }

    pub fn load(tables: Tables, thread: Thread) -> Self {
        let no = thread.no;
        let mut loaded = Self::idle(tables, thread);
        for run in tables.every::<Run>(no, Owned::OpenRun) {
            loaded.thread.runs_made = loaded.thread.runs_made.max(run.no);
            loaded.queue.insert(&run);
            loaded.runs.insert(run.no, run);
        }
        loaded.tasks =
            tables.every(no, Owned::OpenTask).map(|task: Task| (task.no, task)).collect();
        loaded
    }

    pub fn view(&self) -> api::Thread {
        self.thread.view(self.parent_id.clone(), self.hold)
    }

    pub fn active(&self) -> Option<&Run> {
        self.runs.get(&self.thread.active?)
    }

    pub fn is_parked(&self) -> bool {
        self.active().is_some_and(Run::is_parked)
    }

    /// Whether its run waits for a person.
    pub fn is_asking(&self) -> bool {
        self.active().is_some_and(|run| !run.pending_requests.is_empty())
    }

    /// Whether it has a run to start or to continue.
    pub fn is_waiting(&self) -> bool {
        !self.queue.is_empty() || self.is_parked()
    }

    pub fn has_work(&self) -> bool {
        self.thread.active.is_some()
            || !self.queue.is_empty()
            || self.thread.background
            || self.thread.attached.is_some()
            || self.tasks.values().any(Task::is_open)
    }

    /// What a policy is told about this thread.
    pub fn policy_context(&self, chosen: &Option<String>, default: &str, now: u64) -> Context {
        let thread = ThreadContext {
            name: self.thread.name.clone(),
            cwd: self.thread.agent_cwd().clone(),
            mode: self.thread.mode,
            busy: self.thread.active.is_some(),
            messages_since_wake: self.thread.messages_since_wake,
            provider: self.thread.provider.clone(),
            depth: self.thread.ancestors.len(),
            tokens: self.thread.tokens,
        };
        Context { policy: chosen.as_deref().unwrap_or(default).into(), now, thread: Some(thread) }
    }

    pub fn entry(&self, run: u32, position: u32) -> Entry {
        let run = &self.runs[&run];
        Entry {
            id: self.thread.no.run_id(run.no),
            position,
            is_wake: run.wake.is_some(),
            text: run.text.head.clone(),
            queued_at: run.created_at,
        }
    }

    /// The queued runs in the order in which they would start, and why the policy's answer was
    /// not used, if it wasn't. Taking the first costs the same however long the queue is.
    pub fn delivery_order<'a>(
        &'a self,
        policies: &dyn Policies,
        context: &Context,
    ) -> (impl Iterator<Item = u32> + use<'a>, Option<Fault>) {
        let messages = || self.queue.messages.iter();
        let mut shown: Vec<(&u32, &u32)> =
            self.queue.wakes.iter().chain(messages().take(VISIBLE_MESSAGES)).collect();
        let mut fault = None;
        if shown.len() > 1 {
            shown.sort();
            let queue = shown.iter().map(|&(&position, &run)| self.entry(run, position)).collect();
            let hook = Order { queue };
            let verdict;
            (verdict, fault) = policies.decide(context, &hook);
            let indexes = hook.indexes(&verdict.answer).expect("the ranking was checked");
            shown = indexes.into_iter().map(|index| shown[index]).collect();
        }
        let pinned = self.thread.pinned;
        let rest = shown.into_iter().chain(messages().skip(VISIBLE_MESSAGES)).map(|(_, &run)| run);
        (pinned.into_iter().chain(rest.filter(move |&run| Some(run) != pinned)), fault)
    }
}
