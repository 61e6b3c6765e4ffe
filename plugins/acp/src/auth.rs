//! Answers an agent's demand for `authenticate`, with the methods that need no person.

use rouse_sdk::provider::jsonrpc::Error;
use rouse_sdk::provider::{Context, FailureClass, Lenient};
use serde_json::{Value, json};

use crate::failure::{self, AUTH_REQUIRED};
use crate::known::Agent;
use crate::{Acp, RequestTag};

const MAX_METHODS: usize = 8;

impl Acp {
    /// The ids of the methods to try, last first.
    pub(crate) fn auth_methods(&self, initialized: &Value) -> Vec<String> {
        // Gemini's methods rewrite the user's settings, and opencode's only names a command.
        if self.settings.auth_method.is_some() || self.agent != Agent::Other {
            return self.settings.auth_method.iter().cloned().collect();
        }
        let offered = initialized["authMethods"].list().iter();
        let mut methods: Vec<_> = offered.filter(|method| method["type"] != "terminal").collect();
        // A key goes first, since the others may open a browser.
        let is_key = |it: &Value| it["type"] == "env_var" || it["id"].text().contains("key");
        methods.sort_by_key(|method| !is_key(method));
        let ids = methods.into_iter().filter_map(|method| method["id"].as_str().map(String::from));
        let mut ids: Vec<_> = ids.take(MAX_METHODS).collect();
        ids.reverse();
        ids
    }

    /// Returns whether `error` asks for a login, and one is being tried.
    pub(crate) fn try_login(&mut self, error: &Error, cx: &mut Context) -> bool {
        let wants_login = error.code == AUTH_REQUIRED
            && failure::of(error, self.agent, 0).class == FailureClass::NotLoggedIn;
        let Some(method) = self.untried_logins.pop_if(|_| wants_login) else { return false };
        self.peer.request(
            cx,
            RequestTag::Authenticate,
            "authenticate",
            json!({"methodId": method}),
        );
        true
    }

    /// Repeats the refused request even if the login failed. Its error then leads to the next
    /// method, or is the one that the user sees.
    pub(crate) fn on_login_tried(&mut self, cx: &mut Context) {
        if self.turn.is_some() { self.send_prompt(cx) } else { self.open_session(cx) }
    }
}
