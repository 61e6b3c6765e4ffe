//! What the host needs of each kind of policy, and of each of its hooks.

use rouse_api::PluginKind;
use rouse_core::policy::{Registered, Verdict};

use crate::sandbox::bindings::policy::Context;
use crate::sandbox::{CallError, CodeError, Exports, Instance};

/// A hook of the core that can be called in a component.
pub trait WasmHook: Registered {
    /// Converts the arguments to the WIT's types, calls the function, and converts its answer.
    fn call(
        &self,
        instance: &mut Instance,
        context: &Context,
    ) -> Result<Verdict<Self::Answer>, CallError>;
}

/// How a component or a script serves one kind of policy.
pub struct KindBinding {
    pub kind: PluginKind,
    /// The function that a script of this kind must define, as error messages show it.
    pub script_function: &'static str,
    /// Checks that an instance exports the kind's interface, with the right types.
    pub check_exports: fn(&mut Instance) -> Result<(), CodeError>,
}

impl KindBinding {
    /// The binding of a kind whose interface is `E`.
    pub const fn of<E: Exports>(kind: PluginKind, script_function: &'static str) -> Self {
        Self { kind, script_function, check_exports: |instance| instance.exports::<E>().map(drop) }
    }
}
