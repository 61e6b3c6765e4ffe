//! What the host offers to provider plugins beyond the types of WIT 1.0.0.
//!
//! To add an extension, add an entry to [`EXTENSIONS`], and a field to [`ExtensionState`] for what
//! it records. The host then lists it in `session.labels` as `("feature", NAME)`, and passes it the
//! value of each `other((NAME, value))` action or event.

use rouse_core::model::head;
use rouse_wasm::wit;

struct Extension {
    name: &'static str,
    /// Takes the plugin's value, which should be JSON but may be anything.
    handle: fn(&mut ExtensionState, &str),
}

const EXTENSIONS: &[Extension] =
    &[Extension { name: "keep-warm", handle: |state, value| state.keep_warm = value == "true" }];

/// What a session's plugin has asked for through extensions.
#[derive(Default)]
pub struct ExtensionState {
    /// The agent has left a command running, which would end with it, so it must not be evicted.
    pub keep_warm: bool,
}

/// The most unknown actions that are answered in one turn or handshake. Later ones are dropped,
/// so a plugin that replies to each answer with another can't loop.
const MAX_UNSUPPORTED: u32 = 64;
/// The most of an unknown action's name that is logged and sent back.
const MAX_NAME_BYTES: usize = 256;

/// The labels that tell a plugin which extensions this host has.
pub fn labels() -> Vec<(String, String)> {
    EXTENSIONS.iter().map(|extension| ("feature".into(), extension.name.into())).collect()
}

/// Routes one session's `other` actions and events by name.
#[derive(Default)]
pub struct Dispatcher {
    pub state: ExtensionState,
    /// How many unknown actions have been answered since the last prompt.
    unsupported: u32,
}

impl Dispatcher {
    pub fn start_turn(&mut self) {
        self.unsupported = 0;
    }

    /// Returns the input that answers the action, if any does.
    pub fn action(&mut self, name: &str, value: &str) -> Option<wit::Input> {
        if self.dispatch(name, value) || self.unsupported == MAX_UNSUPPORTED {
            return None;
        }
        self.unsupported += 1;
        let name = head(name, MAX_NAME_BYTES);
        tracing::debug!(action = ?name, "the plugin asked for an unsupported action");
        Some(wit::Input::Other(("unsupported-action".into(), name.into())))
    }

    /// An event expects no answer, so an unknown one is ignored.
    pub fn event(&mut self, name: &str, value: &str) {
        self.dispatch(name, value);
    }

    /// Returns whether an extension has that name.
    fn dispatch(&mut self, name: &str, value: &str) -> bool {
        let extension = EXTENSIONS.iter().find(|extension| extension.name == name);
        extension.inspect(|extension| (extension.handle)(&mut self.state, value)).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keep_warm_is_set_by_an_action_or_an_event_and_is_not_answered() {
        let mut dispatcher = Dispatcher::default();
        assert!(dispatcher.action("keep-warm", "true").is_none());
        assert!(dispatcher.state.keep_warm);
        dispatcher.event("keep-warm", "false");
        assert!(!dispatcher.state.keep_warm);
    }

    #[test]
    fn a_long_unknown_name_is_cut_between_characters() {
        let answer = Dispatcher::default().action(&"漢".repeat(1000), "");
        let Some(wit::Input::Other(answer)) = answer else { panic!("{answer:?}") };
        assert_eq!(answer, ("unsupported-action".into(), "漢".repeat(85)));
    }
}
