//! Launches Claude Code and opens a session that can take a prompt.

use rouse_sdk::provider::extension::{COMMANDS, EFFORT, MODELS};
use rouse_sdk::provider::{
    Capabilities, Context, Event, Exit, Failure, FailureClass, Lenient, Mode, Options, Session,
    Uuids,
};
use serde_json::{Value, json};

use crate::control::{Control, RequestTag};
use crate::launch;
use crate::outcome::{errors, failure_with_hint};
use crate::prompt::{Catalog, MEDIA_TYPES};

pub struct Handshake {
    pub catalog: Catalog,
    session: Session,
    /// Claude Code's id for the session, once there is one.
    id: Option<String>,
    /// The session has had a turn. Claude Code stores none before that, so none can be lost.
    used: bool,
    /// The session to copy, and the last of its entries to keep. Claude Code stores the copy only
    /// with its first turn.
    fork: Option<(String, String)>,
    /// The UUID of the conversation's latest entry.
    last_entry: Option<String>,
    /// A resumed session keeps its last model, unless it is told to go back to the default.
    had_model: bool,
    version: Option<String>,
    state: State,
}

#[derive(PartialEq)]
enum State {
    Starting,
    /// The session is gone. The process exits, and another starts a new one.
    Lost,
    Failed,
    Done,
}

impl Handshake {
    pub fn new(session: Session, cx: &mut Context) -> Self {
        let saved: Value =
            session.resume.as_deref().unwrap_or_default().parse().unwrap_or_default();
        let mut id = saved["session"].as_str().map(String::from);
        if session.resume.is_some() && id.is_none() {
            cx.emit(Event::SessionLost("The saved session was not made by Claude Code".into()));
        }
        let used = id.is_some() && saved["used"] == true;
        let had_model = saved["hasModel"] == true;
        let fork = saved["forkAt"].as_str().and_then(|entry| Some((id.take()?, entry.into())));
        let (catalog, state) = (Catalog::default(), State::Starting);
        Self { catalog, session, id, used, fork, last_entry: None, had_model, version: None, state }
    }

    pub fn options(&self) -> &Options {
        &self.session.options
    }

    pub fn is_done(&self) -> bool {
        self.state == State::Done
    }

    /// Records that the session has a history, so that losing it is reported.
    pub fn mark_used(&mut self, cx: &mut Context) {
        let was_copy = self.fork.take().is_some();
        if !std::mem::replace(&mut self.used, true) || was_copy {
            self.save(cx);
            self.offer_terminal(cx);
        }
    }

    /// Notes a message of the conversation. A subagent's are not among its entries.
    pub fn note_entry(&mut self, message: &Value) {
        if let Some(uuid) =
            message["uuid"].as_str().filter(|_| message["parent_tool_use_id"].is_null())
        {
            self.last_entry = Some(uuid.into());
        }
    }

    pub fn save_fork_point(&mut self, cx: &mut Context) {
        if let Some((id, entry)) = self.id.as_deref().zip(self.last_entry.take()) {
            cx.save_fork_point(self.token(Some(id), Some(&entry)));
        }
    }

    pub fn launch(&mut self, ids: &mut Uuids, control: &mut Control, cx: &mut Context) {
        let mut launch = launch::launch(&self.session);
        let args = &mut launch.args;
        let model = self.session.options.model.as_deref().or(self.had_model.then_some("default"));
        // A value that is joined to its flag can't be read as an option.
        args.extend(model.map(|model| format!("--model={model}")));
        if let Some((original, entry)) = &self.fork {
            args.extend([format!("--resume={original}"), format!("--resume-session-at={entry}")]);
            args.push("--fork-session".into());
        }
        args.push(match &self.id {
            Some(id) => format!("--resume={id}"),
            None => format!("--session-id={}", self.id.insert(ids.fresh())),
        });
        cx.launch(launch);
        control.request(cx, RequestTag::Initialize, launch::initialize(&self.session));
        self.state = State::Starting;
    }

    pub fn on_reply(
        &mut self,
        call: RequestTag,
        reply: &Value,
        control: &mut Control,
        cx: &mut Context,
    ) -> Result<(), Failure> {
        if reply["subtype"] != "success" {
            return Err(self.failure(reply["error"].text()));
        }
        let response = &reply["response"];
        if call == RequestTag::Initialize {
            if has_no_login(&response["account"]) {
                return Err(failure_with_hint(
                    FailureClass::NotLoggedIn,
                    "Claude Code is not logged in",
                ));
            }
            self.version = response["claude_code_version"].as_str().map(Into::into);
            self.catalog = Catalog::read(response);
        }
        match call {
            RequestTag::Initialize if self.session.options.mode == Mode::ReadOnly => {
                control.request(
                    cx,
                    RequestTag::ListRules,
                    json!({"subtype": "list_permission_rules"}),
                );
            }
            RequestTag::Initialize if launch::has_own_settings(&self.session) => {
                control.apply_settings(cx, RequestTag::Restrict, launch::settings());
            }
            RequestTag::ListRules => {
                let settings = launch::read_only_settings(&response["state"]["rules"]);
                control.apply_settings(cx, RequestTag::Restrict, settings);
            }
            _ => {
                self.state = State::Done;
                self.save(cx);
                if self.used && self.fork.is_none() {
                    self.offer_terminal(cx);
                }
                let can =
                    Capabilities { steer: true, version: self.version.take(), labels: vec![] };
                let can =
                    [COMMANDS, EFFORT, MODELS].into_iter().fold(can, Capabilities::with_feature);
                cx.ready(can.with_attachments(&MEDIA_TYPES));
            }
        }
        Ok(())
    }

    /// Reads a `result` that came in place of the handshake's reply.
    pub fn on_early_result(&mut self, result: &Value, cx: &mut Context) {
        // A copy can fail in more ways, as when its last entry is gone. A handover then stands in.
        let is_failed_copy = result["is_error"] == true && self.fork.take().is_some();
        if result["startup_failure_reason"] == "resume_target_not_found" || is_failed_copy {
            if std::mem::take(&mut self.used) {
                cx.emit(Event::SessionLost(errors(result)));
            }
            (self.id, self.state) = (None, State::Lost);
        } else if result["is_error"] == true {
            self.state = State::Failed;
            cx.fail(self.failure(&errors(result)));
        }
    }

    pub fn exited(
        &mut self,
        exit: &Exit,
        ids: &mut Uuids,
        control: &mut Control,
        cx: &mut Context,
    ) {
        let unknown_option = exit.stderr.lines().find(|line| line.contains("unknown option"));
        match (&self.state, unknown_option) {
            (State::Lost, _) => self.launch(ids, control, cx),
            (State::Starting, Some(line)) => {
                let message = format!(
                    "Claude Code said `{line}`. Upgrade it with `claude update`, or fix its `command` in the config."
                );
                cx.fail(Failure::new(FailureClass::NotInstalled, message));
            }
            _ => {}
        }
    }

    fn save(&self, cx: &mut Context) {
        cx.save_session(match &self.fork {
            Some((original, entry)) => self.token(Some(original), Some(entry)),
            None => self.token(self.id.as_deref(), None),
        });
    }

    fn token(&self, id: Option<&str>, fork_at: Option<&str>) -> String {
        let has_model = self.session.options.model.is_some();
        let mut token = json!({"session": id, "used": self.used, "hasModel": has_model});
        if let Some(entry) = fork_at {
            token["forkAt"] = entry.into();
        }
        token.to_string()
    }

    fn offer_terminal(&self, cx: &mut Context) {
        let id = self.id.as_deref().unwrap_or_default();
        cx.offer_terminal(id, &["--resume", id], &[]);
    }

    fn failure(&self, cause: &str) -> Failure {
        let class = FailureClass::of(None, cause, self.session.now);
        failure_with_hint(class, &format!("Claude Code could not start: {cause}"))
    }
}

/// An API key, a gateway's token or a cloud's credentials each change one of these fields.
fn has_no_login(account: &Value) -> bool {
    account["apiProvider"] == "firstParty"
        && account["tokenSource"] == "none"
        && account["apiKeySource"].as_str().is_none_or(|source| source == "none")
}
