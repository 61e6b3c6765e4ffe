//! Sample inputs and display, with one file for each kind of policy.

mod approval;
mod delivery;
mod gate;
mod ordering;
mod recovery;
mod scheduling;

use super::sample::Case;

pub fn cases() -> impl Iterator<Item = Case> {
    let kinds = [
        ordering::cases,
        delivery::cases,
        approval::cases,
        scheduling::cases,
        gate::cases,
        recovery::cases,
    ];
    kinds.into_iter().flat_map(|cases| cases())
}

#[test]
fn every_kind_has_samples() {
    for kind in rouse_core::policy::KINDS {
        assert!(cases().any(|case| case.kind == *kind), "{kind}");
    }
}
