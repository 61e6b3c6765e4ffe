//! A lock for each key, kept only while someone holds it or waits for it.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Weak};

use tokio::sync::{Mutex, OwnedMutexGuard};

#[derive(Default)]
pub struct Locks<K>(std::sync::Mutex<HashMap<K, Weak<Mutex<()>>>>);

impl<K: Eq + Hash> Locks<K> {
    pub async fn lock(&self, key: impl Into<K>) -> OwnedMutexGuard<()> {
        self.lock_of(key.into()).lock_owned().await
    }

    fn lock_of(&self, key: K) -> Arc<Mutex<()>> {
        let mut locks = rouse_os::lock(&self.0);
        locks.retain(|_, lock| lock.strong_count() > 0);
        locks.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let lock = Arc::default();
            locks.insert(key, Arc::downgrade(&lock));
            lock
        })
    }
}
