//! The config as it is written. The doc comments become the reference in `docs/config.md`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rouse_api::{LOCAL_HOST, PluginKind};
use rouse_core::{CoreConfig, Limits, Price, Recovery};
use rouse_os::user_file;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::chain::Chain;
use super::source::Source;
use super::{Cause, ConfigError, Env, EnvFileError, Host, Project, Web, expand_tilde};

/// The config's JSON Schema, with every subschema inlined.
pub fn schema() -> Value {
    let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<File>().to_value()
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct File {
    /// A provider is an instance of a provider plugin. One that is named here replaces an agent of
    /// that name on the PATH.
    pub providers: BTreeMap<String, Provider>,
    /// Another machine on which agents can run. `[hosts.local]` is this one, and takes only
    /// `max_running`.
    pub hosts: BTreeMap<String, Host>,
    /// The policies of each thread that names none of its own.
    pub policies: Policies,
    /// Applies to that directory and all below it, unless a deeper one has a table of its own.
    pub projects: BTreeMap<String, Project>,
    /// Tells you when a thread needs approval or is held, and when a tree has finished or failed.
    pub notify: Notify,
    /// Keeps the [web page](web.md) up for as long as the daemon runs.
    pub web: Web,
    /// Which variables agents, checks and git get.
    pub environment: Environment,
    /// What tokens cost, where the agent does not say. The name is `PROVIDER:MODEL`, a model or a
    /// provider, and the first of those that is found counts.
    pub prices: BTreeMap<String, Price>,
    /// What happens to a turn that was cut.
    pub recovery: Recovery,
    /// What is pruned by itself. Open work and owed results never are.
    pub retention: Retention,
    /// `max_running`, `max_queue`, `start_timeout_ms` and `max_silence_ms` can't be 0.
    pub limits: Limits,
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Provider {
    /// A bundled provider plugin, or the stem of a file in `plugins/`.
    pub plugin: String,
    /// The agent's program and its arguments, run with no shell. A plugin that knows its agent has
    /// a default, and adds its own arguments.
    pub command: Option<Vec<String>>,
    /// Variables for the agent. Their values never reach the store or a log.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, String>")]
    pub env: Env,
    /// A file of `NAME=value` lines, read each time an agent starts. `env` wins over it. A relative
    /// path starts at the config's folder.
    pub env_file: Option<PathBuf>,
    /// Active runs on this provider. Others stay queued.
    pub max_running: Option<u32>,
    /// The plugin's own settings, which it checks.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Value>")]
    pub settings: Settings,
}

impl Provider {
    /// Reads `env_file` now, and returns its variables overridden by those of `env`.
    pub fn read_variables(
        &self,
        inherited: &[(String, String)],
    ) -> Result<Vec<(String, String)>, EnvFileError> {
        self.env.over(self.env_file.as_deref(), inherited)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Policies {
    /// Turns a queue into the order in which it starts: `results-first`, `fifo`, `fair`, or the
    /// stem of a file in `policies/`.
    pub ordering: String,
    /// Decides when finished tasks wake their parent: `eager`, `batch`, or the stem of a file.
    pub delivery: String,
    /// Answers permission requests before the runtime mode does: `rules`, or the stem of a file.
    /// In a list, each is asked: `interrupt` wins, then `deny`, `require_person` and `allow`.
    pub approval: Chain,
    /// Decides which waiting work gets the next slot, in the whole daemon: `priority`, or the stem
    /// of a file.
    pub scheduling: String,
    /// Decides whether a job that has passed its check may land: `protect`, or the stem of a file.
    pub gate: String,
    /// Decides how a failed run goes on: `retry`, or the stem of a file.
    pub recovery: String,
    /// Each policy's own settings, which it checks, as `[policies.settings.NAME]`.
    #[schemars(with = "BTreeMap<String, BTreeMap<String, Value>>")]
    pub settings: BTreeMap<String, Settings>,
    /// Each runs beside the live policy of its kind, with no effect. `rouse plugin log` shows both.
    pub shadow: Shadow,
}

impl Policies {
    /// The live policy of a kind.
    pub fn of(&self, kind: PluginKind) -> Option<&str> {
        match kind {
            PluginKind::Ordering => Some(&self.ordering),
            PluginKind::Delivery => Some(&self.delivery),
            PluginKind::Approval => Some(&self.approval.0),
            PluginKind::Scheduling => Some(&self.scheduling),
            PluginKind::Gate => Some(&self.gate),
            PluginKind::Recovery => Some(&self.recovery),
            PluginKind::Provider | PluginKind::Unknown => None,
        }
    }
}

impl Default for Policies {
    fn default() -> Self {
        let CoreConfig {
            ordering,
            delivery,
            approval,
            scheduling,
            gate,
            recovery_policy: recovery,
            ..
        } = CoreConfig::default();
        let approval = Chain(approval);
        let (settings, shadow) = Default::default();
        Self { ordering, delivery, approval, scheduling, gate, recovery, settings, shadow }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Shadow {
    /// An ordering policy to try out.
    pub ordering: Option<String>,
    /// A delivery policy to try out.
    pub delivery: Option<String>,
    /// An approval policy to try out.
    pub approval: Option<String>,
    /// A scheduling policy to try out.
    pub scheduling: Option<String>,
    /// A gate policy to try out.
    pub gate: Option<String>,
    /// A recovery policy to try out.
    pub recovery: Option<String>,
}

impl Shadow {
    /// The shadow policy of a kind, if there is one.
    pub fn of(&self, kind: PluginKind) -> Option<&str> {
        match kind {
            PluginKind::Ordering => self.ordering.as_deref(),
            PluginKind::Delivery => self.delivery.as_deref(),
            PluginKind::Approval => self.approval.as_deref(),
            PluginKind::Scheduling => self.scheduling.as_deref(),
            PluginKind::Gate => self.gate.as_deref(),
            PluginKind::Recovery => self.recovery.as_deref(),
            PluginKind::Provider | PluginKind::Unknown => None,
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Notify {
    /// A program and its arguments, run with no shell. It gets `{event, threadId, name, summary}`
    /// as JSON on its standard input, with a `url` if the web page is served, and has 10 seconds.
    pub command: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    /// Events and finished work that are older than this are removed.
    pub days: u32,
}

impl Default for Retention {
    fn default() -> Self {
        Self { days: 30 }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Environment {
    /// Give each thread and job the variables of the command that made it. If this is off, all get
    /// the daemon's own, with their caller's PATH.
    pub from_caller: bool,
}

impl Default for Environment {
    fn default() -> Self {
        Self { from_caller: true }
    }
}

/// A table that only its plugin understands.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Settings(toml::Table);

impl Settings {
    /// The settings as the JSON object that the plugin receives.
    pub fn json(&self) -> Arc<Value> {
        Arc::new(table_json(&self.0))
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }
}

fn table_json(table: &toml::Table) -> Value {
    table.iter().map(|(key, value)| (key.clone(), value_json(value))).collect()
}

fn value_json(value: &toml::Value) -> Value {
    match value {
        toml::Value::String(text) => text.as_str().into(),
        toml::Value::Integer(number) => (*number).into(),
        toml::Value::Float(number) => (*number).into(),
        toml::Value::Boolean(flag) => (*flag).into(),
        toml::Value::Datetime(time) => time.to_string().into(),
        toml::Value::Array(items) => items.iter().map(value_json).collect(),
        toml::Value::Table(table) => table_json(table),
    }
}

impl File {
    /// Refuses values that have the right type and still can't work.
    pub(super) fn check(&self, source: &Source) -> Result<(), ConfigError> {
        let check = |keys: &[&str], result: Result<(), Cause>| {
            result.map_err(|cause| source.error(keys, cause))
        };
        for (name, provider) in &self.providers {
            let key = |key| ["providers", name, key];
            if !user_file::is_name(name) {
                return Err(source.error(&["providers", name], Cause::InvalidName));
            }
            if provider.command.as_ref().is_some_and(Vec::is_empty) {
                return Err(source.error(&key("command"), Cause::EmptyCommand));
            }
            check(&key("command"), command(provider.command.as_deref().unwrap_or_default()))?;
            check(&key("env"), provider.env.check())?;
            check(&key("max_running"), positive(provider.max_running.unwrap_or(1).into()))?;
        }
        self.hosts.iter().try_for_each(|(name, host)| host.check(name, source))?;
        for (dir, project) in &self.projects {
            let is_unknown = |it: &&String| *it != LOCAL_HOST && !self.hosts.contains_key(*it);
            if let Some(host) = project.hosts.iter().find(is_unknown) {
                let cause = Cause::UnknownHost(host.escape_debug().take(80).collect());
                return Err(source.error(&["projects", dir, "hosts"], cause));
            }
            if !expand_tilde(Path::new(dir)).is_absolute() {
                return Err(source.error(&["projects", dir], Cause::RelativeProject));
            }
            for (key, result) in project.checks() {
                check(&["projects", dir, key], result)?;
            }
        }
        self.web.check().map_err(|(key, cause)| source.error(&["web", key], cause))?;
        check(&["notify", "command"], command(&self.notify.command))?;
        check(&["retention", "days"], positive(self.retention.days.into()))?;
        check(&["limits", "max_running"], positive(self.limits.max_running.into()))?;
        check(&["limits", "max_queue"], positive(self.limits.max_queue.into()))?;
        check(&["limits", "start_timeout_ms"], positive(self.limits.start_timeout_ms))?;
        check(&["limits", "max_silence_ms"], positive(self.limits.max_silence_ms))
    }

    /// Expands `~`, since no shell will, and resolves each `env_file` against `dir`.
    pub(super) fn resolve_paths(&mut self, dir: &Path) {
        for provider in self.providers.values_mut() {
            provider.env_file = provider.env_file.take().map(|file| dir.join(expand_tilde(&file)));
        }
        for pods in self.hosts.values_mut().filter_map(|host| host.kubernetes.as_mut()) {
            pods.template = pods.template.take().map(|file| dir.join(expand_tilde(&file)));
        }
        self.web.resolve_paths(dir);
        let agents = self.providers.values_mut().filter_map(|provider| provider.command.as_mut());
        let projects = self.projects.values_mut().flat_map(Project::commands_mut);
        let hosts = self.hosts.values_mut().filter_map(|host| host.command.as_mut());
        for command in agents.chain(projects).chain(hosts).chain([&mut self.notify.command]) {
            if let Some(program) = command.first_mut() {
                *program = expand_tilde(Path::new(program)).to_string_lossy().into_owned();
            }
        }
    }
}

pub(super) fn positive(number: u64) -> Result<(), Cause> {
    if number == 0 { Err(Cause::Zero) } else { Ok(()) }
}

pub(super) fn command(words: &[String]) -> Result<(), Cause> {
    if words.first().is_some_and(|program| program.trim().is_empty()) {
        Err(Cause::BlankProgram)
    } else if words.iter().any(|word| word.contains('\0')) {
        Err(Cause::NulInCommand)
    } else {
        Ok(())
    }
}
