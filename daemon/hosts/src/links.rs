//! Keeps a link to each place that is in use, and makes it again when it breaks.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rouse_config::Host;
use rouse_os::lock;
use tokio::runtime::Handle;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep};

use crate::{BoxFuture, Connection, LinkError, Place, dial};

const FIRST_DELAY: Duration = Duration::from_millis(50);
const LONGEST_DELAY: Duration = Duration::from_secs(30);
const STEADY: Duration = Duration::from_secs(1);
/// A link that nothing has used for this long is closed, or no longer tried.
const IDLE_LIMIT: Duration = Duration::from_secs(600);

/// Is told what becomes of the links.
pub trait Observer: Send + Sync + 'static {
    fn connected(self: Arc<Self>, place: Place, connection: Connection);

    /// Says why a place can't be reached. With no `why`, it is back or no longer tried.
    fn away(self: Arc<Self>, place: Place, why: Option<String>) -> BoxFuture<'static, ()>;
}

#[derive(Debug, Clone)]
pub enum LinkState {
    Connecting,
    Up(Connection),
    Down(LinkError),
}

pub struct Links {
    runtime: Handle,
    links: Arc<Mutex<HashMap<Place, Arc<Link>>>>,
}

struct Link {
    host: Host,
    state: watch::Sender<LinkState>,
    used_at: Mutex<Instant>,
    retry: Notify,
    close: Notify,
}

impl Links {
    pub fn new(runtime: Handle) -> Self {
        Self { runtime, links: Arc::default() }
    }

    /// The link to `place` if it is up, or else the result of the next try to make it. That is
    /// [`LinkError::Lost`] once it has been down for the host's `lost_after_ms`.
    pub async fn connect(
        &self,
        place: &Place,
        host: &Host,
        daemon_id: &str,
        observer: Arc<dyn Observer>,
    ) -> Result<Connection, LinkError> {
        let mut state = {
            let mut links = lock(&self.links);
            if links.get(place).is_none_or(|link| link.host != *host) {
                let link = Arc::new(Link::new(host.clone()));
                links.insert(place.clone(), link.clone()).inspect(|old| old.close.notify_one());
                let (place, id, links) = (place.clone(), daemon_id.to_owned(), self.links.clone());
                self.runtime.spawn(async move {
                    let error = tokio::select! {
                        error = link.keep(&place, &id, &observer) => error,
                        () = link.close.notified() => LinkError::Away("the link was closed".into()),
                    };
                    lock(&links).retain(|_, other| !Arc::ptr_eq(other, &link));
                    link.state.send_replace(LinkState::Down(error));
                    observer.away(place, None).await;
                });
            }
            *lock(&links[place].used_at) = Instant::now();
            links[place].state.subscribe()
        };
        if let LinkState::Up(connection) = &*state.borrow_and_update()
            && !connection.is_closed()
        {
            return Ok(connection.clone());
        }
        let _ = state.changed().await;
        match state.borrow().clone() {
            LinkState::Up(connection) => Ok(connection),
            LinkState::Down(error) => Err(error),
            LinkState::Connecting => Err(LinkError::Away("the link was closed".into())),
        }
    }

    /// The state of each link, without making any.
    pub fn states(&self) -> Vec<(Place, LinkState)> {
        let links = lock(&self.links);
        links.iter().map(|(place, link)| (place.clone(), link.state.borrow().clone())).collect()
    }

    /// The link to `place`, if it is up.
    pub fn existing(&self, place: &Place) -> Option<Connection> {
        match &*lock(&self.links).get(place)?.state.borrow() {
            LinkState::Up(connection) if !connection.is_closed() => Some(connection.clone()),
            _ => None,
        }
    }

    /// Cuts short the delay before the next try.
    pub fn retry(&self, place: &Place) {
        lock(&self.links).get(place).inspect(|link| link.retry.notify_one());
    }

    pub fn close(&self, place: &Place) {
        lock(&self.links).remove(place).inspect(|link| link.close.notify_one());
    }
}

impl Link {
    fn new(host: Host) -> Self {
        let (state, used_at) = (watch::Sender::new(LinkState::Connecting), Instant::now().into());
        Self { host, state, used_at, retry: Notify::new(), close: Notify::new() }
    }

    /// Returns why it gave up.
    async fn keep(&self, place: &Place, id: &str, observer: &Arc<dyn Observer>) -> LinkError {
        let (name, lost_after) = (&place.host, Duration::from_millis(self.host.lost_after_ms));
        let (mut down_since, mut delay, mut logged) = (Instant::now(), FIRST_DELAY, String::new());
        let mut was_up = false;
        loop {
            let why = match dial(&self.host, place, id).await {
                Ok((connection, carry)) => {
                    let up_since = Instant::now();
                    observer.clone().away(place.clone(), None).await;
                    self.state.send_replace(LinkState::Up(connection.clone()));
                    observer.clone().connected(place.clone(), connection.clone());
                    let why = tokio::select! {
                        why = carry => why,
                        // A worktree's own place has its own idle limit, which needs the link.
                        () = self.idle(&connection), if place.worktree.is_none() => return LinkError::Away("it was idle".into()),
                    };
                    // A link that breaks as soon as it is made does not end the outage.
                    if !std::mem::replace(&mut was_up, true)
                        || up_since.elapsed() > STEADY.min(lost_after)
                    {
                        down_since = Instant::now();
                    }
                    if up_since.elapsed() > delay {
                        delay = FIRST_DELAY;
                    }
                    logged.clear();
                    why
                }
                Err(LinkError::Away(why)) => why,
                // A host that has worked may again, as when its container is restarting.
                Err(LinkError::Refused(why)) if was_up => why,
                Err(error) => return error,
            };
            if why != logged {
                tracing::warn!("the host {name} is away: {why:?}");
                logged.clone_from(&why);
            }
            observer.clone().away(place.clone(), Some(why.clone())).await;
            let left = lost_after.checked_sub(down_since.elapsed());
            let error = match left {
                Some(_) => LinkError::Away(why),
                None => LinkError::Lost(format!(
                    "The host {name} was given up after {} s away: {}.",
                    down_since.elapsed().as_secs(),
                    why.trim_end_matches('.')
                )),
            };
            if self.state.receiver_count() == 0 && lock(&self.used_at).elapsed() > IDLE_LIMIT {
                return error;
            }
            self.state.send_replace(LinkState::Down(error));
            tokio::select! {
                () = sleep(left.map_or(delay, |left| left.min(delay))) => {}
                () = self.retry.notified() => {}
            }
            delay = LONGEST_DELAY.min(2 * delay);
        }
    }

    async fn idle(&self, connection: &Connection) {
        while lock(&self.used_at).elapsed() < IDLE_LIMIT {
            sleep(IDLE_LIMIT / 10).await;
            if connection.open_streams() > 0 {
                *lock(&self.used_at) = Instant::now();
            }
        }
    }
}
