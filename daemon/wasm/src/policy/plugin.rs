//! A loaded policy: a component, or a script in the bundled interpreter.

use std::sync::{Arc, Mutex};

use rouse_api::PluginKind;
use rouse_core::policy::{AnyAnswer, AnyHook, Verdict};
use rouse_core::with_hook;
use rouse_os::lock;
use serde_json::Value;

use super::breaker::CircuitBreaker;
use super::hook::WasmHook;
use super::input::PolicyInput;
use super::kinds::BINDINGS;
use crate::sandbox::bindings::{interpreter, lint, policy};
use crate::sandbox::{CallError, Code, Instance, Limits, PluginLog, impl_exports, sanitize};

const LIMITS: Limits = Limits { memory: 128 << 20, output: 4 << 20 };

/// The daemon's writer waits for a policy, so this much fuel takes a fraction of a second.
const FUEL: u64 = 200_000_000;
const FUEL_PER_ITEM: u64 = 2_000_000;
const FUEL_PER_BYTE: u64 = 500;
/// The limit for any hook, and the budget for loading a script or running one of its tests.
const MAX_FUEL: u64 = 2_000_000_000;

/// One for the writer and one for reads, so that neither waits for the other.
const POOL_SIZE: usize = 2;
/// Wasm memory never shrinks, so an interpreter that has grown past this is not reused.
const MAX_POOLED_MEMORY: usize = 8 << 20;

const MAX_WARNINGS: usize = 50;

impl_exports!(lint);
impl_exports!(policy);
impl_exports!(interpreter);

/// A component or a script that serves one or more kinds of policy.
pub struct Policy {
    pub(crate) code: Code,
    log: Arc<PluginLog>,
    script: Option<Script>,
    /// It is asked about calls of Rouse's own tools.
    pub(crate) approves_tools: bool,
    /// The warnings for the settings that it was last asked about.
    warnings: Mutex<Option<(Value, Vec<String>)>>,
    pub(crate) breaker: CircuitBreaker,
    /// Separate, so that shadowing with a policy can't suspend it for the threads that use it.
    pub(crate) shadow_breaker: CircuitBreaker,
}

struct Script {
    file_name: String,
    source: String,
    /// Idle interpreters that have loaded the script.
    pool: Mutex<Vec<Instance>>,
}

impl Policy {
    pub(crate) fn component(name: &str, code: Code, approves_tools: bool) -> Self {
        let (breaker, shadow_breaker, warnings) = Default::default();
        let log = PluginLog::new(name);
        Self { code, log, script: None, approves_tools, warnings, breaker, shadow_breaker }
    }

    /// Loads a script, and also returns the kinds of policy that it defines.
    pub(crate) fn script(
        name: &str,
        interpreter: Code,
        source: String,
    ) -> Result<(Self, Vec<PluginKind>), CallError> {
        let script = Script { file_name: format!("{name}.rhai"), source, pool: Mutex::default() };
        let policy = Self::component(name, interpreter, false);
        let mut instance = policy.instantiate()?;
        let defined = script.load_into(&mut instance)?;
        script.release(instance);
        let defines = |kind: &str| defined.iter().any(|name| name == kind);
        let approves_tools = defines("tool-approval");
        let serves = |kind: &PluginKind| {
            defines(kind.as_str()) || (approves_tools && *kind == PluginKind::Approval)
        };
        let kinds = BINDINGS.iter().map(|binding| binding.kind).filter(serves).collect();
        Ok((Self { script: Some(script), approves_tools, ..policy }, kinds))
    }

    /// Whether it has this hook, given that it is of the hook's kind.
    pub fn has(&self, hook: &AnyHook) -> bool {
        self.approves_tools || !matches!(hook, AnyHook::ApproveTool(_))
    }

    /// Likely mistakes in the policy, or in these settings.
    pub fn warnings(&self, settings: &Value) -> Vec<String> {
        let mut known = lock(&self.warnings);
        known.take_if(|(asked, _)| asked != settings);
        let find = || {
            let json = settings.to_string();
            let found =
                self.with_instance(MAX_FUEL, |instance| match instance.exports::<lint::Guest>() {
                    Ok(_) => instance
                        .call(|guest: &lint::Guest, store| guest.call_warnings(store, &json)),
                    Err(_) => Ok(Vec::new()),
                });
            let found = found.unwrap_or_else(|error| vec![format!("it can't be checked: {error}")]);
            (settings.clone(), found.iter().take(MAX_WARNINGS).map(|it| sanitize(it)).collect())
        };
        known.get_or_insert_with(find).1.clone()
    }

    /// Calls a hook, and checks the answer.
    pub fn call(&self, input: &PolicyInput) -> Result<Verdict<AnyAnswer>, CallError> {
        let context = input.wit_context();
        with_hook!(&input.hook, hook => self.call_hook(hook, &context))
    }

    /// The names of a script's own tests. A component has none.
    pub fn tests(&self) -> Result<Vec<String>, CallError> {
        if self.script.is_none() {
            return Ok(Vec::new());
        }
        self.with_instance(FUEL, |instance| {
            instance.call(|guest: &interpreter::Guest, store| guest.call_tests(store))
        })
    }

    /// Runs one of [`Policy::tests`].
    pub fn run_test(&self, name: &str) -> Result<(), CallError> {
        self.with_instance(MAX_FUEL, |instance| {
            instance.call(|guest: &interpreter::Guest, store| guest.call_run_test(store, name))
        })?
        .map_err(CallError::reported)
    }

    pub(crate) fn check_settings(&self, settings: &Value) -> Result<(), CallError> {
        let settings = settings.to_string();
        self.with_instance(FUEL + FUEL_PER_BYTE * settings.len() as u64, |instance| {
            instance.call(|guest: &policy::Guest, store| guest.call_check(store, &settings))
        })?
        .map_err(CallError::reported)
    }

    /// Finds at load time a mismatch of types that would otherwise fail every call.
    pub(crate) fn check_exports(&self, kinds: &[PluginKind]) -> Result<(), CallError> {
        let mut instance = self.instantiate()?;
        instance.exports::<policy::Guest>()?;
        for binding in BINDINGS.iter().filter(|binding| kinds.contains(&binding.kind)) {
            (binding.check_exports)(&mut instance)?;
        }
        Ok(())
    }

    fn call_hook<H: WasmHook>(
        &self,
        hook: &H,
        context: &policy::Context,
    ) -> Result<Verdict<AnyAnswer>, CallError> {
        let size = hook.size();
        let fuel =
            FUEL + FUEL_PER_ITEM * size.items as u64 + FUEL_PER_BYTE * size.text_bytes as u64;
        let verdict = self.with_instance(fuel.min(MAX_FUEL), |it| hook.call(it, context))?;
        hook.check(&verdict.answer).map_err(CallError::invalid_answer)?;
        Ok(Verdict::new(H::upcast(verdict.answer), sanitize(&verdict.reason)))
    }

    /// A component gets a new instance for each call. A script's interpreters are reused.
    fn with_instance<T>(
        &self,
        fuel: u64,
        call: impl FnOnce(&mut Instance) -> Result<T, CallError>,
    ) -> Result<T, CallError> {
        let pooled = self.script.as_ref().and_then(|script| lock(&script.pool).pop());
        let mut instance = pooled.map_or_else(|| self.instantiate(), Ok)?;
        instance.refuel(fuel);
        let result = call(&mut instance);
        if let Some(script) = &self.script {
            script.release(instance);
        }
        result
    }

    fn instantiate(&self) -> Result<Instance, CallError> {
        let mut instance = Instance::new(self.code.linked()?, LIMITS, &self.log, FUEL)?;
        if let Some(script) = &self.script {
            script.load_into(&mut instance)?;
        }
        Ok(instance)
    }
}

impl Script {
    /// Returns the names of the kinds that the script defines.
    fn load_into(&self, instance: &mut Instance) -> Result<Vec<String>, CallError> {
        let Self { file_name, source, .. } = self;
        instance.refuel(MAX_FUEL);
        instance
            .call(|guest: &interpreter::Guest, store| guest.call_load(store, file_name, source))?
            .map_err(CallError::reported)
    }

    /// Returns an interpreter to the pool, if it is fit for reuse.
    fn release(&self, instance: Instance) {
        let reusable = !instance.is_poisoned() && instance.memory() <= MAX_POOLED_MEMORY;
        let mut pool = lock(&self.pool);
        if reusable && pool.len() < POOL_SIZE {
            pool.push(instance);
        }
    }
}
