//! Runs Rhai scripts as policies of every kind.
//!
//! An instance loads one script and is kept, so a call must leave nothing behind for the next.

// Natively only the tests call it.
#![cfg_attr(not(target_arch = "wasm32"), allow(dead_code))]

mod answers;
mod error;
mod explain;
mod inputs;
mod library;
mod lint;
mod patterns;
mod samples;
mod script;
#[cfg(test)]
mod tests;

use std::cell::RefCell;

use self::error::Error;
use self::script::Script;
use self::wit::policy::Context;
use self::wit::{approval, delivery, gate, ordering, recovery, scheduling};

#[allow(unsafe_code, clippy::undocumented_unsafe_blocks)]
mod bindings {
    wit_bindgen::generate!({
        path: ["../../sdk/wit", "../../sdk/wit/1.1.0"],
        world: "rouse:plugin/script-policy@1.1.0",
        generate_all,
    });

    #[cfg(target_arch = "wasm32")]
    use super::Interpreter;
    #[cfg(target_arch = "wasm32")]
    export!(Interpreter);
}

mod wit {
    pub use crate::bindings::exports::rouse::plugin1_0_0::*;
    pub use crate::bindings::exports::rouse::plugin1_1_0::*;
}

thread_local! {
    static LOADED: RefCell<Option<Script>> = const { RefCell::new(None) };
}

/// Runs `call` on the loaded script, and turns its error into the text that the WIT carries.
fn with_script<T>(call: impl FnOnce(&mut Script) -> Result<T, Error>) -> Result<T, String> {
    Ok(LOADED.with_borrow_mut(|script| call(script.as_mut().ok_or(Error::NotLoaded)?))?)
}

struct Interpreter;

impl wit::interpreter::Guest for Interpreter {
    fn load(file_name: String, source: String) -> Result<Vec<String>, String> {
        rouse_sdk::__private::install_panic_hook();
        let script = Script::compile(file_name, source)?;
        let kinds = script.kinds();
        LOADED.set(Some(script));
        Ok(kinds)
    }

    fn tests() -> Vec<String> {
        with_script(|script| Ok(script.tests())).unwrap_or_default()
    }

    fn run_test(name: String) -> Result<(), String> {
        with_script(|script| script.run_test(&name))
    }
}

impl wit::policy::Guest for Interpreter {
    fn check(settings: String) -> Result<(), String> {
        with_script(|script| {
            let settings = inputs::settings(&settings)?;
            if !script.defines("check") {
                return Ok(());
            }
            script.call("check", (settings,), 0, answers::parse_unit)
        })
    }
}

impl ordering::Guest for Interpreter {
    fn order(queue: Vec<ordering::Entry>, ctx: Context) -> Result<ordering::Ordered, String> {
        let given: Vec<String> = queue.iter().map(|entry| entry.id.clone()).collect();
        let arguments = (inputs::queue(queue), inputs::context(ctx)?);
        let read = |answer| answers::parse_order(answer, &given);
        with_script(|script| script.call("order", arguments, given.len(), read))
    }

    fn check_move(
        mut proposed: Vec<ordering::Entry>,
        moved: String,
        ctx: Context,
    ) -> Result<ordering::MoveVerdict, String> {
        let items = proposed.len();
        if with_script(|script| Ok(script.defines("check_move")))? {
            let arguments = (inputs::queue(proposed), moved, inputs::context(ctx)?);
            return with_script(|script| {
                script.call("check_move", arguments, items, answers::parse_move)
            });
        }
        proposed.iter_mut().zip(1..).for_each(|(entry, position)| entry.position = position);
        let wanted: Vec<String> = proposed.iter().map(|entry| entry.id.clone()).collect();
        let kept = rouse_sdk::ordering::Move::if_kept(&wanted, &Self::order(proposed, ctx)?.ids);
        Ok(ordering::MoveVerdict { allowed: kept.allowed, reason: kept.reason, labels: Vec::new() })
    }
}

impl delivery::Guest for Interpreter {
    fn deliver(cohort: delivery::Cohort, ctx: Context) -> Result<delivery::Verdict, String> {
        let items = cohort.finished.len();
        let arguments = (inputs::cohort(cohort), inputs::context(ctx)?);
        with_script(|script| script.call("deliver", arguments, items, answers::parse_delivery))
    }

    fn on_cancel(
        siblings: delivery::Cohort,
        ctx: Context,
    ) -> Result<delivery::CancelVerdict, String> {
        with_script(|script| {
            if !script.defines("on_cancel") {
                let reason = "only the cancelled results are withheld".into();
                return Ok(delivery::CancelVerdict { close_cohort: false, reason, labels: vec![] });
            }
            let items = siblings.finished.len();
            let arguments = (inputs::cohort(siblings), inputs::context(ctx)?);
            script.call("on_cancel", arguments, items, answers::parse_cancel)
        })
    }
}

impl wit::lint::Guest for Interpreter {
    fn warnings(_settings: String) -> Vec<String> {
        with_script(|script| Ok(script.warnings())).unwrap_or_default()
    }
}

impl wit::tool_approval::Guest for Interpreter {
    fn approve_tool(
        call: wit::tool_approval::ToolCall,
        ctx: Context,
    ) -> Result<approval::Verdict, String> {
        let call = inputs::tool_call(&call.name, inputs::settings(&call.arguments)?);
        let arguments = (call, inputs::context(ctx)?);
        with_script(|script| script.call("approve_tool", arguments, 0, answers::parse_approval))
    }
}

impl approval::Guest for Interpreter {
    fn approve(request: approval::Request, ctx: Context) -> Result<approval::Verdict, String> {
        if with_script(|script| Ok(!script.defines("approve")))? {
            let (ruling, reason) = (approval::Ruling::Ask, "it judges only Rouse's tools".into());
            return Ok(approval::Verdict { ruling, reason, labels: Vec::new() });
        }
        let items = request.paths.len();
        let arguments = (inputs::request(request, &ctx.cwd), inputs::context(ctx)?);
        with_script(|script| script.call("approve", arguments, items, answers::parse_approval))
    }
}

impl scheduling::Guest for Interpreter {
    fn schedule(
        waiting: Vec<scheduling::Work>,
        running: Vec<scheduling::Work>,
        ctx: Context,
    ) -> Result<scheduling::Verdict, String> {
        let given: Vec<String> = waiting.iter().map(|work| work.id.clone()).collect();
        let items = waiting.len() + running.len();
        let arguments = (inputs::works(waiting), inputs::works(running), inputs::context(ctx)?);
        let read = |answer| answers::parse_admission(answer, &given);
        with_script(|script| script.call("schedule", arguments, items, read))
    }
}

impl gate::Guest for Interpreter {
    fn gate(change: gate::Change, ctx: Context) -> Result<gate::Verdict, String> {
        let items = change.files.len();
        let arguments = (inputs::change(change), inputs::context(ctx)?);
        with_script(|script| script.call("gate", arguments, items, answers::parse_gate))
    }
}

impl recovery::Guest for Interpreter {
    fn recover(failure: recovery::Failure, ctx: Context) -> Result<recovery::Verdict, String> {
        let items = failure.fallbacks.len();
        let arguments = (inputs::failure(failure), inputs::context(ctx)?);
        with_script(|script| script.call("recover", arguments, items, answers::parse_remedy))
    }
}
