//! The ways to reach a host.

use std::sync::Arc;
use std::time::Duration;

use rouse_config::Host;

use crate::kubernetes::Pods;
use crate::{BoxFuture, LinkError, Place};

pub trait Transport: Send + Sync {
    /// Whether each worktree has a place, and so a link, of its own.
    fn is_per_worktree(&self) -> bool {
        false
    }

    /// Makes the place if need be, and returns the command that runs `words` there with its
    /// standard streams connected. It is called before each connection.
    fn command<'a>(
        &'a self,
        place: &'a Place,
        words: Vec<String>,
    ) -> BoxFuture<'a, Result<Vec<String>, LinkError>>;

    /// Removes a worktree's place, which is no longer needed.
    fn release<'a>(&'a self, _place: &'a Place) -> BoxFuture<'a, ()> {
        Box::pin(async {})
    }

    /// The worktrees' places that this daemon has on `host`, each with whether it is running.
    fn places<'a>(
        &'a self,
        _host: &'a str,
    ) -> BoxFuture<'a, Result<Vec<(Place, bool)>, LinkError>> {
        Box::pin(async { Ok(Vec::new()) })
    }

    /// How long a worktree's place stays while nothing works in it.
    fn idle_limit(&self) -> Option<Duration> {
        None
    }
}

/// `daemon_id` tells this daemon's places from those of others.
pub fn of(host: &Host, daemon_id: &str) -> Arc<dyn Transport> {
    match (&host.ssh, &host.kubernetes) {
        (Some(destination), _) => Arc::new(Ssh(destination.clone())),
        (_, Some(settings)) => Arc::new(Pods::new(host, settings, daemon_id)),
        _ => Arc::new(Prefix(host.command.clone().unwrap_or_default())),
    }
}

/// The user's own `ssh`, and a destination.
struct Ssh(String);

impl Transport for Ssh {
    fn command<'a>(
        &'a self,
        _: &'a Place,
        words: Vec<String>,
    ) -> BoxFuture<'a, Result<Vec<String>, LinkError>> {
        // Nobody is there to answer a prompt, so an unknown host key fails the connection.
        let options = ["BatchMode=yes", "ClearAllForwardings=yes", "RemoteCommand=none"];
        let options = options.into_iter().flat_map(|option| ["-o", option]);
        let start = ["ssh", "-T"].into_iter().chain(options).chain(["--", &self.0]);
        let start = Vec::from_iter(start.map(String::from));
        // The server gives the line to the user's shell.
        let line = shlex::try_join(words.iter().map(String::as_str));
        let line = line.map_err(|error| LinkError::Refused(format!("Can't run ssh: {error}.")));
        Box::pin(async move { Ok([start, vec![line?]].concat()) })
    }
}

/// A command that runs the words after it.
struct Prefix(Vec<String>);

impl Transport for Prefix {
    fn command<'a>(
        &'a self,
        _: &'a Place,
        words: Vec<String>,
    ) -> BoxFuture<'a, Result<Vec<String>, LinkError>> {
        Box::pin(async move { Ok([self.0.clone(), words].concat()) })
    }
}
