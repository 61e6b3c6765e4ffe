//! Sample inputs and display, with one file for each kind of policy.

mod approval;
mod delivery;
mod ordering;

use super::sample::Case;

pub fn cases() -> impl Iterator<Item = Case> {
    [ordering::cases(), delivery::cases(), approval::cases()].into_iter().flatten()
}

#[test]
fn every_kind_has_samples() {
    for kind in rouse_core::policy::KINDS {
        assert!(cases().any(|case| case.kind == *kind), "{kind}");
    }
}
