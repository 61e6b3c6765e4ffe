//! A table of `[projects]`. The doc comments become the reference in `docs/config.md`.

use rouse_api::{CreateThread, Isolation, LOCAL_HOST, LandMode, ModelSelection, RuntimeMode};
use rouse_core::JobSettings;
use rouse_os::user_file;
use schemars::JsonSchema;
use serde::Deserialize;

use super::file::{command, positive};
use super::project_policies::ProjectPolicies;
use super::{Cause, TEN_YEARS_MS};

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Project {
    /// A program and its arguments, run in each new worktree and before each check. If it fails,
    /// the run or the check does.
    pub setup: Vec<String>,
    /// Take a checkpoint before and after each run, for `rouse diff` and `rouse rollback`.
    pub checkpoints: bool,
    /// A program and its arguments, run with no shell on the exact commit that a job would land.
    /// Exit status 0 passes.
    pub check: Vec<String>,
    /// A check that takes longer fails, and all its processes are killed.
    pub check_timeout_ms: u64,
    /// What becomes of a job that has passed: `auto` lands it, `ask` waits for `rouse job land`,
    /// and `branch` leaves it on `rouse/NAME`. Without this, it is `auto` if the job has a check,
    /// and else `ask`.
    #[schemars(with = "Option<String>", extend("enum" = ["auto", "ask", "branch"]))]
    pub land: Option<LandMode>,
    /// A program and its arguments, run in the project's folder after a job lands or its branch is
    /// ready. It gets the job as JSON on its standard input, and has 10 minutes.
    pub publish: Vec<String>,
    /// The agent that reviews each job after its check, as `PROVIDER` or `PROVIDER:MODEL`.
    pub reviewer: Option<String>,
    /// Jobs whose agents work at once.
    pub max_jobs: u32,
    /// Checks that run at once.
    pub max_checks: u32,
    /// How often one job is sent back to its agent. Once more fails it.
    pub max_fixes: u32,
    /// The agent of each thread and job that names none, and then its fallbacks. Each is
    /// `PROVIDER` or `PROVIDER:MODEL`.
    #[schemars(with = "Vec<String>")]
    agent: Agents,
    /// The mode of each thread and job that names none.
    #[schemars(
        with = "Option<String>",
        extend("enum" = ["read-only", "approval-required", "auto-accept-edits", "full-access"])
    )]
    pub mode: Option<RuntimeMode>,
    /// The model of each thread and job that names none. If there is an `agent`, this is only for
    /// the first of those.
    pub model: Option<String>,
    /// Where the threads and jobs that name no host run: on the first of these with room. `local`
    /// is this machine. With any other, each thread gets a worktree.
    pub hosts: Vec<String>,
    /// Confine every agent here, `setup` and the check with bubblewrap, as `--sandbox` does.
    pub sandbox: bool,
    /// More that a sandbox may write to, such as a build cache. A relative path starts at the
    /// project's folder.
    pub sandbox_write: Vec<String>,
    /// What a sandbox can't read, beside `~/.ssh` and Rouse's files. A relative path is hidden in
    /// the project's folder and in the thread's worktree.
    pub sandbox_hide: Vec<String>,
    /// The policies of each thread and job here that names none of its own.
    pub policies: ProjectPolicies,
}

/// A list, or one text as for `--agent`.
#[derive(Debug, Clone, PartialEq, Deserialize, serde::Serialize)]
#[serde(untagged)]
enum Agents {
    List(Vec<String>),
    Text(String),
}

impl Default for Project {
    fn default() -> Self {
        let jobs = JobSettings::DEFAULT;
        Self {
            setup: Vec::new(),
            checkpoints: true,
            check: jobs.check,
            check_timeout_ms: jobs.check_timeout_ms,
            land: jobs.land,
            publish: jobs.publish,
            reviewer: jobs.reviewer,
            max_jobs: jobs.max_jobs,
            max_checks: jobs.max_checks,
            max_fixes: jobs.max_fixes,
            agent: Agents::List(Vec::new()),
            mode: None,
            model: None,
            hosts: Vec::new(),
            sandbox: false,
            sandbox_write: Vec::new(),
            sandbox_hide: Vec::new(),
            policies: ProjectPolicies::default(),
        }
    }
}

impl Project {
    /// The default agent, and then its fallbacks.
    pub fn agents(&self) -> Vec<ModelSelection> {
        match &self.agent {
            Agents::List(entries) => entries.iter().map(|it| ModelSelection::parse(it)).collect(),
            Agents::Text(text) => text.split(',').map(ModelSelection::parse).collect(),
        }
    }

    /// Fills in what a new thread leaves out. An empty `instance_id` names no agent.
    pub fn apply_defaults(&self, create: &mut CreateThread) {
        let (agents, chosen) = (self.agents(), &mut create.model_selection);
        if let Some((first, fallbacks)) = agents.split_first()
            && chosen.instance_id.is_empty()
        {
            chosen.instance_id.clone_from(&first.instance_id);
            chosen.model = chosen.model.take().or(first.model.clone());
            if !fallbacks.is_empty() {
                create.fallbacks.get_or_insert_with(|| fallbacks.into());
            }
        }
        // One vendor's model means nothing to another's agent.
        if agents.first().is_none_or(|first| first.instance_id == chosen.instance_id) {
            chosen.model = chosen.model.take().or(self.model.clone());
        }
        create.runtime_mode = create.runtime_mode.or(self.mode);
        let hosts = if create.host.is_some() { create.host.as_slice() } else { &self.hosts };
        if hosts.iter().any(|host| host != LOCAL_HOST) {
            create.isolation.get_or_insert(Isolation::Worktree);
        }
        create.sandbox = self.sandbox.then_some(true).or(create.sandbox);
        self.fill_policies(&mut create.policies);
    }

    pub(super) fn job_settings(&self) -> JobSettings {
        JobSettings {
            check: self.check.clone(),
            check_timeout_ms: self.check_timeout_ms.min(TEN_YEARS_MS),
            land: self.land,
            publish: self.publish.clone(),
            reviewer: self.reviewer.clone(),
            max_jobs: self.max_jobs,
            max_checks: self.max_checks,
            max_fixes: self.max_fixes,
        }
    }

    pub(super) fn commands_mut(&mut self) -> [&mut Vec<String>; 3] {
        [&mut self.setup, &mut self.check, &mut self.publish]
    }

    /// Each key whose value has the right type and still may not work, with its verdict.
    pub(super) fn checks(&self) -> Vec<(&'static str, Result<(), Cause>)> {
        let reviewer = self.reviewer.as_deref().filter(|reviewer| !reviewer.is_empty());
        vec![
            ("sandbox_write", plain_paths(&self.sandbox_write)),
            ("sandbox_hide", plain_paths(&self.sandbox_hide)),
            ("setup", command(&self.setup)),
            ("check", command(&self.check)),
            ("publish", command(&self.publish)),
            ("check_timeout_ms", positive(self.check_timeout_ms)),
            ("max_jobs", positive(self.max_jobs.into())),
            ("max_checks", positive(self.max_checks.into())),
            ("agent", self.agents().iter().try_for_each(agent)),
            ("reviewer", reviewer.map(ModelSelection::parse).iter().try_for_each(agent)),
        ]
    }
}

fn agent(ModelSelection { instance_id, model }: &ModelSelection) -> Result<(), Cause> {
    let is_valid = user_file::is_name(instance_id) && model.as_deref() != Some("");
    if is_valid { Ok(()) } else { Err(Cause::InvalidAgent) }
}

/// A pattern or a variable would be taken for a name, and so would hide nothing.
fn plain_paths(paths: &[String]) -> Result<(), Cause> {
    let is_plain = |path: &String| !path.is_empty() && !path.contains(['*', '?', '$', '\0']);
    match paths.iter().all(is_plain) {
        true => Ok(()),
        false => Err(Cause::OutOfRange("paths that are not empty, and have no `*`, `?` or `$`")),
    }
}
