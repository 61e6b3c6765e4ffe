//! What Rouse needs of the operating system: its folders, its socket, lines of text and child
//! processes.

pub mod env;
pub mod home;
pub mod jsonrpc;
pub mod lines;
pub mod links;
pub mod process;
pub mod repair;
pub mod sandbox;
pub mod socket;
pub mod user_file;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Runs blocking `work` without holding up the runtime.
pub async fn unblock<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
        Ok(done) => done,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and drops this task next.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// Locks `mutex`, even if it is poisoned. Use it only for data that a panic can't leave half changed.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Bytes from the system's secure random source.
pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    bytes
}
