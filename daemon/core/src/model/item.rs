//! The items of a run's transcript.

use rouse_api::{
    DecidedBy, Decision, NodeKind, Question, RequestKind, RequestStatus, Role, Status,
};
use serde::{Deserialize, Serialize};

use super::codec::stored_as_is;

/// One entry of a run's transcript. Text that is streamed later is in rows that follow it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Item {
    Message(Message),
    Node(Node),
    Request(RuntimeRequest),
    Task(u32),
}

stored_as_is!(Item);

stored! {
    Message {
        role: Role,
        text: String,
        at: u64,
    } if_set {
        origin: Origin,
        wake: Option<Wake>,
        extras: Extras,
    }
}

stored! {
    /// What a message carries beside its text.
    #[derive(Default)]
    Extras {} if_set {
        attachments: Vec<Attachment>,
        effort: Option<String>,
        /// The text is one of the agent's own commands.
        is_command: bool,
    }
}

stored! {
    /// A file that was sent with a message. Its content has rows of its own.
    Attachment {
        /// Its number in its thread.
        no: u32,
        name: String,
        media_type: String,
        bytes: u64,
    } if_set {}
}

stored! {
    /// Who wrote a message. The default is the user, over the socket.
    #[derive(Default)]
    Origin {} if_set {
        /// The message's id, if the client chose one or the message began as a steer.
        id: Option<String>,
        by: Option<String>,
        source: Option<String>,
    }
}

stored! {
    /// The results that a message carries.
    Wake {
        /// The run that spawned the tasks.
        cohort: u32,
        generation: u32,
        tasks: Vec<u32>,
    } if_set {}
}

impl Origin {
    pub(crate) fn agent(source: &str) -> Self {
        Self { id: None, by: Some("agent".into()), source: Some(source.into()) }
    }
}

stored! {
    Node {
        kind: NodeKind,
        status: Status,
        at: u64,
    } if_set {
        title: Option<String>,
        text: Option<String>,
        input: Option<String>,
        diff: Option<String>,
    }
}

stored! {
    RuntimeRequest {
        kind: RequestKind,
        title: String,
        status: RequestStatus,
        at: u64,
    } if_set {
        command: Option<String>,
        cwd: Option<String>,
        paths: Vec<String>,
        diff: Option<String>,
        questions: Vec<Question>,
        decision: Option<Decision>,
        decided_by: Option<DecidedBy>,
        reason: Option<String>,
    }
}
