//! A thread, and where it works.

use rouse_api::{
    Disposition, HoldReason, LOCAL_HOST, ModelSelection, PolicyChoice, RuntimeMode, Settled, Usd,
};

use super::JobBase;
use crate::{JobNo, ThreadNo};

stored! {
    Thread {
        no: ThreadNo,
        id: String,
        name: String,
        /// Absolute, with links resolved.
        cwd: String,
        project: String,
        provider: String,
        created_at: u64,
    } if_set {
        title: Option<String>,
        model: Option<String>,
        effort: Option<String>,
        /// The other agents that it may go on with, in order of preference.
        fallbacks: Vec<ModelSelection>,
        /// How many of `fallbacks` are preferred to the current agent.
        rank: usize,
        /// It left a preferred agent for a usage limit, and goes back once that agent is free.
        displaced: bool,
        /// The agent that has the session and any live turn, if the thread has moved on since.
        last_agent: Option<ModelSelection>,
        retries: u32,
        /// Higher gets a slot first.
        priority: i32,
        /// How long a request waits for a person before it is declined.
        decline_after_ms: Option<u64>,
        /// When its parked run is tried again.
        retry_at: Option<u64>,
        mode: RuntimeMode,
        instructions: Option<String>,
        #[serde(rename = "path")]
        search_path: Option<String>,
        /// The id of its caller's environment.
        env: Option<String>,
        policies: PolicyChoice,
        sandbox: Option<Sandbox>,
        worktree: Option<Worktree>,
        /// The hosts that its worktree may go to, in order. Empty if it stays on this machine.
        hosts: Vec<String>,
        /// The thread in whose worktree it works, if that has `hosts`.
        shares_with: Option<ThreadNo>,
        /// Where its worktree is. One that `shares_with` another copies this as each turn starts.
        placement: Option<Placement>,
        /// How many hosts its worktree has lost.
        lease: u32,
        /// Its directory on its host.
        host_cwd: Option<String>,
        /// The sequence before its first event.
        #[serde(rename = "born_after")]
        created_after: u64,
        /// Its ancestors, from the root down to its parent.
        ancestors: Vec<ThreadNo>,
        /// The parent's unfinished task that it works on.
        task: Option<u32>,
        /// A run has ended since that task was opened.
        task_had_run: bool,
        /// The job that it works on. Only a root has one.
        job: Option<JobNo>,
        /// The job that it reviews.
        reviews: Option<JobNo>,
        /// As a reviewer, it has given its verdict, and is archived when its turn ends.
        gave_verdict: bool,
        settled: Option<Settled>,
        archived_at: Option<u64>,

        held: bool,
        /// A person has its session for as long as this file is locked.
        attached: Option<String>,
        /// Why its queue is halted: `Stopped` or `RunFailed`. This stays set on an empty queue
        /// until the last turn has ended, since a missed steer can still be queued.
        halted: Option<HoldReason>,
        /// The message that lifted `halted`, which runs first.
        pinned: Option<u32>,

        /// What the provider needs to resume the conversation.
        session: Option<String>,
        terminal: Option<Terminal>,
        /// What the session has cost, for an agent that reports only that total.
        session_cost: Usd,
        /// An agent has had a prompt, so there is a conversation to lose.
        prompted: bool,
        /// The session can't take another turn, so the next one begins a new session.
        session_is_spent: bool,
        /// The session is not known to have been told of the turns before it.
        needs_handover: bool,
        /// Text to put before the next prompt.
        note: Option<String>,
        /// The agent's own subagents are running.
        background: bool,

        /// May lag behind the queued runs, so that an enqueue need not write this row.
        runs_made: u32,
        runs_started: u32,
        tasks_made: u32,
        children_made: u32,
        attachments_made: u32,
        /// The cohorts of the tasks up to this number have been closed, with the disposition
        /// `closed_as`.
        tasks_closed: u32,
        closed_as: Option<Disposition>,
        active: Option<u32>,
        /// The last run that started and has ended.
        last_ended: Option<u32>,
        messages_since_wake: u32,

        /// The tokens that this thread and its descendants have spent.
        tokens: u64,
        /// What they are known to have cost.
        cost: Option<Usd>,
        /// The tokens that `cost` covers.
        priced_tokens: u64,
        /// The tree's budget. It is used only on a root.
        budget: Budget,
        /// Set on a root whose tree has run since the user was last notified that it is idle.
        #[serde(rename = "at_work")]
        notify_when_idle: bool,
    }
}

impl Thread {
    pub fn root(&self) -> ThreadNo {
        self.ancestors.first().copied().unwrap_or(self.no)
    }

    pub fn parent(&self) -> Option<ThreadNo> {
        self.ancestors.last().copied()
    }

    /// Whether it is `top` or one of its descendants.
    pub fn is_within(&self, top: ThreadNo) -> bool {
        self.no == top || self.ancestors.contains(&top)
    }

    /// The agent of its next turn.
    pub fn agent(&self) -> ModelSelection {
        ModelSelection { instance_id: self.provider.clone(), model: self.model.clone() }
    }

    /// The agent of its live turn, or of its last one.
    pub fn agent_in_use(&self) -> ModelSelection {
        self.last_agent.clone().unwrap_or_else(|| self.agent())
    }

    /// The provider whose slot its live turn takes.
    pub fn provider_in_use(&self) -> &String {
        self.last_agent.as_ref().map_or(&self.provider, |agent| &agent.instance_id)
    }

    /// Its agent and its fallbacks, in order of preference.
    pub fn agents(&self) -> Vec<ModelSelection> {
        let mut agents = self.fallbacks.clone();
        agents.insert(self.rank.min(agents.len()), self.agent());
        agents
    }

    pub fn latest_started(&self) -> Option<u32> {
        self.active.or(self.last_ended)
    }

    pub fn is_out_of_tokens(&self) -> bool {
        let spent = self.tokens.saturating_sub(self.budget.granted_at);
        self.budget.tokens.is_some_and(|tokens| spent >= tokens)
    }

    pub fn is_out_of_money(&self) -> bool {
        let spent = self.cost.unwrap_or_default().minus(self.budget.cost_granted_at);
        self.budget.cost.is_some_and(|cost| spent >= cost)
    }

    pub fn is_over_budget(&self) -> bool {
        self.is_out_of_tokens() || self.is_out_of_money()
    }

    /// The thread whose `hosts` and `placement` say where this one runs.
    pub fn worktree_owner(&self) -> ThreadNo {
        self.shares_with.unwrap_or(self.no)
    }

    /// The host whose slot its live turn takes.
    pub fn host(&self) -> &str {
        self.placement.as_ref().map_or(LOCAL_HOST, |it| &it.host)
    }

    /// The keys of the usage limits that would hold it on `agent`: the provider's, then the
    /// model's. A host has a login of its own, and speaks only for itself.
    pub(crate) fn limit_keys(&self, agent: &rouse_api::ModelSelection) -> [String; 2] {
        let host = self.remote().map(|it| format!("{}\n", it.host)).unwrap_or_default();
        [format!("{host}{}", agent.instance_id), format!("{host}{agent}")]
    }

    /// Its placement, unless that is on this machine.
    pub fn remote(&self) -> Option<&Placement> {
        self.placement.as_ref().filter(|it| it.host != LOCAL_HOST)
    }

    /// Its directory as its agent sees it.
    pub fn agent_cwd(&self) -> &String {
        self.host_cwd.as_ref().unwrap_or(&self.cwd)
    }

    /// It includes the time, since another home may use the same repository and numbers.
    fn key(&self) -> String {
        format!("{}-{:x}", self.no, self.created_at)
    }

    pub fn location(&self) -> Location {
        Location {
            key: self.key(),
            placement: self.remote().cloned(),
            name: self.name.clone(),
            cwd: self.cwd.clone(),
            search_path: self.search_path.clone(),
            env: self.env.clone(),
            sandbox: self.sandbox.clone(),
            worktree: self.worktree.clone(),
            thread: self.no,
        }
    }
}

stored! {
    #[derive(Default)]
    Budget {} if_set {
        tokens: Option<u64>,
        /// What had been spent when `tokens` were last granted.
        granted_at: u64,
        cost: Option<Usd>,
        cost_granted_at: Usd,
        /// Running out interrupts live turns.
        is_hard: bool,
        /// The user has been told that a turn could not be measured against it.
        has_warned: bool,
        /// How many wakes the tree has had since a person last wrote to it.
        wakes: u32,
        out_of_wakes: bool,
    }
}

stored! {
    /// How a person opens a session in the agent's own interface.
    Terminal {
        session_id: String,
    } if_set {
        /// Follows the provider's command. Empty if the agent has no such interface.
        args: Vec<String>,
        /// The words of the provider's command that are left out.
        omit: Vec<String>,
    }
}

stored! {
    /// Marks a thread whose agent is confined, so that git trusts nothing in its directory.
    #[derive(Default)]
    Sandbox {} if_set {
        /// The root of the working tree that it was given. Any other repository around its
        /// directory may be the agent's own making.
        top: Option<String>,
        /// What its last turn could not read. Git's filters can't either.
        hidden: Vec<String>,
    }
}

stored! {
    Worktree {
        folder: String,
        /// The root of the working tree that it came from.
        origin: String,
        /// The repository's main working tree.
        project: String,
    } if_set {
        /// The commit to start from. Without one, it starts from the origin's current files.
        base: Option<String>,
        /// For a fork: the tree of files that it starts with, uncommitted, over its base.
        files: Option<String>,
        branch: Option<String>,
        /// Set for a job's worktree, in place of `base`. It is resolved when the worktree is made.
        job: Option<JobBase>,
    }
}

stored! {
    /// Where a thread works: all that git needs to know of it.
    Location {
        thread: ThreadNo,
        key: String,
        name: String,
        cwd: String,
    } if_set {
        #[serde(rename = "path")]
        search_path: Option<String>,
        env: Option<String>,
        sandbox: Option<Sandbox>,
        worktree: Option<Worktree>,
        /// Set if its agent runs on another machine, in a copy of the worktree.
        placement: Option<Placement>,
    }
}

stored! {
    /// One stay of a worktree on a host.
    Placement {
        host: String,
        /// The thread that has the worktree.
        owner: ThreadNo,
        /// That thread's [`Location::key`].
        key: String,
    } if_set {
        lease: u32,
    }
}

impl Placement {
    /// The next stay of the thread's own worktree.
    pub fn of(owner: &Thread, host: String) -> Self {
        Self { host, owner: owner.no, key: owner.key(), lease: owner.lease }
    }

    /// The name of the worktree's copy on the host. No other stay has it.
    pub fn copy_name(&self) -> String {
        format!("{}-{}", self.key, self.lease)
    }
}
