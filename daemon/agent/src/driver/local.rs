//! Serves an actor that runs in the daemon, and starts a supervisor for a turn that needs one.

use std::path::PathBuf;
use std::sync::Arc;

use rouse_api::method::ToolResult;
use rouse_api::{Failure, FailureClass};
use rouse_core::effect::Start;
use rouse_core::model::Supervisor;
use rouse_core::report::Report;
use rouse_core::{Limits, input};
use rouse_link::{Connection, Status, Up};
use rouse_os::home::Home;

use super::connect::{Backoff, ConnectError, connect};
use super::{Context, Started};
use crate::actor::{Owner, Ready};
use crate::error::AgentError;
use crate::host::{BoxFuture, Open, OpenError, ToolRequest, parse_arguments};
use crate::table::Message;

/// How often a new supervisor may hang up before it greets.
const MAX_SILENT_STARTS: u32 = 3;

impl Owner for Context {
    fn home(&self) -> &Home {
        &self.home
    }

    fn supervisor_dir(&self) -> Option<PathBuf> {
        None
    }

    fn limits(&self) -> Limits {
        self.host.limits()
    }

    fn set_status(&self, status: Status) {
        Self::set_status(self, status);
    }

    fn prepare(self: Arc<Self>, start: Arc<Start>) -> BoxFuture<Result<Ready, Failure>> {
        Box::pin(async move {
            let prepared = self.host.clone().prepare(start.clone()).await?;
            if !prepared.spec.as_ref().is_ok_and(|spec| !spec.command.is_empty()) {
                let setup = prepared.setup();
                let plugin = prepared.spec.map(|spec| spec.code().clone());
                return Ready::new(&self.home, &start, setup, plugin).await;
            }
            let id = format!("{:016x}", u64::from_ne_bytes(rouse_os::random()));
            let supervisor = Supervisor { id, location: start.location.clone() };
            let connection = self.start_supervisor(&supervisor).await?;
            let started = Started { supervisor, connection, start, prepared };
            self.table.send(self.thread, [Message::Supervise(started.into())]);
            // Until the driver has it leave, the actor can still end the turn when it is told to.
            std::future::pending().await
        })
    }

    fn handover(self: Arc<Self>, start: Arc<Start>) -> BoxFuture<Option<String>> {
        self.host.clone().handover(start)
    }

    fn report(self: Arc<Self>, reports: Vec<Report>) -> BoxFuture<()> {
        let input = input::Reports { thread: self.thread, reports };
        Box::pin(async move { drop(self.host.clone().record(input.into()).await) })
    }

    fn call_tool(self: Arc<Self>, name: String, arguments: String) -> BoxFuture<ToolResult> {
        let (arguments, cancelled) = (parse_arguments(arguments), Box::pin(std::future::pending()));
        let request = ToolRequest { name, arguments, id: None, cancelled };
        self.host.clone().call_tool(self.thread, request)
    }
}

impl Context {
    async fn start_supervisor(&self, supervisor: &Supervisor) -> Result<Connection<Up>, Failure> {
        let (mut backoff, mut silent_starts) = (Backoff::default(), 0);
        loop {
            let (host, delay) = (self.host.clone(), backoff.next());
            match connect(host, supervisor.clone(), Open::Start, delay).await {
                Ok(connection) => return Ok(connection),
                Err(ConnectError::Open(OpenError::Unreachable(_))) => {}
                Err(ConnectError::Open(OpenError::Failed(failure))) => return Err(failure),
                Err(ConnectError::Open(OpenError::Lost(why))) => {
                    return Err(Failure::new(FailureClass::Crashed, why));
                }
                Err(ConnectError::Protocol(protocol)) => {
                    return Err(AgentError::SupervisorProtocol(protocol).into());
                }
                Err(
                    ConnectError::Silent | ConnectError::Hung | ConnectError::Open(OpenError::Gone),
                ) => {
                    silent_starts += 1;
                    if silent_starts == MAX_SILENT_STARTS {
                        return Err(AgentError::SupervisorFailed("it never spoke".into()).into());
                    }
                }
            }
        }
    }
}
