//! Launches Claude Code and opens a session that can take a prompt.

use rouse_sdk::provider::{
    Capabilities, Context, Event, Exit, Failure, FailureClass, Launch, Lenient, Mode, Options,
    Session, Uuids,
};
use serde_json::{Map, Value, json};

use crate::control::{Control, RequestTag};
use crate::outcome::{errors, failure_with_hint};

const ARGS: [&str; 7] = [
    "--print",
    "--input-format=stream-json",
    "--output-format=stream-json",
    "--verbose",
    "--include-partial-messages",
    // The MCP server and its token then come on standard input.
    "--await-initialize",
    "--permission-prompt-tool=stdio",
];

const ENV: [&str; 2] = [
    // Makes Claude Code report when all subagents, and the turn that follows them, have ended.
    "CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS",
    // Enables the tools that make plans.
    "CLAUDE_CODE_ENABLE_TODO_TOOLS",
];

/// Commands that Claude Code runs in `read-only` with or without a rule that allows them.
const READ_ONLY_COMMANDS: [&str; 10] =
    ["cat", "git diff", "git log", "git show", "git status", "grep", "head", "ls", "tail", "wc"];

pub struct Handshake {
    session: Session,
    /// Claude Code's id for the session, once there is one.
    id: Option<String>,
    /// The session has had a turn. Claude Code stores none before that, so none can be lost.
    used: bool,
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
        let id = saved["session"].as_str().map(String::from);
        if session.resume.is_some() && id.is_none() {
            cx.emit(Event::SessionLost("The saved session was not made by Claude Code".into()));
        }
        let used = id.is_some() && saved["used"] == true;
        let had_model = saved["hasModel"] == true;
        Self { session, id, used, had_model, version: None, state: State::Starting }
    }

    pub fn options(&self) -> &Options {
        &self.session.options
    }

    pub fn is_done(&self) -> bool {
        self.state == State::Done
    }

    /// Records that the session has a history, so that losing it is reported.
    pub fn mark_used(&mut self, cx: &mut Context) {
        if !std::mem::replace(&mut self.used, true) {
            self.save(cx);
        }
    }

    pub fn launch(&mut self, ids: &mut Uuids, control: &mut Control, cx: &mut Context) {
        let mut args = args(&self.session);
        let model = self.session.options.model.as_deref().or(self.had_model.then_some("default"));
        // A value that is joined to its flag can't be read as an option.
        args.extend(model.map(|model| format!("--model={model}")));
        args.push(match &self.id {
            Some(id) => format!("--resume={id}"),
            None => format!("--session-id={}", self.id.insert(ids.fresh())),
        });
        let env = ENV.map(|name| (name.into(), "1".into())).into();
        cx.launch(Launch { args, env, ..Launch::default() });
        control.request(cx, RequestTag::Initialize, initialize(&self.session));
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
        }
        match call {
            RequestTag::Initialize if self.session.options.mode == Mode::ReadOnly => {
                control.request(
                    cx,
                    RequestTag::ListRules,
                    json!({"subtype": "list_permission_rules"}),
                );
            }
            RequestTag::ListRules => control.request(
                cx,
                RequestTag::Restrict,
                read_only_settings(&response["state"]["rules"]),
            ),
            _ => {
                self.state = State::Done;
                self.save(cx);
                cx.ready(Capabilities {
                    steer: true,
                    version: self.version.take(),
                    labels: Vec::new(),
                });
            }
        }
        Ok(())
    }

    /// Reads a `result` that came in place of the handshake's reply.
    pub fn on_early_result(&mut self, result: &Value, cx: &mut Context) {
        if result["startup_failure_reason"] == "resume_target_not_found" {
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
        let has_model = self.session.options.model.is_some();
        cx.save_session(
            json!({"session": self.id, "used": self.used, "hasModel": has_model}).to_string(),
        );
    }

    fn failure(&self, cause: &str) -> Failure {
        let class = FailureClass::of(None, cause, self.session.now);
        failure_with_hint(class, &format!("Claude Code could not start: {cause}"))
    }
}

fn args(session: &Session) -> Vec<String> {
    let mut args = Vec::from(ARGS.map(String::from));
    let tools = format!("--allowedTools=mcp__{}", session.mcp.name);
    if session.options.mode == Mode::ReadOnly {
        args.push("--permission-mode=dontAsk".into());
        args.push("--disallowedTools=Edit,Write,NotebookEdit,EnterWorktree".into());
        args.push(tools + ",Glob,Grep");
    } else {
        // In the wider modes too, it asks and Rouse accepts: so the approval policy sees each
        // request, and `full-access` works as root, where `bypassPermissions` does not.
        args.extend(["--permission-mode=default".into(), tools]);
    }

    args
}

fn initialize(session: &Session) -> Value {
    let mcp = &session.mcp;
    let env: Map<_, _> = mcp.env.iter().map(|(name, value)| (name.clone(), json!(value))).collect();
    let server = json!({"command": mcp.command, "args": mcp.args, "env": env, "alwaysLoad": true});
    let mut request = json!({
        "subtype": "initialize",
        "mcpServers": {&mcp.name: server},
        // Otherwise a resumed session would keep the instructions that it began with.
        "systemPromptSnapshot": false,
    });
    if let Some(instructions) = &session.options.instructions {
        request["appendSystemPrompt"] = instructions.as_str().into();
    }
    request
}

/// An API key, a gateway's token or a cloud's credentials each change one of these fields.
fn has_no_login(account: &Value) -> bool {
    account["apiProvider"] == "firstParty"
        && account["tokenSource"] == "none"
        && account["apiKeySource"].as_str().is_none_or(|source| source == "none")
}

/// The user's rules allow commands even in `dontAsk`. An `ask` rule overrides them, and in that
/// mode it denies. These settings last for this process only.
fn read_only_settings(rules: &Value) -> Value {
    let allowed = rules.list().iter().filter(|rule| rule["behavior"] == "allow");
    let ask: Vec<_> =
        allowed.map(|rule| rule["rule"].text()).filter(|rule| may_write(rule)).collect();
    let settings =
        json!({"permissions": {"ask": ask}, "sandbox": {"autoAllowBashIfSandboxed": false}});
    json!({"subtype": "apply_flag_settings", "settings": settings})
}

fn may_write(rule: &str) -> bool {
    let (tool, pattern) = rule.split_once('(').unwrap_or((rule, ""));
    let starts_with = |command| {
        pattern.strip_prefix(command).is_some_and(|rest: &str| rest.starts_with([' ', ':', ')']))
    };
    crate::tools::SHELLS.contains(&tool) && !READ_ONLY_COMMANDS.into_iter().any(starts_with)
}
