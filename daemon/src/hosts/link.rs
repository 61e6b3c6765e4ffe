//! Finds the link for a worktree's placement, and tells the core when a host is away.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use rouse_config::Host;
use rouse_core::input;
use rouse_core::model::Placement;
use rouse_hosts::transport::{self, Transport};
use rouse_hosts::{BoxFuture, Connection, LinkError, Observer, Place};

use super::protocol::Peer;
use super::upkeep;
use crate::daemon::Daemon;

/// How to reach one place.
pub struct Route {
    pub place: Place,
    pub host: Host,
    pub transport: Arc<dyn Transport>,
    pub daemon_id: &'static str,
}

impl Route {
    /// `copy` names the place, on a host that has one for each worktree.
    pub fn new(daemon: &Daemon, name: &str, copy: String) -> Result<Self, LinkError> {
        let host = daemon.plugins.config().hosts.get(name).cloned().ok_or_else(|| {
            LinkError::Refused(format!(
                "The host {name} is no longer in the config. Add it again, or go on elsewhere with \
                 `rouse fork`."
            ))
        })?;
        let daemon_id = daemon_id(daemon)?;
        let transport = transport::of(&host, daemon_id);
        let place =
            Place { host: name.into(), worktree: transport.is_per_worktree().then_some(copy) };
        Ok(Self { place, host, transport, daemon_id })
    }

    pub fn of(daemon: &Daemon, placement: &Placement) -> Result<Self, LinkError> {
        Self::new(daemon, &placement.host, placement.copy_name())
    }

    /// The link if it is up, or else the result of the next try to make it.
    pub async fn connect<'a>(&self, daemon: &'a Arc<Daemon>) -> Result<Peer<'a>, LinkError> {
        let connecting =
            daemon.links.connect(&self.place, &self.host, self.daemon_id, daemon.clone());
        Ok(self.peer(daemon, connecting.await?))
    }

    /// The link, only if it is up.
    pub fn existing<'a>(&self, daemon: &'a Daemon) -> Option<Peer<'a>> {
        Some(self.peer(daemon, daemon.links.existing(&self.place)?))
    }

    pub fn peer<'a>(&self, daemon: &'a Daemon, connection: Connection) -> Peer<'a> {
        Peer { place: self.place.clone(), connection, workspaces: &daemon.workspaces }
    }

    /// Closes the link to a worktree's own place, and removes that place.
    pub async fn release(&self, daemon: &Daemon) {
        if self.place.worktree.is_some() {
            daemon.links.close(&self.place);
            self.transport.release(&self.place).await;
        }
    }
}

/// Names this daemon's files on every host. It is random, since two machines may have one path.
pub fn daemon_id(daemon: &Daemon) -> Result<&'static str, LinkError> {
    static ID: OnceLock<String> = OnceLock::new();
    static MAKING: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _guard = rouse_os::lock(&MAKING);
    if let Some(id) = ID.get() {
        return Ok(id);
    }
    let file = daemon.home.store().with_extension("id");
    let id = read_or_make_id(&file)
        .map_err(|error| LinkError::Refused(format!("Can't write {}: {error}.", file.display())))?;
    Ok(ID.get_or_init(|| id))
}

fn read_or_make_id(file: &Path) -> std::io::Result<String> {
    if let Some(id) = std::fs::read_to_string(file).ok().filter(|id| is_daemon_id(id)) {
        return Ok(id);
    }
    let id = format!("{:016x}", u64::from_ne_bytes(rouse_os::random()));
    let mut file =
        File::options().write(true).create(true).truncate(true).mode(0o600).open(file)?;
    file.write_all(id.as_bytes())?;
    file.sync_all().map(|()| id)
}

pub fn is_daemon_id(id: &str) -> bool {
    id.len() == 16 && id.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl Observer for Daemon {
    fn connected(self: Arc<Self>, place: Place, connection: Connection) {
        self.background.spawn(upkeep::tend(self.clone(), place, connection));
    }

    fn away(self: Arc<Self>, place: Place, why: Option<String>) -> BoxFuture<'static, ()> {
        let Place { host, worktree } = place;
        Box::pin(async move { self.engine.record(input::HostAway { host, worktree, why }).await })
    }
}
