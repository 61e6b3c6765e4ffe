//! Features that the host offers beyond the cases of WIT 1.0.0.
//!
//! An extension has a name, and travels in the `Other` case of an action, an event or an input.
//! [`Session::has_feature`] says whether this host has one. The host answers an action that it
//! does not know with the input [`UNSUPPORTED_ACTION`].
//!
//! ```
//! use rouse_sdk::provider::extension::UNSUPPORTED_ACTION;
//! use rouse_sdk::provider::{testing::Host, *};
//!
//! struct Bell;
//!
//! impl Provider for Bell {
//!     type Settings = ();
//!
//!     fn start_turn(&mut self, _: Turn, cx: &mut Context) {
//!         cx.send_extension("ring", &serde_json::json!({"times": 2}));
//!     }
//!
//!     fn extension_input(&mut self, name: &str, value: &str, cx: &mut Context) {
//!         if name == UNSUPPORTED_ACTION {
//!             cx.fail(Failure::other(format!("Upgrade Rouse to use `{value}`.")));
//!         }
//!     }
//!     // …
//! #   fn open(_: Session, _: (), _: &mut Context) -> Result<Self, Failure> { Ok(Bell) }
//! #   fn interrupt(&mut self, _: &mut Context) {}
//! }
//!
//! let mut host = Host::<Bell>::open(Session::example());
//! host.start_turn("hello");
//! assert_eq!(host.failure().message, "Upgrade Rouse to use `ring`.");
//! ```

use super::Session;

/// The feature behind [`Context::keep_warm`](super::Context::keep_warm). It is an event.
pub const KEEP_WARM: &str = "keep-warm";

/// The feature behind [`Context::replace_tool_output`](super::Context::replace_tool_output). It is
/// an event.
pub const TOOL_OUTPUT: &str = "tool-output";

/// The feature behind [`Context::limit_window`](super::Context::limit_window). It is an event.
pub const LIMIT_WINDOW: &str = "limit-window";

/// The feature behind [`Context::offer_terminal`](super::Context::offer_terminal). It is an event.
pub const TERMINAL: &str = "terminal";

/// The feature behind [`Context::save_fork_point`](super::Context::save_fork_point). It is an event.
pub const FORK_POINT: &str = "fork-point";

/// The feature behind [`Context::find_project_files`](super::Context::find_project_files).
pub const PROJECT_FILES: &str = "project-files";

/// The feature behind [`Context::signal`](super::Context::signal).
pub const SIGNAL: &str = "signal";

/// The feature behind [`Context::reserve_port`](super::Context::reserve_port).
pub const PORT: &str = "port";

/// The feature behind [`Context::http`](super::Context::http).
pub const HTTP: &str = "http";

/// The feature behind [`Context::list_tools`](super::Context::list_tools).
pub const TOOLS: &str = "tools";

/// The feature behind [`Context::raw_output`](super::Context::raw_output). It is an event.
pub const RAW_OUTPUT: &str = "raw-output";

/// The feature behind [`Context::outlive_process`](super::Context::outlive_process). It is an event.
pub const OUTLIVE_PROCESS: &str = "outlive-process";

/// The feature behind [`Context::agent_folders`](super::Context::agent_folders). It is an event,
/// and only the session of a sandboxed agent has it.
pub const AGENT_FOLDERS: &str = "agent-folders";

/// The input that follows each overlong line. Its value is how that line ended, as plain text.
pub const OVERLONG_LINE_END: &str = "overlong-line-end";

/// A provider's feature: it sets [`Turn::effort`](super::Turn::effort). Without it, a turn that
/// wants an effort gets a notice.
pub const EFFORT: &str = "effort";

/// A provider's feature: it runs a [`Turn::command`](super::Turn::command). Without it, such a
/// turn fails.
pub const COMMANDS: &str = "commands";

/// A provider's feature: it answers [`Provider::list_models`](super::Provider::list_models).
pub const MODELS: &str = "models";

/// The input that answers an action which the host does not know. Its value is that action's
/// name, as plain text.
pub const UNSUPPORTED_ACTION: &str = "unsupported-action";

/// The key of each label that names a feature.
pub(super) const FEATURE_LABEL: &str = "feature";

/// The value of the first label with that key.
pub(super) fn label<'a>(labels: &'a [(String, String)], key: &str) -> Option<&'a str> {
    labels.iter().find(|(known, _)| known == key).map(|(_, value)| value.as_str())
}

impl Session {
    /// The names of the extensions that this host has. An older host names none.
    pub fn features(&self) -> impl Iterator<Item = &str> {
        self.labels.iter().filter(|(key, _)| key == FEATURE_LABEL).map(|(_, name)| name.as_str())
    }

    /// Whether this host has the extension `name`.
    pub fn has_feature(&self, name: &str) -> bool {
        self.features().any(|feature| feature == name)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::provider::testing::Host;
    use crate::provider::{Action, Context, Failure, Provider, Turn};

    /// Sends each prompt as the name of an action, and prints each extension input.
    struct Probe;

    impl Provider for Probe {
        type Settings = ();

        fn open(_: Session, (): (), _: &mut Context) -> Result<Self, Failure> {
            Ok(Self)
        }

        fn start_turn(&mut self, turn: Turn, cx: &mut Context) {
            cx.send_extension(turn.text, &json!({"times": 2}));
        }

        fn interrupt(&mut self, _: &mut Context) {}

        fn extension_input(&mut self, name: &str, value: &str, cx: &mut Context) {
            cx.text("answer", format!("{name}: {value}"));
            if value == "retry" {
                cx.send_extension(value, &json!(null));
            }
        }
    }

    #[test]
    fn only_feature_labels_name_features() {
        let mut session = Session::example().with_feature("ring");
        session.labels.push(("colour".into(), "red".into()));
        assert_eq!(session.features().collect::<Vec<_>>(), [KEEP_WARM, "ring"]);
        assert_eq!(["ring", "red"].map(|name| session.has_feature(name)), [true, false]);
    }

    #[test]
    fn an_action_is_refused_unless_the_host_has_it() {
        let mut host = Host::<Probe>::open(Session::example().with_feature("ring"));
        let sent = Action::Other(("ring".into(), r#"{"times":2}"#.into()));
        assert_eq!(host.start_turn("ring"), [sent]);
        host.extension_input("rang", 2);
        assert_eq!(host.text(), "rang: 2");

        host.start_turn("knock");
        assert_eq!(host.text(), "unsupported-action: knock");
    }

    #[test]
    #[should_panic = "keeps sending unsupported actions"]
    fn a_provider_that_retries_without_end_fails_its_test() {
        Host::<Probe>::open(Session::example()).start_turn("retry");
    }
}
