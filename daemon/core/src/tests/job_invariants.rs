//! Promise 10, and the indexes of jobs. [`Repository`](super::repository::Repository) checks
//! promises 6 to 9.

use rouse_api::JobState;

use super::invariants::{Checked, ensure};
use crate::backlog::Backlog;
use crate::effect::Operation;
use crate::model::{Job, Stage};
use crate::read::Reader;
use crate::{Core, Rows, Tables, ThreadNo};

pub fn check_all(core: &Core, rows: &dyn Rows) -> Checked {
    let tables = Tables::new(rows);
    for (project, backlog) in &core.jobs.backlogs {
        let (trains, slots) = (backlog.trains.clone(), backlog.slots.clone());
        let mut indexed = Backlog { trains, slots, ..Backlog::new(tables.project(project)) };
        core.jobs.loaded.values().for_each(|job| indexed.index(job, true));
        ensure!(indexed == *backlog, "the index is {backlog:?}, and should be {indexed:?}");
    }
    let reader = Reader::new(rows, 0);
    let mut viewer = reader.job_viewer(&core.config);
    for job in core.jobs.loaded.values().filter(|job| !job.state().is_finished()) {
        let view = viewer.full_view(job);
        let is_explained = view.hint.is_some() || !view.stalled || view.state == JobState::Blocked;
        ensure!(is_explained, "{} has stalled, and does not say what to do", job.name);
        ensure!(
            has_a_reason(core, tables, job),
            "{} stands still for no reason: {job:?}",
            job.name
        );
    }
    Ok(())
}

fn has_a_reason(core: &Core, tables: Tables, job: &Job) -> bool {
    let (backlog, settings) = (&core.jobs.backlogs[&job.project], core.config.jobs(&job.project));
    let train = backlog.train(&job.base.target);
    let is_busy = |root: ThreadNo| {
        let mut cleaned = core.globals.cleanups.iter().flat_map(|it| &it.locations);
        let mut tree = core.threads.values().filter(|it| it.thread.root() == root);
        let is_attached = tables.thread(root).is_some_and(|it| it.attached.is_some());
        is_attached
            || tree.any(|it| it.has_work() || it.locked)
            || cleaned.any(|it| it.thread == root)
    };
    let files_are_busy = job.thread.is_some_and(is_busy);
    match job.stage {
        Stage::Pending => {
            let unmet =
                job.after.iter().filter(|it| !tables.job(it.no).unwrap().state().is_success());
            let has_slot = core.has_room()
                && core.has_room_on(&job.agents[0].instance_id)
                && core.has_host_for(&job.hosts);
            let may_start =
                backlog.has_room(settings.max_jobs) && has_slot && core.line.deferral.is_none();
            unmet.count() == job.unmet as usize && (job.unmet > 0 || !may_start)
        }
        Stage::Working { .. } => files_are_busy,
        Stage::Reviewing => job.reviewers.last().is_some_and(|&reviewer| is_busy(reviewer)),
        Stage::Making | Stage::Checking | Stage::Returning(_) | Stage::Landing { .. } => {
            core.jobs.claims.contains_key(&Operation { job: job.no, number: job.operations })
        }
        Stage::Queued => {
            files_are_busy
                || backlog.slots.len() >= settings.max_checks as usize
                || train.last().is_some_and(|last| core.jobs.loaded[last].stage == Stage::Making)
        }
        Stage::Passed => train.contains(&job.no) && (train[0] != job.no || files_are_busy),
        Stage::Behind { ahead, .. } => train.contains(&ahead),
        Stage::Waiting { .. } => true,
        Stage::Landed | Stage::Done | Stage::Failed { .. } | Stage::Cancelled => false,
    }
}
