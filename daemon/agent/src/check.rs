//! Starts an agent only to see whether its handshake works.

use std::sync::Arc;
use std::time::Duration;

use rouse_protocol::method::ProviderCheck;
use rouse_protocol::{Failure, FailureClass, RuntimeMode};

use super::session::{Opening, Session, Signal};
use super::translate;
use crate::Agents;
use rouse_os::home::private_dir;
use rouse_wasm::ProviderSpec;
use rouse_wasm::wit;

pub async fn check(
    agents: &Arc<Agents>,
    spec: ProviderSpec,
    path: Option<String>,
    limit: u64,
) -> ProviderCheck {
    // An empty folder, so that the agent finds no project to load.
    let cwd = agents.home.agent_files().join("check");
    let _ = private_dir(&cwd);
    let options = translate::options(RuntimeMode::default(), None, None);
    let cwd = cwd.to_string_lossy().into_owned();
    let opening = Opening { thread: None, cwd, path, options, resume: None };
    let checked = async {
        let (mut session, open) = Session::open(agents, spec, opening).await?;
        let result =
            tokio::time::timeout(Duration::from_millis(limit), handshake(&mut session, open));
        let result = result.await.unwrap_or_else(|_| Err(session.slow_start(limit)));
        session.end(false).await;
        result
    };
    match checked.await {
        Ok(version) => ProviderCheck { version, failure: None },
        Err(failure) => ProviderCheck { version: None, failure: Some(failure) },
    }
}

async fn handshake(
    session: &mut Session,
    mut input: wit::Input,
) -> Result<Option<String>, Failure> {
    loop {
        for signal in session.feed(input).await? {
            match signal {
                Signal::Event(wit::Event::Ready(ready)) => return Ok(ready.version),
                Signal::Event(wit::Event::TurnEnded(wit::Outcome::Failed(failure))) => {
                    return Err(translate::failure(failure, session));
                }
                Signal::Event(wit::Event::TurnEnded(_)) => {
                    return Err(Failure::new(FailureClass::Agent, "It gave up on its handshake."));
                }
                _ => {}
            }
        }
        if let Some(failure) = session.crash() {
            return Err(failure);
        }
        input = session.next().await;
    }
}
