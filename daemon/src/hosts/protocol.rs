//! What the daemon and a host say on one stream: a request and a pack, then an answer and a pack.
//! A change here needs a new [`rouse_hosts::PROTOCOL`].

use std::fs::File;
use std::io;
use std::time::Duration;

use rouse_api::{Refusal, RefusalCode};
use rouse_hosts::{Connection, Place, Stream, plain, wire};
use rouse_workspace::Workspaces;
use rouse_workspace::remote::{self, MAX_PACK_BYTES, Remote, SyncError};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The most of a host's message that is shown.
pub const MAX_TEXT_BYTES: usize = 32 << 10;

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    Workspace(Box<remote::Request>),
    /// Answered with [`Opened`]. The stream then belongs to the supervisor of an agent in `copy`.
    Supervisor {
        copy: String,
        id: String,
        start: bool,
    },
    /// Ends the agents of a copy that was left.
    EndAgents {
        copy: String,
    },
    /// Answered with [`CheckEnded`]. Closing the stream cancels it.
    Check(CheckRequest),
    /// Answered with [`Probed`].
    Probe {
        programs: Vec<String>,
    },
}

impl Request {
    /// Somewhat longer than the host's own limits, which a faulty one may not keep.
    fn time_limit(&self) -> Duration {
        match self {
            // Its `setup` may run twice.
            Self::Check(check) => Duration::from_millis(check.timeout_ms) + Duration::from_mins(75),
            Self::Workspace(_) => Duration::from_mins(45),
            Self::Supervisor { .. } | Self::EndAgents { .. } | Self::Probe { .. } => {
                Duration::from_mins(5)
            }
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CheckRequest {
    pub job: String,
    pub store: String,
    pub commit: String,
    pub slot: u32,
    pub setup: Vec<String>,
    pub command: Vec<String>,
    pub timeout_ms: u64,
}

#[derive(Serialize, Deserialize)]
pub enum Opened {
    Ready,
    NoSupervisor,
    NoCopy,
}

#[derive(Serialize, Deserialize)]
pub struct CheckEnded {
    pub passed: bool,
    pub status: String,
    pub output: String,
}

#[derive(Serialize, Deserialize)]
pub struct Probed {
    /// What `git version` prints.
    pub git: Option<String>,
    /// Whether each program is on the host's PATH.
    pub found: Vec<bool>,
}

/// An error is a message for the user.
pub type Answer = Result<Value, String>;

/// A link that is up.
pub struct Peer<'a> {
    pub place: Place,
    pub connection: Connection,
    pub workspaces: &'a Workspaces,
}

impl Peer<'_> {
    pub async fn ask<T: DeserializeOwned>(&self, request: Request) -> Result<T, SyncError> {
        let (answer, ..) = self.exchange(request, None).await?;
        serde_json::from_value(answer).map_err(|_| self.failed("Its answer is malformed."))
    }

    /// Also returns the stream, for a request that goes on using it.
    pub async fn exchange(
        &self,
        request: Request,
        pack: Option<File>,
    ) -> Result<(Value, Option<File>, Stream), SyncError> {
        let limit = request.time_limit();
        let talk = async {
            let mut stream = self.connection.open().await?;
            wire::send(&mut stream, &request).await?;
            wire::send_file(&mut stream, pack).await?;
            let answer: Answer = wire::receive(&mut stream).await?;
            let create = || self.workspaces.pack_file();
            io::Result::Ok((
                answer,
                wire::receive_file(&mut stream, MAX_PACK_BYTES, create).await?,
                stream,
            ))
        };
        let Ok(talked) = tokio::time::timeout(limit, talk).await else {
            return Err(
                self.failed(&format!("It gave no answer in {} minutes.", limit.as_secs() / 60))
            );
        };
        match talked {
            Ok((Ok(answer), pack, stream)) => Ok((answer, pack, stream)),
            Ok((Err(message), ..)) => Err(self.failed(&plain(&message, MAX_TEXT_BYTES))),
            // If the link is still up, the fault is in this exchange, and would come again.
            Err(error) => match tokio::time::timeout(CLOSE_DELAY, self.connection.closed()).await {
                Ok(()) => Err(SyncError::Link(error.to_string())),
                Err(_) => {
                    Err(self
                        .failed(&format!("A transfer failed: {}.", plain(&error.to_string(), 200))))
                }
            },
        }
    }

    fn failed(&self, message: &str) -> SyncError {
        let message = format!("On the host {}: {message}", self.place.host);
        Refusal::new(RefusalCode::GitFailed, message).into()
    }
}

/// A link's streams end a moment before it counts as closed.
const CLOSE_DELAY: Duration = Duration::from_secs(2);

impl Remote for Peer<'_> {
    fn id(&self) -> String {
        format!("{:?}", self.place)
    }

    async fn call(
        &self,
        request: remote::Request,
        pack: Option<File>,
    ) -> Result<(Value, Option<File>), SyncError> {
        let (answer, pack, _) = self.exchange(Request::Workspace(request.into()), pack).await?;
        Ok((answer, pack))
    }
}
