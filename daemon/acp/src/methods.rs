//! The methods that an editor calls.

use std::path::Path;

use rouse_api::method::{DispatchCommand, ListProviders, ListThreads};
use rouse_api::{
    Accepted, Command, CreateThread, DispatchMessage, RefusalCode, RpcError, Thread, UpdateThread,
    Variables,
};
use rouse_os::env::McpServer;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::bridge::Bridge;
use crate::content::{Block, Content};
use crate::editor::{INTERNAL_ERROR, Result, failure, invalid};
use crate::options;
use crate::session::{Prompt, Session};
use crate::updates::notice;

const MAX_SESSIONS: usize = 1_024;
const SESSIONS_PER_PAGE: usize = 100;
/// The most finished turns that loading a session replays.
const MAX_REPLAYED_TURNS: u32 = 500;
const MAX_TITLE_CHARS: usize = 72;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NewSession {
    cwd: String,
    #[serde(default)]
    mcp_servers: Vec<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LoadSession {
    session_id: String,
    #[serde(default)]
    mcp_servers: Vec<Value>,
}

#[derive(Deserialize)]
struct ListSessions {
    cwd: Option<String>,
    cursor: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SendPrompt {
    session_id: String,
    prompt: Vec<Block>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SetOption {
    session_id: String,
    config_id: String,
    value: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SetMode {
    session_id: String,
    mode_id: String,
}

impl Bridge {
    /// Returns `None` if the response comes later.
    pub fn on_request(&mut self, id: &Value, method: &str, params: Value) -> Result<Option<Value>> {
        Ok(Some(match method {
            "initialize" => self.initialize(&params),
            "session/new" => self.new_session(parse(params)?)?,
            "session/load" => self.load_session(parse(params)?, MAX_REPLAYED_TURNS)?,
            "session/resume" => self.load_session(parse(params)?, 0)?,
            "session/list" => self.list_sessions(parse(params)?)?,
            "session/prompt" => return self.prompt(id, parse(params)?).map(|()| None),
            "session/set_config_option" => {
                let thread = self.set_option(parse(params)?)?;
                json!({ "configOptions": self.choices.of(&thread) })
            }
            "session/set_mode" => {
                let SetMode { session_id, mode_id: value } = parse(params)?;
                self.set_option(SetOption { session_id, config_id: "mode".into(), value })?;
                json!({})
            }
            _ => {
                let message = format!("Rouse has no method `{method:.100}`.");
                return Err(RpcError::new(RpcError::UNKNOWN_METHOD, message));
            }
        }))
    }

    pub fn on_notification(&mut self, method: &str, params: &Value) {
        let is_meant = |session: &&Session| match method {
            "session/cancel" => params["sessionId"] == session.thread.id,
            "$/cancel_request" => {
                session.prompts.iter().any(|it| it.request_id == params["requestId"])
            }
            _ => false,
        };
        if let Some(id) = self.sessions.values().find(is_meant).map(|it| it.thread.id.clone())
            && let Err(error) = self.cancel(&id)
        {
            self.editor.update(&id, notice(&format!("The work could not be stopped. {error}")));
        }
    }

    fn initialize(&mut self, params: &Value) -> Value {
        self.editor.name = params["clientInfo"]["name"].as_str().map(first_line);
        self.editor.has_forms = params["clientCapabilities"]["elicitation"]["form"].is_object();
        json!({
            "protocolVersion": 1,
            "agentInfo": { "name": "rouse", "title": "Rouse", "version": env!("CARGO_PKG_VERSION") },
            "authMethods": [],
            "agentCapabilities": {
                "loadSession": true,
                "promptCapabilities": { "image": true, "embeddedContext": true },
                // There is no `close`, since that would have to cancel the work.
                "sessionCapabilities": { "list": {}, "resume": {} },
            },
        })
    }

    fn new_session(&mut self, NewSession { cwd, mcp_servers }: NewSession) -> Result<Value> {
        self.check_room()?;
        let env = environment(&stdio_servers(mcp_servers)?)?;
        // The thread's name is made from this. The first prompt then gives the title.
        let title = Some(self.editor.name.clone().unwrap_or_else(|| "editor".into()));
        let mut thread = CreateThread { cwd, title, ..self.template.clone() };
        let installed = self.find_agents()?;
        let created = loop {
            let command = Command::CreateThread(thread.clone().into());
            let request = DispatchCommand { command_id: new_id(), env: Some(env.clone()), command };
            let agent = &mut thread.model_selection.instance_id;
            match (self.daemon()?.call(&request), installed.first()) {
                // Neither the command line nor the project names an agent. The editor can change it.
                (Err(error), Some(first))
                    if agent.is_empty() && error.is_refusal(RefusalCode::ProviderNotFound) =>
                {
                    agent.clone_from(first);
                }
                (result, _) => break result.map_err(failure)?,
            }
        };
        let id = created.thread_id.unwrap_or_default();
        let mut response = self.open(&id, 0)?;
        self.session(&id)?.is_unused = true;
        response["sessionId"] = id.into();
        Ok(response)
    }

    fn load_session(&mut self, params: LoadSession, replayed_turns: u32) -> Result<Value> {
        self.check_room()?;
        let servers = stdio_servers(params.mcp_servers)?;
        environment(&servers)?;
        self.find_agents()?;
        let response = self.open(&params.session_id, replayed_turns)?;
        // Looking at a thread changes nothing, so the servers wait for a prompt.
        self.session(&params.session_id)?.new_mcp_servers =
            Some(servers).filter(|it| !it.is_empty());
        Ok(response)
    }

    /// Starts to follow a thread. Returns its settings.
    fn open(&mut self, id: &str, replayed_turns: u32) -> Result<Value> {
        let daemon = self.daemon()?;
        let query = daemon.projection_query(id, 0);
        let mut start = daemon.call(&query).map_err(failure)?;
        if replayed_turns > 0 {
            start = daemon.history(&start.thread, replayed_turns).map_err(failure)?;
        }
        let (thread, has_more) = (start.thread.clone(), start.next_cursor.is_some());
        let (mut session, history) = Session::new(start);
        if replayed_turns > 0 {
            let older = format!("`rouse log {}` has the turns before these.", thread.name);
            let updates = has_more.then(|| notice(&older)).into_iter().chain(history);
            updates.for_each(|update| self.editor.update(id, update));
        }
        if let Some(earlier) = self.sessions.remove(id) {
            (session.prompts, session.is_unused) = (earlier.prompts, earlier.is_unused);
            session.updates.own_prompts = earlier.updates.own_prompts;
        }
        self.forget_dismissed(id);
        self.sessions.insert(id.into(), session);
        self.find_models(&thread);
        Ok(json!({ "configOptions": self.choices.of(&thread), "modes": options::modes(&thread) }))
    }

    /// Newest first. A cursor is the id of the last session of the page before.
    fn list_sessions(&mut self, ListSessions { cwd, cursor }: ListSessions) -> Result<Value> {
        let real = cwd.as_ref().and_then(|cwd| Path::new(cwd).canonicalize().ok());
        let is_there = |thread: &Thread| {
            cwd.as_ref().is_none_or(|cwd| *cwd == thread.cwd)
                || real.as_deref() == Some(Path::new(&thread.cwd))
        };
        // With the archived ones, a cursor stays good when its thread is archived.
        let all =
            ListThreads { include_archived: Some(cursor.is_some()), ..ListThreads::default() };
        let all = self.daemon()?.threads(all).map_err(failure)?.threads;
        let mut threads = all.into_iter().rev().map(|summary| summary.thread);
        if cursor.is_some_and(|cursor| !threads.any(|thread| thread.id == cursor)) {
            return Err(invalid("That cursor is unknown. List the sessions from the start."));
        }
        let mut roots = threads
            .filter(|it| it.parent_thread_id.is_none() && it.archived_at.is_none() && is_there(it));
        let page: Vec<_> = roots.by_ref().take(SESSIONS_PER_PAGE).collect();
        let next_cursor = roots.next().and(page.last()).map(|last| &last.id);
        let describe = |thread: &Thread| {
            let title = thread.title.as_ref().unwrap_or(&thread.name);
            json!({ "sessionId": thread.id, "cwd": cwd.as_ref().unwrap_or(&thread.cwd), "title": title })
        };
        Ok(
            json!({ "sessions": page.iter().map(describe).collect::<Value>(), "nextCursor": next_cursor }),
        )
    }

    fn prompt(&mut self, id: &Value, SendPrompt { session_id, prompt }: SendPrompt) -> Result<()> {
        let content = Content::of(prompt)?;
        self.prepare(&session_id, &content.text)?;
        let message_id = new_id();
        let sent = self.command(Command::Dispatch(DispatchMessage {
            thread_id: session_id.clone(),
            text: content.text.clone(),
            attachments: content.attachments(),
            message_id: Some(message_id.clone()),
            creation_source: Some("acp".into()),
            ..DispatchMessage::default()
        }))?;
        let session = self.session(&session_id)?;
        session.is_unused = false;
        session.updates.own_prompts.insert(message_id);
        let (request_id, run_id) = (id.clone(), sent.run_id.unwrap_or_default());
        session.prompts.push(Prompt { request_id, run_id, is_cancelled: false, end: None });
        Ok(())
    }

    /// Gives the thread what it lacks for a prompt: a title, and the editor's servers.
    fn prepare(&mut self, session_id: &str, text: &str) -> Result<()> {
        let session = self.session(session_id)?;
        let env = session.new_mcp_servers.as_deref().map(environment).transpose()?;
        let title = session.is_unused.then(|| first_line(text)).filter(|title| !title.is_empty());
        if session.thread.archived_at.is_some() {
            self.command(Command::Unarchive { thread_id: session_id.into() })?;
        }
        if env.is_some() || title.is_some() {
            let update = UpdateThread { thread_id: session_id.into(), title, ..Default::default() };
            let command = Command::UpdateThread(update.into());
            self.call(&DispatchCommand { command_id: new_id(), env, command })?;
            self.session(session_id)?.new_mcp_servers = None;
        }
        Ok(())
    }

    /// Stops the tree, if a prompt waits for it. Work that the editor only watches goes on.
    fn cancel(&mut self, thread_id: &str) -> Result<()> {
        let prompts = &mut self.session(thread_id)?.prompts;
        prompts.iter_mut().for_each(|prompt| prompt.is_cancelled = true);
        let runs: Vec<_> = prompts.iter().map(|prompt| prompt.run_id.clone()).collect();
        if runs.is_empty() {
            return Ok(());
        }
        // The stop comes first, since it also holds the queue.
        self.command(Command::Stop { thread_id: thread_id.into() })?;
        for run_id in runs {
            // It is refused for a run that has started.
            let _ = self.command(Command::CancelQueued { thread_id: thread_id.into(), run_id });
        }
        self.explain_sessions(u64::MAX);
        Ok(())
    }

    fn set_option(
        &mut self,
        SetOption { session_id, config_id, value }: SetOption,
    ) -> Result<Thread> {
        let update = options::change(&self.session(&session_id)?.thread, &config_id, &value)?;
        self.command(Command::UpdateThread(update.into()))?;
        self.daemon()?.thread(&session_id).map_err(failure)
    }

    /// Notes the providers on offer. Returns those that run a program.
    fn find_agents(&mut self) -> Result<Vec<String>> {
        let providers = self.call(&ListProviders { path: self.template.path.clone() })?.providers;
        self.choices.agents = providers.iter().map(|provider| provider.name.clone()).collect();
        Ok(providers.into_iter().filter(|it| !it.command.is_empty()).map(|it| it.name).collect())
    }

    fn command(&mut self, command: Command) -> Result<Accepted> {
        self.daemon()?.command(command).map_err(failure)
    }

    fn session(&mut self, id: &str) -> Result<&mut Session> {
        let unknown = || invalid(format!("The session {id:.100} is not open. Load it first."));
        self.sessions.get_mut(id).ok_or_else(unknown)
    }

    fn check_room(&self) -> Result<()> {
        let message = format!("{MAX_SESSIONS} sessions are open. Restart the editor's agent.");
        if self.sessions.len() < MAX_SESSIONS {
            Ok(())
        } else {
            Err(RpcError::new(INTERNAL_ERROR, message))
        }
    }
}

fn parse<T: DeserializeOwned>(params: Value) -> Result<T> {
    serde_json::from_value(params)
        .map_err(|cause| invalid(format!("The params are wrong: {cause}.")))
}

fn stdio_servers(servers: Vec<Value>) -> Result<Vec<McpServer>> {
    let read = |server: Value| match server["type"].as_str() {
        None | Some("stdio") => parse(server),
        Some(_) => Err(invalid(format!(
            "The MCP server {} is not on stdio, which is all that Rouse passes on. Leave it out.",
            server["name"]
        ))),
    };
    servers.into_iter().map(read).collect()
}

/// The editor's own variables, and its servers.
fn environment(servers: &[McpServer]) -> Result<Variables> {
    let mut variables = Variables::current();
    McpServer::set_in(&mut variables, servers).map_err(|cause| invalid(cause.to_string()))?;
    Ok(variables)
}

fn first_line(text: &str) -> String {
    let line = text.trim_start().lines().next().unwrap_or_default();
    line.chars().filter(|c| !c.is_control()).take(MAX_TITLE_CHARS).collect()
}

fn new_id() -> String {
    format!("acp-{:032x}", u128::from_le_bytes(rouse_os::random()))
}
