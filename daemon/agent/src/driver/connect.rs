//! Opens a stream to a supervisor, and reads its greeting.

use std::sync::Arc;
use std::time::Duration;

use rouse_core::model::Supervisor;
use rouse_link::{Connection, Down, OLDEST_PROTOCOL, PROTOCOL, Up};
use tokio::time::{sleep, timeout};

use crate::host::{Host, Open, OpenError};

const MIN_DELAY: Duration = Duration::from_millis(50);
const MAX_DELAY: Duration = Duration::from_secs(30);
const GREETING_TIMEOUT: Duration = Duration::from_secs(60);
/// Longer than a supervisor takes to kill its agent.
const HANG_UP_TIMEOUT: Duration = Duration::from_secs(15);

pub enum ConnectError {
    Open(OpenError),
    /// The stream ended with no greeting.
    Silent,
    /// It stayed open, and gave none in time.
    Hung,
    /// The supervisor speaks this other protocol, and has been told to quit.
    Protocol(u32),
}

/// The delays before tries: none at first, and then growing ones.
#[derive(Default)]
pub struct Backoff(Duration);

impl Backoff {
    pub fn next(&mut self) -> Duration {
        let later = (2 * self.0).clamp(MIN_DELAY, MAX_DELAY);
        std::mem::replace(&mut self.0, later)
    }
}

pub async fn connect(
    host: Arc<dyn Host>,
    supervisor: Supervisor,
    how: Open,
    delay: Duration,
) -> Result<Connection<Up>, ConnectError> {
    if !delay.is_zero() {
        sleep(delay).await;
    }
    let stream = host.open(supervisor, how).await.map_err(ConnectError::Open)?;
    let mut connection = Connection::new(stream);
    let first = timeout(GREETING_TIMEOUT, connection.next()).await;
    let Ok(Up::Greeting { protocol }) = first.map_err(|_| ConnectError::Hung)? else {
        return Err(ConnectError::Silent);
    };
    if !(OLDEST_PROTOCOL..=PROTOCOL).contains(&protocol) {
        hang_up(connection, Down::Quit).await;
        return Err(ConnectError::Protocol(protocol));
    }
    Ok(connection)
}

/// Sends a frame after which the supervisor closes the stream, and waits for that.
pub async fn hang_up(connection: Connection<Up>, frame: Down) {
    let _ = timeout(HANG_UP_TIMEOUT, connection.finish(&frame)).await;
}
