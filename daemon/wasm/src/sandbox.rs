//! The limits that every call into a plugin runs under, and the words for one that hits them.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

use wasmtime::component::Linker;
use wasmtime::{Engine, ResourceLimiter, StoreContextMut, Trap, bail};

use super::{interface, lock};

const MAX_TABLE_ELEMENTS: usize = 200_000;

/// The longest log line, reason or error that is kept of a plugin, in bytes.
const MAX_SAID: usize = 2048;

/// What one call may pass to `log`, in bytes. Each line costs [`LOG_CALL_COST`] more.
const LOG_BUDGET: usize = 32 << 20;
const LOG_CALL_COST: usize = 1024;

const LOG_LINES_A_MINUTE: u32 = 120;

pub type Store = wasmtime::Store<Guest>;

/// Made on first use, so that starting the daemon does not wait for it.
pub fn engine() -> Result<&'static Engine, String> {
    static ENGINE: LazyLock<wasmtime::Result<Engine>> = LazyLock::new(|| {
        let mut config = wasmtime::Config::new();
        config.consume_fuel(true);
        // Plugins are stripped, so a backtrace would say nothing, and its tables take room.
        config.wasm_backtrace_max_frames(None).generate_address_map(false);
        config.native_unwind_info(false);
        Engine::new(&config)
    });
    ENGINE.as_ref().map_err(|error| format!("Wasm can't run on this machine: {error:#}"))
}

pub fn linker(engine: &Engine) -> wasmtime::Result<Linker<Guest>> {
    let mut linker = Linker::new(engine);
    linker
        .instance(interface::HOST)?
        .func_wrap("log", |mut store: StoreContextMut<Guest>, (message,): (String,)| {
            store.data_mut().log(&message)
        })?;
    Ok(linker)
}

/// What an instance may take, in bytes.
#[derive(Clone, Copy)]
pub struct Room {
    /// All of its memories together.
    pub memory: usize,
    /// The answer to one call.
    pub output: usize,
}

/// The host's side of one instance.
pub struct Guest {
    room: Room,
    memory: usize,
    table_elements: usize,
    log: Arc<Log>,
    log_budget: usize,
    /// The SDK logs a panic's message just before the trap.
    last_words: Option<String>,
}

pub fn store(engine: &Engine, room: Room, log: &Arc<Log>) -> Store {
    let log = log.clone();
    let guest = Guest { room, memory: 0, table_elements: 0, log, log_budget: 0, last_words: None };
    let mut store = Store::new(engine, guest);
    store.limiter(|guest| guest);
    store.set_hostcall_fuel(room.output);
    store
}

/// Begins a call, which may run about `fuel` instructions.
pub fn refuel(store: &mut Store, fuel: u64) {
    store.set_fuel(fuel).expect("the engine counts fuel");
    store.data_mut().log_budget = LOG_BUDGET;
    store.data_mut().last_words = None;
}

impl Guest {
    pub fn memory(&self) -> usize {
        self.memory
    }

    fn log(&mut self, message: &str) -> wasmtime::Result<()> {
        let Some(left) = self.log_budget.checked_sub(LOG_CALL_COST + message.len()) else {
            bail!("it flooded the log");
        };
        self.log_budget = left;
        let line = tame(message);
        self.log.write(&line);
        self.last_words = Some(line);
        Ok(())
    }

    /// Why a call failed, as a clause about the plugin.
    pub fn explain(&self, error: &wasmtime::Error) -> String {
        match (error.downcast_ref::<Trap>(), &self.last_words) {
            (Some(Trap::OutOfFuel), _) => "it ran out of fuel, as an endless loop does".into(),
            (Some(Trap::StackOverflow), _) => "it overflowed its stack".into(),
            (Some(_), Some(words)) if words.starts_with("panicked") => format!("it {words}"),
            (Some(trap), _) => format!("it crashed with a {trap}"),
            // Wasmtime keeps this error's type to itself.
            (None, _) if error.root_cause().to_string().contains("hostcalls") => {
                format!("it emitted more than {} MiB in one call", self.room.output >> 20)
            }
            (None, _) => tame(&format!("{error:#}")),
        }
    }
}

impl ResourceLimiter for Guest {
    fn memory_growing(
        &mut self,
        now: usize,
        to: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.memory = self.memory.saturating_add(to - now);
        if self.memory > self.room.memory {
            bail!("it ran out of memory: the limit is {} MiB", self.room.memory >> 20);
        }
        Ok(true)
    }

    fn table_growing(&mut self, now: usize, to: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.table_elements = self.table_elements.saturating_add(to - now);
        if self.table_elements > MAX_TABLE_ELEMENTS {
            bail!("its tables outgrew {MAX_TABLE_ELEMENTS} elements");
        }
        Ok(true)
    }

    fn instances(&self) -> usize {
        256
    }

    fn tables(&self) -> usize {
        32
    }

    /// Each reserves gigabytes of address space.
    fn memories(&self) -> usize {
        4
    }
}

/// A plugin's share of the daemon's log, for all of its instances together.
pub struct Log {
    plugin: String,
    /// When this minute began, and its lines so far.
    minute: Mutex<(Instant, u32)>,
}

impl Log {
    pub fn new(plugin: &str) -> Arc<Self> {
        Arc::new(Self { plugin: plugin.into(), minute: Mutex::new((Instant::now(), 0)) })
    }

    fn write(&self, line: &str) {
        let mut minute = lock(&self.minute);
        if minute.0.elapsed() > Duration::from_secs(60) {
            *minute = (Instant::now(), 0);
        }
        minute.1 = minute.1.saturating_add(1);
        if minute.1 <= LOG_LINES_A_MINUTE {
            tracing::info!("plugin {}: {line}", self.plugin);
        } else if minute.1 == LOG_LINES_A_MINUTE + 1 {
            tracing::warn!("plugin {} logs too much, and is muted for a minute", self.plugin);
        }
    }
}

/// A plugin's words as one bounded line, with no terminal codes.
pub fn tame(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(MAX_SAID)];
    let kept = if kept.len() < text.len() { Cow::Owned(format!("{kept}…")) } else { kept.into() };
    kept.trim().replace(char::is_control, " ")
}
