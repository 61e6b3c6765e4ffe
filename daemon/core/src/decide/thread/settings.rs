//! Making, naming and changing threads.

use std::path::Path;

use rouse_api::{
    Accepted, CreateThread, Isolation, MAX_TEXT_BYTES, Payload, PolicyChoice, Refusal, RefusalCode,
    RuntimeMode, UpdateThread, Usd,
};

use super::agents::{check_retries, checked_agent, checked_fallbacks};
use crate::decide::{Result, check_id, check_label, check_size, invalid, nonempty};
use crate::loaded::LoadedThread;
use crate::model::{Thread, Worktree};
use crate::rows::key;
use crate::{Holder, Resolved, Step, ThreadNo};

const MAX_NAME_BYTES: usize = 64;
const MADE_NAME_BYTES: usize = 24;
const MAX_PATH_BYTES: usize = 64 << 10;

impl Step<'_> {
    pub(crate) fn create_thread(
        &mut self,
        create: CreateThread,
        resolved: Resolved,
    ) -> Result<Accepted> {
        let names_host = create.host.is_some();
        let mut thread = self.new_thread(create, resolved)?;
        if thread.worktree.is_none() && !std::mem::take(&mut thread.hosts).is_empty() && names_host
        {
            return Err(invalid("A thread on another host needs a worktree.")
                .hint("leave out its isolation, or its host"));
        }
        let (thread_id, name) = (Some(thread.id.clone()), Some(thread.name.clone()));
        self.register(thread);
        Ok(Accepted { thread_id, name, ..Accepted::default() })
    }

    /// Checks and builds a root thread, without registering it.
    pub(crate) fn new_thread(&self, create: CreateThread, resolved: Resolved) -> Result<Thread> {
        check_id("thread id", &create.thread_id)?;
        check_label("project id", &create.project_id)?;
        check_size("PATH", create.path.as_deref().unwrap_or_default(), MAX_PATH_BYTES)?;
        check_settings(&create.title, &create.model_selection.model, &create.instructions)?;
        check_retries(create.retries)?;
        check_effort(&create.effort)?;
        let fallbacks = checked_fallbacks(create.fallbacks.unwrap_or_default())?;
        if let Some(id) = &create.thread_id
            && self.tables().thread_no(id).is_ok()
        {
            let message = format!("There is already a thread with the id {id}.");
            return Err(Refusal::new(RefusalCode::ThreadExists, message)
                .hint("choose another id, or leave it out"));
        }
        let name = match create.name {
            Some(name) => self.check_name(name)?,
            None => slug(create.title.as_deref().unwrap_or_default(), "thread"),
        };
        let repository = resolved.repository.as_ref();
        let project = nonempty(create.project_id)
            .unwrap_or_else(|| repository.map_or(&resolved.cwd, |found| &found.project).clone());
        let provider = create.model_selection.instance_id;
        let mut thread =
            self.draft(create.thread_id, name, resolved.cwd.clone(), project, provider);
        thread.title = nonempty(create.title);
        thread.model = nonempty(create.model_selection.model);
        (thread.fallbacks, thread.retries) = (fallbacks, create.retries.unwrap_or(0));
        thread.priority = create.priority.unwrap_or(0);
        thread.decline_after_ms = create.decline_after_ms.filter(|&ms| ms > 0);
        thread.mode = create.runtime_mode.unwrap_or_default();
        thread.instructions = nonempty(create.instructions);
        thread.search_path = nonempty(create.path);
        thread.env = resolved.env.clone();
        thread.budget.tokens = create.token_budget.filter(|&tokens| tokens > 0);
        thread.budget.cost = create.max_cost_usd.filter(|cost| cost.0 > 0);
        thread.budget.is_hard = create.hard_budget == Some(true);
        thread.effort = nonempty(create.effort);
        thread.hosts = self.hosts_for(create.host, &resolved.hosts)?;
        if create.sandbox == Some(true) {
            if let Some(host) = thread.hosts.iter().find(|host| *host != rouse_api::LOCAL_HOST) {
                let message = format!("The sandbox works only on this machine, not on {host}.");
                return Err(invalid(message).hint("add `--host local`, or do without the sandbox"));
            }
            let top = resolved.repository.as_ref().map(|repository| repository.top.clone());
            thread.sandbox = Some(crate::model::Sandbox { top, hidden: Vec::new() });
        }
        choose(&mut thread.policies, create.policies.unwrap_or_default());
        if create.isolation == Some(Isolation::Worktree) {
            isolate(&mut thread, resolved)?;
        } else if create.base.is_some() {
            return Err(invalid("A base needs a worktree.").hint("add --worktree, or drop --base"));
        }
        Ok(thread)
    }

    pub(crate) fn check_name(&self, name: String) -> Result<String> {
        check_spelling(&name)?;
        if self.is_name_of_pending_job(&name) {
            let message = format!("There is already a job named {name}.");
            return Err(Refusal::new(RefusalCode::NameTaken, message)
                .hint(format!("choose another name, or free it with `rouse job cancel {name}`")));
        }
        if self.tables().named(&name).is_some() {
            let message = format!("There is already a thread named {name}.");
            return Err(Refusal::new(RefusalCode::NameTaken, message)
                .hint(format!("choose another name, or free it with `rouse archive {name}`")));
        }
        Ok(name)
    }

    /// Builds the next thread, without registering it.
    pub(crate) fn draft(
        &self,
        id: Option<String>,
        name: String,
        cwd: String,
        project: String,
        provider: String,
    ) -> Thread {
        let no = ThreadNo(self.core.globals.threads_made + 1);
        let id = id.unwrap_or_else(|| self.unused(key::IDS, format!("th{no}"), no));
        let name = self.unused(key::NAMES, name, no);
        Thread {
            created_after: self.core.sequence,
            ..Thread::new(no, id, name, cwd, project, provider, self.env.now)
        }
    }

    /// `wanted`, with the thread's number added if the `index` has it already.
    pub(crate) fn unused(&self, index: u8, mut wanted: String, no: ThreadNo) -> String {
        while self.tables().has(&key::named(index, &wanted))
            || (index == key::NAMES && self.is_name_of_pending_job(&wanted))
        {
            wanted = format!("{wanted}-{no}");
        }
        wanted
    }

    pub(crate) fn register(&mut self, thread: Thread) {
        let no = thread.no;
        self.globals_mut().threads_made = no.0;
        self.batch.put(key::named(key::IDS, &thread.id), &no);
        self.batch.put(key::named(key::NAMES, &thread.name), &no);
        self.batch.mark(key::numbered(key::LISTED, &[no.0]), true);
        self.retain_env(&thread.env, Holder::Thread(no));
        let parent_id = thread.parent().map(|parent| {
            self.batch.mark(key::owned(parent, key::Owned::Child, &[no.0]), true);
            self.thread(parent).id.clone()
        });
        self.insert_loaded(LoadedThread::new(thread, parent_id));
        self.thread_mut(no);
        let created = Payload::ThreadCreated(Box::new(self.loaded(no).view()));
        self.emit(no, &created);
    }

    pub(crate) fn update_thread(
        &mut self,
        no: ThreadNo,
        update: UpdateThread,
        env: Option<String>,
    ) -> Result {
        check_size("PATH", update.path.as_deref().unwrap_or_default(), MAX_PATH_BYTES)?;
        check_settings(&update.title, &update.model, &update.instructions)?;
        check_retries(update.retries)?;
        check_effort(&update.effort)?;
        let agent = update.model_selection.map(checked_agent).transpose()?;
        let fallbacks = update.fallbacks.map(checked_fallbacks).transpose()?;
        if let Some(parent) = self.thread(no).parent() {
            self.check_mode(parent, update.runtime_mode)?;
            if update.token_budget.is_some_and(|tokens| tokens > 0)
                || update.max_cost_usd.is_some_and(|cost| cost.0 > 0)
                || update.hard_budget == Some(true)
            {
                let root = self.thread(no).root();
                return Err(invalid("A budget is for a whole tree.")
                    .hint(format!("set it on {}", self.thread(root).name)));
            }
        }
        self.set_agents(no, agent, update.model, fallbacks);
        self.refresh_env(no, env, update.path);
        let thread = self.thread_mut(no);
        let texts = [
            (&mut thread.title, update.title),
            (&mut thread.effort, update.effort),
            (&mut thread.instructions, update.instructions),
        ];
        for (field, text) in texts.into_iter().filter(|(_, text)| text.is_some()) {
            *field = nonempty(text);
        }
        thread.retries = update.retries.unwrap_or(thread.retries);
        choose(&mut thread.policies, update.policies.unwrap_or_default());
        self.loaded(no).waits.clear();
        self.update_inherited(no, update.priority, update.decline_after_ms);
        self.update_budget(no, update.token_budget, update.max_cost_usd, update.hard_budget);
        if let Some(mode) = update.runtime_mode {
            self.thread_mut(no).mode = mode;
            for descendant in self.tables().tree(no) {
                if self.thread(descendant).mode > mode {
                    self.thread_mut(descendant).mode = mode;
                }
            }
        }
        Ok(())
    }

    fn update_budget(
        &mut self,
        no: ThreadNo,
        tokens: Option<u64>,
        cost: Option<Usd>,
        is_hard: Option<bool>,
    ) {
        if (tokens, cost, is_hard) == (None, None, None) {
            return;
        }
        let budget = &mut self.thread_mut(no).budget;
        budget.tokens = tokens.or(budget.tokens).filter(|&tokens| tokens > 0);
        budget.cost = cost.or(budget.cost).filter(|cost| cost.0 > 0);
        (budget.is_hard, budget.has_warned) = (is_hard.unwrap_or(budget.is_hard), false);
        self.reconcile_where(|thread| thread.root() == no);
        self.enforce_hard_budget(no);
    }

    /// Changes what tasks inherit, also for the tasks that exist and have no value of their own.
    pub(crate) fn update_inherited(
        &mut self,
        no: ThreadNo,
        priority: Option<i32>,
        decline_after_ms: Option<u64>,
    ) {
        if priority.is_none() && decline_after_ms.is_none() {
            return;
        }
        let before = (self.thread(no).priority, self.thread(no).decline_after_ms);
        for member in self.tables().tree(no) {
            let thread = self.thread_mut(member);
            if let Some(priority) = priority.filter(|_| thread.priority == before.0) {
                thread.priority = priority;
            }
            if let Some(ms) = decline_after_ms.filter(|_| thread.decline_after_ms == before.1) {
                thread.decline_after_ms = (ms > 0).then_some(ms);
            }
        }
    }

    pub(crate) fn check_mode(&mut self, parent: ThreadNo, mode: Option<RuntimeMode>) -> Result {
        let parent = self.thread(parent);
        match mode.filter(|&mode| mode > parent.mode) {
            None => Ok(()),
            Some(mode) => {
                let (name, widest) = (&parent.name, parent.mode);
                let message = format!("A child can't be {mode} while {name} is {widest}.");
                Err(Refusal::new(RefusalCode::ModeTooWide, message)
                    .hint("leave the mode out, or choose a narrower one"))
            }
        }
    }

    pub(crate) fn set_branch(&mut self, no: ThreadNo, branch: String) {
        let differs = |worktree: &Worktree| worktree.branch.as_ref() != Some(&branch);
        if self.exists(no)
            && self.thread(no).worktree.as_ref().is_some_and(differs)
            && let Some(worktree) = &mut self.thread_mut(no).worktree
        {
            worktree.branch = Some(branch);
        }
    }
}

pub(crate) fn check_settings(
    title: &Option<String>,
    model: &Option<String>,
    instructions: &Option<String>,
) -> Result {
    check_label("title", title)?;
    check_label("model's name", model)?;
    // A plugin may pass it on a command line.
    if model.as_ref().is_some_and(|m| m.starts_with('-') || m.contains(char::is_control)) {
        return Err(invalid("A model's name can't begin with - or have a control character.")
            .hint("use the name that the agent itself gives the model"));
    }
    check_size("instructions' text", instructions.as_deref().unwrap_or_default(), MAX_TEXT_BYTES)
}

/// Checks the name of a thread, a job or a schedule.
pub(crate) fn check_spelling(name: &str) -> Result {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    if !name.starts_with(|c: char| c.is_ascii_alphanumeric()) || !name.chars().all(is_plain) {
        return Err(invalid(format!("{:?} can't be a name.", format!("{name:.80}")))
            .hint("use letters, digits, - and _, and begin with a letter or a digit"));
    }
    check_size("name", name, MAX_NAME_BYTES)
}

pub(crate) fn not_a_repository(dir: &str) -> Refusal {
    Refusal::new(RefusalCode::NotARepository, format!("{dir} is not in a git repository."))
}

pub(crate) fn check_effort(effort: &Option<String>) -> Result {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    match effort {
        Some(level) if level.starts_with('-') || !level.chars().all(is_plain) => {
            Err(invalid("An effort is one word, such as low or high.")
                .hint("`rouse models` lists each model's levels"))
        }
        _ => check_size("effort", effort.as_deref().unwrap_or_default(), MAX_NAME_BYTES),
    }
}

/// Moves a new thread to the same subfolder of a worktree of its own.
pub(crate) fn isolate(thread: &mut Thread, resolved: Resolved) -> Result {
    let Some(repository) = resolved.repository else {
        return Err(not_a_repository(&thread.cwd)
            .hint("work in the folder itself, without a worktree, or run `git init` and commit"));
    };
    let folder = format!("{}/{}-{}", resolved.worktrees, thread.name.replace('/', "."), thread.no);
    thread.cwd = match Path::new(&thread.cwd).strip_prefix(&repository.top) {
        Ok(subfolder) if subfolder != Path::new("") => format!("{folder}/{}", subfolder.display()),
        _ => folder.clone(),
    };
    thread.sandbox.iter_mut().for_each(|sandbox| sandbox.top = Some(folder.clone()));
    let worktree = Worktree::new(folder, repository.top, repository.project);
    thread.worktree = Some(Worktree { base: resolved.base, ..worktree });
    Ok(())
}

fn choose(policies: &mut PolicyChoice, choice: PolicyChoice) {
    let kinds = [
        (&mut policies.ordering, choice.ordering),
        (&mut policies.delivery, choice.delivery),
        (&mut policies.approval, choice.approval),
        (&mut policies.gate, choice.gate),
        (&mut policies.recovery, choice.recovery),
    ];
    for (policy, name) in kinds.into_iter().filter(|(_, name)| name.is_some()) {
        *policy = nonempty(name);
    }
}

/// The first few words of `title`, or `fallback` if none can be in a name.
pub(crate) fn slug(title: &str, fallback: &str) -> String {
    let title = title.to_ascii_lowercase().replace('\'', "");
    let mut slug = String::new();
    for word in title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()) {
        if slug.is_empty() {
            slug.extend(word.chars().take(MADE_NAME_BYTES));
        } else if slug.len() + word.len() < MADE_NAME_BYTES {
            slug.extend(["-", word]);
        } else {
            break;
        }
    }
    if slug.is_empty() { fallback.into() } else { slug }
}
