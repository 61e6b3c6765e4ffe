//! The bundled policies and the examples, in the sandbox of a real daemon.

mod approvals;
mod chains;
mod examples;
mod scheduling;

use rouse_api::{PolicyChoice, RuntimeMode};

use crate::harness::{Rouse, Thread};

/// A thread with a fake agent, and with the policies that `choose` names.
#[track_caller]
pub fn thread_under(rouse: &Rouse, choose: impl FnOnce(&mut PolicyChoice)) -> Thread<'_> {
    let mut choice = PolicyChoice::default();
    choose(&mut choice);
    rouse.thread_with(|thread| thread.policies = Some(choice))
}

#[track_caller]
fn thread_in(rouse: &Rouse, mode: RuntimeMode) -> Thread<'_> {
    rouse.thread_with(|thread| thread.runtime_mode = Some(mode))
}
