//! Adding jobs: all of a command's, or none.

use std::collections::{HashMap, HashSet};

use rouse_api::{
    Accepted, AddedJob, CreateThread, ImportJobs, JobOptions, MAX_IMPORTED_JOBS, ModelSelection,
    NewJob, Refusal, RefusalCode,
};

use super::dependencies::{MAX_DEPENDENCIES, find_cycle};
use crate::decide::thread::agents::checked_fallbacks;
use crate::decide::thread::settings::{check_spelling, not_a_repository, slug};
use crate::decide::{Result, check_id, check_label, check_size, check_text, invalid, nonempty};
use crate::model::{Dependency, Job, JobBase, JobKey, Overrides, Recipe, Stage, Template};
use crate::rows::jobs::{self as keys, Part};
use crate::summary::excerpt;
use crate::{Holder, JobNo, Resolved, Step};

const DEFAULT_RETRIES: u32 = 3;
const MAX_OPEN_JOBS: usize = 100_000;
/// A key may be the whole first line of an item.
const MAX_KEY_BYTES: usize = 16 << 10;
const MAX_LINE_BYTES: usize = 64 << 10;
const MAX_FIXES: u32 = 100;

/// A job that a command would add.
struct Draft {
    job: Job,
    prompt: String,
    after: Vec<String>,
    line: Option<u32>,
}

/// What a command would add, once every check has passed.
#[derive(Default)]
pub(super) struct Plan {
    drafts: Vec<Draft>,
    /// One for each of the command's jobs.
    pub results: Vec<AddedJob>,
    /// What the command's own names and keys mean.
    names: HashMap<String, Dependency>,
    keys: HashMap<String, Dependency>,
}

impl Step<'_> {
    pub(crate) fn import_jobs(
        &mut self,
        import: ImportJobs,
        resolved: Resolved,
    ) -> Result<Accepted> {
        let recipe = self.recipe(import.options, resolved)?;
        let plan = self.plan_jobs(&recipe, import.jobs, &import.ticked.unwrap_or_default())?;
        let jobs = Some(plan.results.clone());
        if import.dry_run != Some(true) {
            self.add_jobs(recipe.template, plan);
        }
        Ok(Accepted { jobs, ..Accepted::default() })
    }

    /// Checks what a command's jobs share.
    pub(super) fn recipe(&mut self, options: JobOptions, resolved: Resolved) -> Result<Recipe> {
        let JobOptions { thread, after, onto: _, land, check, fixes, reviewer, allow_empty } =
            options;
        if thread.base.is_some() {
            return Err(invalid("A job starts from its target's tip, so it takes no base.")
                .hint("choose the target with --onto BRANCH"));
        }
        let (Some(repository), Some(target)) =
            (resolved.repository.clone(), resolved.target.clone())
        else {
            return Err(not_a_repository(&resolved.cwd).hint("run `git init`, and commit"));
        };
        let allow_empty = allow_empty.unwrap_or(false);
        let overrides = Overrides { land, check: nonempty(check), fixes, reviewer, allow_empty };
        check_overrides(&overrides)?;
        let retries = thread.retries.or(Some(DEFAULT_RETRIES));
        let thread = CreateThread { retries, ..thread };
        let template = self.template(thread, resolved)?;
        let after = after.unwrap_or_default();
        Ok(Recipe { after, overrides, ..Recipe::new(template, repository.project, target) })
    }

    pub(super) fn template(
        &mut self,
        create: CreateThread,
        resolved: Resolved,
    ) -> Result<Template> {
        let create =
            CreateThread { thread_id: None, name: None, title: None, isolation: None, ..create };
        let origin = resolved.repository.as_ref().map_or(&resolved.cwd, |it| &it.top).clone();
        let worktrees = resolved.worktrees.clone();
        Ok(Template::new(self.new_thread(create, resolved)?, origin, worktrees))
    }

    /// Makes every check, and changes nothing.
    pub(super) fn plan_jobs(
        &self,
        recipe: &Recipe,
        jobs: Vec<NewJob>,
        ticked: &[String],
    ) -> Result<Plan> {
        if jobs.len() > MAX_IMPORTED_JOBS {
            let message =
                format!("There are {} jobs, and the limit is {MAX_IMPORTED_JOBS}.", jobs.len());
            return Err(Refusal::new(RefusalCode::LimitExceeded, message)
                .hint("import the backlog in parts"));
        }
        let chosen: HashSet<String> = jobs.iter().filter_map(|job| job.name.clone()).collect();
        let mut plan = Plan::default();
        for job in jobs {
            let line = job.line;
            self.plan_job(&mut plan, recipe, job, &chosen).map_err(|it| it.at_line(line))?;
        }
        if self.core.jobs.loaded.len() + plan.drafts.len() > MAX_OPEN_JOBS {
            let message = format!("There would be more than {MAX_OPEN_JOBS} unfinished jobs.");
            return Err(Refusal::new(RefusalCode::LimitExceeded, message)
                .hint("wait for some to finish, or cancel some"));
        }
        let ticked: HashSet<&String> = ticked.iter().collect();
        for Draft { job, after, line, .. } in &mut plan.drafts {
            for reference in after.iter() {
                let own = plan.names.get(reference).or_else(|| plan.keys.get(reference));
                let found = match own {
                    Some(own) if own.no.0 > self.core.globals.jobs_made => Ok(Some(own.clone())),
                    Some(own) => self.existing_dependency(job, own.no, reference),
                    None => self.dependency(job, reference),
                };
                match found {
                    Ok(found) => job.after.extend(found.filter(|it| !job.after.contains(it))),
                    Err(it)
                        if it.code == RefusalCode::JobNotFound && ticked.contains(reference) => {}
                    Err(refusal) => return Err(refusal.at_line(*line)),
                }
            }
        }
        // No existing job comes after a new one, so a cycle has only new ones.
        let first = self.core.globals.jobs_made + 1;
        let draft = |no: JobNo| plan.drafts.get(no.0.checked_sub(first)? as usize);
        let starts =
            plan.drafts.iter().map(|draft| Dependency::new(draft.job.no, draft.job.name.clone()));
        match find_cycle(starts, |no| draft(no).map_or(Vec::new(), |it| it.job.after.clone())) {
            Some((no, refusal)) => Err(refusal.at_line(draft(no).and_then(|it| it.line))),
            None => Ok(plan),
        }
    }

    fn plan_job(
        &self,
        plan: &mut Plan,
        recipe: &Recipe,
        new: NewJob,
        chosen: &HashSet<String>,
    ) -> Result {
        check_new_job(&new)?;
        let key = nonempty(new.key);
        if let Some(key) = &key
            && let Some(known) = self.known_key(plan, &recipe.project, key, &new.prompt)?
        {
            plan.results.push(AddedJob {
                id: known.no.id(),
                name: known.name.clone(),
                added: false,
            });
            plan.names.extend(new.name.map(|name| (name, known.clone())));
            plan.keys.insert(key.clone(), known);
            return Ok(());
        }
        let no = JobNo(self.core.globals.jobs_made + 1 + plan.drafts.len() as u32);
        let title = title_of(nonempty(new.title).as_deref(), &new.prompt);
        let name = match new.name {
            Some(name) if plan.names.contains_key(&name) => {
                let message = format!("Two jobs are named {name}.");
                return Err(Refusal::new(RefusalCode::NameTaken, message).hint("rename one"));
            }
            Some(name) => self.check_name(name)?,
            None => {
                let is_used = |name: &str| {
                    chosen.contains(name)
                        || plan.names.contains_key(name)
                        || self.tables().named(name).is_some()
                        || self.tables().jobs_named(name).next().is_some()
                };
                let mut name = slug(&title, "job");
                while is_used(&name) {
                    name = format!("{name}-{}", no.0);
                }
                name
            }
        };
        let thread = &recipe.template.thread;
        let first =
            ModelSelection { instance_id: thread.provider.clone(), model: thread.model.clone() };
        let agents = new.agents.unwrap_or_else(|| [vec![first], thread.fallbacks.clone()].concat());
        let (base, now) = (JobBase::new(recipe.target.clone()), self.env.now);
        let (project, template) = (recipe.project.clone(), JobNo(self.core.globals.jobs_made + 1));
        let agents = checked_agents(agents)?;
        let job = Job {
            key: key.clone(),
            priority: new.priority.unwrap_or(thread.priority),
            overrides: recipe.overrides.clone(),
            hosts: thread.hosts.clone(),
            ..Job::new(
                no,
                name.clone(),
                title,
                project,
                base,
                template,
                agents,
                Stage::Pending,
                now,
                now,
            )
        };
        let after = new.after.unwrap_or_else(|| recipe.after.clone());
        check_after(&after)?;
        plan.results.push(AddedJob { id: no.id(), name: name.clone(), added: true });
        plan.keys.extend(key.map(|key| (key, Dependency::new(no, name.clone()))));
        plan.names.insert(name.clone(), Dependency::new(no, name));
        plan.drafts.push(Draft { job, prompt: new.prompt, after, line: new.line });
        Ok(())
    }

    /// The job that has this key already, in the project or earlier in the same command.
    fn known_key(
        &self,
        plan: &Plan,
        project: &str,
        key: &str,
        prompt: &str,
    ) -> Result<Option<Dependency>> {
        if let Some(JobKey { job, name, .. }) = self.tables().job_key(project, key) {
            return Ok(Some(Dependency::new(job, name)));
        }
        let Some(known) = plan.keys.get(key) else { return Ok(None) };
        let earlier = &plan.drafts[(known.no.0 - self.core.globals.jobs_made - 1) as usize];
        if earlier.prompt == prompt {
            return Ok(Some(known.clone()));
        }
        let other =
            earlier.line.map_or("another job".into(), |line| format!("the job on line {line}"));
        Err(invalid(format!("Its key {:?} is also that of {other}.", excerpt(key)))
            .hint("give each a name or a key of its own"))
    }

    pub(super) fn add_jobs(&mut self, template: Template, plan: Plan) {
        let (Some(first), Some(last)) = (plan.drafts.first(), plan.drafts.last()) else { return };
        let (first, last) = (first.job.no, last.job.no);
        self.retain_env(&template.thread.env, Holder::Job(first.0));
        self.batch
            .put(keys::template(first), &Template { users: last.0 - first.0 + 1, ..template });
        self.globals_mut().jobs_made = last.0;
        for Draft { mut job, prompt, .. } in plan.drafts {
            let no = job.no;
            for dependency in &job.after {
                self.batch.mark(keys::numbered_part(dependency.no, Part::Dependent, no.0), true);
                let is_met = dependency.no < first && self.job(dependency.no).state().is_success();
                job.unmet += u32::from(!is_met);
            }
            self.batch.put_bytes(keys::part(no, Part::Prompt), prompt.into());
            self.batch.mark(keys::name(&job.name, no), true);
            self.batch.mark(keys::in_state(job.state(), no), true);
            if let Some(key) = &job.key {
                self.batch
                    .put(keys::user_key(&job.project, key), &JobKey::new(no, job.name.clone()));
            }
            self.backlog(&job.project).index(&job, true);
            self.core.jobs.loaded.insert(no, Box::new(job));
            self.add_history(no, "Added.".into());
            self.announce(no);
        }
    }
}

/// One line, since it is the subject of a commit.
pub(super) fn title_of(title: Option<&str>, prompt: &str) -> String {
    let title = excerpt(title.unwrap_or_default());
    let first_line = || prompt.lines().map(excerpt).find(|line| !line.is_empty());
    nonempty(Some(title)).or_else(first_line).unwrap_or_else(|| "Untitled job".into())
}

pub(super) fn check_new_job(job: &NewJob) -> Result {
    check_text("prompt", &job.prompt)?;
    job.name.as_deref().map_or(Ok(()), check_spelling)?;
    check_size("key", job.key.as_deref().unwrap_or_default(), MAX_KEY_BYTES)
}

pub(super) fn check_after(after: &[String]) -> Result {
    if after.len() <= MAX_DEPENDENCIES {
        return Ok(());
    }
    let message =
        format!("It comes after {} jobs, and the limit is {MAX_DEPENDENCIES}.", after.len());
    Err(Refusal::new(RefusalCode::LimitExceeded, message)
        .hint("name only the last job of each chain"))
}

pub(super) fn checked_agents(agents: Vec<ModelSelection>) -> Result<Vec<ModelSelection>> {
    let Some((first, rest)) = agents.split_first().filter(|(it, _)| !it.instance_id.is_empty())
    else {
        return Err(invalid("The job has no agent.")
            .hint("choose one with --agent, or set `agent` for the project in the config"));
    };
    Ok([checked_fallbacks(vec![first.clone()])?, checked_fallbacks(rest.into())?].concat())
}

pub(super) fn check_overrides(overrides: &Overrides) -> Result {
    check_line("check", &overrides.check)?;
    check_label("reviewer", &overrides.reviewer)?;
    if let Some(reviewer) = overrides.reviewer.as_deref().filter(|it| !it.is_empty()) {
        check_id("reviewer", &Some(reviewer.into()))?;
        checked_fallbacks(vec![ModelSelection::parse(reviewer)])?;
    }
    match overrides.fixes {
        Some(fixes) if fixes > MAX_FIXES => {
            let message = format!("A job can be sent back at most {MAX_FIXES} times.");
            Err(Refusal::new(RefusalCode::LimitExceeded, message).hint("ask for fewer fixes"))
        }
        _ => Ok(()),
    }
}

/// Checks a line for `sh -c`.
pub(super) fn check_line(what: &str, line: &Option<String>) -> Result {
    let Some(line) = line else { return Ok(()) };
    if line.trim().is_empty() || line.contains('\0') {
        return Err(invalid(format!("The {what} command is blank or has a NUL character."))
            .hint("give a line that `sh -c` can run"));
    }
    check_size(&format!("{what} command"), line, MAX_LINE_BYTES)
}
