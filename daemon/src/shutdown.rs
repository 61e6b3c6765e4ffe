//! The ways in which a client can end the daemon.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Mutex;

use rouse_api::method::RestartServer;
use rouse_api::{Refusal, RefusalCode};
use rouse_os::env::CallerEnv;
use rouse_os::lock;
use rouse_os::process::installed_program;
use tokio::sync::Notify;

pub enum Stop {
    /// Every agent ends.
    Quit,
    /// Supervisors wait for the daemon that the client will start.
    Detach,
    /// Supervisors wait, and this process becomes the next daemon.
    Execute { program: PathBuf, env: Option<Vec<(String, OsString)>> },
}

#[derive(Default)]
pub struct Shutdown {
    /// The first request.
    how: Mutex<Option<Stop>>,
    requested: Notify,
}

impl Shutdown {
    pub fn request(&self, how: Stop) {
        lock(&self.how).get_or_insert(how);
        self.requested.notify_one();
    }

    pub async fn wait(&self) -> Stop {
        self.requested.notified().await;
        lock(&self.how).take().unwrap_or(Stop::Quit)
    }
}

/// Checks a request to restart, while the daemon can still refuse it.
pub fn restart(RestartServer { program, env, exit }: RestartServer) -> Result<Stop, Refusal> {
    let invalid = |message| Refusal::new(RefusalCode::InvalidValue, message);
    if exit {
        return Ok(Stop::Detach);
    }
    let program = program.map_or_else(installed_program, PathBuf::from);
    if !program.is_absolute() || which::which(&program).is_err() {
        let message = format!("{:.500} is not a program.", program.display().to_string());
        return Err(invalid(message).hint("give the absolute path of `rouse`"));
    }
    if let Some(Err(cause)) = env.clone().map(CallerEnv::try_from) {
        return Err(invalid(format!("`env` can't be used: {cause}.")).hint("leave it out"));
    }
    // A service's variables are its manager's to choose.
    let env = env.filter(|_| std::env::var_os("NOTIFY_SOCKET").is_none());
    let env = env.map(|env| env.0.into_iter().map(|(name, value)| (name, value.into())).collect());
    Ok(Stop::Execute { program, env })
}
