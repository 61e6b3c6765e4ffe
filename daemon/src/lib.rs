//! The Rouse daemon and its command line. `docs/code-map.md` is the way in.

pub mod agent;
pub mod cli;
pub mod config;
pub mod daemon;
pub mod engine;
pub mod home;
pub mod lines;
mod mcp;
pub mod plugin;
pub mod process;
pub mod rpc;
pub mod socket;
pub mod store;
pub mod tools;
mod user_file;
pub mod workspace;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Runs blocking `work` without holding up the runtime.
async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
        Ok(done) => done,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and drops this task next.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// No lock here guards anything that a panic could leave half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    bytes
}
