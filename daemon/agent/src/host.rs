//! What actors need from the process that runs them.

use std::pin::Pin;
use std::sync::Arc;

use rouse_api::Failure;
use rouse_api::method::ToolResult;
use rouse_core::effect::Start;
use rouse_core::report::Report;
use rouse_core::{Limits, ThreadNo};
use rouse_os::env::Environment;
use rouse_wasm::ProviderSpec;
use serde_json::Value;

pub type BoxFuture<T> = Pin<Box<dyn Future<Output = T> + Send>>;

/// The daemon, as its actors see it. The futures own the host, since an actor keeps them while it
/// does other work.
pub trait Host: Send + Sync + 'static {
    /// The limits in force now. Actors ask each time, so that a config reload applies to them.
    fn limits(&self) -> Limits;

    /// Sets up the thread's files and finds its provider. The future may be dropped at any point,
    /// and the next call then repeats the work.
    fn prepare(self: Arc<Self>, start: Arc<Start>) -> BoxFuture<Result<Prepared, Failure>>;

    /// What a new session is told before the prompt, if the thread has a past.
    fn handover(self: Arc<Self>, start: Arc<Start>) -> BoxFuture<Option<String>>;

    /// Resolves once the reports are on disk.
    fn report(self: Arc<Self>, thread: ThreadNo, reports: Vec<Report>) -> BoxFuture<()>;

    /// Calls one of Rouse's tools for the thread's provider plugin.
    fn call_tool(
        self: Arc<Self>,
        thread: ThreadNo,
        name: String,
        arguments: Value,
    ) -> BoxFuture<ToolResult>;
}

/// What a turn needs before its prompt is sent.
pub struct Prepared {
    /// An error here does not fail the turn if a live agent that can't be restarted will take it.
    pub spec: Result<ProviderSpec, Failure>,
    pub environment: Environment,
    /// Whether the run takes checkpoints.
    pub checkpoints: bool,
    /// A line for the transcript, such as why the first checkpoint failed.
    pub notice: Option<String>,
    pub attachments: Vec<AttachedFile>,
}

/// An attachment that has been written where the agent can read it.
pub struct AttachedFile {
    pub path: String,
    pub media_type: String,
    pub content: Vec<u8>,
}
