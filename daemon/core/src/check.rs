//! The promises, as far as one state or one step can show them. Every test checks them all the
//! time. What only a history can show is checked by the tests' witness.

use std::collections::BTreeMap;

use rouse_protocol::{Disposition, Hold, HoldReason, Status};

use crate::effect::Turn;
use crate::model::{Cohort, Delivery, Run, Task, Thread};
use crate::open::Open;
use crate::{Core, Rows, Tables, ThreadNo};

type Checked = Result<(), String>;

macro_rules! ensure {
    ($holds:expr, $($why:tt)+) => {
        if !$holds {
            return Err(format!($($why)+));
        }
    };
}

/// `rows` must hold all that the core has decided.
pub fn promises(core: &Core, rows: &dyn Rows, now: u64) -> Checked {
    let tables = Tables::new(rows);
    for open in core.threads.values() {
        let check = || {
            one_run_is_active(core, open)?;
            a_quiet_thread_has_a_reason(core, tables, open, now)?;
            a_working_child_has_a_task(open)?;
            a_cohort_has_one_wake(open)?;
            open.runs.values().try_for_each(|run| a_queued_wake_has_its_results(open, run))?;
            let tasks = Vec::from_iter(open.tasks.values());
            tasks.chunk_by(|a, b| a.run == b.run).try_for_each(|siblings| {
                let run = siblings[0].run;
                let spawner =
                    open.runs.get(&run).cloned().or_else(|| tables.run(open.thread.no, run));
                let cohort = spawner.and_then(|run| run.cohort).ok_or("a task has no cohort")?;
                siblings
                    .iter()
                    .try_for_each(|task| a_result_is_on_its_way(core, open, &cohort, task))
            })
        };
        check().map_err(|why| format!("thread {}: {why}", open.thread.no))?;
    }
    Ok(())
}

/// What each thread was at, before a step.
pub struct Before(BTreeMap<ThreadNo, Doing>);

#[derive(Clone, Copy, Default)]
struct Doing {
    /// Unless it was parked.
    run: Option<u32>,
    task: Option<u32>,
    hold: Option<Hold>,
}

impl Before {
    pub fn step_of(core: &Core) -> Self {
        let doing = |open: &Open| Doing {
            run: open.thread.active.filter(|_| !open.is_parked()),
            task: open.thread.task,
            hold: open.hold,
        };
        Self(core.threads.iter().map(|(&no, open)| (no, doing(open))).collect())
    }

    /// Whether all that the step began or ended was due.
    pub fn leads_to(&self, core: &Core) -> Checked {
        for (no, open) in &core.threads {
            let before = self.0.get(no).copied().unwrap_or_default();
            if let Some(Turn::Asked { run, .. }) = open.live.map(|live| live.turn)
                && before.run != Some(run)
            {
                a_run_may_start(core, open, before).map_err(|why| format!("thread {no}: {why}"))?;
            }
            let has_reported = before.task.is_some() && open.thread.task.is_none();
            let is_done = !open.has_work() || open.thread.halted.is_some();
            ensure!(is_done || !has_reported, "thread {no}: it reported before it was done");
        }
        Ok(())
    }
}

fn a_run_may_start(core: &Core, open: &Open, before: Doing) -> Checked {
    let Thread { held, halted, .. } = open.thread;
    // These two can come later in the same step: the tree runs out of wakes, or a clock that was
    // set back revives a limit.
    let is_late = |hold: &Hold| hold.reason == HoldReason::Budget || hold.until.is_some();
    let hold = open
        .hold
        .filter(|hold| !is_late(hold) || (hold.until.is_some() && before.hold == Some(*hold)));
    let root = core.threads.get(&open.thread.root());
    let is_spent = root.is_some_and(|root| root.thread.is_out_of_tokens());
    let is_disabled = core.globals.is_disabled(&open.thread.provider, &open.thread.project);
    let is_held = held || halted.is_some() || hold.is_some() || is_spent || is_disabled;
    ensure!(!is_held, "it started a run while it was held");
    ensure!(!open.locked, "it started a run while its files were being changed");

    let has_lead = |thread: &Thread| thread.parent().is_some_and(|no| core.running.contains(&no));
    let leads = core.running.iter().filter(|no| !has_lead(&core.threads[no].thread)).count();
    let has_room = leads <= core.rules.limits.max_running as usize;
    ensure!(has_room || has_lead(&open.thread), "it started a run past max_running");
    Ok(())
}

/// Promise 1: a restart would find all that is in memory.
pub fn all_is_stored(core: &Core, rows: &dyn Rows) -> Checked {
    let stored = Core::load(rows, core.rules.clone());
    ensure!(stored.sequence == core.sequence, "the log does not end at {}", core.sequence);
    ensure!(stored.globals == core.globals, "the globals are not stored");
    let busy = || core.threads.iter().filter(|(_, open)| open.listed || !open.locked);
    ensure!(stored.threads.keys().eq(busy().map(|(no, _)| no)), "the open threads are not listed");
    for ((no, open), stored) in busy().zip(stored.threads.values()) {
        ensure!(stored.thread == open.thread, "thread {no} is not stored");
        ensure!(stored.runs == open.runs, "the runs of thread {no} are not stored");
        ensure!(stored.tasks == open.tasks, "the tasks of thread {no} are not stored");
        ensure!(stored.queue == open.queue, "the queue of thread {no} is not stored");
    }
    Ok(())
}

/// Promise 2.
fn one_run_is_active(core: &Core, open: &Open) -> Checked {
    let active = open.runs.values().filter(|run| run.status.is_active()).map(|run| run.no);
    ensure!(active.eq(open.thread.active), "its active runs are not just {:?}", open.thread.active);
    let queued = open.runs.values().filter(|run| run.status == Status::Queued).count();
    ensure!(queued == open.queue.len(), "a queued run has no position of its own");
    let has_turn = open.active().is_some_and(|run| !run.parked && run.status != Status::Waiting);
    ensure!(has_turn == open.live.is_some(), "its run and its agent's turn disagree");
    let has_slot = core.running.contains(&open.thread.no);
    ensure!(has_slot || !has_turn, "it runs without a slot");
    ensure!(!has_slot || (open.active().is_some() && !open.is_parked()), "it wastes a slot");
    ensure!(open.thread.archived_at.is_none() || open.runs.is_empty(), "it is archived with runs");
    Ok(())
}

/// Promise 2.
fn a_quiet_thread_has_a_reason(core: &Core, tables: Tables, open: &Open, now: u64) -> Checked {
    let Thread { no, active, .. } = open.thread;
    if open.queue.is_empty() && !open.is_parked() || active.is_some() && !open.is_parked() {
        return Ok(());
    }
    let root = core.threads.get(&open.thread.root()).map(|root| root.thread.clone());
    let root = root.or_else(|| tables.thread(open.thread.root())).ok_or("its root is gone")?;
    let hold = core.globals.hold(&open.thread, &root, true, now);
    // Not `hold`: a clock that is set back revives a lapsed limit, which the core need not heed.
    if let Some(until) = open.hold.and_then(|hold| hold.until) {
        ensure!(open.timer.is_some_and(|at| at <= until.0), "no timer will lift its hold");
    }
    let mut cleaned = core.globals.cleanups.iter().flat_map(|job| &job.places);
    let has_no_slot = open.ticket.is_some() && !core.has_slot_for(no);
    let has_reason =
        hold.is_some() || has_no_slot || open.locked || cleaned.any(|place| place.thread == no);
    ensure!(has_reason, "it has a run to start, and no reason not to");
    Ok(())
}

/// Promise 3: whatever a child does will be reported.
fn a_working_child_has_a_task(open: &Open) -> Checked {
    let Thread { active, halted, task, .. } = open.thread;
    let will_work = active.is_some() || (halted.is_none() && !open.queue.is_empty());
    let is_child = open.thread.parent().is_some();
    ensure!(!(is_child && will_work) || task.is_some(), "it works on no task");
    let is_given_up = active.is_none() && halted.is_some() && !open.queue.is_empty();
    ensure!(task.is_none() || (open.has_work() && !is_given_up), "it is done and has not reported");
    Ok(())
}

fn a_cohort_has_one_wake(open: &Open) -> Checked {
    let mut cohorts =
        Vec::from_iter(open.runs.values().flat_map(|run| &run.wake).map(|it| it.cohort));
    cohorts.sort_unstable();
    ensure!(cohorts.windows(2).all(|pair| pair[0] != pair[1]), "a cohort has two wakes");
    Ok(())
}

fn a_queued_wake_has_its_results(open: &Open, run: &Run) -> Checked {
    let Some(wake) = run.wake.as_ref().filter(|_| run.status == Status::Queued) else {
        return Ok(());
    };
    let is_claimed =
        |task| open.tasks.get(task).and_then(|it| it.delivery) == Some(Delivery::Claimed(run.no));
    ensure!(!wake.tasks.is_empty(), "the wake {} is empty", run.no);
    ensure!(
        wake.tasks.iter().all(is_claimed),
        "the wake {} has a result that is not its own",
        run.no
    );
    Ok(())
}

/// Promise 3.
fn a_result_is_on_its_way(core: &Core, open: &Open, cohort: &Cohort, task: &Task) -> Checked {
    let (number, active) = (task.no, open.thread.active);
    let is_wanted = (task.is_expected() || task.is_owed()) && !task.withheld;
    let is_open = cohort.disposition == Disposition::Open;
    ensure!(is_open || !is_wanted, "task {number} is wanted, and its cohort is closed");
    if task.finish.is_none() {
        let child = core.threads.get(&task.child).and_then(|child| child.thread.task);
        ensure!(child == Some(number), "no child works on task {number}");
    }
    let has_way = match task.delivery {
        None => task.finish.is_none(),
        Some(Delivery::Pending) => {
            let waits = open.waits.get(&task.run).or(open.awaited.get(&number));
            waits.is_some_and(|&until| open.timer.is_some_and(|at| at <= until))
                || cohort.delivery.as_ref().is_some_and(|delivery| Some(delivery.run) == active)
        }
        Some(Delivery::Claimed(run) | Delivery::Read(run)) if Some(run) == active => true,
        Some(Delivery::Claimed(run)) => {
            let wake = open.runs.get(&run).and_then(|run| run.wake.as_ref());
            wake.zip(cohort.delivery.as_ref()).is_some_and(|(wake, delivery)| {
                delivery.run == run && delivery.tasks == wake.tasks && wake.tasks.contains(&number)
            })
        }
        Some(Delivery::Disposed) => true,
        Some(Delivery::Read(_) | Delivery::Delivered | Delivery::Acknowledged(_)) => false,
    };
    ensure!(has_way, "task {number} is {:?}, and nothing will deliver it", task.delivery);
    Ok(())
}
