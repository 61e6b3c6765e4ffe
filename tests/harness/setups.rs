//! Steps that many tests begin with.

use rouse_api::{DeliveryState, Disposition, Status};

use super::{Rouse, Run, Task, Thread, Turn};

/// A lead's first run, `origin`, spawned the tasks `a` and `b` and ended. The lead is in a second
/// turn, `busy`. `a` has finished, so `wake` is queued, and `b` still works.
pub struct QueuedWake<'a> {
    pub lead: Thread<'a>,
    pub origin: Run<'a>,
    pub busy: Run<'a>,
    pub busy_turn: Turn,
    pub wake: Run<'a>,
    pub a: Task<'a>,
    pub b: Task<'a>,
    pub b_turn: Turn,
}

impl Rouse {
    #[track_caller]
    pub fn queued_wake(&self) -> QueuedWake<'_> {
        let lead = self.thread();
        let (origin, turn) = lead.begin("split the work");
        let (a, a_turn) = lead.delegate("A");
        let (b, b_turn) = lead.delegate("B");
        turn.finish("delegated");
        origin.await_status(Status::Completed);
        let (busy, busy_turn) = lead.begin("keep busy");
        a_turn.finish("result of A");
        a.await_delivery(DeliveryState::Claimed);
        let [wake] = lead.queue().try_into().expect("one queued wake");
        QueuedWake { lead, origin, busy, busy_turn, wake, a, b, b_turn }
    }
}

impl<'a> Thread<'a> {
    /// Runs one whole turn that delegates these tasks. Returns each with its child's live turn.
    #[track_caller]
    pub fn delegate_and_end_turn<const N: usize>(
        &self,
        titles: [&str; N],
    ) -> [(Task<'a>, Turn); N] {
        let (run, turn) = self.begin("plan");
        let tasks = titles.map(|title| self.delegate(title));
        turn.finish("delegated");
        run.await_status(Status::Completed);
        tasks
    }
}

impl QueuedWake<'_> {
    /// Lets `b` finish, and waits until the daemon knows.
    #[track_caller]
    pub fn finish_b(&self) {
        self.b.finish(&self.b_turn, "result of B");
    }
}

impl Task<'_> {
    /// Ends the child's turn, and waits until the task has its result.
    #[track_caller]
    pub fn finish(&self, turn: &Turn, result: &str) {
        turn.finish(result);
        super::until_eq(&format!("{self:?}"), Status::Completed, || self.get().status);
    }
}

impl Run<'_> {
    /// Asserts the state of this run's cohort, which must have no delivery under way.
    #[track_caller]
    pub fn assert_cohort(&self, disposition: Disposition, next_generation: u32) {
        let cohort = self.cohort();
        assert_eq!(
            (cohort.disposition, cohort.next_generation, cohort.delivery),
            (disposition, next_generation, None)
        );
    }
}
