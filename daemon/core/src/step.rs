//! The state in memory, and how one step reads it, changes it and writes it back.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use rouse_api::{Hold, MessageUpdate, NodeUpdate, Payload, PluginKind};

use crate::backlog::Jobs;
use crate::line::Line;
use crate::loaded::LoadedThread;
use crate::model::{Globals, Item, Run, Task, Text, Thread, codec, head};
use crate::policy::{Context, Fault, Policies, VISIBLE_TEXT};
use crate::read::Slots;
use crate::rows::Key;
use crate::rows::key::{self, Owned};
use crate::{Batch, CoreConfig, Rows, Tables, ThreadNo};

#[derive(Debug)]
pub struct Core {
    pub(crate) config: CoreConfig,
    pub(crate) globals: Globals,
    pub(crate) sequence: u64,
    /// Between steps, only the threads with open work. A step loads others as it needs them.
    pub(crate) threads: BTreeMap<ThreadNo, Box<LoadedThread>>,
    /// The threads whose runs have started and are not parked. See [`Core::slot_holders`].
    pub(crate) running: BTreeSet<ThreadNo>,
    pub(crate) line: Line,
    /// The daemon is to stop once no run is active.
    pub(crate) is_draining: bool,
    /// Why each host, or each worktree with a link of its own, can't be reached.
    pub(crate) away: BTreeMap<(String, Option<String>), String>,
    pub(crate) jobs: Jobs,
    pub(crate) timers: BTreeSet<(u64, ThreadNo)>,
    /// Caches [`Core::slots`]. [`Step::slots_changed`] clears it.
    pub(crate) slots: OnceLock<Arc<Slots>>,
}

/// Everything that a step may know of the outside.
#[derive(Clone, Copy)]
pub struct Env<'a> {
    /// The committed rows, which lack the current batch.
    pub rows: &'a dyn Rows,
    pub policies: &'a dyn Policies,
    /// Milliseconds since the Unix epoch.
    pub now: u64,
}

/// One decision in progress. Each input has a method here.
pub(crate) struct Step<'a> {
    pub(crate) core: &'a mut Core,
    pub(crate) batch: &'a mut Batch,
    pub(crate) env: Env<'a>,
    /// The threads that have changed since they were last reconciled.
    pub(crate) needs_reconcile: BTreeSet<ThreadNo>,
    touched: BTreeSet<ThreadNo>,
    globals_changed: bool,
}

impl Core {
    /// Reads the open work, and no history. The first input must be
    /// [`Recover`](crate::input::Recover).
    pub fn load(rows: &dyn Rows, config: CoreConfig) -> Self {
        let tables = Tables::new(rows);
        let threads = tables.listed(vec![key::OPEN]).filter_map(|no| tables.thread(no));
        let load = |thread| {
            let mut loaded = LoadedThread { listed: true, ..LoadedThread::load(tables, thread) };
            loaded.restore_turn(tables);
            Box::new(loaded)
        };
        Self {
            config,
            globals: tables.globals(),
            sequence: tables.sequence(),
            threads: threads.map(|thread| (thread.no, load(thread))).collect(),
            running: BTreeSet::new(),
            line: Line::default(),
            is_draining: false,
            away: BTreeMap::new(),
            jobs: Jobs::load(tables),
            timers: BTreeSet::new(),
            slots: OnceLock::new(),
        }
    }

    /// Runs `input`, reconciles, and adds all that changed to `batch`.
    pub(crate) fn step<R>(
        &mut self,
        env: Env,
        batch: &mut Batch,
        input: impl FnOnce(&mut Step) -> R,
    ) -> R {
        let mut step = Step {
            core: self,
            batch,
            env,
            needs_reconcile: BTreeSet::new(),
            touched: BTreeSet::new(),
            globals_changed: false,
        };
        let result = input(&mut step);
        step.finish();
        result
    }

    pub fn sequence(&self) -> u64 {
        self.sequence
    }

    /// When [`Tick`](crate::input::Tick) next has something to do.
    pub fn next_timer(&self) -> Option<u64> {
        let deferral = self.line.deferral.as_ref().map(|deferral| deferral.timer);
        let firing = self.jobs.timers.first().map(|&(at, _)| at);
        self.timers.first().map(|&(at, _)| at).into_iter().chain(deferral).chain(firing).min()
    }

    pub fn globals(&self) -> &Globals {
        &self.globals
    }
}

impl Step<'_> {
    pub(crate) fn tables(&self) -> Tables<'_> {
        self.batch.over(self.env.rows)
    }

    /// Loads a thread if it is not in memory. A change made through this is not stored.
    pub(crate) fn loaded(&mut self, no: ThreadNo) -> &mut LoadedThread {
        if !self.core.threads.contains_key(&no) {
            let thread = self.tables().thread(no).expect("a thread that is referred to exists");
            self.insert_loaded(LoadedThread::idle(self.tables(), thread));
        }
        self.touched.insert(no);
        self.core.threads.get_mut(&no).expect("it was just loaded")
    }

    pub(crate) fn insert_loaded(&mut self, loaded: LoadedThread) {
        let no = loaded.thread.no;
        self.core.threads.insert(no, Box::new(loaded));
        self.loaded(no).hold = self.current_hold(no);
    }

    pub(crate) fn current_hold(&mut self, no: ThreadNo) -> Option<Hold> {
        let root = self.thread(no).root();
        self.loaded(root);
        let (loaded, root) = (&self.core.threads[&no], &self.core.threads[&root].thread);
        self.core.globals.hold(&loaded.thread, root, loaded.is_waiting(), self.env.now)
    }

    pub(crate) fn thread(&mut self, no: ThreadNo) -> &Thread {
        &self.loaded(no).thread
    }

    /// A change made through this is stored, and emitted if a client could see it.
    pub(crate) fn thread_mut(&mut self, no: ThreadNo) -> &mut Thread {
        self.needs_reconcile.insert(no);
        let loaded = self.loaded(no);
        if loaded.dirty.thread.is_none() {
            loaded.dirty.thread = Some(Box::new(loaded.view()));
        }
        &mut loaded.thread
    }

    pub(crate) fn find_run(&mut self, no: ThreadNo, run: u32) -> Option<&Run> {
        if !self.loaded(no).runs.contains_key(&run) {
            let found = self.tables().run(no, run)?;
            let loaded = self.loaded(no);
            loaded.runs.insert(run, found);
            loaded.dirty.fetched.push(run);
        }
        self.loaded(no).runs.get(&run)
    }

    pub(crate) fn run(&mut self, no: ThreadNo, run: u32) -> &Run {
        self.find_run(no, run).expect("a run that is referred to exists")
    }

    pub(crate) fn run_mut(&mut self, no: ThreadNo, run: u32) -> &mut Run {
        self.run(no, run);
        let loaded = self.loaded(no);
        loaded.dirty.runs.insert(run);
        loaded.runs.get_mut(&run).expect("it was just loaded")
    }

    /// An open task, or one that this step has closed.
    pub(crate) fn task(&mut self, no: ThreadNo, task: u32) -> &Task {
        &self.loaded(no).tasks[&task]
    }

    pub(crate) fn task_mut(&mut self, no: ThreadNo, task: u32) -> &mut Task {
        self.needs_reconcile.insert(no);
        let loaded = self.loaded(no);
        loaded.dirty.tasks.insert(task);
        let task = loaded.tasks.get_mut(&task).expect("only an open task changes");
        // Its cohort has changed, so the delivery policy is asked again.
        loaded.waits.remove(&task.run);
        task
    }

    pub(crate) fn globals_mut(&mut self) -> &mut Globals {
        self.globals_changed = true;
        &mut self.core.globals
    }

    /// Marks the loaded threads that match as needing to be reconciled.
    pub(crate) fn reconcile_where(&mut self, matches: impl Fn(&Thread) -> bool) {
        let threads = self.core.threads.values().map(|loaded| &loaded.thread);
        self.needs_reconcile
            .extend(threads.filter(|thread| matches(thread)).map(|thread| thread.no));
    }

    /// Splits `text` into a head, which is returned, and the rest, which is stored under `tail`.
    pub(crate) fn store_text(&mut self, text: &str, tail: Key) -> Text {
        let (head, rest) = text.split_at(head(text, VISIBLE_TEXT).len());
        if !rest.is_empty() {
            self.batch.put_bytes(tail, rest.into());
        }
        Text { head: head.into(), tail_bytes: rest.len() }
    }

    /// Appends to a run's transcript.
    pub(crate) fn add_item(&mut self, no: ThreadNo, run: u32, item: Item) -> u32 {
        let items = &mut self.run_mut(no, run).items;
        *items += 1;
        let index = *items;
        self.put_item(no, run, index, item);
        index
    }

    pub(crate) fn put_item(&mut self, no: ThreadNo, run: u32, index: u32, item: Item) {
        self.batch.put(key::owned(no, Owned::Item, &[run, index, 0]), &item);
        let payload = match item {
            Item::Message(message) => {
                Payload::MessageUpdated(MessageUpdate::Whole(message.view(no, run, index)))
            }
            Item::Node(node) => {
                Payload::NodeUpdated(NodeUpdate::Whole(node.view(no, run, index, "")))
            }
            Item::Request(request) => {
                Payload::RequestUpdated(Box::new(request.view(self.thread(no), run, index)))
            }
            // Its event is emitted with the task's.
            Item::Task(_) => return,
        };
        self.emit(no, &payload);
    }

    pub(crate) fn emit(&mut self, no: ThreadNo, payload: &Payload) {
        self.loaded(no);
        self.core.sequence += 1;
        let thread = Some((no, self.core.threads[&no].thread.id.as_str()));
        self.batch.log(self.core.sequence, thread, self.env.now, payload);
    }

    /// Reports the fault of a policy, if there was one and it is new.
    pub(crate) fn report_policy_fault(
        &mut self,
        no: ThreadNo,
        kind: PluginKind,
        context: Context,
        fault: Option<Fault>,
    ) {
        if let Some(Fault::Failed(reason)) = fault {
            self.emit(no, &Payload::PolicyFailed { id: context.policy, kind, reason });
        }
    }

    /// Notes in the log of decisions that a limit has overruled the policy that was just asked.
    pub(crate) fn overrule(&mut self, no: ThreadNo, kind: PluginKind, why: &str) {
        let policies = self.env.policies;
        policies.overruled(kind, &self.thread(no).name, why);
    }

    /// Reconciles, and writes every change back. Idle threads leave memory.
    pub(crate) fn finish(&mut self) {
        self.reconcile();
        for no in self.touched.clone() {
            self.write_back(no);
        }
        self.write_back_jobs();
        for no in std::mem::take(&mut self.touched) {
            if self.core.threads.get(&no).is_some_and(|loaded| !loaded.listed && !loaded.locked) {
                self.core.threads.remove(&no);
            }
        }
        if std::mem::take(&mut self.globals_changed) {
            self.batch.put(key::GLOBALS.into(), &self.core.globals);
        }
    }

    fn write_back(&mut self, no: ThreadNo) {
        let Some(loaded) = self.core.threads.get_mut(&no) else { return };
        let dirty = std::mem::take(&mut loaded.dirty);
        loaded.save_link(dirty.link, self.batch);
        let mut put = |is_open: bool, [live, done]: [Owned; 2], n: u32, row: Vec<u8>| {
            if !is_open {
                self.batch.remove(key::owned(no, live, &[n]));
            }
            self.batch.put_bytes(key::owned(no, if is_open { live } else { done }, &[n]), row);
        };
        for run in dirty.runs.iter().map(|run| &loaded.runs[run]) {
            let is_open = !run.status.is_finished();
            put(is_open, [Owned::OpenRun, Owned::FinishedRun], run.no, codec::to_vec(run));
        }
        for task in dirty.tasks.iter().map(|task| &loaded.tasks[task]) {
            put(task.is_open(), [Owned::OpenTask, Owned::ClosedTask], task.no, codec::to_vec(task));
        }
        for run in dirty.runs.into_iter().chain(dirty.fetched) {
            if loaded.runs.get(&run).is_some_and(|run| run.status.is_finished()) {
                loaded.runs.remove(&run);
            }
        }
        loaded.tasks.retain(|_, task| task.is_open());

        let is_open = loaded.has_work() || loaded.thread.notify_when_idle;
        if std::mem::replace(&mut loaded.listed, is_open) != is_open {
            self.batch.mark(key::numbered(key::OPEN, &[loaded.thread.root().0, no.0]), is_open);
        }
        if let Some(before) = dirty.thread {
            self.batch.put(key::owned(no, Owned::Thread, &[]), &loaded.thread);
            let after = Box::new(loaded.view());
            if after != before {
                self.emit(no, &Payload::ThreadUpdated(after));
            }
        }
    }
}
