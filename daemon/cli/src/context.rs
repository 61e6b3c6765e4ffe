//! What every command is given.

use rouse_client::{Connection, Home};
use serde::Serialize;

use crate::exit::{Exit, Outcome, RESTART_HINT};
use crate::output::out;
use crate::output::text::clean;

/// The global options and the home. `-C` has already changed the working directory.
#[derive(Debug)]
pub struct Context {
    pub home: Home,
    pub json: bool,
    /// Says why a daemon would refuse the config. That needs the plugin host, which no client has.
    pub check_config: fn(&Home) -> anyhow::Result<()>,
    /// Whether the config has `[web] listen`. No client parses the config.
    pub has_web_config: fn(&Home) -> bool,
    /// Runs `daemon repair`, given `--dry-run`. That needs the store's code.
    pub repair: fn(&Self, bool) -> Outcome,
}

impl Context {
    /// Connects, and starts the daemon if it isn't running.
    pub fn connect(&self) -> anyhow::Result<Connection> {
        let mut connection = Connection::open(&self.home)?;
        connection.on_warning = out::warn;
        warn_of_stale_daemon(&connection);
        Ok(connection)
    }

    /// Ends a command that changed something. Prints `result` under `--json`, else `sentence`.
    pub fn done(&self, result: &impl Serialize, sentence: &str) -> Outcome {
        if self.json {
            out::json(result)?;
        } else {
            out::note(clean(sentence));
        }
        Ok(Exit::Done)
    }
}

/// Warns if the daemon runs another version than this, or another config than the saved one.
pub fn warn_of_stale_daemon(connection: &Connection) {
    if let Some(mismatch) = connection.daemon().version_mismatch() {
        out::warn(&format!("{mismatch}; {RESTART_HINT}"));
    }
    if let Some(error) = &connection.daemon().config_error {
        out::warn(&format!("an earlier config is in force: {error}"));
    }
}
