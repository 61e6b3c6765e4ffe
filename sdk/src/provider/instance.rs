//! Turns the plugin interface's three functions into calls on a [`Provider`].

use super::extension::{HTTP, MODELS, PORT, PROJECT_FILES, RAW_OUTPUT, TOOLS};
use super::http::Addressed;
use super::{Action, Context, Description, Failure, Input, Provider, Session};
use crate::host::install_panic_hook;
use crate::settings::parse_settings;

/// Holds a provider from its `open` on. The export macro and the test kit share it.
pub struct Instance<P>(Option<P>);

impl<P> Default for Instance<P> {
    fn default() -> Self {
        Self(None)
    }
}

impl<P: Provider> Instance<P> {
    /// Returns the agents to look for.
    pub fn describe() -> Description {
        install_panic_hook();
        P::describe()
    }

    /// Validates settings, given as a JSON object.
    pub fn check(settings: &str) -> Result<(), String> {
        install_panic_hook();
        Self::settings(settings).map(drop)
    }

    /// Returns the actions for an input. Inputs after a failed `open` are ignored.
    pub fn handle(&mut self, input: Input) -> Vec<Action> {
        let mut context = Context::default();
        let cx = &mut context;
        match (input, &mut self.0) {
            (Input::Open(session), slot) => match Self::open(session, cx) {
                Ok(provider) => *slot = Some(provider),
                Err(failure) => cx.fail(failure),
            },
            (_, None) => {}
            (Input::StartTurn(turn), Some(provider)) => provider.start_turn(turn, cx),
            (Input::Steer(steer), Some(provider)) => provider.steer(steer, cx),
            (Input::Interrupt, Some(provider)) => provider.interrupt(cx),
            (Input::Answer(answer), Some(provider)) => provider.answer(answer, cx),
            (Input::Line(line), Some(provider)) => provider.line(&line, cx),
            (Input::OverlongLine(start), Some(provider)) => provider.overlong_line(&start, cx),
            (Input::Exited(exit), Some(provider)) => provider.exited(exit, cx),
            (Input::Timer(id), Some(provider)) => provider.timer(id, cx),
            (Input::ToolResult(result), Some(provider)) => provider.tool_result(result, cx),
            (Input::Other((name, value)), Some(provider)) => match name.as_str() {
                RAW_OUTPUT => provider.output(&value, cx),
                PORT => provider.port(value.parse().unwrap_or_default(), cx),
                TOOLS => provider.tools(serde_json::from_str(&value).unwrap_or_default(), cx),
                HTTP => match serde_json::from_str(&value) {
                    Ok(Addressed { id, reply }) => provider.http(id, reply, cx),
                    // It is a kind of reply that is newer than this SDK.
                    Err(_) => provider.extension_input(&name, &value, cx),
                },
                MODELS => provider.list_models(cx),
                PROJECT_FILES => {
                    provider.project_files(serde_json::from_str(&value).unwrap_or_default(), cx)
                }
                _ => provider.extension_input(&name, &value, cx),
            },
        }
        context.into_actions()
    }

    fn open(session: Session, cx: &mut Context) -> Result<P, Failure> {
        install_panic_hook();
        let settings = Self::settings(&session.settings).map_err(|cause| {
            Failure::other(format!("Fix [providers.{}.settings]: {cause}", session.provider))
        })?;
        P::open(session, settings, cx)
    }

    fn settings(json: &str) -> Result<P::Settings, String> {
        let settings = parse_settings(json).map_err(|error| error.to_string())?;
        P::check(&settings)?;
        Ok(settings)
    }
}
