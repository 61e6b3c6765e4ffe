//! The parts of the config that the core decides by. The doc comments are the config's reference.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use rouse_api::{LandMode, Usage, Usd};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq)]
pub struct CoreConfig {
    pub limits: Limits,
    pub recovery: Recovery,
    /// The policies of a thread that names none.
    pub ordering: String,
    pub delivery: String,
    pub approval: String,
    pub gate: String,
    pub recovery_policy: String,
    /// The one policy that gives out all slots.
    pub scheduling: String,
    /// The most active runs, for each provider that has a limit of its own.
    pub max_running: BTreeMap<String, u32>,
    /// The hosts that the config names, each with its most active runs.
    pub hosts: BTreeMap<String, Option<u32>>,
    /// The providers that the config names.
    pub providers: BTreeSet<String>,
    /// By `PROVIDER:MODEL`, model or provider.
    pub prices: BTreeMap<String, Price>,
    /// By each project's folder, with links resolved.
    pub projects: BTreeMap<PathBuf, JobSettings>,
}

impl CoreConfig {
    /// The settings of the innermost configured folder that holds `project`.
    pub fn jobs(&self, project: &str) -> &JobSettings {
        static DEFAULT: JobSettings = JobSettings::DEFAULT;
        Path::new(project).ancestors().find_map(|dir| self.projects.get(dir)).unwrap_or(&DEFAULT)
    }
}

/// How a project's jobs are checked and landed.
#[derive(Debug, Clone, PartialEq)]
pub struct JobSettings {
    /// Empty if there is none, as is `publish`.
    pub check: Vec<String>,
    pub check_timeout_ms: u64,
    /// Without one, a job lands by itself if it has a check, and else asks.
    pub land: Option<LandMode>,
    pub publish: Vec<String>,
    /// `PROVIDER` or `PROVIDER:MODEL`.
    pub reviewer: Option<String>,
    pub max_jobs: u32,
    pub max_checks: u32,
    pub max_fixes: u32,
}

impl JobSettings {
    pub const DEFAULT: Self = Self {
        check: Vec::new(),
        check_timeout_ms: 3_600_000,
        land: None,
        publish: Vec::new(),
        reviewer: None,
        max_jobs: 3,
        max_checks: 2,
        max_fixes: 3,
    };
}

impl Default for CoreConfig {
    fn default() -> Self {
        Self {
            limits: Limits::default(),
            recovery: Recovery::default(),
            ordering: "results-first".into(),
            delivery: "eager".into(),
            approval: "rules".into(),
            gate: "protect".into(),
            recovery_policy: "retry".into(),
            scheduling: "priority".into(),
            max_running: BTreeMap::new(),
            hosts: BTreeMap::new(),
            providers: BTreeSet::new(),
            projects: BTreeMap::new(),
            prices: BTreeMap::new(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Active runs in the daemon. Others stay queued, but a thread with an active run may always
    /// have one active child.
    pub max_running: u32,
    /// Idle agents that are kept warm. Others end and resume later, unless they can't resume or
    /// have background work.
    pub max_idle_agents: u32,
    /// Levels of delegation below a root thread.
    pub max_depth: u32,
    /// Unfinished tasks in one tree.
    pub max_open_tasks: u32,
    /// Queued runs in one thread. A wake is admitted even past it.
    pub max_queue: u32,
    /// Wakes in one tree since a person last wrote to it. Then the tree is held.
    pub max_unattended_wakes: u32,
    /// The longest that a policy can keep a result waiting.
    pub max_wake_delay_ms: u64,
    /// For an agent's handshake. The run then fails with the end of its stderr.
    pub start_timeout_ms: u64,
    /// A turn with no output and no open request for this long fails.
    pub max_silence_ms: u64,
    /// How long an agent has to obey an interrupt before it is killed.
    pub interrupt_grace_ms: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_running: 32,
            max_idle_agents: 8,
            max_depth: 4,
            max_open_tasks: 64,
            max_queue: 10_000,
            max_unattended_wakes: 200,
            max_wake_delay_ms: 3_600_000,
            start_timeout_ms: 60_000,
            max_silence_ms: 3_600_000,
            interrupt_grace_ms: 5_000,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Recovery {
    /// Continue a turn that a daemon restart cut. If false, its run fails.
    pub after_restart: bool,
    /// Lift a usage limit's hold at the reset. If false, it waits for `rouse resume`.
    pub after_usage_limit: bool,
    /// How long agents work on after the daemon has crashed. A daemon that is back in time takes
    /// their turns over. It has no effect under the systemd unit, which ends them at a crash.
    pub keep_agents_ms: u64,
}

impl Default for Recovery {
    fn default() -> Self {
        Self { after_restart: true, after_usage_limit: true, keep_agents_ms: 0 }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Price {
    /// US dollars for a million tokens of input.
    pub input: Usd,
    /// The same for output.
    pub output: Usd,
    /// The same for input that was read from the model's cache. Defaults to `input`.
    pub cached: Option<Usd>,
}

impl Price {
    pub(crate) fn of(&self, usage: &Usage) -> Usd {
        let parts = [
            (usage.input_tokens, self.input),
            (usage.output_tokens, self.output),
            (usage.cached_tokens, self.cached.unwrap_or(self.input)),
        ];
        let cost =
            |(tokens, price): (u64, Usd)| u128::from(tokens) * u128::from(price.0) / 1_000_000;
        Usd(parts.map(cost).iter().sum::<u128>().try_into().unwrap_or(u64::MAX))
    }
}
