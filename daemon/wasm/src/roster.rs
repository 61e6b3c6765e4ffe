//! Which providers are on offer: those in the config, and the known agents that are on the PATH.

use std::ffi::OsString;
use std::fmt;
use std::sync::Arc;

use rouse_protocol::{Refusal, RefusalCode, method};

use super::catalog::Catalog;
use super::loader::Plugin;
use super::provider::ProviderInstance;
use super::wit::KnownAgent;
use rouse_config as config;

/// All that it takes to start a provider's agent, fixed at one version of its plugin.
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

    /// The variables of `env_file` as it is now, and those of `env` over them.
    pub fn env(&self) -> Result<Vec<(String, String)>, String> {
        self.table.as_ref().map_or(Ok(Vec::new()), config::Provider::variables)
    }

    /// Whether an agent that was started from one is what the other would start.
    pub fn same_as(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }

    pub async fn instantiate(&self) -> Result<ProviderInstance, String> {
        self.code.provider()?.instantiate().await
    }

    fn identity(&self) -> impl PartialEq + '_ {
        let env = self.table.as_ref().map(|table| (&table.env, &table.env_file));
        (&self.name, &self.plugin_hash, &self.command, &self.settings, env)
    }
}

impl fmt::Debug for ProviderSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut spec = f.debug_struct("ProviderSpec");
        spec.field("name", &self.name).field("plugin", &self.plugin);
        spec.field("plugin_hash", &self.plugin_hash).finish_non_exhaustive()
    }
}

pub(super) struct Roster<'a> {
    pub catalog: &'a Catalog,
    /// Searched in place of the daemon's PATH.
    pub path: Option<&'a str>,
}

impl<'a> Roster<'a> {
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
        match self.known(name).await {
            Some((plugin, agent)) if self.is_installed(agent) => {
                Ok(ProviderSpec::new(name, plugin, agent.command.clone()))
            }
            Some((_, agent)) => Err(not_found(format!(
                "The provider `{name}` needs the program `{}`, which is not on the PATH ({}).",
                agent.command[0],
                self.search_path().display()
            ))
            .hint(format!("Install it, or {}", self.cure(name).await))),
            None => {
                let slot = self.catalog.providers.files.get(name);
                let message = match slot.and_then(|slot| slot.error.as_ref()) {
                    Some(error) => format!("The provider plugin `{name}` was refused: {error}."),
                    None => format!("There is no provider `{name:.80}`."),
                };
                Err(not_found(message)
                    .hint(format!("Check the name, or {}", self.cure(name).await)))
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
            all.push(method::Provider { name, plugin, command, configured: true });
        }
        for plugin in self.catalog.providers.plugins() {
            for KnownAgent { name, .. } in agents(plugin).await {
                let Some((plugin, agent)) = self.known(name).await else { continue };
                if !all.iter().any(|it| it.name == *name) && self.is_installed(agent) {
                    let (plugin, command) = (plugin.name.clone(), agent.command.clone());
                    all.push(method::Provider {
                        name: name.clone(),
                        plugin,
                        command,
                        configured: false,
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
    ) -> Result<ProviderSpec, String> {
        let shelf = &self.catalog.providers;
        let plugin = shelf.get(&table.plugin).ok_or_else(|| {
            let error = shelf.files.get(&table.plugin).and_then(|slot| slot.error.clone());
            error.unwrap_or_else(|| format!("it is no longer in {}", shelf.dir.display()))
        })?;
        let command = match &table.command {
            Some(command) => command.clone(),
            None => {
                plugin.code().prepare().await?;
                plugin.provider()?.default_command(name)?
            }
        };
        Ok(ProviderSpec {
            settings: table.settings.json().to_string(),
            table: Some(table.clone()),
            ..ProviderSpec::new(name, plugin, command)
        })
    }

    /// The plugin of the same name is asked first, so that as a rule no other is compiled.
    pub async fn known(&self, name: &str) -> Option<(&'a Arc<Plugin>, &'a KnownAgent)> {
        let shelf = &self.catalog.providers;
        let candidates: Vec<_> = shelf.get(name).into_iter().chain(shelf.plugins()).collect();
        for plugin in candidates {
            if let Some(agent) = agents(plugin).await.iter().find(|agent| agent.name == name) {
                return Some((plugin, agent));
            }
        }
        None
    }

    fn is_installed(&self, agent: &KnownAgent) -> bool {
        let found = |program| which::which_in(program, Some(self.search_path()), "/").is_ok();
        agent.command.first().is_none_or(found)
    }

    fn search_path(&self) -> OsString {
        self.path.map(OsString::from).or_else(|| std::env::var_os("PATH")).unwrap_or_default()
    }

    async fn cure(&self, name: &str) -> String {
        let names: Vec<_> = self.all().await.into_iter().map(|provider| provider.name).collect();
        format!(
            "add [providers.{name:.80}] to {}. On offer: {}.",
            self.catalog.config_file.display(),
            names.join(", ")
        )
    }
}

async fn agents(plugin: &Plugin) -> &[KnownAgent] {
    let prepared = plugin.code().prepare().await;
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
