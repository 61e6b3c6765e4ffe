//! Starts an agent only to see whether its handshake works.

use std::collections::VecDeque;
use std::time::Duration;

use rouse_api::method::ProviderCheck;
use rouse_api::{Failure, RuntimeMode};
use rouse_os::env::Environment;
use rouse_os::home::private_dir;
use rouse_wasm::{ProviderSpec, wit};
use tokio::time::timeout;

use crate::agents::Agents;
use crate::error::AgentError;
use crate::session::{Session, SessionConfig, SessionOutput, Shutdown};
use crate::translate;

/// The agent belongs to no thread, so the daemon refuses its tool calls.
pub async fn check(
    agents: &Agents,
    spec: ProviderSpec,
    environment: Environment,
    timeout_ms: u64,
) -> ProviderCheck {
    // The folder is empty, so that the agent finds no project to load.
    let cwd = agents.home.agent_files().join("check");
    let _ = private_dir(&cwd);
    let options = translate::options(RuntimeMode::default(), None, None);
    let cwd = cwd.to_string_lossy().into_owned();
    let config = SessionConfig { cwd, environment, options, resume: None };
    let checked = async {
        let (mut session, open) = Session::from_spec(&agents.home, &spec, config).await?;
        let result =
            timeout(Duration::from_millis(timeout_ms), handshake(&mut session, open)).await;
        let result = result.unwrap_or_else(|_| Err(session.start_timeout(timeout_ms).into()));
        session.end_process(Shutdown::Kill).await;
        result
    };
    match checked.await {
        Ok(version) => ProviderCheck { version, failure: None },
        Err(failure) => ProviderCheck { version: None, failure: Some(failure) },
    }
}

/// Returns the agent's version, if it gives one.
async fn handshake(session: &mut Session, open: wit::Input) -> Result<Option<String>, Failure> {
    let mut inputs = VecDeque::from([open]);
    loop {
        let input = match inputs.pop_front() {
            Some(input) => input,
            None => session.next().await,
        };
        for output in session.feed(input).await? {
            match output {
                SessionOutput::Event(wit::Event::Ready(ready)) => return Ok(ready.version),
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
