//! Where a run is in its life.

use rouse_api::{Failure, Status};
use serde::{Deserialize, Serialize};

use super::codec::{is_default, stored_as_is};

/// The core decides by this. Clients see the coarser [`Status`].
///
/// ```text
/// Queued ─> InTurn ─> (Stopping) ─> Checkpointing ─> Finished
///            │  ^
///            v  │
///           Parked
/// ```
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Flags", into = "Flags")]
pub enum Phase {
    #[default]
    Queued,
    /// An attempt is starting or running.
    InTurn,
    /// A usage limit or a failure cut its turn. It takes no slot until it continues.
    Parked,
    /// Its agent has been told to interrupt the turn, and no attempt will follow.
    Stopping,
    /// Its last turn is over. It finishes as `ending` says, once it has any checkpoint it needs.
    Checkpointing {
        ending: Ending,
        stopped: bool,
    },
    Finished {
        stopped: bool,
    },
}

stored! {
    /// The status and the failure with which a run will finish.
    Ending { status: Status, } if_set { failure: Option<Failure>, }
}

impl Phase {
    /// Whether someone has asked for the run to end.
    pub fn is_stopped(&self) -> bool {
        match *self {
            Self::Stopping => true,
            Self::Checkpointing { stopped, .. } | Self::Finished { stopped } => stopped,
            Self::Queued | Self::InTurn | Self::Parked => false,
        }
    }

    pub(crate) fn ending(&self) -> Option<&Ending> {
        if let Self::Checkpointing { ending, .. } = self { Some(ending) } else { None }
    }

    /// Completes a phase that was read from [`Flags`], which don't tell a run in its turn from a
    /// queued or a finished one.
    pub(super) fn with_status(self, status: Status) -> Self {
        match status {
            Status::Queued => Self::Queued,
            _ if status.is_finished() => Self::Finished { stopped: self.is_stopped() },
            _ => self,
        }
    }
}

/// The fields of a run's row that hold its phase.
#[derive(Serialize, Deserialize)]
struct Flags {
    #[serde(default, skip_serializing_if = "is_default")]
    stopping: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    parked: bool,
    /// `Run`'s own `Serialize` writes this, since it is the last field of the row.
    #[serde(default, skip_serializing)]
    ending: Option<Ending>,
}

impl From<Flags> for Phase {
    fn from(Flags { stopping, parked, ending }: Flags) -> Self {
        match ending {
            Some(ending) => Self::Checkpointing { ending, stopped: stopping },
            None if stopping => Self::Stopping,
            None if parked => Self::Parked,
            None => Self::InTurn,
        }
    }
}

impl From<Phase> for Flags {
    fn from(phase: Phase) -> Self {
        Self { stopping: phase.is_stopped(), parked: phase == Phase::Parked, ending: None }
    }
}

stored_as_is!(Phase);
