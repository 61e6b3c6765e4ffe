//! Finds the available providers: those in the config, and the known agents that are on the PATH.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use rouse_api::{Refusal, RefusalCode, method};
use rouse_config as config;

use super::catalog::Catalog;
use crate::loader::Plugin;
use crate::provider::ProviderInstance;
use crate::sandbox::CallError;
use crate::sandbox::bindings::provider::KnownAgent;

/// Everything needed to start a provider's agent, pinned to one version of its plugin.
#[derive(Clone)]
pub struct ProviderSpec {
    pub name: String,
    pub plugin: String,
    /// Empty for a provider with no process.
    pub command: Vec<String>,
    /// A JSON object.
    pub settings: String,
    pub plugin_hash: String,
    table: Option<config::Provider>,
    code: Arc<Plugin>,
}

impl ProviderSpec {
    fn new(name: &str, code: &Arc<Plugin>, command: Vec<String>) -> Self {
        Self {
            name: name.into(),
            plugin: code.name.clone(),
            command,
            settings: "{}".into(),
            plugin_hash: code.hash.clone(),
            table: None,
            code: code.clone(),
        }
    }

    /// Reads `env_file`, and overrides its variables with those of `env`.
    pub fn env(
        &self,
        inherited: &[(String, String)],
    ) -> Result<Vec<(String, String)>, config::EnvFileError> {
        self.table.as_ref().map_or(Ok(Vec::new()), |table| table.read_variables(inherited))
    }

    /// A hash that is equal for specs that would start the same agent.
    pub fn fingerprint(&self) -> String {
        let env = self.table.as_ref().map(|table| (table.env.variables(), &table.env_file));
        let parts = (&self.name, &self.plugin_hash, &self.command, &self.settings, env);
        crate::toolchain::hash(format!("{parts:?}").as_bytes())
    }

    pub fn code(&self) -> &Arc<Plugin> {
        &self.code
    }

    /// Compiles the plugin unless that has been done, so that a supervisor finds it in the cache.
    pub async fn compile(&self) -> Result<(), CallError> {
        Ok(self.code.code().prepare().await?)
    }

    pub async fn instantiate(&self) -> Result<ProviderInstance, CallError> {
        self.code.provider()?.instantiate().await
    }
}

impl fmt::Debug for ProviderSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut spec = f.debug_struct("ProviderSpec");
        spec.field("name", &self.name).field("plugin", &self.plugin);
        spec.field("plugin_hash", &self.plugin_hash).finish_non_exhaustive()
    }
}

/// Why a provider in the config can't be used.
#[derive(Debug, thiserror::Error)]
enum Unusable {
    #[error("{0}")]
    Refused(String),
    #[error("it is no longer in {}", .0.display())]
    Removed(PathBuf),
    #[error(transparent)]
    Call(#[from] CallError),
}

pub struct ProviderResolver<'a> {
    pub catalog: &'a Catalog,
    /// Searched in place of the daemon's PATH.
    pub search_path: Option<&'a str>,
    /// The agent runs on another machine, so its program need not be on this one.
    pub is_remote: bool,
}

impl<'a> ProviderResolver<'a> {
    pub async fn find(&self, name: &str) -> Result<ProviderSpec, Refusal> {
        if let Some(table) = self.catalog.config.providers.get(name) {
            return self.configured(name, table).await.map_err(|cause| {
                let plugin = &table.plugin;
                not_found(format!(
                    "The provider `{name}` can't use its plugin `{plugin}`: {cause}."
                ))
                .hint("See `rouse plugin ls`.")
            });
        }
        match self.known_agent(name).await {
            Some((plugin, agent)) if self.is_installed(agent) => {
                Ok(ProviderSpec::new(name, plugin, agent.command.clone()))
            }
            Some((_, agent)) => Err(not_found(format!(
                "The provider `{name}` needs the program `{}`, which is not on the PATH ({}).",
                agent.command[0],
                self.search_path().display()
            ))
            .hint(format!("Install it, or {}", self.config_hint(name).await))),
            None => {
                let message = match self.catalog.providers.error(name) {
                    Some(error) => format!("The provider plugin `{name}` was refused: {error}."),
                    None => format!("There is no provider `{name:.80}`."),
                };
                Err(not_found(message)
                    .hint(format!("Check the name, or {}", self.config_hint(name).await)))
            }
        }
    }

    pub async fn all(&self) -> Vec<method::Provider> {
        let tables = &self.catalog.config.providers;
        let mut all = Vec::new();
        for (name, table) in tables {
            let command = match self.configured(name, table).await {
                Ok(spec) => spec.command,
                Err(_) => table.command.clone().unwrap_or_default(),
            };
            let (name, plugin) = (name.clone(), table.plugin.clone());
            all.push(method::Provider {
                name,
                plugin,
                command,
                configured: true,
                holds: Vec::new(),
            });
        }
        for plugin in self.catalog.providers.plugins() {
            for KnownAgent { name, .. } in known_agents(plugin).await {
                let Some((plugin, agent)) = self.known_agent(name).await else { continue };
                if !all.iter().any(|it| it.name == *name) && self.is_installed(agent) {
                    let (plugin, command) = (plugin.name.clone(), agent.command.clone());
                    all.push(method::Provider {
                        name: name.clone(),
                        plugin,
                        command,
                        configured: false,
                        holds: Vec::new(),
                    });
                }
            }
        }
        all.sort_by(|a, b| a.name.cmp(&b.name));
        all
    }

    async fn configured(
        &self,
        name: &str,
        table: &config::Provider,
    ) -> Result<ProviderSpec, Unusable> {
        let dir = &self.catalog.providers;
        let plugin = dir.get(&table.plugin).ok_or_else(|| match dir.error(&table.plugin) {
            Some(error) => Unusable::Refused(error.into()),
            None => Unusable::Removed(dir.path.clone()),
        })?;
        let command = match &table.command {
            Some(command) => command.clone(),
            None => {
                plugin.code().prepare().await.map_err(CallError::from)?;
                plugin.provider()?.default_command(name)?
            }
        };
        Ok(ProviderSpec {
            settings: table.settings.json().to_string(),
            table: Some(table.clone()),
            ..ProviderSpec::new(name, plugin, command)
        })
    }

    /// Finds the plugin that knows the agent `name`. The plugin of the same name is asked first, so
    /// that usually no other has to be compiled.
    pub async fn known_agent(&self, name: &str) -> Option<(&'a Arc<Plugin>, &'a KnownAgent)> {
        let dir = &self.catalog.providers;
        let candidates: Vec<_> = dir.get(name).into_iter().chain(dir.plugins()).collect();
        for plugin in candidates {
            if let Some(agent) = known_agents(plugin).await.iter().find(|agent| agent.name == name)
            {
                return Some((plugin, agent));
            }
        }
        None
    }

    fn is_installed(&self, agent: &KnownAgent) -> bool {
        let found = |program| which::which_in(program, Some(self.search_path()), "/").is_ok();
        self.is_remote || agent.command.first().is_none_or(found)
    }

    fn search_path(&self) -> OsString {
        self.search_path
            .map(OsString::from)
            .or_else(|| std::env::var_os("PATH"))
            .unwrap_or_default()
    }

    async fn config_hint(&self, name: &str) -> String {
        let names: Vec<_> = self.all().await.into_iter().map(|provider| provider.name).collect();
        format!(
            "add [providers.{name:.80}] to {}. Available providers: {}.",
            self.catalog.config_file.display(),
            names.join(", ")
        )
    }
}

async fn known_agents(plugin: &Plugin) -> &[KnownAgent] {
    let prepared = plugin.code().prepare().await.map_err(CallError::from);
    match prepared.and_then(|()| plugin.provider()?.describe()) {
        Ok(description) => &description.agents,
        Err(cause) => {
            tracing::warn!("the plugin {} can't say which agents it knows: {cause}", plugin.name);
            &[]
        }
    }
}

fn not_found(message: String) -> Refusal {
    Refusal::new(RefusalCode::ProviderNotFound, message)
}
