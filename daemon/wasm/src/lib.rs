//! The plugin host: loads providers and policies, runs them in a sandbox, and reloads them and the
//! config when their files change.
//!
//! The daemon uses [`Plugins`]. A command that needs no daemon uses [`Loader`].

mod catalog;
mod code;
pub mod compile;
mod deciding;
mod interest;
mod interface;
mod journal;
mod loader;
mod policy;
mod provider;
mod question;
mod registry;
mod roster;
mod sandbox;
mod shelf;
#[cfg(test)]
mod tests;
pub mod toolchain;
mod watch;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use rouse_protocol::{PluginKind, Refusal, RefusalCode, method};

pub use self::deciding::Decider;
pub use self::loader::{Loader, MAX_SCRIPT_BYTES, MAX_WASM_BYTES, Plugin};
pub use self::policy::Policy;
pub use self::provider::{Provider, ProviderInstance};
pub use self::question::{Answer, Question, Topic, Verdict};
use self::registry::Registry;
pub use self::roster::ProviderSpec;
use self::roster::Roster;
use self::shelf::Sort;
use rouse_config::Config;
use rouse_os::home::Home;
use rouse_os::lock;
use rouse_os::unblock;

/// The types of the provider interface, generated from `sdk/wit/provider.wit`.
pub mod wit {
    pub use super::interface::provider::*;
}

/// How long a listing waits for files that are loading for the first time.
const LIST_PATIENCE: Duration = Duration::from_secs(5);

/// The config and the plugins of a running daemon.
pub struct Plugins {
    registry: Arc<Registry>,
}

impl Plugins {
    /// Reads the config, and starts a thread that watches it and the plugins' folders.
    pub fn start(home: &Home) -> anyhow::Result<Arc<Self>> {
        let registry = Registry::open(home).map_err(anyhow::Error::msg)?;
        watch::spawn(home.clone(), registry.clone()).context("can't start a thread")?;
        Ok(Arc::new(Self { registry }))
    }

    /// Refuses the config that [`Plugins::start`] would refuse, and starts nothing.
    pub fn check_config(home: &Home) -> Result<(), String> {
        Registry::open(home).map(drop)
    }

    /// The last good config.
    pub fn config(&self) -> Arc<Config> {
        self.registry.catalog().config.clone()
    }

    /// Why the config file as it is now is not in force.
    pub fn config_error(&self) -> Option<String> {
        self.registry.catalog().config_error.clone()
    }

    /// Counts up when another config, or another version of any plugin, comes into force.
    pub fn changes(&self) -> tokio::sync::watch::Receiver<u64> {
        self.registry.changes.subscribe()
    }

    pub async fn list(&self) -> Vec<method::Plugin> {
        let catalog = self.registry.catalog();
        let loaded = async {
            for shelf in [&catalog.providers, &catalog.policies] {
                let awaited = |name: &str| shelf.files.get(name).is_some_and(|slot| slot.awaited);
                self.registry.catalog_with(shelf.sort, awaited).await;
            }
        };
        let _ = tokio::time::timeout(LIST_PATIENCE, loaded).await;
        let catalog = self.registry.catalog();
        [catalog.providers.list(), catalog.policies.list()].concat()
    }

    /// The latest `limit` decisions, of one policy or of all, oldest first.
    pub fn decisions(&self, name: Option<&str>, limit: usize) -> Vec<method::PolicyDecision> {
        self.registry.journal.recent(name, limit)
    }

    /// For the writer: it records decisions, runs the shadow policies and counts failures.
    pub fn deciding(&self) -> Decider {
        Decider { registry: self.registry.clone(), live: true }
    }

    /// For reads: it gives the same answers, and leaves no trace.
    pub fn previewing(&self) -> Decider {
        Decider { registry: self.registry.clone(), live: false }
    }

    /// Resolves once a call of this policy would not have to wait for the compiler.
    pub async fn prepare_policy(&self, kind: PluginKind, name: &str) -> Result<(), Refusal> {
        let mut catalog = self.registry.catalog_with(Sort::Policies, |it| it == name).await;
        if catalog.policy(kind, name).is_err() {
            catalog = self.registry.look_for(Sort::Policies, name).await;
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

    /// The providers on offer, by name. `path` is searched in place of the daemon's PATH.
    pub async fn providers(&self, path: Option<&str>) -> Vec<method::Provider> {
        let catalog = &self.registry.catalog_with(Sort::Providers, |_| true).await;
        Roster { catalog, path }.all().await
    }

    /// Whether a plugin knows an agent of that name, on the PATH or not.
    pub async fn knows_agent(&self, name: &str) -> bool {
        let catalog = &self.registry.catalog_with(Sort::Providers, |_| true).await;
        Roster { catalog, path: None }.known(name).await.is_some()
    }

    /// A provider as it is now. One in the config is found even if its program is missing.
    pub async fn provider(&self, name: &str, path: Option<&str>) -> Result<ProviderSpec, Refusal> {
        let config = self.config();
        let plugin = config.providers.get(name).map_or(name, |table| &table.plugin);
        let mut catalog = self.registry.catalog_with(Sort::Providers, |it| it == plugin).await;
        if catalog.providers.get(plugin).is_none() {
            // Any file may be the one that knows this agent.
            catalog = self.registry.catalog_with(Sort::Providers, |_| true).await;
        }
        Roster { catalog: &catalog, path }.find(name).await
    }
}
