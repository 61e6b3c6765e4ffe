//! Starts an agent only to see whether its handshake works, or to ask for its models.

use std::collections::VecDeque;
use std::time::Duration;

use rouse_api::method::{Model, ProviderCheck};
use rouse_api::{Failure, FailureClass, RuntimeMode};
use rouse_os::env::Environment;
use rouse_os::home::private_dir;
use rouse_wasm::{ProviderSpec, wit};
use tokio::time::timeout;

use crate::agents::Agents;
use crate::error::AgentError;
use crate::host::agent_spec;
use crate::session::{Session, SessionConfig, SessionOutput, Shutdown};
use crate::translate;

const MODELS: &str = "models";

/// What an agent said of itself.
struct Findings {
    version: Option<String>,
    /// None unless it was asked for them, and can list them.
    models: Option<Vec<Model>>,
}

pub async fn check(
    agents: &Agents,
    spec: ProviderSpec,
    environment: Environment,
    timeout_ms: u64,
) -> ProviderCheck {
    match probe(agents, &spec, environment, timeout_ms, false).await {
        Ok(found) => ProviderCheck { version: found.version, failure: None },
        Err(failure) => ProviderCheck { version: None, failure: Some(failure) },
    }
}

pub async fn list_models(
    agents: &Agents,
    spec: ProviderSpec,
    environment: Environment,
    timeout_ms: u64,
) -> Result<Vec<Model>, Failure> {
    let unable =
        || Failure::new(FailureClass::Plugin, format!("{} can't list its models.", spec.name));
    probe(agents, &spec, environment, timeout_ms, true).await?.models.ok_or_else(unable)
}

/// The agent belongs to no thread, so the daemon refuses its tool calls.
async fn probe(
    agents: &Agents,
    spec: &ProviderSpec,
    environment: Environment,
    timeout_ms: u64,
    wants_models: bool,
) -> Result<Findings, Failure> {
    // The folder is empty, so that the agent finds no project to load.
    let cwd = agents.home.agent_files().join("check");
    let _ = private_dir(&cwd);
    let options = translate::options(RuntimeMode::default(), None, None);
    let cwd = cwd.to_string_lossy().into_owned();
    let (agent, (resume, attachments_dir, supervisor_dir)) =
        (agent_spec(spec, &environment), Default::default());
    let config = SessionConfig {
        cwd,
        environment,
        sandbox: None,
        options,
        resume,
        attachments_dir,
        supervisor_dir,
    };
    let (mut session, open) = Session::from_spec(&agents.home, agent, spec.code(), config).await?;
    let asking = handshake(&mut session, open, wants_models);
    let result = timeout(Duration::from_millis(timeout_ms), asking).await;
    let result = result.unwrap_or_else(|_| Err(session.start_timeout(timeout_ms).into()));
    session.end_process(Shutdown::Kill).await;
    result
}

async fn handshake(
    session: &mut Session,
    open: wit::Input,
    wants_models: bool,
) -> Result<Findings, Failure> {
    let mut version = None;
    let mut inputs = VecDeque::from([open]);
    loop {
        let input = match inputs.pop_front() {
            Some(input) => input,
            None => session.next().await,
        };
        for output in session.feed(input).await? {
            match output {
                SessionOutput::Event(wit::Event::Ready(ready)) => {
                    version = ready.version;
                    if !(wants_models && ready.labels.contains(&("feature".into(), MODELS.into())))
                    {
                        return Ok(Findings { version, models: None });
                    }
                    inputs.push_back(wit::Input::Other((MODELS.into(), "null".into())));
                }
                SessionOutput::Event(wit::Event::Other((name, value))) if name == MODELS => {
                    return Ok(Findings { version, models: serde_json::from_str(&value).ok() });
                }
                SessionOutput::Event(wit::Event::TurnEnded(wit::Outcome::Failed(failure))) => {
                    return Err(translate::failure(failure, session));
                }
                SessionOutput::Event(wit::Event::TurnEnded(_)) => {
                    return Err(AgentError::HandshakeAbandoned.into());
                }
                SessionOutput::Reply(input) => inputs.push_back(input),
                SessionOutput::Event(_) | SessionOutput::ToolCall(_) => {}
            }
        }
        if let Some(error) = session.exit_error() {
            return Err(error.into());
        }
    }
}
