//! Jobs in the simulation: backlogs, agents' edits, reviewers, and git that is slow, is obstructed
//! or is cut off by a crash.

use std::collections::BTreeSet;

use fastrand::Rng;
use rouse_api::{JobState, LandMode};
use serde_json::{Value, json};

use super::Simulation;
use crate::backlog::Claim;
use crate::effect::{JobEffect, Obstacle};
use crate::model::{Job, Stage};
use crate::report::Outcome;
use crate::{CoreConfig, Input, JobNo, JobSettings, ThreadNo, input};

/// Each must come up in some episode, or the simulation proves little.
pub const CASES: [&str; 16] = [
    "Pending",
    "Working",
    "Queued",
    "Making",
    "Checking",
    "Passed",
    "Behind",
    "Returning",
    "Landing",
    "Reviewing",
    "Waiting",
    "Landed",
    "Done",
    "Failed",
    "Cancelled",
    "a crash after the target moved",
];

pub fn configure(config: &mut CoreConfig, rng: &mut Rng) {
    let settings = JobSettings {
        check: rng.choice(["test", "test", "test", "other"]).into_iter().map(Into::into).collect(),
        land: rng.choice([None, None, None, None, Some(LandMode::Ask)]).unwrap(),
        publish: Vec::from_iter(rng.bool().then(|| "publish".into())),
        reviewer: (rng.u8(..5) == 0).then(|| "b".into()),
        max_jobs: rng.u32(1..5),
        max_checks: rng.u32(1..4),
        max_fixes: rng.u32(..3),
        ..JobSettings::DEFAULT
    };
    config.projects.insert("/work".into(), settings);
    config.gate = rng.choice(["protect", "protect", "wild"]).unwrap().into();
}

impl Simulation {
    pub(super) fn step_jobs(&mut self) {
        match self.rng.u8(..100) {
            n if n < 20 && self.world.core.jobs.loaded.len() < 6 => self.import(),
            ..55 => self.finish_a_turn(),
            55..61 => self.send_job_command(),
            61 => self.world.repository.commit("theirs", &self.rng.u32(..).to_string()),
            _ => self.perform_an_effect(),
        }
        let stages = self.jobs().into_iter().map(|job| format!("{:?}", job.stage));
        let seen = BTreeSet::from_iter(stages);
        self.cases
            .extend(CASES.into_iter().filter(|case| seen.iter().any(|it| it.starts_with(case))));
    }

    fn jobs(&self) -> Vec<Job> {
        self.world.reader().tables.jobs_from(JobNo(0)).collect()
    }

    fn some_job(&mut self) -> String {
        let open = self.rng.choice(self.world.core.jobs.loaded.keys()).copied();
        let any = JobNo(self.rng.u32(..=self.world.core.globals.jobs_made));
        open.filter(|_| self.rng.u8(..3) > 0).unwrap_or(any).id()
    }

    fn import(&mut self) {
        let jobs = Vec::from_iter((0..self.rng.u8(1..5)).map(|_| {
            let after = Vec::from_iter((self.rng.u8(..4) == 0).then(|| self.some_job()));
            json!({"prompt": "work", "after": after, "priority": self.rng.i32(..) % 2})
        }));
        let land = self.rng.choice([None, None, None, None, Some("ask"), Some("branch")]).unwrap();
        let thread = json!({"cwd": "/work", "modelSelection": self.provider()});
        let options = json!({"thread": thread, "land": land, "allowEmpty": self.rng.bool()});
        self.submit(json!({"type": "job.import", "jobs": jobs, "options": options}));
    }

    fn send_job_command(&mut self) {
        let id = self.some_job();
        let command: Value = match self.rng.u8(..12) {
            0..2 => json!({"type": "job.cancel", "jobId": id}),
            2..5 => json!({"type": "job.retry", "jobId": id}),
            5..8 => json!({"type": "job.land", "jobId": id}),
            8 => json!({"type": "job.update", "jobId": id, "after": [self.some_job()]}),
            9 => {
                let (check, reviewer) = (self.rng.choice(["", "own"]), self.rng.choice(["", "a"]));
                let land = self.rng.choice(["auto", "ask", "branch"]);
                json!({"type": "job.update", "jobId": id, "check": check, "land": land, "reviewer": reviewer})
            }
            10 if self.rng.bool() => json!({"type": "job.pause", "projectId": "/work"}),
            _ => json!({"type": "job.resume", "projectId": "/work"}),
        };
        self.commit();
        self.submit(command);
    }

    /// Has a job's agent or its reviewer go straight to the end of its turn.
    fn finish_a_turn(&mut self) {
        let threads = self.world.core.threads.values().map(|it| &it.thread);
        let threads = threads.filter(|it| it.active.is_some() && it.job.or(it.reviews).is_some());
        let Some(no) = self.rng.choice(Vec::from_iter(threads.map(|it| it.no))) else { return };
        while self.world.handle_instruction(no) {}
        self.world.begin_turn(no, false, false);
        let (path, text) =
            (self.rng.choice(["a", "b", "broken", "left", "right"]).unwrap(), self.rng.u32(..));
        if let Some(files) = self.world.repository.worktree(no) {
            files.retain(|path, text| {
                (path != "broken" && text != "markers") || self.rng.u8(..4) == 0
            });
            let path = if self.rng.bool() { path.into() } else { format!("of {no}") };
            files.extend((self.rng.u8(..12) > 0).then(|| (path, text.to_string())));
        } else if self.rng.u8(..5) > 0 {
            let (approved, comments) = (self.rng.u8(..3) > 0, "Change it.".into());
            let _ = self.world.apply(input::Review { thread: no, approved, comments });
        }
        self.world.end_turn(no, Outcome::Completed);
    }

    fn perform_an_effect(&mut self) {
        let pending = &mut self.world.repository.pending;
        let Some(index) = self.rng.choice(0..pending.len()) else { return };
        let effect = pending.remove(index);
        let is_landing = matches!(effect, JobEffect::Land { .. });
        // A landing that is asked for again must find that it has happened.
        let is_repeated = |job| self.world.repository.landed().contains(job);
        let obstacle = Obstacle("Something is in the way.".into());
        let answer: Input = match effect {
            JobEffect::Land { job, .. }
                if !is_repeated(&job.operation.job) && self.rng.u8(..15) == 0 =>
            {
                input::Landed { operation: job.operation, result: Err(obstacle) }.into()
            }
            JobEffect::Check { job, .. } if self.rng.u8(..30) == 0 => {
                input::Checked { operation: job.operation, result: Err(obstacle) }.into()
            }
            JobEffect::Publish { operation, .. } if self.rng.bool() => {
                input::Published { operation, result: Err(obstacle) }.into()
            }
            effect => self.world.repository.perform(effect, &self.world.core),
        };
        if is_landing && self.crash_rate > 0 && self.rng.u8(..4) == 0 {
            self.cases.insert("a crash after the target moved");
            self.unanswered.clear();
            return self.world.crash();
        }
        self.world.apply(answer);
    }

    /// A person decides whatever waits for one. Returns whether any job is unfinished.
    pub(super) fn drain_jobs(&mut self) -> bool {
        while !self.world.repository.pending.is_empty() {
            self.world.finish_job_effect(0);
        }
        let open = Vec::from_iter(self.world.core.jobs.loaded.values().map(|it| (**it).clone()));
        for job in &open {
            let kind = match job.stage {
                Stage::Waiting { .. } if job.approved => "job.cancel",
                Stage::Waiting { .. } => "job.land",
                _ if job.state() == JobState::Blocked && self.has_stalled(job) => "job.cancel",
                _ => continue,
            };
            self.submit(json!({"type": kind, "jobId": job.no.id()}));
        }
        if !open.is_empty() {
            self.submit(json!({"type": "job.resume", "projectId": "/work"}));
        }
        !open.is_empty()
    }

    pub(super) fn is_locked_by_its_job(&self, thread: ThreadNo) -> bool {
        self.world
            .core
            .jobs
            .claims
            .values()
            .any(|it| matches!(it, Claim::Files(no) if *no == thread))
    }

    fn has_stalled(&self, job: &Job) -> bool {
        self.world.reader().job(&job.no.id(), &self.world.core.config).unwrap().job.stalled
    }
}
