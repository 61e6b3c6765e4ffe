//! The checks that are running, so that each can be cancelled.

use std::collections::HashMap;
use std::sync::Mutex;

use rouse_core::effect::Operation;
use rouse_os::lock;
use tokio::sync::watch;

/// Dropping a check's sender cancels it.
#[derive(Default)]
pub struct Checks(Mutex<HashMap<Operation, watch::Sender<()>>>);

pub struct Cancelled(watch::Receiver<()>);

impl Checks {
    pub fn register(&self, operation: Operation) -> Cancelled {
        let (sender, receiver) = watch::channel(());
        lock(&self.0).insert(operation, sender);
        Cancelled(receiver)
    }

    pub fn cancel(&self, operation: Operation) {
        lock(&self.0).remove(&operation);
    }

    pub fn cancel_all(&self) {
        lock(&self.0).clear();
    }
}

impl Cancelled {
    pub async fn wait(&self) {
        let _ = self.0.clone().changed().await;
    }
}
