//! Keeps the agent in the mode that Rouse chose. In another, it might stop asking.

use rouse_sdk::provider::jsonrpc::Error;
use rouse_sdk::provider::{Context, Failure, Outcome};
use serde_json::{Value, json};

use crate::choice::Choice;
use crate::known::Agent;
use crate::{Acp, RequestTag, failure};

/// The most times that the mode is restored between two prompts.
const MAX_RESTORES: u32 = 16;

#[derive(Default)]
pub struct ModeGuard {
    /// The id of the agent's mode that Rouse chose, or found it in.
    pub wanted: Option<String>,
    /// The id of the one that the agent has moved to.
    strayed_to: Option<String>,
    /// A person accepted a request for the session, which Gemini does for edits by a mode.
    pub accepted_for_session: bool,
    restores: u32,
}

impl Acp {
    pub(crate) fn on_mode_changed(&mut self, id: &str, cx: &mut Context) {
        let guard = &mut self.mode;
        let is_granted =
            guard.accepted_for_session && (self.agent, id) == (Agent::Gemini, "autoEdit");
        let has_strayed = !is_granted && guard.wanted.as_ref().is_some_and(|wanted| wanted != id);
        guard.strayed_to = has_strayed.then(|| id.into());
        // Planning does no harm, so it may last until the next prompt.
        if id != "plan" {
            self.restore_mode(cx);
        }
    }

    pub(crate) fn restore_mode_for_prompt(&mut self, cx: &mut Context) {
        self.mode.restores = 0;
        self.restore_mode(cx);
    }

    fn restore_mode(&mut self, cx: &mut Context) {
        let Some((strayed_to, wanted)) = self.mode.strayed_to.take().zip(self.mode.wanted.clone())
        else {
            return;
        };
        if self.mode.restores == MAX_RESTORES {
            return self.fail_for_mode(strayed_to, "it keeps changing", cx);
        }
        self.mode.restores += 1;
        cx.notice(format!(
            "The agent moved to its mode `{strayed_to}`, and is put back in `{wanted}`."
        ));
        let (method, params) = self.mode_request(&wanted);
        self.peer.request(cx, RequestTag::RestoreMode(strayed_to), method, params);
    }

    /// A resumed session need not list its modes again, and the older form is then assumed.
    pub(crate) fn mode_request(&self, id: &str) -> (&'static str, Value) {
        match Choice::of(&self.handshake.offers, "mode") {
            Some(choice) => choice.pick(&self.session_id, id),
            None => ("session/set_mode", json!({"sessionId": self.session_id, "modeId": id})),
        }
    }

    pub(crate) fn on_restore_refused(&mut self, mode: String, error: &Error, cx: &mut Context) {
        self.fail_for_mode(mode, &failure::cause(error), cx);
    }

    fn fail_for_mode(&mut self, mode: String, cause: &str, cx: &mut Context) {
        let failure = Failure::other(format!(
            "The agent moved to its mode `{mode}`, in which it may act unasked, and can't be put \
             back: {cause}. Go on in a new thread, or name that mode in the provider's \
             `settings.modes`."
        ));
        self.mode.strayed_to = Some(mode);
        self.cancel_turn(Outcome::Failed(failure), cx);
    }
}
