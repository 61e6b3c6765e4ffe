//! Calls a provider plugin.

use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::code::{Code, misfit};
use super::sandbox::{self, Log, Room, Store, tame};
use super::wit::{self, Action, Description, Input};
use rouse_os::user_file;

/// Room for a line of 16 MiB in the several forms that translating it takes.
const ROOM: Room = Room { memory: 256 << 20, output: 64 << 20 };

const FUEL: u64 = 2_000_000_000;
const FUEL_A_BYTE: u64 = 500;
/// Other tasks get their turn after each such slice, which takes well under a millisecond.
const FUEL_A_SLICE: u64 = 100_000;
/// For `describe` and `check`, which don't yield.
const SETUP_FUEL: u64 = 200_000_000;

/// For one input, with one more for each [`BYTES_AN_ACTION`] of it.
const MAX_ACTIONS: usize = 10_000;
const BYTES_AN_ACTION: usize = 32;

const MAX_KNOWN_AGENTS: usize = 64;

/// A component that translates between Rouse and one sort of agent.
pub struct Provider {
    pub(super) code: Code,
    log: Arc<Log>,
    description: OnceLock<Description>,
}

/// One thread's instance of a provider plugin.
pub struct ProviderInstance {
    store: Store,
    exports: wit::Guest,
    /// A call failed or was abandoned, so its state can't be trusted.
    spent: bool,
}

impl Provider {
    pub(super) fn new(code: Code, log: Arc<Log>) -> Self {
        Self { code, log, description: OnceLock::new() }
    }

    /// Which agents it knows. For a bundled plugin, the first call blocks while it is compiled.
    pub fn describe(&self) -> Result<&Description, String> {
        if let Some(description) = self.description.get() {
            return Ok(description);
        }
        let description = self.call_once(|exports, store| exports.call_describe(store))?;
        if description.agents.len() > MAX_KNOWN_AGENTS {
            return Err(format!("it describes more than {MAX_KNOWN_AGENTS} agents"));
        }
        if let Some(agent) = description.agents.iter().find(|it| !user_file::is_name(&it.name)) {
            let rule = user_file::NAME_RULE;
            return Err(tame(&format!("it describes an agent `{:.80}`, but {rule}", agent.name)));
        }
        Ok(self.description.get_or_init(|| description))
    }

    /// A new instance, whose first input must be `open`.
    pub async fn instantiate(&self) -> Result<ProviderInstance, String> {
        self.code.prepare().await?;
        let linked = self.code.linked()?;
        let mut store = sandbox::store(linked.engine(), ROOM, &self.log);
        store.fuel_async_yield_interval(Some(FUEL_A_SLICE)).expect("the engine counts fuel");
        sandbox::refuel(&mut store, SETUP_FUEL);
        let instance = linked.instantiate_async(&mut store).await;
        let instance = instance.map_err(|error| store.data().explain(&error))?;
        let exports = wit::GuestIndices::new(linked).and_then(|it| it.load(&mut store, &instance));
        Ok(ProviderInstance { exports: exports.map_err(misfit)?, store, spent: false })
    }

    /// The command of a provider `name` whose table in the config gives none.
    pub fn default_command(&self, name: &str) -> Result<Vec<String>, String> {
        let Description { agents, needs_command, .. } = self.describe()?;
        match agents.iter().find(|agent| agent.name == name) {
            Some(agent) => Ok(agent.command.clone()),
            None if *needs_command => {
                Err(r#"its plugin needs a command: add command = ["program", "argument"]"#.into())
            }
            None => Ok(agents.first().map(|agent| agent.command.clone()).unwrap_or_default()),
        }
    }

    pub(super) fn check(&self, settings: &Value) -> Result<(), String> {
        self.call_once(|exports, store| exports.call_check(store, &settings.to_string()))?
            .map_err(|cause| tame(&cause))
    }

    fn call_once<T>(
        &self,
        call: impl FnOnce(&wit::Guest, &mut Store) -> wasmtime::Result<T>,
    ) -> Result<T, String> {
        let linked = self.code.linked()?;
        let mut store =
            sandbox::store(linked.engine(), Room { output: 1 << 20, ..ROOM }, &self.log);
        sandbox::refuel(&mut store, SETUP_FUEL);
        let instance = linked.instantiate(&mut store).map_err(|it| store.data().explain(&it))?;
        let exports = wit::GuestIndices::new(linked).and_then(|it| it.load(&mut store, &instance));
        call(&exports.map_err(misfit)?, &mut store).map_err(|it| store.data().explain(&it))
    }
}

impl ProviderInstance {
    /// What the plugin wants done about `input`.
    ///
    /// The error is a clause such as "it ran out of fuel". After one, or if this future is dropped
    /// before it is done, the instance is spent and every later call fails.
    pub async fn handle(&mut self, input: Input) -> Result<Vec<Action>, String> {
        if std::mem::replace(&mut self.spent, true) {
            return Err("an earlier call to it failed or was cut short".into());
        }
        let bytes = size(&input);
        sandbox::refuel(&mut self.store, FUEL + FUEL_A_BYTE * bytes as u64);
        let actions = self.exports.call_handle(&mut self.store, &input).await;
        let actions = actions.map_err(|error| self.store.data().explain(&error))?;
        let most = MAX_ACTIONS + bytes / BYTES_AN_ACTION;
        if actions.len() > most {
            let count = actions.len();
            return Err(format!("it emitted {count} actions in one call, and the limit is {most}"));
        }
        self.spent = false;
        Ok(actions)
    }
}

/// The bytes of the inputs that can be large.
fn size(input: &Input) -> usize {
    match input {
        Input::Line(text)
        | Input::OverlongLine(text)
        | Input::StartTurn(wit::Turn { text, .. })
        | Input::Steer(wit::Steer { text, .. })
        | Input::ToolResult(wit::ToolResult { json: text, .. }) => text.len(),
        _ => 0,
    }
}
