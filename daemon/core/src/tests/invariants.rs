//! The invariants that one state or one step can show. Every test checks them at each commit.
//! [`HistoryChecker`](super::history::HistoryChecker) checks those that need a history.

use std::collections::BTreeMap;

use rouse_api::{Disposition, Hold, HoldReason, Status};

use crate::effect::Turn;
use crate::loaded::LoadedThread;
use crate::model::{Cohort, Phase, ResultState, Run, Task, Thread};
use crate::{Core, Rows, Tables, ThreadNo};

pub type Checked = Result<(), String>;

macro_rules! ensure {
    ($holds:expr, $($why:tt)+) => {
        if !$holds {
            return Err(format!($($why)+));
        }
    };
}
pub(super) use ensure;

/// `rows` must hold all that the core has decided.
pub fn check_all(core: &Core, rows: &dyn Rows, now: u64) -> Checked {
    let tables = Tables::new(rows);
    for loaded in core.threads.values() {
        let check = || {
            one_run_is_active(core, loaded)?;
            only_a_parked_run_waits_for_a_retry(loaded)?;
            a_quiet_thread_has_a_reason(core, tables, loaded, now)?;
            a_working_child_has_a_task(loaded)?;
            a_request_is_declined_in_time(loaded)?;
            a_cohort_has_one_wake(loaded)?;
            loaded.runs.values().try_for_each(|run| a_queued_wake_has_its_results(loaded, run))?;
            let tasks = Vec::from_iter(loaded.tasks.values());
            tasks.chunk_by(|a, b| a.run == b.run).try_for_each(|siblings| {
                let run = siblings[0].run;
                let spawner =
                    loaded.runs.get(&run).cloned().or_else(|| tables.run(loaded.thread.no, run));
                let cohort = spawner.and_then(|run| run.cohort).ok_or("a task has no cohort")?;
                siblings
                    .iter()
                    .try_for_each(|task| a_result_is_on_its_way(core, loaded, &cohort, task))
            })
        };
        check().map_err(|why| format!("thread {}: {why}", loaded.thread.no))?;
    }
    Ok(())
}

/// The state of each thread before a step.
pub struct Before(BTreeMap<ThreadNo, ThreadBefore>);

#[derive(Clone, Copy, Default)]
struct ThreadBefore {
    /// Its active run, unless that was parked.
    run: Option<u32>,
    task: Option<u32>,
    hold: Option<Hold>,
}

impl Before {
    pub fn step_of(core: &Core) -> Self {
        let record = |loaded: &LoadedThread| ThreadBefore {
            run: loaded.thread.active.filter(|_| !loaded.is_parked()),
            task: loaded.thread.task,
            hold: loaded.hold,
        };
        Self(core.threads.iter().map(|(&no, loaded)| (no, record(loaded))).collect())
    }

    /// Checks that the step started and finished only what it was allowed to.
    pub fn leads_to(&self, core: &Core) -> Checked {
        for (no, loaded) in &core.threads {
            let before = self.0.get(no).copied().unwrap_or_default();
            if let Some(Turn::Prompted { run, .. }) = loaded.live.map(|live| live.turn)
                && before.run != Some(run)
            {
                a_run_may_start(core, loaded, before)
                    .map_err(|why| format!("thread {no}: {why}"))?;
            }
            let has_reported = before.task.is_some() && loaded.thread.task.is_none();
            let is_done = !loaded.has_work() || loaded.thread.halted.is_some();
            ensure!(is_done || !has_reported, "thread {no}: it reported before it was done");
        }
        Ok(())
    }
}

fn a_run_may_start(core: &Core, loaded: &LoadedThread, before: ThreadBefore) -> Checked {
    let Thread { held, halted, .. } = loaded.thread;
    // These two can come later in the same step: the tree runs out of wakes, or a clock that was
    // set back revives a limit.
    let is_late = |hold: &Hold| hold.reason == HoldReason::Budget || hold.until.is_some();
    let hold = loaded
        .hold
        .filter(|hold| !is_late(hold) || (hold.until.is_some() && before.hold == Some(*hold)));
    let root = core.threads.get(&loaded.thread.root());
    let is_over_budget = root.is_some_and(|root| root.thread.is_over_budget());
    let is_disabled = core.globals.is_disabled(&loaded.thread.provider, &loaded.thread.project);
    let is_held = held || halted.is_some() || hold.is_some() || is_over_budget || is_disabled;
    ensure!(!is_held, "it started a run while it was held");
    ensure!(!loaded.locked, "it started a run while its files were being changed");

    let has_lead = |thread: &Thread| thread.parent().is_some_and(|no| core.running.contains(&no));
    let running = core.running.iter().map(|no| &core.threads[no]);
    let leads = running.filter(|it| !has_lead(&it.thread) && !it.is_asking()).count();
    let has_room = leads <= core.config.limits.max_running as usize;
    ensure!(has_room || has_lead(&loaded.thread), "it started a run past max_running");
    let host = loaded.thread.host();
    let there =
        core.running.iter().map(|no| &core.threads[no]).filter(|it| it.thread.host() == host);
    let leads = there.filter(|it| !has_lead(&it.thread) && !it.is_asking()).count();
    let has_room =
        core.config.hosts.get(host).copied().flatten().is_none_or(|it| leads <= it as usize);
    ensure!(has_room || has_lead(&loaded.thread), "it started a run past the limit of {host}");
    Ok(())
}

/// Promise 1: a restart would find all that is in memory.
pub fn all_is_stored(core: &Core, rows: &dyn Rows) -> Checked {
    let stored = Core::load(rows, core.config.clone());
    ensure!(stored.sequence == core.sequence, "the log does not end at {}", core.sequence);
    ensure!(stored.globals == core.globals, "the globals are not stored");
    ensure!(stored.jobs.loaded == core.jobs.loaded, "the open jobs are not stored");
    ensure!(stored.jobs.schedules == core.jobs.schedules, "the schedules are not stored");
    ensure!(stored.jobs.timers == core.jobs.timers, "the schedules' timers are wrong");
    let busy = || core.threads.iter().filter(|(_, loaded)| loaded.listed || !loaded.locked);
    ensure!(stored.threads.keys().eq(busy().map(|(no, _)| no)), "the open threads are not listed");
    for ((no, loaded), stored) in busy().zip(stored.threads.values()) {
        ensure!(stored.thread == loaded.thread, "thread {no} is not stored");
        ensure!(stored.runs == loaded.runs, "the runs of thread {no} are not stored");
        ensure!(stored.tasks == loaded.tasks, "the tasks of thread {no} are not stored");
        ensure!(stored.queue == loaded.queue, "the queue of thread {no} is not stored");
        ensure!(stored.link == loaded.link, "the link of thread {no} is not stored");
        if loaded.link.is_some() && loaded.live.is_some() {
            let turns = |it: &LoadedThread| {
                (it.live.map(|live| (live.turn, live.can_steer)), it.unprompted_turn)
            };
            let is_same = turns(stored) == turns(loaded)
                && stored.awaited == loaded.awaited
                && stored.transcript == loaded.transcript;
            ensure!(is_same, "the supervised turn of thread {no} is not stored");
        }
    }
    Ok(())
}

/// Promise 2.
fn one_run_is_active(core: &Core, loaded: &LoadedThread) -> Checked {
    let active = loaded.runs.values().filter(|run| run.status.is_active()).map(|run| run.no);
    ensure!(
        active.eq(loaded.thread.active),
        "its active runs are not just {:?}",
        loaded.thread.active
    );
    let queued = loaded.runs.values().filter(|run| run.status == Status::Queued).count();
    ensure!(queued == loaded.queue.len(), "a queued run has no position of its own");
    let has_turn =
        loaded.active().is_some_and(|run| matches!(run.phase, Phase::InTurn | Phase::Stopping));
    ensure!(has_turn == loaded.live.is_some(), "its run and its agent's turn disagree");
    let has_slot = core.running.contains(&loaded.thread.no);
    ensure!(has_slot || !has_turn, "it runs without a slot");
    ensure!(!has_slot || (loaded.active().is_some() && !loaded.is_parked()), "it wastes a slot");
    ensure!(
        loaded.thread.archived_at.is_none() || loaded.runs.is_empty(),
        "it is archived with runs"
    );
    Ok(())
}

fn only_a_parked_run_waits_for_a_retry(loaded: &LoadedThread) -> Checked {
    let has_turn = loaded.thread.active.is_none() || loaded.live.is_some();
    ensure!(!has_turn || loaded.thread.retry_at.is_none(), "it waits for a retry of nothing");
    Ok(())
}

/// Promise 2.
fn a_quiet_thread_has_a_reason(
    core: &Core,
    tables: Tables,
    loaded: &LoadedThread,
    now: u64,
) -> Checked {
    let Thread { no, active, .. } = loaded.thread;
    if loaded.queue.is_empty() && !loaded.is_parked() || active.is_some() && !loaded.is_parked() {
        return Ok(());
    }
    let root = core.threads.get(&loaded.thread.root()).map(|root| root.thread.clone());
    let root = root.or_else(|| tables.thread(loaded.thread.root())).ok_or("its root is gone")?;
    let hold = core.globals.hold(&loaded.thread, &root, true, now);
    // This uses the core's own hold: a clock that is set back revives an expired limit, which the
    // core may ignore.
    if let Some(until) = loaded.hold.and_then(|hold| hold.until) {
        ensure!(loaded.timer.is_some_and(|at| at <= until.0), "no timer will lift its hold");
    }
    let mut cleaned = core.globals.cleanups.iter().flat_map(|job| &job.locations);
    let has_no_slot = loaded.place.is_some() && may_wait_in_line(core, loaded, now);
    let has_reason = hold.is_some()
        || has_no_slot
        || loaded.locked
        || cleaned.any(|location| location.thread == no);
    ensure!(has_reason, "it has a run to start, and no reason not to");
    Ok(())
}

fn a_request_is_declined_in_time(loaded: &LoadedThread) -> Checked {
    let must_decline = loaded.is_asking() && loaded.thread.decline_after_ms.is_some();
    ensure!(!must_decline || loaded.timer.is_some(), "no timer will decline its request");
    Ok(())
}

/// It is owed no slot, and a limit holds it, or a policy that will be asked again in time.
fn may_wait_in_line(core: &Core, loaded: &LoadedThread, now: u64) -> bool {
    let thread = &loaded.thread;
    let holders = || core.slot_holders().map(|it| &it.thread);
    let is_owed = thread.parent().is_some_and(|parent| {
        core.running.contains(&parent) && holders().all(|other| other.parent() != Some(parent))
    });
    let is_limited =
        !core.has_room() || loaded.place.as_ref().is_some_and(|it| !core.can_meet(&it.need));
    let wakes = loaded.queue.wakes.values().map(|run| loaded.runs[run].created_at);
    let due = wakes.min().map_or(u64::MAX, |at| at + core.config.limits.max_wake_delay_ms);
    let is_deferred = core.line.deferral.as_ref().is_some_and(|it| now < due && it.timer <= due);
    !is_owed && (is_limited || is_deferred)
}

/// Promise 3: whatever a child does will be reported.
fn a_working_child_has_a_task(loaded: &LoadedThread) -> Checked {
    let Thread { active, halted, task, .. } = loaded.thread;
    let will_work = active.is_some() || (halted.is_none() && !loaded.queue.is_empty());
    let is_child = loaded.thread.parent().is_some();
    ensure!(!(is_child && will_work) || task.is_some(), "it works on no task");
    let is_given_up = active.is_none() && halted.is_some() && !loaded.queue.is_empty();
    ensure!(
        task.is_none() || (loaded.has_work() && !is_given_up),
        "it is done and has not reported"
    );
    Ok(())
}

fn a_cohort_has_one_wake(loaded: &LoadedThread) -> Checked {
    let mut cohorts =
        Vec::from_iter(loaded.runs.values().flat_map(|run| &run.wake).map(|it| it.cohort));
    cohorts.sort_unstable();
    ensure!(cohorts.windows(2).all(|pair| pair[0] != pair[1]), "a cohort has two wakes");
    Ok(())
}

fn a_queued_wake_has_its_results(loaded: &LoadedThread, run: &Run) -> Checked {
    let Some(wake) = run.wake.as_ref().filter(|_| run.status == Status::Queued) else {
        return Ok(());
    };
    let is_claimed = |task| {
        loaded.tasks.get(task).and_then(|it| it.delivery) == Some(ResultState::Claimed(run.no))
    };
    ensure!(!wake.tasks.is_empty(), "the wake {} is empty", run.no);
    ensure!(
        wake.tasks.iter().all(is_claimed),
        "the wake {} has a result that is not its own",
        run.no
    );
    Ok(())
}

/// Promise 3.
fn a_result_is_on_its_way(
    core: &Core,
    loaded: &LoadedThread,
    cohort: &Cohort,
    task: &Task,
) -> Checked {
    let (number, active) = (task.no, loaded.thread.active);
    let is_wanted = (task.is_expected() || task.is_owed()) && !task.withheld;
    let is_open = cohort.disposition == Disposition::Open;
    ensure!(is_open || !is_wanted, "task {number} is wanted, and its cohort is closed");
    if task.finish.is_none() {
        let child = core.threads.get(&task.child).and_then(|child| child.thread.task);
        ensure!(child == Some(number), "no child works on task {number}");
    }
    let has_way = match task.delivery {
        None => task.finish.is_none(),
        Some(ResultState::Pending) => {
            let waits = loaded.waits.get(&task.run).or(loaded.awaited.get(&number));
            waits.is_some_and(|&until| loaded.timer.is_some_and(|at| at <= until))
                || cohort.delivery.as_ref().is_some_and(|delivery| Some(delivery.run) == active)
        }
        Some(ResultState::Claimed(run) | ResultState::Read(run)) if Some(run) == active => true,
        Some(ResultState::Claimed(run)) => {
            let wake = loaded.runs.get(&run).and_then(|run| run.wake.as_ref());
            wake.zip(cohort.delivery.as_ref()).is_some_and(|(wake, delivery)| {
                delivery.run == run && delivery.tasks == wake.tasks && wake.tasks.contains(&number)
            })
        }
        Some(ResultState::Disposed) => true,
        Some(ResultState::Read(_) | ResultState::Delivered | ResultState::Acknowledged(_)) => false,
    };
    ensure!(has_way, "task {number} is {:?}, and nothing will deliver it", task.delivery);
    Ok(())
}
