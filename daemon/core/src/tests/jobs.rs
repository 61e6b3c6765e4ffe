//! Stories of jobs, in which the test decides when each agent and each check ends.

use rouse_api::JobState::{
    Blocked, Cancelled, Checking, Done, Failed, Landed, Ready, WaitingForReview, Working,
};
use rouse_api::method::GetReport;
use rouse_api::{self as api, Accepted, Refusal, RefusalCode};
use serde_json::{Value, json};

use super::story::Story;
use crate::effect::{JobEffect, NotificationKind};
use crate::{JobSettings, Sweep, ThreadNo, input};

impl Story {
    pub fn backlog(configure: impl FnOnce(&mut JobSettings)) -> Self {
        let mut settings = JobSettings { check: vec!["test".into()], ..JobSettings::DEFAULT };
        configure(&mut settings);
        Self::with(|config| drop(config.projects.insert("/work".into(), settings)))
    }

    pub fn try_command(&mut self, command: Value) -> Result<Accepted, Refusal> {
        let request = self.resolve(command);
        let result = self.submit(request);
        self.catch_up();
        result
    }

    fn import(&mut self, jobs: Value, mut options: Value) -> Result<Accepted, Refusal> {
        options["thread"]["cwd"] = "/work".into();
        options["thread"]["modelSelection"] = json!({"instanceId": "agent"});
        self.try_command(json!({"type": "job.import", "jobs": jobs, "options": options}))
    }

    fn add(&mut self, name: &str, after: &[&str]) {
        self.import(json!([{"prompt": name, "name": name, "after": after}]), json!({})).unwrap();
    }

    fn tell_job(&mut self, name: &str, kind: &str) {
        self.try_command(json!({"type": kind, "jobId": name})).unwrap();
    }

    pub fn job(&self, name: &str) -> api::Job {
        self.reader().job(name, &self.core.config).unwrap().job
    }

    fn thread_of(&self, name: &str) -> ThreadNo {
        self.reader().tables.find_job(name).unwrap().thread.unwrap()
    }

    /// The job's agent writes a file, and ends its turn.
    pub fn write(&mut self, name: &str, path: &str) {
        let thread = self.thread_of(name);
        self.repository.worktree(thread).unwrap().insert(path.into(), name.into());
        self.finish(thread, "Done.");
    }

    /// Git does all that it is asked, and the checks of these jobs end.
    fn check(&mut self, names: &[&str]) {
        let is_due = |effect: &JobEffect| match effect {
            JobEffect::Check { job, .. } => names.contains(&job.name.as_str()),
            _ => true,
        };
        while let Some(index) = self.repository.pending.iter().position(is_due) {
            self.finish_job_effect(index);
            self.catch_up();
        }
    }

    fn notices(&self) -> Vec<NotificationKind> {
        self.notifications.iter().map(|it| it.event).collect()
    }
}

#[test]
fn checks_overlap_and_a_failure_ahead_costs_the_next_job_no_fix() {
    let mut story = Story::backlog(|_| ());
    story.add("bad", &[]);
    story.add("good", &[]);
    story.write("bad", "broken");
    story.write("good", "fine");
    story.check(&["good"]);
    assert_eq!((story.job("good").state, story.repository.checks_run), (Checking, 1));

    story.check(&["bad", "good"]);
    let [bad, good] = ["bad", "good"].map(|name| story.job(name));
    assert_eq!([(bad.state, bad.fixes), (good.state, good.fixes)], [(Working, 1), (Landed, 0)]);
    assert!(story.last_received(story.thread_of("bad")).contains("its output"));
    assert_eq!(Vec::from_iter(story.repository.files().keys()), ["fine"]);
}

#[test]
fn a_crash_after_the_branch_has_moved_lands_the_job_once() {
    let mut story = Story::backlog(|_| ());
    story.add("fix", &[]);
    story.write("fix", "file");
    story.finish_job_effect(0);
    story.finish_job_effect(0);
    let world = &mut *story;
    let landing = world.repository.pending.remove(0);
    world.repository.perform(landing, &world.core);
    story.restart();
    story.check(&[]);
    assert_eq!((story.job("fix").state, story.repository.landed().len()), (Landed, 1));
    assert_eq!(story.notices(), [NotificationKind::JobLanded, NotificationKind::BacklogFinished]);
}

#[test]
fn three_failures_in_a_row_pause_the_project_and_the_report_says_what_to_do() {
    let mut story = Story::backlog(|it| (it.max_jobs, it.max_fixes) = (1, 0));
    for name in ["a", "b", "c", "d", "e"] {
        story.add(name, &[]);
    }
    story.add("later", &["a"]);
    story.add("last", &["later"]);
    ["a", "b", "c"].into_iter().for_each(|name| story.write(name, "broken"));
    story.check(&["a", "b", "c"]);
    story.write("d", "file");
    let states =
        ["a", "e", "later", "last"].map(|it| story.job(it)).map(|it| (it.state, it.stalled));
    assert_eq!(states, [(Failed, false), (Ready, true), (Blocked, true), (Blocked, true)]);
    let report = story.reader().report(&GetReport::default(), &story.core.config);
    let hints = Vec::from_iter(report.needs_person.into_iter().filter_map(|it| it.hint));
    assert_eq!(
        hints,
        ["rouse job retry a", "rouse job retry b", "rouse job retry c", "rouse job resume"]
    );

    story.try_command(json!({"type": "job.resume", "projectId": "/work"})).unwrap();
    assert_eq!(story.job("e").state, Working);
}

#[test]
fn a_long_backlog_does_not_crowd_a_started_job_out_of_the_report() {
    let mut story = Story::backlog(|_| ());
    story.add("first", &[]);
    story.is_batching = true;
    story
        .import(json!(vec![json!({"prompt": "later"}); 1_000]), json!({"after": ["first"]}))
        .unwrap();
    story.add("last", &[]);
    story.commit();
    let report = story.reader().report(&GetReport::default(), &story.core.config);
    assert_eq!((&*report.jobs[1].name, report.omitted), ("last", 2));
}

#[test]
fn a_message_voids_a_yes() {
    let mut story = Story::backlog(|it| it.land = Some(api::LandMode::Ask));
    story.add("fix", &[]);
    story.write("fix", "one");
    story.check(&[]);
    story.tell_job("fix", "job.land");
    story.send(story.thread_of("fix"), "One more thing.");
    story.write("fix", "two");
    story.check(&["fix"]);
    assert_eq!((story.job("fix").state, story.repository.landed()), (WaitingForReview, vec![]));
}

#[test]
fn a_yes_does_not_outlive_the_work_that_it_was_for() {
    let mut story = Story::backlog(|it| it.land = Some(api::LandMode::Ask));
    story.add("fix", &[]);
    story.write("fix", "one");
    story.check(&[]);
    story.tell_job("fix", "job.land");
    story.tell(story.thread_of("fix"), "thread.delete");
    story.tell_job("fix", "job.retry");
    story.write("fix", "two");
    story.check(&["fix"]);
    assert_eq!((story.job("fix").state, story.repository.landed()), (WaitingForReview, vec![]));
}

#[test]
fn a_job_after_one_that_stays_on_a_branch_is_stacked_on_it() {
    let mut story = Story::backlog(|_| ());
    story.import(json!([{"prompt": "base", "name": "base"}]), json!({"land": "branch"})).unwrap();
    story.add("top", &["base"]);
    story.write("base", "one");
    story.check(&["base"]);
    let top = story.thread_of("top");
    assert!(story.repository.worktree(top).unwrap().contains_key("one"));
    story.write("top", "two");
    story.check(&["top"]);
    assert_eq!((story.job("top").state, story.repository.landed()), (Done, vec![]));
}

#[test]
fn a_gate_that_fails_asks_and_one_that_sends_back_costs_a_fix() {
    for (gate, outcome) in [("broken", (WaitingForReview, 0)), ("send-back", (Working, 1))] {
        let mut story = Story::backlog(|_| ());
        let options = json!({"thread": {"policies": {"gate": gate}}});
        story.import(json!([{"prompt": "fix", "name": "fix"}]), options).unwrap();
        story.write("fix", "file");
        story.check(&["fix"]);
        assert_eq!((story.job("fix").state, story.job("fix").fixes), outcome);
    }
}

#[test]
fn a_bad_import_names_its_line_and_adds_nothing() {
    let mut story = Story::backlog(|_| ());
    let cycle = json!([
        {"prompt": "a", "name": "a", "after": ["b"], "line": 1},
        {"prompt": "b", "name": "b", "after": ["a"], "line": 4},
    ]);
    let refusal = story.import(cycle, json!({})).unwrap_err();
    assert_eq!(refusal.message, "Line 1: These jobs would wait for each other: a after b after a.");
    let unknown = json!([{"prompt": "a"}, {"prompt": "b", "after": ["c"], "line": 7}]);
    let refusal = story.import(unknown, json!({})).unwrap_err();
    assert_eq!(
        (refusal.code, &*refusal.message),
        (RefusalCode::JobNotFound, "Line 7: There is no job c.")
    );
    assert_eq!(story.core.globals.jobs_made, 0);
}

#[test]
fn a_prune_keeps_keys_and_unfinished_jobs() {
    let mut story = Story::backlog(|it| it.max_jobs = 1);
    let backlog = json!([{"prompt": "a", "name": "a", "key": "1"}, {"prompt": "b", "name": "b"}]);
    story.import(backlog, json!({})).unwrap();
    story.write("a", "file");
    story.check(&["a"]);
    story.wait(1_000);
    let mut sweep = Sweep::new(story.now);
    while !sweep.is_done() {
        sweep = story.apply(input::Prune { sweep });
    }
    assert!(story.reader().tables.find_job("a").is_err());
    assert_eq!(story.job("b").state, Working);
    let again = json!([{"prompt": "a", "key": "1"}, {"prompt": "c", "name": "c", "after": ["1"]}]);
    let jobs = story.import(again, json!({})).unwrap().jobs.unwrap();
    assert_eq!(
        Vec::from_iter(jobs.iter().map(|it| (&*it.name, it.added))),
        [("a", false), ("c", true)]
    );
    assert_eq!(story.job("c").state, Ready);
}

#[test]
fn a_job_that_has_not_started_keeps_its_name_and_deleting_a_thread_cancels_its_job() {
    let mut story = Story::backlog(|it| it.max_jobs = 1);
    story.add("first", &[]);
    story.add("second", &[]);
    let create = json!({"type": "thread.create", "name": "second", "cwd": "/work", "modelSelection": {"instanceId": "agent"}});
    assert_eq!(story.try_command(create).unwrap_err().code, RefusalCode::NameTaken);
    story.tell(story.thread_of("first"), "thread.delete");
    assert_eq!([story.job("first").state, story.job("second").state], [Cancelled, Working]);
    assert_eq!(story.view(story.thread_of("second")).thread.name, "second");
}
