//! `rouse serve`: starts the parts, and stops them in order.

mod log;
mod restart;

use std::fs::{File, OpenOptions, TryLockError};
use std::os::unix::fs::OpenOptionsExt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use rouse_agent::Agents;
use rouse_api::Timestamp;
use rouse_os::env::{Callers, StartedBy};
use rouse_os::home::Home;
use rouse_os::socket;
use rouse_store::Store;
use rouse_wasm::Plugins;
use rouse_workspace::{Workspaces, supervise_git};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use sd_notify::NotifyState;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use tokio::signal::unix::{SignalKind, signal};

use crate::daemon::Daemon;
use crate::engine::{Engine, Writer};
use crate::notifier::Notifier;
use crate::shutdown::Stop;
use crate::{environment, maintenance, rpc};

/// How long to wait for the lock. A command that checks whether a daemon runs holds it briefly.
const LOCK_TIMEOUT: Duration = Duration::from_millis(200);
/// How long a stopping daemon waits for its agents. Their supervisors end those that take longer.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(3);
/// Each of the first [`AGENTS_WAITED_FOR`] agents adds this. One on a host that has not been told
/// by the time the link closes would go on for hours.
const SHUTDOWN_PER_AGENT: Duration = Duration::from_millis(25);
const AGENTS_WAITED_FOR: usize = 1000;
/// How long clients wait for the daemon to learn which supervisors are left.
const RECONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const RECOVERY_TIMEOUT: Duration = Duration::from_secs(60);
/// Enough file descriptors for every connection and agent that the limits allow.
const OPEN_FILES: u64 = 16_384;

/// Runs the daemon until a signal or a client ends it. `is_restarted` says that the last daemon
/// executed this one.
pub fn serve(home: Home, started_by: StartedBy, is_restarted: bool) -> anyhow::Result<()> {
    home.create()?;
    let inherited = is_restarted.then(|| restart::inherited_lock(&home)).flatten();
    let lock = inherited.map_or_else(|| lock(&home), Ok)?;
    log::start(home.log());
    let (clients, background) = (runtime()?, runtime()?);
    if is_restarted {
        background.spawn(rouse_os::process::reap_inherited());
    }
    let (engine, inbox) = Engine::new();
    let mut signals = Vec::new();
    for number in [SIGTERM, SIGINT, SIGHUP] {
        signal_hook::flag::register(number, engine.stop_flag())?;
        signals.push(clients.block_on(async { signal(SignalKind::from_raw(number)) })?);
    }
    // A file size limit then fails a write, as a full disk does, and does not kill the daemon.
    signal_hook::flag::register(SIGXFSZ, Arc::default())?;
    raise_open_file_limit();

    let plugins = Plugins::start(&home)?;
    let changes = plugins.changes();
    let store = Arc::new(Store::open(&home.store())?);
    rouse_agent::supervisor::sweep(&home);
    rouse_store::remove_drafts(&home.backup_drafts());
    let callers = Callers::install(&home, started_by);
    callers.set_enabled(plugins.config().environment.from_caller);
    let daemon = Arc::new(Daemon {
        callers,
        store: store.clone(),
        engine,
        plugins,
        workspaces: Workspaces::new(&home),
        agents: Agents::new(home.clone(), background.handle().clone()),
        background: background.handle().clone(),
        started_at: Timestamp::now(),
        links: rouse_hosts::Links::new(background.handle().clone()),
        checks: Default::default(),
        shutdown: Default::default(),
        notifier: Notifier::new(home.clone(), background.handle().clone()),
        home,
    });
    supervise_git(&daemon.home);
    // No agent may find files half merged. What takes longer is left to the next merge or rollback.
    let _ = background.block_on(async {
        tokio::time::timeout(RECOVERY_TIMEOUT, daemon.workspaces.recover()).await
    });
    let writer = Writer::new(inbox, store, daemon.clone())
        .with_context(|| format!("can't read the store {}", daemon.home.store().display()))?;
    environment::sweep(&daemon);
    let listener = listen(&daemon.home)?;
    background.spawn(crate::web::follow_config(daemon.clone(), changes.clone()));
    background.spawn(maintenance::follow_config(daemon.clone(), changes));
    background.spawn(maintenance::prune_daily(daemon.clone()));
    spawn("agents", move || background.block_on(std::future::pending()))?;
    let writer = spawn("writer", || writer.run())?;

    let how = clients.block_on(async {
        // No client may see the state from before recovery.
        let _ = daemon.engine.barrier().await;
        crate::hosts::strays::remove(&daemon);
        let _ = tokio::time::timeout(RECONNECT_TIMEOUT, daemon.agents.reconnected()).await;
        tokio::spawn(rpc::accept(daemon.clone(), tokio::net::UnixListener::from_std(listener)?));
        tracing::info!(
            "Rouse {} is listening at {}",
            env!("CARGO_PKG_VERSION"),
            daemon.home.socket().display()
        );
        let _ = sd_notify::notify(&[NotifyState::Ready]);
        let signalled = std::future::poll_fn(|cx| {
            let any = signals.iter_mut().any(|signal| signal.poll_recv(cx).is_ready());
            if any { std::task::Poll::Ready(()) } else { std::task::Poll::Pending }
        });
        let how = tokio::select! {
            () = signalled => Stop::Quit,
            how = daemon.shutdown.wait() => how,
        };
        stop(&daemon, writer, &how).await;
        anyhow::Ok(how)
    })?;
    if let Stop::Execute { program, env } = how {
        let error = restart::execute(&daemon.home, lock, &program, env, started_by);
        tracing::error!("can't execute {}: {error}", program.display());
        return Err(error).context(format!("can't execute {}", program.display()));
    }
    clients.shutdown_background();
    Ok(())
}

async fn stop(daemon: &Daemon, writer: std::thread::JoinHandle<()>, how: &Stop) {
    let _ = std::fs::remove_file(daemon.home.socket());
    let keeps_agents = !matches!(how, Stop::Quit);
    let agents = daemon.agents.count().min(AGENTS_WAITED_FOR) as u32;
    let limit = SHUTDOWN_TIMEOUT + SHUTDOWN_PER_AGENT * agents;
    if keeps_agents {
        // This comes first, so that no agent is told of a tool call that the stop has failed.
        let _ = tokio::time::timeout(limit, daemon.agents.detach_all()).await;
    }
    // The engine stops before any agent ends, so that interrupted turns stay on record as running,
    // and are continued at the next start.
    daemon.engine.stop();
    let _ = rouse_os::unblock(|| writer.join()).await;
    if keeps_agents {
        // A driver that was waiting for a commit can tell its supervisor only now.
        let _ = tokio::time::timeout(limit, daemon.agents.detach_all()).await;
    } else {
        let _ = tokio::time::timeout(limit, daemon.agents.quit_all()).await;
    }
    daemon.store.close();
    tracing::info!("{}", if keeps_agents { "restarting" } else { "stopped" });
}

pub fn lock(home: &Home) -> anyhow::Result<File> {
    let path = home.lock();
    let file = OpenOptions::new().append(true).create(true).mode(0o600).open(&path);
    let file = file.with_context(|| format!("can't open {}", path.display()))?;
    let began = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) if began.elapsed() < LOCK_TIMEOUT => {
                std::thread::sleep(Duration::from_millis(2));
            }
            Err(TryLockError::WouldBlock) => bail!(
                "another daemon is running on {}\nhint: `rouse daemon stop` ends it",
                home.store().display()
            ),
            Err(error) => return Err(error).context(format!("can't lock {}", path.display())),
        }
    }
}

fn listen(home: &Home) -> anyhow::Result<std::os::unix::net::UnixListener> {
    let path = home.socket();
    // The lock is ours, so any socket there was left by a daemon that was killed.
    let _ = std::fs::remove_file(&path);
    let listener =
        socket::bind(&path).with_context(|| format!("can't listen at {}", path.display()))?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

fn runtime() -> anyhow::Result<tokio::runtime::Runtime> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_all().max_blocking_threads(8).thread_keep_alive(Duration::from_millis(500));
    builder.build().context("can't start a runtime")
}

fn spawn(
    name: &str,
    work: impl FnOnce() + Send + 'static,
) -> anyhow::Result<std::thread::JoinHandle<()>> {
    std::thread::Builder::new().name(name.into()).spawn(work).context("can't start a thread")
}

fn raise_open_file_limit() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.map_or(OPEN_FILES, |maximum| maximum.min(OPEN_FILES));
    if current.is_some_and(|current| current < wanted) {
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
}
