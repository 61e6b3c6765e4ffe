//! The promises, as far as one state can show them. Every test calls [`promises`] after every
//! step. What only a history can show is checked by the tests' witness.

use rouse_protocol::{Disposition, Status};

use crate::model::{Delivery, Run, Task, Thread};
use crate::open::Open;
use crate::{Archive, Core, Rows};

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
    all_is_stored(core, rows)?;
    let archive = Archive::new(rows);
    for open in core.threads.values() {
        let check = || {
            one_run_is_active(core, open)?;
            a_quiet_thread_has_a_reason(core, archive, open, now)?;
            a_working_child_has_a_task(open)?;
            open.runs.values().try_for_each(|run| a_queued_wake_has_its_results(open, run))?;
            open.tasks
                .values()
                .try_for_each(|task| a_result_is_on_its_way(core, archive, open, task))
        };
        check().map_err(|why| format!("thread {}: {why}", open.thread.no))?;
    }
    Ok(())
}

/// Promise 1: a restart would find all that is in memory.
fn all_is_stored(core: &Core, rows: &dyn Rows) -> Checked {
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
fn a_quiet_thread_has_a_reason(core: &Core, archive: Archive, open: &Open, now: u64) -> Checked {
    let Thread { no, active, .. } = open.thread;
    if open.queue.is_empty() && !open.is_parked() || active.is_some() && !open.is_parked() {
        return Ok(());
    }
    let root = archive.thread(open.thread.root()).ok_or("its root is gone")?;
    let hold = core.globals.hold(&open.thread, &root, true, now);
    if let Some(until) = hold.and_then(|hold| hold.until) {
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
fn a_result_is_on_its_way(core: &Core, archive: Archive, open: &Open, task: &Task) -> Checked {
    let (no, number, active) = (open.thread.no, task.no, open.thread.active);
    let cohort = archive.run(no, task.run).and_then(|run| run.cohort);
    let cohort = cohort.ok_or_else(|| format!("task {number} has no cohort"))?;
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
                || cohort.delivery.is_some_and(|delivery| Some(delivery.run) == active)
        }
        Some(Delivery::Claimed(run) | Delivery::Read(run)) if Some(run) == active => true,
        Some(Delivery::Claimed(run)) => {
            let wake = open.runs.get(&run).and_then(|run| run.wake.as_ref());
            wake.zip(cohort.delivery).is_some_and(|(wake, delivery)| {
                delivery.run == run && delivery.tasks == wake.tasks && wake.tasks.contains(&number)
            })
        }
        Some(Delivery::Disposed) => true,
        Some(Delivery::Read(_) | Delivery::Delivered | Delivery::Acknowledged(_)) => false,
    };
    ensure!(has_way, "task {number} is {:?}, and nothing will deliver it", task.delivery);
    Ok(())
}
