//! Reads and checks `config.toml`.
//!
//! The plugin host checks the plugins that the config names: see [`Use`].

mod chain;
mod env;
mod error;
mod file;
mod host;
mod kubernetes;
mod mismatch;
mod project;
mod project_policies;
mod source;
#[cfg(test)]
mod tests;
mod uses;
pub mod watch;
mod web;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rouse_api::PluginKind;
use rouse_core::CoreConfig;
use rouse_os::home::expand_tilde;
use rouse_os::user_file;
use serde_json::Value;

pub use self::env::Env;
pub use self::error::{Cause, ConfigError, EnvFileError};
pub use self::file::{Environment, Notify, Provider, Retention, Shadow, schema};
use self::file::{File, Policies};
pub use self::host::Host;
pub use self::kubernetes::Kubernetes;
pub use self::project::Project;
use self::source::Source;
pub use self::uses::{Need, Use};
pub use self::web::Web;

const MAX_BYTES: u64 = 1 << 20;

/// Timeouts are capped at this, so that adding one to a time can't overflow.
const TEN_YEARS_MS: u64 = 10 * 365 * 24 * 60 * 60 * 1000;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Config {
    pub core: CoreConfig,
    pub providers: BTreeMap<String, Provider>,
    pub hosts: BTreeMap<String, Host>,
    pub shadow: Shadow,
    pub notify: Notify,
    pub web: Web,
    pub environment: Environment,
    pub retention: Retention,
    settings: BTreeMap<String, Arc<Value>>,
    projects: BTreeMap<PathBuf, Project>,
    uses: Vec<Use>,
}

impl Config {
    /// A missing file is read as an empty one.
    pub fn read(path: &Path) -> Result<Self, ConfigError> {
        if path.symlink_metadata().is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound)
        {
            return Self::parse("", path);
        }
        let text = user_file::read(path, MAX_BYTES)
            .and_then(user_file::text)
            .map_err(|cause| ConfigError { line: None, key: None, cause: cause.into() })?;
        Self::parse(&text, path.parent().unwrap_or(path))
    }

    /// A relative `env_file` is resolved against `dir`.
    pub fn parse(text: &str, dir: &Path) -> Result<Self, ConfigError> {
        let source = Source::parse(text)?;
        let mut file: File = source.deserialize(schema)?;
        file.check(&source)?;
        file.resolve_paths(dir);
        let uses = uses::find(&file, &source);
        let core = core_config(&file);
        let File { providers, hosts, policies, projects, notify, environment, retention, .. } =
            file;
        let Policies { settings, shadow, .. } = policies;
        Ok(Self {
            core,
            providers,
            hosts,
            shadow,
            notify,
            web: file.web,
            environment,
            retention,
            settings: settings.iter().map(|(name, it)| (name.clone(), it.json())).collect(),
            projects: projects.into_iter().map(|(dir, it)| (canonical_dir(&dir), it)).collect(),
            uses,
        })
    }

    /// The settings of the innermost project that holds `dir`.
    pub fn project(&self, dir: &Path) -> Project {
        if self.projects.is_empty() {
            return Project::default();
        }
        let real = dir.canonicalize().unwrap_or_else(|_| dir.into());
        let found = real.ancestors().chain(dir.ancestors()).find_map(|dir| self.projects.get(dir));
        found.cloned().unwrap_or_default()
    }

    /// The folder that the settings of [`Config::project`] are for.
    pub fn project_folder(&self, dir: &Path) -> Option<PathBuf> {
        let real = dir.canonicalize().unwrap_or_else(|_| dir.into());
        let mut folders = real.ancestors().chain(dir.ancestors());
        folders.find(|dir| self.projects.contains_key(*dir)).map(Into::into)
    }

    /// A policy's table of `[policies.settings]`, as a JSON object.
    pub fn settings(&self, policy: &str) -> Arc<Value> {
        let none = || Arc::new(Value::Object(Default::default()));
        self.settings.get(policy).cloned().unwrap_or_else(none)
    }

    /// Whether `[policies]` names this policy for `kind`.
    pub fn is_default(&self, kind: PluginKind, policy: &str) -> bool {
        self.uses.iter().any(|usage| usage.plugin == policy && usage.is_default_for(kind))
    }

    /// Each place that names a plugin, in the order of the file.
    pub fn uses(&self) -> &[Use] {
        &self.uses
    }
}

fn core_config(file: &File) -> CoreConfig {
    let mut limits = file.limits;
    for ms in [
        &mut limits.max_wake_delay_ms,
        &mut limits.start_timeout_ms,
        &mut limits.max_silence_ms,
        &mut limits.interrupt_grace_ms,
    ] {
        *ms = TEN_YEARS_MS.min(*ms);
    }
    let limited = |(name, it): (&String, &Provider)| Some((name.clone(), it.max_running?));
    CoreConfig {
        limits,
        recovery: file.recovery,
        ordering: file.policies.ordering.clone(),
        delivery: file.policies.delivery.clone(),
        approval: file.policies.approval.0.clone(),
        scheduling: file.policies.scheduling.clone(),
        gate: file.policies.gate.clone(),
        recovery_policy: file.policies.recovery.clone(),
        max_running: file.providers.iter().filter_map(limited).collect(),
        providers: file.providers.keys().cloned().collect(),
        projects: (file.projects.iter())
            .map(|(dir, project)| (canonical_dir(dir), project.job_settings()))
            .collect(),
        hosts: file.hosts.iter().map(|(name, it)| (name.clone(), it.max_running)).collect(),
        prices: file.prices.clone(),
    }
}

fn canonical_dir(dir: &str) -> PathBuf {
    let dir = expand_tilde(Path::new(dir));
    dir.canonicalize().unwrap_or(dir)
}
