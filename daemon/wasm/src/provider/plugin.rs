//! A loaded provider plugin: its description, its settings check, and new instances.

use std::sync::Arc;

use once_cell::sync::OnceCell;
use rouse_os::user_file;
use serde_json::Value;

use super::instance::ProviderInstance;
use crate::sandbox::bindings::provider::{Description, Guest};
use crate::sandbox::{CallError, Code, Instance, Limits, PluginLog};

/// Enough for a line of 16 MiB, with the copies that translating it takes.
const LIMITS: Limits = Limits { memory: 256 << 20, output: 64 << 20 };
/// For `describe` and `check`.
const SETUP_LIMITS: Limits = Limits { output: 1 << 20, ..LIMITS };
/// For instantiating, and for `describe` and `check`, which don't yield.
const SETUP_FUEL: u64 = 200_000_000;
/// A call yields to other tasks after this much fuel, which takes well under a millisecond.
const YIELD_INTERVAL: u64 = 100_000;

const MAX_KNOWN_AGENTS: usize = 64;

/// A component that translates between Rouse and one agent protocol.
pub struct Provider {
    pub(crate) code: Code,
    log: Arc<PluginLog>,
    description: OnceCell<Description>,
}

impl Provider {
    pub(crate) fn new(name: &str, code: Code) -> Self {
        Self { code, log: PluginLog::new(name), description: OnceCell::new() }
    }

    /// The agents that the plugin knows. The first call blocks while a bundled plugin compiles.
    pub fn describe(&self) -> Result<&Description, CallError> {
        self.description.get_or_try_init(|| {
            let description =
                self.setup_instance()?.call(|guest: &Guest, store| guest.call_describe(store))?;
            check_description(&description)?;
            Ok(description)
        })
    }

    /// Makes a new instance, whose first input must be `open`.
    pub async fn instantiate(&self) -> Result<ProviderInstance, CallError> {
        self.code.prepare().await?;
        let linked = self.code.linked()?;
        let instance = Instance::new_async(linked, LIMITS, &self.log, SETUP_FUEL, YIELD_INTERVAL);
        ProviderInstance::new(instance.await?)
    }

    /// The command for the provider `name`, when the config gives none.
    pub fn default_command(&self, name: &str) -> Result<Vec<String>, CallError> {
        let Description { agents, needs_command, .. } = self.describe()?;
        match agents.iter().find(|agent| agent.name == name) {
            Some(agent) => Ok(agent.command.clone()),
            None if *needs_command => Err(CallError::NeedsCommand),
            None => Ok(agents.first().map(|agent| agent.command.clone()).unwrap_or_default()),
        }
    }

    pub(crate) fn check_settings(&self, settings: &Value) -> Result<(), CallError> {
        self.setup_instance()?
            .call(|guest: &Guest, store| guest.call_check(store, &settings.to_string()))?
            .map_err(CallError::reported)
    }

    fn setup_instance(&self) -> Result<Instance, CallError> {
        Instance::new(self.code.linked()?, SETUP_LIMITS, &self.log, SETUP_FUEL)
    }
}

fn check_description(description: &Description) -> Result<(), CallError> {
    if description.agents.len() > MAX_KNOWN_AGENTS {
        let cause = format!("it describes more than {MAX_KNOWN_AGENTS} agents");
        return Err(CallError::invalid_answer(cause));
    }
    if let Some(agent) = description.agents.iter().find(|it| !user_file::is_name(&it.name)) {
        let (name, rule) = (&agent.name, user_file::NAME_RULE);
        let cause = format!("it describes an agent `{name:.80}`, but {rule}");
        return Err(CallError::invalid_answer(cause));
    }
    Ok(())
}
