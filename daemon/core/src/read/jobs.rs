//! Jobs as clients see them: where each is, why, and what would move it.

use std::collections::{BTreeSet, HashMap};

use rouse_api::method::{JobDetails, Jobs, ListJobs};
use rouse_api::{
    self as api, JobCheck, JobHistoryEntry, JobState, PublishState, Refusal, ThreadState, Timestamp,
};

use super::{Reader, parse_cursor};
use crate::model::{CheckRecord, HistoryEntry, Job, Publish, Spent, Stage, Thread};
use crate::summary::job_sentence;
use crate::{CoreConfig, JobNo};

const MAX_JOBS: u32 = 1_000;

/// Makes views of jobs, and remembers what they share.
pub(crate) struct JobViewer<'a> {
    reader: &'a Reader<'a>,
    config: &'a CoreConfig,
    places: Option<HashMap<String, Places>>,
    stalled: HashMap<JobNo, bool>,
}

/// The use of one project's `max_jobs`.
#[derive(Default, Clone, Copy)]
struct Places {
    working: u32,
    asking: u32,
}

/// Why a job is where it is.
#[derive(Default)]
struct Standing {
    summary: String,
    hint: Option<String>,
    needs_person: bool,
    /// It waits for a person, whatever the jobs that it comes after do.
    stalled: bool,
}

impl Reader<'_> {
    pub(crate) fn job_viewer<'a>(&'a self, config: &'a CoreConfig) -> JobViewer<'a> {
        JobViewer { reader: self, config, places: None, stalled: HashMap::new() }
    }

    /// `params.project_id` must be a repository's main working tree.
    pub fn jobs(&self, params: &ListJobs, config: &CoreConfig) -> Result<Jobs, Refusal> {
        let limit = params.limit.unwrap_or(MAX_JOBS).clamp(1, MAX_JOBS) as usize;
        let first = JobNo(parse_cursor(params.cursor.as_deref())?.unwrap_or(0));
        let found: Box<dyn Iterator<Item = Job>> = match &params.states {
            None => Box::new(self.tables.jobs_from(first)),
            Some(states) => {
                let numbers = states.iter().flat_map(|&state| self.tables.jobs_in(state, first));
                let numbers = BTreeSet::from_iter(numbers);
                Box::new(numbers.into_iter().filter_map(|no| self.tables.job(no)))
            }
        };
        let mut found = found.filter(|job| params.project_id.iter().all(|it| *it == job.project));
        let mut viewer = self.job_viewer(config);
        let jobs = found.by_ref().take(limit).map(|job| viewer.full_view(&job)).collect();
        let next_cursor = found.next().map(|job| job.no.0.to_string());
        Ok(Jobs { sequence: self.tables.sequence(), jobs, next_cursor })
    }

    pub fn job(&self, reference: &str, config: &CoreConfig) -> Result<JobDetails, Refusal> {
        let job = self.tables.find_job(reference)?;
        let entry =
            |HistoryEntry { at, state, text }| JobHistoryEntry { at: Timestamp(at), state, text };
        let check = |CheckRecord { command, commit, passed, status, output, at }| JobCheck {
            command,
            commit,
            passed,
            status,
            output,
            finished_at: Timestamp(at),
        };
        Ok(JobDetails {
            job: self.job_viewer(config).full_view(&job),
            prompt: self.tables.job_prompt(job.no),
            history: self.tables.job_history(job.no).map(entry).collect(),
            last_check: self.tables.last_check(job.no).map(check),
        })
    }
}

impl JobViewer<'_> {
    /// The view that reads give, which also says whether the job has stalled.
    pub fn full_view(&mut self, job: &Job) -> api::Job {
        api::Job { stalled: self.is_stalled(job), ..self.view(job) }
    }

    pub fn view(&mut self, job: &Job) -> api::Job {
        let (tables, settings) = (self.reader.tables, self.config.jobs(&job.project));
        let thread = job.thread.and_then(|no| tables.thread(no));
        let reviewers: Vec<Thread> =
            job.reviewers.iter().filter_map(|&no| tables.thread(no)).collect();
        let Standing { summary, hint, needs_person, .. } = self.standing(job);
        let spent = thread.iter().chain(&reviewers).map(Spent::by).fold(job.spent, Spent::plus);
        api::Job {
            id: job.no.id(),
            name: job.name.clone(),
            title: job.title.clone(),
            key: job.key.clone(),
            project_id: job.project.clone(),
            state: job.state(),
            summary,
            hint,
            needs_person,
            stalled: false,
            priority: job.priority,
            after: job.after.iter().map(|it| it.name.clone()).collect(),
            target: job.base.target.clone(),
            land: job.land(settings),
            agent: thread.as_ref().map_or(&job.agents[0].instance_id, |it| &it.provider).clone(),
            thread_id: thread.as_ref().map(|it| it.id.clone()),
            reviewer_thread_id: reviewers.last().map(|it| it.id.clone()),
            branch: thread.as_ref().and_then(branch_of).filter(|_| job.stage != Stage::Landed),
            fixes: job.fixes,
            max_fixes: job.max_fixes(settings),
            commit: job.commit().cloned(),
            files_changed: job.size.files,
            insertions: job.size.insertions,
            deletions: job.size.deletions,
            publish: job.publish.as_ref().map(|publish| match publish {
                Publish::Running => PublishState::Running,
                Publish::Published => PublishState::Published,
                Publish::Failed(_) => PublishState::Failed,
            }),
            tokens: spent.tokens,
            cost_usd: spent.cost,
            unpriced_tokens: spent.unpriced_tokens,
            created_at: Timestamp(job.created_at),
            started_at: job.started_at.map(Timestamp),
            updated_at: Timestamp(job.updated_at),
            finished_at: job.state().is_finished().then_some(Timestamp(job.updated_at)),
        }
    }

    fn standing(&mut self, job: &Job) -> Standing {
        let tables = self.reader.tables;
        let thread = job.thread.and_then(|no| tables.thread(no));
        let reviewer = || job.reviewers.last().and_then(|&no| tables.thread(no));
        let (summary, hint) = job_sentence(job, thread.as_ref().and_then(branch_of).as_deref());
        let own = Standing { summary, hint, ..Standing::default() };
        match job.state() {
            JobState::Blocked => self.blocked(job).unwrap_or(own),
            JobState::Ready => self.ready(job),
            JobState::Working => thread.map_or(own, |thread| self.of_thread(thread)),
            JobState::Reviewing => reviewer()
                .map(|it| self.of_thread(it))
                .filter(|it| it.hint.is_some())
                .unwrap_or(own),
            JobState::WaitingForReview => Standing { needs_person: true, stalled: true, ..own },
            // Archiving its thread says that a person has seen the failure.
            JobState::Failed => {
                Standing { needs_person: thread.is_some_and(|it| it.archived_at.is_none()), ..own }
            }
            _ => Standing { needs_person: matches!(job.publish, Some(Publish::Failed(_))), ..own },
        }
    }

    fn of_thread(&self, thread: Thread) -> Standing {
        let reader = self.reader;
        let (tree, last) = (reader.open_tree(thread.no), reader.last_run(&thread));
        let declines = thread.decline_after_ms.is_some();
        let found = reader.diagnosis(&reader.snapshot(thread), &tree, last.as_ref());
        let asks = found.state == ThreadState::WaitingForApproval;
        let is_held = found.hold.is_some_and(|hold| hold.until.is_none());
        let (needs_person, stalled) = (asks || is_held, (asks && !declines) || is_held);
        Standing { summary: found.summary, hint: found.hint, needs_person, stalled }
    }

    /// The jobs in `after` that have not succeeded.
    fn unmet(&self, job: &Job) -> Vec<Job> {
        let after = job.after.iter().filter(|_| job.state() == JobState::Blocked);
        let after = after.filter_map(|it| self.reader.tables.job(it.no));
        after.filter(|other| !other.state().is_success()).collect()
    }

    fn blocked(&self, job: &Job) -> Option<Standing> {
        let (name, unmet) = (&job.name, self.unmet(job));
        let first = unmet.iter().find(|it| it.state().is_finished()).or(unmet.first())?;
        let other = &first.name;
        let retry = Some(format!("rouse job retry {other}"));
        let (rest, hint) = match (first.state(), unmet.len() - 1) {
            (JobState::Failed, _) => (", which failed".into(), retry),
            (JobState::Cancelled, _) => (", which was cancelled".into(), retry),
            (_, 0) => (String::new(), None),
            (_, more) => (format!(" and {more} more"), None),
        };
        let (summary, stalled) = (format!("{name} waits for {other}{rest}."), hint.is_some());
        Some(Standing { summary, hint, needs_person: false, stalled })
    }

    fn ready(&mut self, job: &Job) -> Standing {
        let max_jobs = self.config.jobs(&job.project).max_jobs;
        let Places { working, asking } = self.places(&job.project);
        let stall = |cause: String, hint: &str| (cause, Some(hint.to_owned()), true);
        let (cause, hint, stalled) = if self.reader.tables.project(&job.project).paused {
            stall(": its project is paused".into(), "rouse job resume")
        } else if asking >= max_jobs {
            stall(format!(": {asking} of its project's jobs wait for a person"), "rouse report")
        } else if working >= max_jobs {
            let cause = format!(": {working} of {max_jobs} jobs are working (max_jobs)");
            (cause, Some("raise max_jobs in the config, or wait".into()), false)
        } else {
            let shortage = self
                .reader
                .slots
                .and_then(|it| it.shortage(&job.agents[0].instance_id, &job.hosts));
            shortage.map_or((String::new(), None, false), |it| {
                (format!(": {}", it.cause), Some(it.hint), false)
            })
        };
        let summary = format!("{} waits to start{cause}.", job.name);
        Standing { summary, hint, needs_person: false, stalled }
    }

    fn places(&mut self, project: &str) -> Places {
        let tables = self.reader.tables;
        let count = || {
            let mut all: HashMap<String, Places> = HashMap::new();
            for job in tables.jobs_in(JobState::Working, JobNo(0)).filter_map(|no| tables.job(no)) {
                let is_asking = job.is_asking();
                let places = all.entry(job.project).or_default();
                *(if is_asking { &mut places.asking } else { &mut places.working }) += 1;
            }
            all
        };
        self.places.get_or_insert_with(count).get(project).copied().unwrap_or_default()
    }

    /// A chain can be as long as the backlog, so this does not recurse.
    fn is_stalled(&mut self, job: &Job) -> bool {
        let mut stack = vec![job.clone()];
        while let Some(top) = stack.pop() {
            if self.stalled.contains_key(&top.no) {
                continue;
            }
            let (known, unknown): (Vec<_>, Vec<_>) =
                self.unmet(&top).into_iter().partition(|it| self.stalled.contains_key(&it.no));
            if unknown.is_empty() {
                let stalled =
                    known.iter().any(|it| self.stalled[&it.no]) || self.standing(&top).stalled;
                self.stalled.insert(top.no, stalled);
            } else {
                stack.push(top);
                stack.extend(unknown);
            }
        }
        self.stalled[&job.no]
    }
}

fn branch_of(thread: &Thread) -> Option<String> {
    thread.worktree.as_ref()?.branch.clone()
}
