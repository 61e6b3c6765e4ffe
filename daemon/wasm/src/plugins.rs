//! What the daemon sees of the plugin host.

use std::sync::Arc;
use std::time::Duration;

use rouse_api::{PluginKind, Refusal, RefusalCode, method};
use rouse_config::Config;
use rouse_core::policy::{MAX_CHAIN, members};
use rouse_os::home::Home;

use crate::registry::{
    Decider, DirKind, InvalidConfig, ProviderResolver, ProviderSpec, Registry, spawn_watcher,
};
use crate::sandbox::compile::CompileIn;

/// How long a listing waits for files that are loading for the first time.
const LIST_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Config(#[from] InvalidConfig),
    #[error("can't start a thread")]
    Thread(#[from] std::io::Error),
}

/// The config and the plugins of a running daemon.
pub struct Plugins {
    registry: Arc<Registry>,
}

impl Plugins {
    /// Reads the config, and starts a thread that watches it and the plugins' folders.
    pub fn start(home: &Home) -> Result<Arc<Self>, StartError> {
        Self::start_compiling_in(CompileIn::Child, home)
    }

    pub(crate) fn start_compiling_in(
        process: CompileIn,
        home: &Home,
    ) -> Result<Arc<Self>, StartError> {
        let registry = Registry::open(home, process)?;
        spawn_watcher(home, registry.clone())?;
        Ok(Arc::new(Self { registry }))
    }

    /// Checks the config as [`Plugins::start`] does, but starts nothing.
    pub fn check_config(home: &Home) -> Result<(), InvalidConfig> {
        Registry::open(home, CompileIn::Child).map(drop)
    }

    /// The last good config.
    pub fn config(&self) -> Arc<Config> {
        self.registry.catalog().config.clone()
    }

    /// The message that says why the config file on disk is not the one in use.
    pub fn config_error(&self) -> Option<String> {
        self.registry.catalog().config_error.as_ref().map(InvalidConfig::to_string)
    }

    /// A message for each policy whose saved file is not the version in use.
    pub fn stale_policies(&self) -> Vec<String> {
        let catalog = self.registry.catalog();
        let in_use = catalog.policies.files.iter().filter(|(_, file)| file.active.is_some());
        let stale = in_use.filter_map(|(name, file)| {
            Some(format!("an earlier version of {name} is in force: {}", file.error.as_ref()?))
        });
        stale.collect()
    }

    /// A counter that is incremented when the config or any plugin is replaced.
    pub fn changes(&self) -> tokio::sync::watch::Receiver<u64> {
        self.registry.generation.subscribe()
    }

    pub async fn list(&self) -> Vec<method::Plugin> {
        let catalog = self.registry.catalog();
        let loaded = async {
            for dir in [&catalog.providers, &catalog.policies] {
                let pending = |name: &str| dir.files.get(name).is_some_and(|it| it.startup_pending);
                self.registry.wait_for(dir.kind, pending).await;
            }
        };
        let _ = tokio::time::timeout(LIST_TIMEOUT, loaded).await;
        let catalog = self.registry.catalog();
        // Warnings come from the policies' own code.
        let list = tokio::task::spawn_blocking(move || catalog.list()).await;
        list.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
    }

    /// The latest `limit` decisions, of one policy or of all, oldest first.
    pub fn decisions(&self, name: Option<&str>, limit: usize) -> Vec<method::PolicyDecision> {
        self.registry.decisions.recent(name, limit)
    }

    /// Whether a member of this chain, or the shadow, is asked about calls of Rouse's own tools.
    pub async fn approves_tools(&self, chain: &str) -> bool {
        let names = members(PluginKind::Approval, chain);
        let catalog = self.registry.wait_for(DirKind::Policies, |it| names.contains(&it)).await;
        let names = names.iter().copied().chain(catalog.config.shadow.of(PluginKind::Approval));
        names
            .filter_map(|name| catalog.policies.get(name)?.policy().ok())
            .any(|it| it.approves_tools)
    }

    /// Policies for the writer, which record decisions, run the shadows and count failures.
    pub fn decider(&self) -> Decider {
        Decider { registry: self.registry.clone(), preview: false }
    }

    /// Policies for reads, which give the same answers and record nothing.
    pub fn previewing(&self) -> Decider {
        Decider { registry: self.registry.clone(), preview: true }
    }

    /// Returns once the policy's file has loaded for the first time, or has failed to.
    pub async fn await_policy(&self, name: &str) {
        self.registry.wait_for(DirKind::Policies, |it| it == name).await;
    }

    /// Loads and compiles a policy or a chain, and its shadow, so that a later call does not block.
    pub async fn prepare_policy(&self, kind: PluginKind, names: &str) -> Result<(), Refusal> {
        let names = members(kind, names);
        if names.len() > MAX_CHAIN {
            let message = format!("The chain has {} policies.", names.len());
            return Err(Refusal::new(RefusalCode::InvalidValue, message)
                .hint(format!("Name at most {MAX_CHAIN}.")));
        }
        for name in names {
            self.prepare_member(kind, name).await?;
        }
        Ok(())
    }

    async fn prepare_member(&self, kind: PluginKind, name: &str) -> Result<(), Refusal> {
        let mut catalog = self.registry.wait_for(DirKind::Policies, |it| it == name).await;
        if catalog.policy(kind, name).is_err() {
            catalog = self.registry.rescan(DirKind::Policies, name).await;
        }
        let plugin = catalog.policy(kind, name)?;
        plugin.code().prepare().await.map_err(|cause| {
            let message = format!("The policy `{name}` can't be loaded: {cause}.");
            Refusal::new(RefusalCode::PolicyNotFound, message).hint("Try again.")
        })?;
        if let Some(shadow) = catalog.config.shadow.of(kind).and_then(|it| catalog.policies.get(it))
        {
            let _ = shadow.code().prepare().await;
        }
        Ok(())
    }

    /// The available providers, sorted by name. `search_path` replaces the daemon's PATH.
    pub async fn providers(&self, search_path: Option<&str>) -> Vec<method::Provider> {
        let catalog = &self.registry.wait_for(DirKind::Providers, |_| true).await;
        ProviderResolver { catalog, search_path, is_remote: false }.all().await
    }

    /// The providers that a host may have: those of the config, and every known agent.
    pub async fn remote_providers(&self) -> Vec<method::Provider> {
        let catalog = &self.registry.wait_for(DirKind::Providers, |_| true).await;
        ProviderResolver { catalog, search_path: None, is_remote: true }.all().await
    }

    /// Whether a plugin knows an agent of that name, on the PATH or not.
    pub async fn knows_agent(&self, name: &str) -> bool {
        let catalog = &self.registry.wait_for(DirKind::Providers, |_| true).await;
        ProviderResolver { catalog, search_path: None, is_remote: false }
            .known_agent(name)
            .await
            .is_some()
    }

    /// Resolves a provider's name. One in the config is found even if its program is missing.
    pub async fn provider(
        &self,
        name: &str,
        search_path: Option<&str>,
    ) -> Result<ProviderSpec, Refusal> {
        self.provider_for(name, search_path, false).await
    }

    /// The same. With `is_remote`, a known agent's program need not be on this machine either.
    pub async fn provider_for(
        &self,
        name: &str,
        search_path: Option<&str>,
        is_remote: bool,
    ) -> Result<ProviderSpec, Refusal> {
        let config = self.config();
        let plugin = config.providers.get(name).map_or(name, |table| &table.plugin);
        let mut catalog = self.registry.wait_for(DirKind::Providers, |it| it == plugin).await;
        if catalog.providers.get(plugin).is_none() {
            // Any file may be the one that knows this agent.
            catalog = self.registry.wait_for(DirKind::Providers, |_| true).await;
        }
        ProviderResolver { catalog: &catalog, search_path, is_remote }.find(name).await
    }
}
