//! Control of the agent's process, for agents that are plain commands.

use serde_json::{Value, json};

use super::extension::{OUTLIVE_PROCESS, RAW_OUTPUT, SIGNAL, TOOLS};
use super::{Context, Event};

/// A way to stop the agent's process.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Signal {
    /// SIGINT to its process group, as Ctrl-C sends.
    Interrupt,
    /// SIGTERM to its process group.
    Terminate,
    /// Ends it and all that it started, whatever they do about signals.
    Kill,
}

impl Context {
    /// Signals the agent's process, if there is one.
    pub fn signal(&mut self, signal: Signal) {
        self.send_extension(SIGNAL, &json!(signal));
    }

    /// Keeps this instance, and its timers, when a process exits. A turn that is left open with no
    /// process and no timer still fails as `crashed`.
    pub fn outlive_process(&mut self) {
        self.emit(Event::Other((OUTLIVE_PROCESS.into(), true.to_string())));
    }

    /// While on, the agent's standard output goes to [`Provider::output`](super::Provider::output)
    /// as it arrives, and not by the line.
    pub fn raw_output(&mut self, on: bool) {
        self.emit(Event::Other((RAW_OUTPUT.into(), on.to_string())));
    }

    /// Asks for Rouse's tools, for an agent that has no MCP client.
    /// [`Provider::tools`](super::Provider::tools) gets them, and [`Context::call_tool`] calls one.
    pub fn list_tools(&mut self) {
        self.send_extension(TOOLS, &Value::Null);
    }
}
