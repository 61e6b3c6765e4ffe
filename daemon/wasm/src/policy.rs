//! Calls a policy.

use std::sync::{Arc, Mutex};

use rouse_core::policy::{Hook, Order, Ranking};
use rouse_protocol::PluginKind;
use serde_json::Value;

use super::code::{Code, Linked, misfit};
use super::deciding::Strikes;
use super::interface::{POLICY_KINDS, approval, delivery, interpreter, ordering, policy};
use super::lock;
use super::question::{self, Answer, Question, Topic, Verdict};
use super::sandbox::{self, Log, Room, Store, tame};

const ROOM: Room = Room { memory: 128 << 20, output: 4 << 20 };

/// The daemon's writer waits for a policy, so this is a fraction of a second.
const FUEL: u64 = 200_000_000;
const FUEL_AN_ITEM: u64 = 2_000_000;
const FUEL_A_BYTE: u64 = 500;
/// The most for any question, and what loading a script or running its test gets.
const MAX_FUEL: u64 = 2_000_000_000;

/// One for the writer and one for reads, so that neither waits for the other.
const KEPT_INTERPRETERS: usize = 2;
/// Wasm memory never shrinks, so an interpreter that has grown past this is dropped.
const KEPT_MEMORY: usize = 8 << 20;

/// A component or a script that orders, delivers or approves.
pub struct Policy {
    pub(super) code: Code,
    log: Arc<Log>,
    script: Option<Script>,
    pub(super) strikes: Strikes,
    /// Apart, so that trying a policy out can't suspend it for the threads that use it.
    pub(super) shadow_strikes: Strikes,
}

struct Script {
    file_name: String,
    source: String,
    /// Interpreters that have loaded it.
    idle: Mutex<Vec<Instance>>,
}

struct Instance {
    store: Store,
    instance: wasmtime::component::Instance,
}

/// The functions of one of an instance's interfaces.
macro_rules! exports {
    ($interface:ident, $linked:expr, $it:expr) => {
        $interface::GuestIndices::new($linked)
            .and_then(|indices| indices.load(&mut $it.store, &$it.instance))
    };
}

impl Policy {
    pub(super) fn component(code: Code, log: Arc<Log>) -> Self {
        let (strikes, shadow_strikes) = Default::default();
        Self { code, log, script: None, strikes, shadow_strikes }
    }

    /// Also gives the kinds that the script defines.
    pub(super) fn script(
        interpreter: Code,
        name: &str,
        source: String,
    ) -> Result<(Self, Vec<PluginKind>), String> {
        let script = Script { file_name: format!("{name}.rhai"), source, idle: Mutex::default() };
        let policy = Self::component(interpreter, Log::new(name));
        let linked = policy.code.linked()?;
        let mut instance = policy.instantiate(linked)?;
        let defined = script.load_into(linked, &mut instance)?;
        let defines = |kind: &PluginKind| defined.iter().any(|name| name == kind.as_str());
        let kinds: Vec<_> = POLICY_KINDS.into_iter().filter(defines).collect();
        if kinds.is_empty() {
            return Err(
                "it defines none of `fn order(queue, ctx)`, `fn deliver(cohort, ctx)` and \
                        `fn approve(request, ctx)`"
                    .into(),
            );
        }
        script.keep(instance);
        Ok((Self { script: Some(script), ..policy }, kinds))
    }

    /// The policy's answer, or why it gave none that can be used.
    pub fn ask(&self, question: &Question) -> Result<Verdict, String> {
        let (items, bytes) = question.topic.size();
        let fuel = FUEL + FUEL_AN_ITEM * items as u64 + FUEL_A_BYTE * bytes as u64;
        let (answer, reason) =
            self.call(fuel.min(MAX_FUEL), |linked, it| it.ask(linked, question))?;
        if let (Topic::Order { queue }, Answer::Order(ids)) = (&question.topic, &answer) {
            Order { queue: queue.clone() }
                .check(&Ranking { ids: ids.clone() })
                .map_err(|it| tame(&it.0))?;
        }
        Ok(Verdict { answer, reason: tame(&reason) })
    }

    /// The names of a script's own tests. A component has none.
    pub fn tests(&self) -> Result<Vec<String>, String> {
        if self.script.is_none() {
            return Ok(Vec::new());
        }
        self.call(FUEL, |linked, it| {
            exports!(interpreter, linked, it)?.call_tests(&mut it.store).map(Ok)
        })
    }

    /// Runs one of [`Policy::tests`].
    pub fn run_test(&self, name: &str) -> Result<(), String> {
        self.call(MAX_FUEL, |linked, it| {
            exports!(interpreter, linked, it)?.call_run_test(&mut it.store, name)
        })
    }

    pub(super) fn check(&self, settings: &Value) -> Result<(), String> {
        let settings = settings.to_string();
        self.call(FUEL + FUEL_A_BYTE * settings.len() as u64, |linked, it| {
            exports!(policy, linked, it)?.call_check(&mut it.store, &settings)
        })
    }

    /// Finds on load what would otherwise fail each call.
    pub(super) fn check_exports(&self, kinds: &[PluginKind]) -> Result<(), String> {
        let linked = self.code.linked()?;
        let mut it = self.instantiate(linked)?;
        exports!(policy, linked, it).map_err(misfit)?;
        for kind in kinds {
            match kind {
                PluginKind::Ordering => exports!(ordering, linked, it).map(drop),
                PluginKind::Delivery => exports!(delivery, linked, it).map(drop),
                _ => exports!(approval, linked, it).map(drop),
            }
            .map_err(misfit)?;
        }
        Ok(())
    }

    fn call<T>(
        &self,
        fuel: u64,
        call: impl FnOnce(&Linked, &mut Instance) -> wasmtime::Result<Result<T, String>>,
    ) -> Result<T, String> {
        let linked = self.code.linked()?;
        let kept = self.script.as_ref().and_then(|script| lock(&script.idle).pop());
        let mut instance = match kept {
            Some(instance) => instance,
            None => self.instantiate(linked)?,
        };
        sandbox::refuel(&mut instance.store, fuel);
        let answer = call(linked, &mut instance).map_err(|error| instance.explain(&error))?;
        if let Some(script) = &self.script {
            script.keep(instance);
        }
        answer.map_err(|cause| tame(&cause))
    }

    fn instantiate(&self, linked: &Linked) -> Result<Instance, String> {
        let mut store = sandbox::store(linked.engine(), ROOM, &self.log);
        sandbox::refuel(&mut store, FUEL);
        let instance = linked.instantiate(&mut store).map_err(|it| store.data().explain(&it))?;
        let mut instance = Instance { store, instance };
        if let Some(script) = &self.script {
            script.load_into(linked, &mut instance)?;
        }
        Ok(instance)
    }
}

impl Script {
    fn load_into(&self, linked: &Linked, it: &mut Instance) -> Result<Vec<String>, String> {
        sandbox::refuel(&mut it.store, MAX_FUEL);
        exports!(interpreter, linked, it)
            .and_then(|exports| exports.call_load(&mut it.store, &self.file_name, &self.source))
            .map_err(|error| it.explain(&error))?
            .map_err(|cause| tame(&cause))
    }

    fn keep(&self, instance: Instance) {
        let mut idle = lock(&self.idle);
        if idle.len() < KEPT_INTERPRETERS && instance.store.data().memory() <= KEPT_MEMORY {
            idle.push(instance);
        }
    }
}

impl Instance {
    fn explain(&self, error: &wasmtime::Error) -> String {
        self.store.data().explain(error)
    }

    fn ask(
        &mut self,
        linked: &Linked,
        question: &Question,
    ) -> wasmtime::Result<Result<(Answer, String), String>> {
        let ctx = &question.context();
        let either = |first, yes, no| if first { yes } else { no };
        Ok(match &question.topic {
            Topic::Order { queue } => exports!(ordering, linked, self)?
                .call_order(&mut self.store, &question::entries(queue), ctx)?
                .map(|it| (Answer::Order(it.ids), it.reason)),
            Topic::CheckMove { proposed, moved } => exports!(ordering, linked, self)?
                .call_check_move(&mut self.store, &question::entries(proposed), moved, ctx)?
                .map(|it| (either(it.allowed, Answer::AllowMove, Answer::RefuseMove), it.reason)),
            Topic::Deliver { cohort } => exports!(delivery, linked, self)?
                .call_deliver(&mut self.store, &question::cohort(cohort), ctx)?
                .and_then(|it| Ok((timing(it.timing)?, it.reason))),
            Topic::OnCancel { siblings } => exports!(delivery, linked, self)?
                .call_on_cancel(&mut self.store, &question::cohort(siblings), ctx)?
                .map(|it| {
                    (either(it.close_cohort, Answer::CloseCohort, Answer::KeepSiblings), it.reason)
                }),
            Topic::Approve { request } => exports!(approval, linked, self)?
                .call_approve(&mut self.store, &question::request(request), ctx)?
                .and_then(|it| Ok((ruling(it.ruling)?, it.reason))),
        })
    }
}

fn timing(timing: delivery::Timing) -> Result<Answer, String> {
    match timing {
        delivery::Timing::Wake => Ok(Answer::Wake),
        delivery::Timing::Steer => Ok(Answer::Steer),
        delivery::Timing::Wait(ms) => Ok(Answer::Wait(ms)),
        delivery::Timing::Other((name, _)) => Err(unknown(&name)),
    }
}

fn ruling(ruling: approval::Ruling) -> Result<Answer, String> {
    match ruling {
        approval::Ruling::Allow => Ok(Answer::Allow),
        approval::Ruling::Deny => Ok(Answer::Deny),
        approval::Ruling::Ask => Ok(Answer::Ask),
        approval::Ruling::Other((name, _)) => Err(unknown(&name)),
    }
}

fn unknown(answer: &str) -> String {
    format!("it answered `{answer:.40}`, which this version of Rouse does not know")
}
