//! The calls into Wasm, with one file for each kind of policy.

mod approval;
mod delivery;
mod ordering;

use super::hook::KindBinding;

pub const BINDINGS: &[KindBinding] = &[ordering::BINDING, delivery::BINDING, approval::BINDING];

/// The functions of which a script must define at least one.
pub fn script_functions() -> impl Iterator<Item = &'static str> {
    BINDINGS.iter().map(|binding| binding.script_function)
}

#[test]
fn every_kind_of_the_core_has_a_binding() {
    let bound: Vec<_> = BINDINGS.iter().map(|binding| binding.kind).collect();
    assert_eq!(bound, rouse_core::policy::KINDS);
}
