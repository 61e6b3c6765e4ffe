//! Suspends a policy that keeps failing.

use std::sync::Mutex;

use rouse_os::lock;

use crate::sandbox::CallError;

const MAX_FAILURES: u32 = 3;

/// Counts a policy's consecutive failures.
#[derive(Default)]
pub struct CircuitBreaker(Mutex<Option<Failures>>);

struct Failures {
    count: u32,
    last: CallError,
}

impl CircuitBreaker {
    /// Why the policy is suspended, if it is.
    pub fn suspension(&self) -> Option<String> {
        let failures = lock(&self.0);
        let Failures { count, last } = failures.as_ref().filter(|it| it.count >= MAX_FAILURES)?;
        Some(format!(
            "{last}. After {count} failures in a row it is suspended, until its file or its \
             settings change"
        ))
    }

    /// Why the latest call failed, if it did.
    pub fn last_failure(&self) -> Option<String> {
        lock(&self.0).as_ref().map(|failures| failures.last.to_string())
    }

    pub fn reset(&self) {
        *lock(&self.0) = None;
    }

    pub fn record_failure(&self, error: &CallError) {
        let mut failures = lock(&self.0);
        let count = failures.as_ref().map_or(0, |it| it.count) + 1;
        *failures = Some(Failures { count, last: error.clone() });
    }
}
