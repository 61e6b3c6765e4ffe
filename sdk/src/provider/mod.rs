//! Connect an agent to Rouse.
//!
//! A provider translates, and Rouse does the I/O: it owns the agent's process, its pipes and the
//! timers. It calls a [`Provider`] with what happened, and the provider answers by putting actions
//! in a [`Context`]. Nothing blocks, so a provider is a state machine that [`testing`] runs natively.
//!
//! ```
//! use rouse_sdk::provider::testing::Host;
//! use rouse_sdk::provider::{Capabilities, Context, Failure, Outcome, Provider, Session, Turn};
//!
//! struct Shout;
//!
//! impl Provider for Shout {
//!     type Settings = ();
//!
//!     fn open(_: Session, _: (), cx: &mut Context) -> Result<Self, Failure> {
//!         cx.ready(Capabilities::default());
//!         Ok(Shout)
//!     }
//!
//!     fn start_turn(&mut self, turn: Turn, cx: &mut Context) {
//!         cx.text("answer", turn.text.to_uppercase());
//!         cx.end_turn(Outcome::Completed);
//!     }
//!
//!     // Its turns end at once, so there is never one to interrupt.
//!     fn interrupt(&mut self, _: &mut Context) {}
//! }
//!
//! rouse_sdk::export_provider!(Shout);
//!
//! let mut host = Host::<Shout>::open(Session::example());
//! host.start_turn("hello");
//! assert_eq!(host.text(), "HELLO");
//! ```

mod context;
mod diff;
pub mod extension;
mod failure;
mod form;
pub mod http;
mod ids;
mod instance;
pub mod jsonrpc;
mod lenient;
mod mcp;
mod models;
mod process;
mod prompt;
mod records;
mod sandbox;
mod spend;
pub mod testing;

#[doc(hidden)]
#[allow(unsafe_code, missing_docs, clippy::all, clippy::undocumented_unsafe_blocks)]
pub mod bindings {
    wit_bindgen::generate!({
        world: "provider-plugin",
        path: "wit",
        additional_derives: [PartialEq, Eq],
        pub_export_macro: true,
        export_macro_name: "export_provider_world",
        default_bindings_module: "rouse_sdk::provider::bindings",
    });
}

pub use bindings::exports::rouse::plugin::provider::{
    Action, Answer, Capabilities, Decision, Delta, Description, Event, Exit, Failure, FailureClass,
    Input, KnownAgent, Launch, McpServer, Mode, Options, Outcome, Progress, Question, Request,
    RequestKind, Session, Steer, Step, Timer, Tool, ToolCall, ToolResult, Turn, Usage,
};
pub use context::Context;
pub use diff::unified_diff;
pub use failure::retry_delay_ms;
pub use form::Form;
pub use ids::Uuids;
#[doc(hidden)]
pub use instance::Instance;
pub use lenient::Lenient;
pub use models::Model;
pub use process::Signal;
pub use prompt::Attachment;
pub use records::SESSION_VARIABLES;
pub use sandbox::AgentFolder;

use serde::de::DeserializeOwned;

/// One thread's conversation with one agent. It lives from [`open`](Self::open) until the agent ends.
///
/// Rouse enforces the time limits on the handshake, on silence and on an interrupt, so a provider
/// needs no timers for those.
#[allow(unused_variables)]
pub trait Provider: Sized {
    /// The config's `[providers.NAME.settings]`, or `()` for none. A table that does not parse, or
    /// has an unknown key, is refused on load.
    type Settings: DeserializeOwned;

    /// The agents to look for on the PATH. By default there are none, and the config must give a
    /// `command`.
    fn describe() -> Description {
        Description { agents: Vec::new(), needs_command: true, labels: Vec::new() }
    }

    /// Refuses settings that parse but make no sense. The error is shown to the user.
    fn check(settings: &Self::Settings) -> Result<(), String> {
        Ok(())
    }

    /// Starts the agent. Call [`Context::ready`], now or later, once it can take a prompt.
    fn open(session: Session, settings: Self::Settings, cx: &mut Context) -> Result<Self, Failure>;

    /// Sends a prompt. Call [`Context::end_turn`], now or later, when the agent has finished.
    fn start_turn(&mut self, turn: Turn, cx: &mut Context);

    /// Ends the live turn and its commands. The agent is killed if the turn does not end in time.
    fn interrupt(&mut self, cx: &mut Context);

    /// Adds text to the live turn. It is called only if [`Capabilities`] has `steer`.
    fn steer(&mut self, steer: Steer, cx: &mut Context) {
        cx.emit(Event::SteerMissed(steer.id));
    }

    /// Passes on the answer to a [`Context::ask`]. Each gets one: `Cancel` if its turn ended first.
    fn answer(&mut self, answer: Answer, cx: &mut Context) {}

    /// Reads a line of the agent's standard output, without its line feed. It may be anything.
    fn line(&mut self, line: &str, cx: &mut Context) {}

    /// Receives the start of a line that was skipped for being over 16 MiB.
    fn overlong_line(&mut self, start: &str, cx: &mut Context) {}

    /// Called when the agent's process ends. Unless this ends the turn or launches again, a live
    /// turn fails as `crashed`, with the end of the standard error.
    fn exited(&mut self, exit: Exit, cx: &mut Context) {}

    /// Called when a [`Context::set_timer`] is due.
    fn timer(&mut self, id: u64, cx: &mut Context) {}

    /// Receives the result of a [`Context::call_tool`].
    fn tool_result(&mut self, result: ToolResult, cx: &mut Context) {}

    /// Reads more of the agent's standard output, while [`Context::raw_output`] is on.
    fn output(&mut self, text: &str, cx: &mut Context) {}

    /// Receives the port that [`Context::reserve_port`] asked for.
    fn port(&mut self, port: u16, cx: &mut Context) {}

    /// Receives a reply to the [`Context::http`] that had this `id`.
    fn http(&mut self, id: u64, reply: http::Reply, cx: &mut Context) {}

    /// Receives what [`Context::list_tools`] asked for. Each has a `name`, a `description` and an
    /// `inputSchema`.
    fn tools(&mut self, tools: Vec<serde_json::Value>, cx: &mut Context) {}

    /// Receives the paths that [`Context::find_project_files`] found.
    fn project_files(&mut self, paths: Vec<String>, cx: &mut Context) {}

    /// Answers with [`Context::models`], now or later. It is called after `ready`, and only if
    /// [`Capabilities`] has the feature [`extension::MODELS`].
    fn list_models(&mut self, cx: &mut Context) {}

    /// Receives an [`Input::Other`]: the name of an [`extension`], and its value. Ignore the names
    /// that you don't know.
    fn extension_input(&mut self, name: &str, value: &str, cx: &mut Context) {}
}

/// Makes a [`Provider`] the plugin that this crate builds. It acts on `wasm32` only, so the crate's
/// tests run natively. The [module's page](crate::provider) has an example.
#[macro_export]
macro_rules! export_provider {
    ($provider:ty) => {
        // Keeps a native build from calling the whole provider dead code.
        const _: fn() -> $crate::provider::Description =
            <$provider as $crate::provider::Provider>::describe;

        #[cfg(target_arch = "wasm32")]
        const _: () = {
            use ::std::{cell::RefCell, result::Result, string::String, vec::Vec};
            use $crate::provider::{self as sdk, Instance, bindings};

            ::std::thread_local! {
                static INSTANCE: RefCell<Instance<$provider>> = RefCell::default();
            }

            struct RouseExports;

            impl bindings::exports::rouse::plugin::provider::Guest for RouseExports {
                fn describe() -> sdk::Description {
                    Instance::<$provider>::describe()
                }

                fn check(settings: String) -> Result<(), String> {
                    Instance::<$provider>::check(&settings)
                }

                fn handle(input: sdk::Input) -> Vec<sdk::Action> {
                    INSTANCE.with_borrow_mut(|instance| instance.handle(input))
                }
            }

    bindings::export_provider_world!(RouseExports with_types_in bindings);
        };
    };
}
