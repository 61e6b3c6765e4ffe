//! Wasmtime's engine and stores, with the limits that every call into a plugin runs under.

use std::sync::{Arc, LazyLock};

use wasmtime::component::{InstancePre, Linker};
use wasmtime::{Engine, ResourceLimiter, StoreContextMut, Trap};

use super::bindings;
use super::error::{CallError, CodeError, sanitize};
use super::log::PluginLog;

const MAX_TABLE_ELEMENTS: usize = 200_000;

/// The bytes that one call may pass to `log`. Each line costs [`LOG_LINE_COST`] more.
const LOG_BUDGET: usize = 32 << 20;
const LOG_LINE_COST: usize = 1024;

pub type Store = wasmtime::Store<HostState>;

/// A component that is ready to be instantiated.
pub type Linked = InstancePre<HostState>;

/// The engine is made on first use, so that starting the daemon does not wait for it.
pub fn engine() -> Result<&'static Engine, CodeError> {
    static ENGINE: LazyLock<wasmtime::Result<Engine>> = LazyLock::new(|| {
        let mut config = wasmtime::Config::new();
        config.consume_fuel(true);
        // Plugins are stripped, so a backtrace would say nothing, and its tables take memory.
        config.wasm_backtrace_max_frames(None).generate_address_map(false);
        config.native_unwind_info(false);
        Engine::new(&config)
    });
    ENGINE.as_ref().map_err(|error| CodeError::NoEngine(format!("{error:#}")))
}

pub fn linker(engine: &Engine) -> wasmtime::Result<Linker<HostState>> {
    let mut linker = Linker::new(engine);
    let log = |mut store: StoreContextMut<HostState>, (message,): (String,)| {
        Ok(store.data_mut().log(&message)?)
    };
    linker.instance(bindings::HOST)?.func_wrap("log", log)?;
    Ok(linker)
}

/// The limits of one instance, in bytes.
#[derive(Clone, Copy)]
pub struct Limits {
    /// For all of the instance's memories together.
    pub memory: usize,
    /// For the answer to one call.
    pub output: usize,
}

/// What the host keeps for one instance.
pub struct HostState {
    limits: Limits,
    memory: usize,
    table_elements: usize,
    log: Arc<PluginLog>,
    log_budget: usize,
    /// Kept because the SDK logs a panic's message just before the trap.
    last_log_line: Option<String>,
}

pub fn new(engine: &Engine, limits: Limits, log: &Arc<PluginLog>) -> Store {
    let state = HostState {
        limits,
        memory: 0,
        table_elements: 0,
        log: log.clone(),
        log_budget: 0,
        last_log_line: None,
    };
    let mut store = Store::new(engine, state);
    store.limiter(|state| state);
    store.set_hostcall_fuel(limits.output);
    store
}

/// Resets the budgets for a call, which may run about `fuel` instructions.
pub fn refuel(store: &mut Store, fuel: u64) {
    store.set_fuel(fuel).expect("the engine counts fuel");
    store.data_mut().log_budget = LOG_BUDGET;
    store.data_mut().last_log_line = None;
}

impl HostState {
    pub fn memory(&self) -> usize {
        self.memory
    }

    fn log(&mut self, message: &str) -> Result<(), CallError> {
        let cost = LOG_LINE_COST + message.len();
        self.log_budget = self.log_budget.checked_sub(cost).ok_or(CallError::LogFlood)?;
        let line = sanitize(message);
        self.log.write(&line);
        self.last_log_line = Some(line);
        Ok(())
    }

    /// Works out why a call failed.
    pub fn classify(&self, error: &wasmtime::Error) -> CallError {
        if let Some(limit) = error.downcast_ref::<CallError>() {
            return limit.clone();
        }
        match (error.downcast_ref::<Trap>(), &self.last_log_line) {
            (Some(Trap::OutOfFuel), _) => CallError::OutOfFuel,
            (Some(Trap::StackOverflow), _) => CallError::StackOverflow,
            (Some(_), Some(line)) if line.starts_with("panicked") => {
                CallError::Panicked(line.clone())
            }
            (Some(trap), _) => CallError::Trapped(trap.to_string()),
            // The type of this error is private to wasmtime, and no counter shows that the limit
            // was hit. If the wording changes, the limit still holds, with wasmtime's own message.
            (None, _) if error.root_cause().to_string().contains("hostcalls") => {
                CallError::OutputTooLarge { limit: self.limits.output }
            }
            (None, _) => CallError::Runtime(sanitize(&format!("{error:#}"))),
        }
    }
}

impl ResourceLimiter for HostState {
    fn memory_growing(
        &mut self,
        from: usize,
        to: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.memory = self.memory.saturating_add(to - from);
        if self.memory > self.limits.memory {
            return Err(CallError::OutOfMemory { limit: self.limits.memory }.into());
        }
        Ok(true)
    }

    fn table_growing(
        &mut self,
        from: usize,
        to: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.table_elements = self.table_elements.saturating_add(to - from);
        if self.table_elements > MAX_TABLE_ELEMENTS {
            return Err(CallError::TablesTooLarge { limit: MAX_TABLE_ELEMENTS }.into());
        }
        Ok(true)
    }

    fn instances(&self) -> usize {
        256
    }

    fn tables(&self) -> usize {
        32
    }

    /// Each memory reserves gigabytes of address space.
    fn memories(&self) -> usize {
        4
    }
}
