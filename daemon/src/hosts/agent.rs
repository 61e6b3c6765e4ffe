//! Reaches the supervisor of an agent on a host.

use std::sync::Arc;

use rouse_agent::{Open, OpenError, Stream};
use rouse_api::{Failure, FailureClass};
use rouse_core::model::Placement;
use rouse_workspace::remote::SyncError;

use super::protocol::{Opened, Request};
use super::worktree::{HostError, Stay};
use crate::daemon::Daemon;

/// Waits for the host until that is given up.
pub async fn open(
    daemon: &Arc<Daemon>,
    placement: &Placement,
    id: &str,
    how: Open,
) -> Result<Stream, OpenError> {
    let opening = async {
        let (stay, mut broken) = (Stay::new(daemon, placement)?, 0);
        loop {
            let (copy, id, start) = (placement.copy_name(), id.to_owned(), how == Open::Start);
            let peer = stay.reconnect().await?;
            let answer = peer.exchange(Request::Supervisor { copy, id, start }, None).await;
            let opened =
                answer.and_then(|(answer, _, stream)| match serde_json::from_value(answer) {
                    Ok(Opened::Ready) => Ok(Some(stream)),
                    Ok(Opened::NoCopy) => Err(SyncError::Gone),
                    Ok(Opened::NoSupervisor) | Err(_) => Ok(None),
                });
            if let Some(stream) = stay.settle(opened, &mut broken).await? {
                return Ok::<_, HostError>(stream);
            }
        }
    };
    match opening.await {
        Ok(Some(stream)) => Ok(Box::new(stream)),
        // The host gave up first, or was restarted. The files are there, so the turn goes on in them.
        Ok(None) => {
            Err(OpenError::Lost(format!("The agent on the host {} has ended.", placement.host)))
        }
        Err(error @ HostError::Lost) => Err(OpenError::Lost(error.to_string())),
        Err(HostError::Failed(why)) => {
            Err(OpenError::Failed(Failure::new(FailureClass::Workspace, why)))
        }
    }
}
