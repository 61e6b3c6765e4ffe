//! Sends a worktree to its host before a turn, and brings it back after.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rouse_api::{LOCAL_HOST, Refusal};
use rouse_core::effect::Obstacle;
use rouse_core::input;
use rouse_core::model::{Location, Placement, Thread};
use rouse_hosts::{LinkError, LinkState};
use rouse_workspace::LocationExt;
use rouse_workspace::remote::{Copy, SyncError};

use super::link::Route;
use super::protocol::Peer;
use crate::daemon::Daemon;

/// How long a turn waits for a host on which it has nothing yet.
const FIRST_WAIT: Duration = Duration::from_secs(12 * 3600);
/// How long a command waits for files that it can do without.
const REFRESH_TIME_LIMIT: Duration = Duration::from_secs(15);
/// Work that breaks this many links in a row is itself the cause.
pub const MAX_BROKEN_LINKS: usize = 100;
const MAX_PATH_BYTES: usize = 4096;

/// The messages are for the user.
#[derive(Debug, thiserror::Error)]
pub enum HostError {
    /// The core has been told, and ignores whatever else is said of this stay.
    #[error("The thread has left its host.")]
    Lost,
    #[error("{0}")]
    Failed(String),
}

impl From<Refusal> for HostError {
    fn from(refusal: Refusal) -> Self {
        Self::Failed(Obstacle::from(refusal).0)
    }
}

/// A worktree's stay on a host.
pub struct Stay<'a> {
    daemon: &'a Arc<Daemon>,
    placement: Placement,
    /// Of the thread that has the worktree.
    location: Location,
}

impl<'a> Stay<'a> {
    pub fn new(daemon: &'a Arc<Daemon>, placement: &Placement) -> Result<Self, Refusal> {
        let owner = daemon.read(|reader| Ok(reader.tables.thread(placement.owner)))?;
        let gone = || {
            let message = "The thread in whose worktree this one works has been deleted.";
            Refusal::new(rouse_api::RefusalCode::ThreadNotFound, message)
        };
        Ok(Self {
            daemon,
            placement: placement.clone(),
            location: owner.ok_or_else(gone)?.location(),
        })
    }

    /// Readies the copy for a turn of the thread at `location`, and returns its directory there.
    pub async fn prepare(&self, location: &Location) -> Result<String, HostError> {
        let daemon = self.daemon;
        daemon.ensure_worktree(&self.location).await?;
        self.await_first_link(location).await?;
        let (setup, is_current) = (daemon.project(&self.location).setup, || self.is_current());
        let mut broken = 0;
        let folder = loop {
            let peer = self.connect().await?;
            let copy = self.copy(&peer, &is_current);
            let work = async {
                let folder = copy.push().await?;
                if !setup.is_empty() {
                    copy.set_up(setup.clone()).await?;
                }
                Ok(folder)
            };
            if let Some(folder) = self.settle(work.await, &mut broken).await? {
                break folder;
            }
        };
        if !folder.starts_with('/')
            || folder.len() > MAX_PATH_BYTES
            || folder.contains(char::is_control)
        {
            let host = &self.placement.host;
            return Err(HostError::Failed(format!("The host {host} named a malformed folder.")));
        }
        let inside = Path::new(&location.cwd).strip_prefix(&self.location.own_worktree()?.folder);
        let cwd = match inside.unwrap_or(Path::new("")).to_string_lossy() {
            inside if inside.is_empty() => folder,
            inside => format!("{folder}/{inside}"),
        };
        let (thread, placement) = (location.thread, self.placement.clone());
        let known =
            daemon.read(|reader| Ok(reader.tables.thread(thread).and_then(|it| it.host_cwd)))?;
        if known.as_ref() != Some(&cwd) {
            daemon.engine.record(input::SetHostCwd { thread, placement, cwd: cwd.clone() }).await;
        }
        Ok(cwd)
    }

    /// Brings back the copy's files, waiting for the host until it is given up.
    pub async fn bring_back(&self) -> Result<(), HostError> {
        let (is_current, mut broken) = (|| self.is_current(), 0);
        loop {
            let peer = self.reconnect().await?;
            self.daemon.ensure_worktree(&self.location).await?;
            let pulled = self.copy(&peer, &is_current).pull().await;
            if self.settle(pulled, &mut broken).await?.is_some() {
                return Ok(());
            }
        }
    }

    /// Brings back the copy's files if its link is up, and then, with `and_push`, sends the
    /// worktree's own changes. Returns whether it did. The next turn does what is left undone.
    pub async fn refresh(&self, and_push: bool) -> bool {
        let Some(peer) = self.route().ok().and_then(|it| it.existing(self.daemon)) else {
            return false;
        };
        // An archive saves the files of a thread that already counts as archived.
        let is_placed =
            || self.owner().is_some_and(|it| it.placement.as_ref() == Some(&self.placement));
        let copy = self.copy(&peer, &is_placed);
        let work = async {
            copy.pull().await?;
            if and_push { copy.push().await.map(drop) } else { Ok(()) }
        };
        matches!(tokio::time::timeout(REFRESH_TIME_LIMIT, work).await, Ok(Ok(())))
    }

    /// The link to a copy in which an agent may be at work. If it is refused, the copy is given up,
    /// or that agent would go on beside the next.
    pub async fn reconnect(&self) -> Result<Peer<'a>, HostError> {
        match self.connect().await {
            Err(HostError::Failed(why)) => Err(self.give_up(why).await),
            connected => connected,
        }
    }

    /// The link, however long it takes until the host is given up.
    async fn connect(&self) -> Result<Peer<'a>, HostError> {
        loop {
            if !self.is_current() {
                return Err(HostError::Lost);
            }
            match async { self.route()?.connect(self.daemon).await }.await {
                Ok(peer) => return Ok(peer),
                Err(LinkError::Away(_)) => {}
                Err(LinkError::Refused(why)) => return Err(HostError::Failed(why)),
                Err(LinkError::Lost(why)) => return Err(self.give_up(why).await),
            }
        }
    }

    /// The result of some work on a link, or none if that broke and the work is to be repeated.
    pub async fn settle<T>(
        &self,
        result: Result<T, SyncError>,
        broken: &mut usize,
    ) -> Result<Option<T>, HostError> {
        *broken += 1;
        match result {
            Ok(done) => Ok(Some(done)),
            Err(SyncError::Link(_)) if *broken < MAX_BROKEN_LINKS => Ok(None),
            Err(SyncError::Gone) => {
                let why = format!("The host {} no longer has the worktree.", self.placement.host);
                Err(self.give_up(why).await)
            }
            Err(SyncError::Failed(refusal)) => Err(refusal.into()),
            Err(error) => Err(HostError::Failed(error.to_string())),
        }
    }

    /// A worktree that has no copy yet has nothing to lose. It moves to another of its hosts as soon
    /// as this one fails, and otherwise waits.
    async fn await_first_link(&self, waiter: &Location) -> Result<(), HostError> {
        let (daemon, host) = (self.daemon, &self.placement.host);
        if self.route().is_ok_and(|route| route.existing(daemon).is_some())
            || daemon.workspaces.was_copied(&self.location, &self.placement.copy_name()).await?
        {
            return Ok(());
        }
        let (began, mut has_told) = (tokio::time::Instant::now(), false);
        while self.is_current() {
            let why = match async { self.route()?.connect(daemon).await }.await {
                Ok(_) => return Ok(()),
                Err(LinkError::Refused(why)) => return Err(HostError::Failed(why)),
                Err(LinkError::Lost(why))
                    if self.route().is_ok_and(|it| it.place.worktree.is_some()) =>
                {
                    return Err(self.give_up(why).await);
                }
                Err(LinkError::Away(why) | LinkError::Lost(why)) => why,
            };
            let why = format!("The host {host} can't be reached: {}.", why.trim_end_matches('.'));
            if self.has_other_host() {
                return Err(self.give_up(why).await);
            } else if began.elapsed() > FIRST_WAIT {
                return Err(HostError::Failed(why));
            } else if !std::mem::replace(&mut has_told, true) {
                let text = format!("{why} Rouse keeps trying. `rouse host check {host}` tests it.");
                daemon.engine.record(input::Notice { thread: waiter.thread, text }).await;
            }
        }
        Err(HostError::Lost)
    }

    fn has_other_host(&self) -> bool {
        let (config, links) = (self.daemon.plugins.config(), self.daemon.links.states());
        let is_down = |host: &String| {
            links
                .iter()
                .any(|(place, state)| place.host == *host && matches!(state, LinkState::Down(_)))
        };
        let is_known = |host: &String| host == LOCAL_HOST || config.hosts.contains_key(host);
        // The core passes over only a host whose one link is down.
        let is_shared = self.route().is_ok_and(|route| route.place.worktree.is_none());
        let hosts = self.owner().map(|owner| owner.hosts).unwrap_or_default();
        is_shared
            && hosts.iter().any(|it| *it != self.placement.host && is_known(it) && !is_down(it))
    }

    async fn give_up(&self, reason: String) -> HostError {
        self.daemon
            .engine
            .record(input::HostLost { placement: self.placement.clone(), reason })
            .await;
        HostError::Lost
    }

    fn route(&self) -> Result<Route, LinkError> {
        Route::of(self.daemon, &self.placement)
    }

    fn owner(&self) -> Option<Thread> {
        self.daemon.read(|reader| Ok(reader.tables.thread(self.placement.owner))).ok()?
    }

    fn is_current(&self) -> bool {
        self.owner().is_some_and(|owner| has_copy(&owner, &self.placement.copy_name()))
    }

    fn copy<'b>(
        &'b self,
        peer: &'b Peer<'b>,
        is_current: &'b (dyn Fn() -> bool + Sync),
    ) -> Copy<'b, Peer<'b>> {
        let (location, name) = (&self.location, self.placement.copy_name());
        let (workspaces, store) = (&self.daemon.workspaces, store_name(location));
        Copy { workspaces, remote: peer, location, name, store, is_current }
    }
}

/// Whether the thread may still work in the copy of that name.
pub fn has_copy(thread: &Thread, name: &str) -> bool {
    thread.archived_at.is_none() && thread.remote().is_some_and(|it| it.copy_name() == name)
}

/// The name under which hosts keep the objects of the thread's project.
pub fn store_name(location: &Location) -> String {
    project_name(location.worktree.as_ref().map_or(&location.cwd, |it| &it.project))
}

/// `shop-1f0c9a3e`, for the project `~/shop`.
pub fn project_name(project: &str) -> String {
    let name = Path::new(project).file_name().unwrap_or_default().to_string_lossy();
    let name: String = name.chars().filter(char::is_ascii_alphanumeric).take(32).collect();
    format!("{name}-{}", &blake3::hash(project.as_bytes()).to_hex()[..8])
}

/// [`Stay::refresh`] for the worktree that a thread works in. One on this machine is always fresh.
pub async fn refresh(daemon: &Arc<Daemon>, location: &Location, and_push: bool) -> bool {
    match location.placement.as_ref().map(|placement| Stay::new(daemon, placement)) {
        Some(Ok(stay)) => stay.refresh(and_push).await,
        Some(Err(_)) => false,
        None => true,
    }
}
