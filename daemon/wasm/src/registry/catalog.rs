//! A snapshot of the config and the plugins in use, and the rules for replacing either.
//!
//! A config is adopted if the plugins meet its requirements, and a file is activated if it meets
//! those of the config. Both are retried after each change, so they can be saved in either order.

use std::path::PathBuf;
use std::sync::Arc;

use rouse_api::{PluginKind, Refusal, RefusalCode, method};
use rouse_config::{Config, ConfigError, Need, Use};
use rouse_os::home::Home;
use serde_json::json;

use super::dir::PluginDir;
use super::file::DirKind;
use super::requirements::{self, Choices, Readiness, dir_kind};
use crate::loader::{Loader, Plugin};
use crate::sandbox::CallError;

/// The config can't be read, or its plugins can't do what it asks.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{}", .problem.in_file(.file))]
pub struct InvalidConfig {
    pub file: PathBuf,
    pub problem: ConfigError,
}

/// Why a file that loaded can't be activated.
#[derive(Debug, thiserror::Error)]
enum Rejection {
    #[error("it does not work with the config: {0}")]
    Config(ConfigError),
    #[error("it refuses the settings in [policies.settings.{name}]: {cause}")]
    Settings { name: String, cause: CallError },
}

#[derive(Clone)]
pub struct Catalog {
    /// The config in use.
    pub config: Arc<Config>,
    pub config_file: PathBuf,
    /// The config file as it was last read.
    latest_config: Result<Arc<Config>, ConfigError>,
    /// Why the latest config is not the one in use.
    pub config_error: Option<InvalidConfig>,
    pub providers: PluginDir,
    pub policies: PluginDir,
}

impl Catalog {
    /// Compiles only the bundled plugins that must check a part of the config, and loads no file.
    pub fn open(home: &Home, loader: &Loader) -> Result<Self, InvalidConfig> {
        let invalid = |problem| InvalidConfig { file: home.config_file(), problem };
        let config = Arc::new(Config::read(&home.config_file()).map_err(invalid)?);
        let catalog = Self {
            latest_config: Ok(config.clone()),
            config,
            config_file: home.config_file(),
            config_error: None,
            providers: PluginDir::open(DirKind::Providers, home.plugins(), loader),
            policies: PluginDir::open(DirKind::Policies, home.policies(), loader),
        };
        catalog.check_config(&catalog.config).map_err(invalid)?;
        catalog.warn_of_unused_settings();
        Ok(catalog)
    }

    pub fn dir(&self, kind: DirKind) -> &PluginDir {
        match kind {
            DirKind::Providers => &self.providers,
            DirKind::Policies => &self.policies,
        }
    }

    pub fn dir_mut(&mut self, kind: DirKind) -> &mut PluginDir {
        match kind {
            DirKind::Providers => &mut self.providers,
            DirKind::Policies => &mut self.policies,
        }
    }

    pub fn policy(&self, kind: PluginKind, name: &str) -> Result<&Arc<Plugin>, Refusal> {
        let dir = &self.policies;
        if let Some(plugin) = dir.get(name).filter(|plugin| plugin.kinds.contains(&kind)) {
            return Ok(plugin);
        }
        let refusal = |message: String| Refusal::new(RefusalCode::PolicyNotFound, message);
        Err(match dir.error(name) {
            Some(error) => refusal(format!("The {kind} policy `{name}` was refused: {error}."))
                .hint(format!("Fix {}.", dir.files[name].latest.path().display())),
            None => refusal(format!("There is no {kind} policy `{name:.80}`."))
                .hint(format!("To continue, {}.", Choices::of(dir, kind))),
        })
    }

    /// Whether the config file names another scheduling policy, whose file is still loading.
    pub fn awaits_scheduling_policy(&self) -> bool {
        let latest = self.latest_config.as_ref().ok().map(|config| &config.core.scheduling);
        let other = latest.filter(|&name| *name != self.config.core.scheduling);
        let file = other.and_then(|name| self.policies.files.get(name));
        file.is_some_and(|file| file.latest.loaded().is_none())
    }

    /// Every plugin, with what the config makes of it.
    pub fn list(&self) -> Vec<method::Plugin> {
        let mut policies = self.policies.list();
        for entry in &mut policies {
            let Some(kind) = entry.kind else { continue };
            entry.is_default = self.config.is_default(kind, &entry.name);
            let settings = self.config.settings(&entry.name);
            // A bundled policy with no settings has no mistakes, and may not be compiled yet.
            if (entry.path.is_some() || *settings != json!({}))
                && let Some(Ok(policy)) = self.policies.get(&entry.name).map(|it| it.policy())
            {
                entry.warnings = policy.warnings(&settings);
            }
            if kind == PluginKind::Approval && entry.is_default {
                entry.warnings.extend(self.config.unused_deny_rules(&self.config.core.approval));
            }
        }
        [self.providers.list(), policies].concat()
    }

    /// The change takes effect in [`Catalog::reconcile`].
    pub fn read_config(&mut self) {
        self.latest_config = Config::read(&self.config_file).map(Arc::new);
    }

    /// Starts using whatever has become valid, and records why the rest is not.
    pub fn reconcile(&mut self) {
        let latest = self.latest_config.clone();
        match latest.and_then(|config| Ok((self.check_config(&config)?, config))) {
            Ok((Readiness::Ready, config)) => self.adopt(config),
            Ok((Readiness::Loading, _)) => {}
            Err(problem) => {
                let error = InvalidConfig { file: self.config_file.clone(), problem };
                if self.config_error.as_ref().is_none_or(|old| old.to_string() != error.to_string())
                {
                    tracing::warn!("the last good config stays in force: {error}");
                }
                self.config_error = Some(error);
            }
        }
        activate_loaded(&mut self.providers, &self.config);
        activate_loaded(&mut self.policies, &self.config);
    }

    /// Whether both use the same config, and the same version of each plugin.
    pub fn same_versions(&self, other: &Self) -> bool {
        let same = |kind| {
            self.dir(kind).plugins().map(Arc::as_ptr).eq(other.dir(kind).plugins().map(Arc::as_ptr))
        };
        // Threads wait for a policy's first load, and must be told of its end even if it failed.
        let loading =
            |it: &Self| it.policies.files.values().filter(|it| it.startup_pending).count();
        Arc::ptr_eq(&self.config, &other.config)
            && loading(self) == loading(other)
            && DirKind::ALL.into_iter().all(same)
    }

    fn check_config(&self, config: &Config) -> Result<Readiness, ConfigError> {
        let mut readiness = Readiness::Ready;
        for usage in config.uses() {
            let checked = requirements::check_dir(self.dir(dir_kind(usage)), usage);
            if checked.map_err(|unmet| usage.problem(&unmet.to_string()))? == Readiness::Loading {
                readiness = Readiness::Loading;
            }
        }
        Ok(readiness)
    }

    fn warn_of_unused_settings(&self) {
        if let Some(warning) = self.config.unused_deny_rules(&self.config.core.approval) {
            tracing::warn!("{warning}");
        }
        let (names, dir) = (self.policies.names(), self.policies.path.display());
        for Use { plugin, need, .. } in self.config.uses() {
            if matches!(need, Need::Settings(_)) && !names.contains(plugin.as_str()) {
                tracing::warn!(
                    "[policies.settings.{plugin}] has no effect: {dir} has no such file"
                );
            }
        }
    }

    fn adopt(&mut self, config: Arc<Config>) {
        self.config_error = None;
        if config == self.config {
            return;
        }
        for plugin in self.policies.plugins() {
            let Ok(policy) = plugin.policy() else { continue };
            if config.settings(&plugin.name) != self.config.settings(&plugin.name) {
                policy.breaker.reset();
                policy.shadow_breaker.reset();
            }
        }
        // A newly named policy is compiled now, so that the writer does not have to.
        let is_new = |usage: &&Use| self.config.uses().iter().all(|old| old.plugin != usage.plugin);
        for usage in config.uses().iter().filter(is_new) {
            if let Some(plugin) = self.policies.get(&usage.plugin) {
                let _ = plugin.code().linked();
            }
        }
        tracing::info!("reloaded {}", self.config_file.display());
        self.config = config;
        self.warn_of_unused_settings();
    }
}

/// Activates each file that has finished loading, if it can do what the config asks of it.
fn activate_loaded(dir: &mut PluginDir, config: &Config) {
    for (name, file) in &mut dir.files {
        let Some(loaded) = file.latest.loaded() else { continue };
        file.startup_pending = false;
        let path = file.latest.path().display();
        let error = match loaded {
            Ok(plugin) if file.active.as_ref().is_some_and(|it| Arc::ptr_eq(it, plugin)) => {
                continue;
            }
            Ok(plugin) => match check_against(config, name, plugin) {
                Ok(()) => {
                    tracing::info!("loaded {path}");
                    (file.active, file.error) = (Some(plugin.clone()), None);
                    continue;
                }
                Err(rejection) => rejection.to_string(),
            },
            Err(error) => error.to_string(),
        };
        if file.error.as_ref() != Some(&error) {
            tracing::warn!("refused {path}: {error}");
            file.error = Some(error);
        }
    }
}

fn check_against(config: &Config, name: &str, plugin: &Plugin) -> Result<(), Rejection> {
    let kind = DirKind::of(plugin);
    for usage in config.uses().iter().filter(|it| it.plugin == name && dir_kind(it) == kind) {
        requirements::check_plugin(plugin, &usage.need)
            .map_err(|unmet| Rejection::Config(usage.problem(&unmet.to_string())))?;
    }
    if kind == DirKind::Policies {
        let checked = plugin.check(&config.settings(name));
        checked.map_err(|cause| Rejection::Settings { name: name.into(), cause })?;
    }
    Ok(())
}
