//! One thread's instance of a provider plugin.

use crate::sandbox::bindings::provider::{self, Action, Input, Steer, ToolResult, Turn};
use crate::sandbox::{CallError, Instance, impl_exports};

const FUEL: u64 = 2_000_000_000;
const FUEL_PER_BYTE: u64 = 500;

/// One input may give this many actions, and one more for each [`BYTES_PER_ACTION`] of its text.
const MAX_ACTIONS: usize = 10_000;
const BYTES_PER_ACTION: usize = 32;

impl_exports!(provider);

/// One thread's instance of a provider plugin.
pub struct ProviderInstance {
    instance: Instance,
    exports: provider::Guest,
}

impl ProviderInstance {
    pub(super) fn new(mut instance: Instance) -> Result<Self, CallError> {
        Ok(Self { exports: instance.exports()?, instance })
    }

    /// Returns the actions that the plugin asks for in response to `input`.
    ///
    /// After an error, or if this future is dropped before it is done, every later call fails.
    pub async fn handle(&mut self, input: Input) -> Result<Vec<Action>, CallError> {
        let bytes = text_bytes(&input);
        self.instance.refuel(FUEL + FUEL_PER_BYTE * bytes as u64);
        let result = self.exports.call_handle(self.instance.begin_call()?, &input).await;
        let actions = self.instance.end_call(result)?;
        let limit = MAX_ACTIONS + bytes / BYTES_PER_ACTION;
        if actions.len() > limit {
            self.instance.poison();
            return Err(CallError::TooManyActions { count: actions.len(), limit });
        }
        Ok(actions)
    }
}

/// Counts only the inputs that can be large.
fn text_bytes(input: &Input) -> usize {
    match input {
        Input::Line(text)
        | Input::OverlongLine(text)
        | Input::StartTurn(Turn { text, .. })
        | Input::Steer(Steer { text, .. })
        | Input::ToolResult(ToolResult { json: text, .. }) => text.len(),
        _ => 0,
    }
}
