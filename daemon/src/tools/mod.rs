//! The tools that agents have. Each acts on the caller's thread and its descendants alone.
//!
//! Their descriptions and argument types are in [`rouse_api::tools`].

mod approval;
mod call;
mod queue;
mod review;
mod tasks;
mod threads;

use std::sync::Arc;

use rouse_agent::{Cancelled, unauthorized};
use rouse_api::method::ToolResult;
use rouse_api::tools::{failure, refused};
use rouse_core::ThreadNo;
use rouse_core::model::head;
use serde_json::{Value, json};
use tracing::{debug, instrument};

use self::call::{Error, ToolCall};
use crate::daemon::Daemon;

/// Calls a tool for the agent of the thread `caller`. `cancelled` resolves if the agent no longer
/// waits for the result. Calls with the same `id` have their effect once.
#[instrument(name = "tool", level = "debug", skip_all, fields(%caller, name = head(name, 100)))]
pub async fn call(
    daemon: &Arc<Daemon>,
    caller: ThreadNo,
    name: &str,
    arguments: Value,
    id: Option<String>,
    cancelled: impl Future<Output = Cancelled>,
) -> ToolResult {
    let result = async {
        let caller = daemon.read(|reader| reader.tables.thread(caller).ok_or_else(unauthorized))?;
        let arguments = if arguments.is_null() { json!({}) } else { arguments };
        let call = ToolCall { daemon, caller, arguments, id };
        match name {
            "delegate_task" => call.delegate_task(cancelled).await,
            "task_status" => call.task_status().await,
            "task_cancel" => call.task_cancel().await,
            "task_merge" => call.task_merge(cancelled).await,
            "queue" => call.queue().await,
            "capabilities" => call.capabilities().await,
            "thread_read" => call.thread_read().await,
            "thread_send" => call.thread_send().await,
            "job_review" => call.job_review().await,
            _ => Err(Error::Arguments(format!("there is no tool {:?}", head(name, 100)))),
        }
    };
    let result = match result.await {
        Ok(content) => ToolResult { is_error: false, content },
        Err(Error::Refused(refusal)) => refused(refusal),
        Err(Error::Arguments(cause)) => failure(
            "invalid_arguments",
            format!("Bad call: {cause:.1000}. See the tool's description."),
        ),
    };
    let (code, reason) = (result.content["code"].as_str(), result.content["reason"].as_str());
    debug!(failed = result.is_error, code, reason, "returned");
    result
}
