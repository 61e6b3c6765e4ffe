//! The calls into Wasm, with one file for each kind of policy.

mod approval;
mod delivery;
mod gate;
mod ordering;
mod recovery;
mod scheduling;

use super::hook::KindBinding;

pub const BINDINGS: &[KindBinding] = &[
    ordering::BINDING,
    delivery::BINDING,
    approval::BINDING,
    scheduling::BINDING,
    gate::BINDING,
    recovery::BINDING,
];

/// The functions of which a script must define at least one.
pub fn script_functions() -> impl Iterator<Item = &'static str> {
    BINDINGS.iter().map(|binding| binding.script_function)
}

#[test]
fn every_kind_of_the_core_has_a_binding() {
    let bound: Vec<_> = BINDINGS.iter().map(|binding| binding.kind).collect();
    assert_eq!(bound, rouse_core::policy::KINDS);
}
