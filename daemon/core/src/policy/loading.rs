//! Keeps the writer from calling a policy that is still being compiled.

use crate::model::Thread;
use crate::{CoreConfig, Step, ThreadNo};

impl Thread {
    /// Whether the policy `name` decides anything for this thread.
    pub fn uses_policy(&self, name: &str, config: &CoreConfig) -> bool {
        let own = &self.policies;
        [
            own.ordering.as_ref().unwrap_or(&config.ordering),
            own.delivery.as_ref().unwrap_or(&config.delivery),
            own.approval.as_ref().unwrap_or(&config.approval),
            own.recovery.as_ref().unwrap_or(&config.recovery_policy),
            &config.scheduling,
        ]
        .into_iter()
        .flat_map(|names| super::chain(names))
        .any(|used| used == name)
    }
}

impl Step<'_> {
    /// Whether one of the thread's policies is loading, so that its runs and wakes must wait.
    pub(crate) fn awaits_policy(&mut self, no: ThreadNo) -> bool {
        self.loaded(no);
        let (thread, config) = (&self.core.threads[&no].thread, &self.core.config);
        self.env.policies.loading().iter().any(|name| thread.uses_policy(name, config))
    }
}
