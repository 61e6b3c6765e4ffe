//! `host.list` and `host.check`.

use std::sync::Arc;
use std::time::Duration;

use rouse_api::method::{Host, HostCheck, HostFinding, Hosts, Provider};
use rouse_api::{HostState, LOCAL_HOST, Refusal, RefusalCode};
use rouse_hosts::{LinkError, LinkState, dial, plain};

use super::link::Route;
use super::protocol::{Probed, Request};
use crate::daemon::Daemon;

const OLDEST_GIT: [u32; 2] = [2, 38];
const PROBE_TIME_LIMIT: Duration = Duration::from_secs(60);

pub fn list(daemon: &Daemon) -> Hosts {
    let (config, slots) = (daemon.plugins.config(), daemon.engine.run_slots());
    let links = daemon.links.states();
    let describe = |name: &str| {
        let states = || links.iter().filter(|(place, _)| place.host == name).map(|(_, it)| it);
        let error = states().find_map(|state| match state {
            LinkState::Down(error) => Some(error.to_string()),
            _ => None,
        });
        let is_up = name == LOCAL_HOST || states().any(|it| matches!(it, LinkState::Up(_)));
        let state = match states().next() {
            _ if is_up => HostState::Connected,
            _ if error.is_some() => HostState::Away,
            Some(_) => HostState::Connecting,
            None => HostState::Idle,
        };
        let max_running = config.hosts.get(name).and_then(|host| host.max_running);
        Host { name: name.into(), state, running: slots.active_on(name) as u32, max_running, error }
    };
    let others = config.hosts.keys().map(String::as_str).filter(|name| *name != LOCAL_HOST);
    Hosts { hosts: [LOCAL_HOST].into_iter().chain(others).map(describe).collect() }
}

/// Tests a host on a link of its own, so that one which has gone stale can't pass for it.
pub async fn check(daemon: Arc<Daemon>, name: String) -> Result<HostCheck, Refusal> {
    if name == LOCAL_HOST {
        return Err(Refusal::new(RefusalCode::InvalidValue, "`local` is this machine.")
            .hint("`rouse doctor` tests it"));
    } else if !daemon.plugins.config().hosts.contains_key(&name) {
        let message = format!("There is no host named {:?}.", format!("{name:.80}"));
        return Err(
            Refusal::new(RefusalCode::InvalidValue, message).hint("`rouse host ls` lists them")
        );
    }
    let mut agents = daemon.plugins.remote_providers().await;
    agents.retain(|provider| !provider.command.is_empty());
    let probed = match Route::new(&daemon, &name, "check".into()) {
        Ok(route) => {
            let _checking = super::strays::CHECKING.read().await;
            let probed = probe(&daemon, &route, &agents).await;
            route.release(&daemon).await;
            probed
        }
        Err(error) => Err(error),
    };
    let checks = match probed {
        Ok(Probed { git: version, found }) => {
            vec![passed("link", "Rouse runs there".into()), git(version), programs(&agents, &found)]
        }
        Err(LinkError::Away(why)) => {
            let hint = match daemon.plugins.config().hosts.get(&name).and_then(|it| it.ssh.clone())
            {
                Some(to) => format!(
                    "`ssh {to} true` must work with no question: accept its host key, and load your own"
                ),
                None => format!("try the command of [hosts.{name}] by hand"),
            };
            vec![failed("link", why, Some(hint))]
        }
        Err(error) => vec![failed("link", error.to_string(), None)],
    };
    Ok(HostCheck { checks })
}

async fn probe(daemon: &Daemon, route: &Route, agents: &[Provider]) -> Result<Probed, LinkError> {
    let (connection, carry) = dial(&route.host, &route.place, route.daemon_id).await?;
    let peer = route.peer(daemon, connection);
    let programs = agents.iter().map(|agent| agent.command[0].clone()).collect();
    let probed = tokio::select! {
        why = carry => Err(why),
        probed = peer.ask(Request::Probe { programs }) => probed.map_err(|error| error.to_string()),
        () = tokio::time::sleep(PROBE_TIME_LIMIT) => Err("it connected, and did not answer".into()),
    };
    // Threads may be waiting for this host, which the user has just mended.
    daemon.links.retry(&route.place);
    probed.map_err(LinkError::Away)
}

fn git(version: Option<String>) -> HostFinding {
    let hint = Some(format!("install git {}.{} or later there", OLDEST_GIT[0], OLDEST_GIT[1]));
    let Some(version) = version.map(|it| plain(&it, 100)) else {
        return failed("git", "it is not on the host's PATH".into(), hint);
    };
    let numbers = version.split([' ', '.']).filter_map(|word| word.parse::<u32>().ok());
    match numbers.take(2).lt(OLDEST_GIT) {
        true => failed("git", format!("{version} is too old"), hint),
        false => passed("git", version),
    }
}

fn programs(agents: &[Provider], found: &[bool]) -> HostFinding {
    let names = |is_wanted: &dyn Fn(&Provider, bool) -> bool| {
        let wanted = agents.iter().zip(found).filter(|&(agent, &found)| is_wanted(agent, found));
        Vec::from_iter(wanted.map(|(agent, _)| agent.name.as_str())).join(", ")
    };
    match (names(&|_, found| found), names(&|agent, found| agent.configured && !found)) {
        (found, _) if found.is_empty() => {
            let hint = "install one there and log in; a shell that is not interactive must find it";
            failed("agents", "none is on the host's PATH".into(), Some(hint.into()))
        }
        (found, missing) if missing.is_empty() => passed("agents", format!("found {found}")),
        (found, missing) => passed("agents", format!("found {found}, but not {missing}")),
    }
}

fn passed(check: &str, message: String) -> HostFinding {
    HostFinding { check: check.into(), ok: true, message, hint: None }
}

fn failed(check: &str, message: String, hint: Option<String>) -> HostFinding {
    HostFinding { check: check.into(), ok: false, message, hint }
}
