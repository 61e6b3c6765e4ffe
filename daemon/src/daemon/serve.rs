//! `rouse serve`: starts the parts, and stops them in order.

use std::fs::{File, OpenOptions, TryLockError};
use std::os::unix::fs::OpenOptionsExt;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use rouse_protocol::Timestamp;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use sd_notify::NotifyState;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use tokio::signal::unix::{SignalKind, signal};

use super::notifier::Notifier;
use super::{Daemon, log, maintenance};
use crate::engine::{Engine, Writer};
use crate::rpc;
use rouse_os::home::Home;
use rouse_os::process::INSTALLED_AT;
use rouse_os::socket;
use rouse_store::Store;
use rouse_wasm::Plugins;
use rouse_workspace::Workspaces;

/// A command that only looks whether a daemon runs holds the lock for a moment.
const LOCK_PATIENCE: Duration = Duration::from_millis(200);
/// For the agents to go, before the daemon exits. Their shims see to those that take longer.
const END_PATIENCE: Duration = Duration::from_secs(3);
/// Enough for every connection and agent that the limits allow.
const OPEN_FILES: u64 = 16_384;

/// Returns when the daemon has been told to stop.
pub fn serve(home: Home) -> anyhow::Result<()> {
    LazyLock::force(&INSTALLED_AT);
    home.create()?;
    let _lock = lock(&home)?;
    log::start(home.log());
    let (front, back) = (runtime()?, runtime()?);
    let (engine, inbox) = Engine::new();
    let mut signals = Vec::new();
    for number in [SIGTERM, SIGINT, SIGHUP] {
        signal_hook::flag::register(number, engine.stop_flag())?;
        signals.push(front.block_on(async { signal(SignalKind::from_raw(number)) })?);
    }
    // A file size limit then fails a write, as a full disk does, and does not kill.
    signal_hook::flag::register(SIGXFSZ, Arc::default())?;
    allow_more_files();

    let plugins = Plugins::start(&home)?;
    let changes = plugins.changes();
    let store = Arc::new(Store::open(&home.store())?);
    let _ = std::fs::remove_dir_all(home.agent_files());
    let daemon = Arc::new(Daemon {
        store: store.clone(),
        engine,
        plugins,
        workspaces: Workspaces::new(&home),
        agents: rouse_agent::Agents::new(home.clone(), back.handle().clone()),
        background: back.handle().clone(),
        started_at: Timestamp::now(),
        stop: Default::default(),
        notifier: Notifier::new(),
        home,
    });
    let writer = Writer::new(inbox, store, daemon.clone())
        .with_context(|| format!("can't read the store {}", daemon.home.store().display()))?;
    let listener = listen(&daemon.home)?;
    back.spawn(maintenance::follow_config(daemon.clone(), changes));
    back.spawn(maintenance::prune_daily(daemon.clone()));
    spawn("agents", move || back.block_on(std::future::pending()))?;
    let writer = spawn("writer", || writer.run())?;

    front.block_on(async {
        // So that no client sees the state from before recovery.
        let _ = daemon.engine.decide(|_| Ok(())).await;
        tokio::spawn(rpc::accept(daemon.clone(), tokio::net::UnixListener::from_std(listener)?));
        tracing::info!(
            "Rouse {} is at {}",
            env!("CARGO_PKG_VERSION"),
            daemon.home.socket().display()
        );
        let _ = sd_notify::notify(&[NotifyState::Ready]);
        let signalled = std::future::poll_fn(|cx| {
            let any = signals.iter_mut().any(|signal| signal.poll_recv(cx).is_ready());
            if any { std::task::Poll::Ready(()) } else { std::task::Poll::Pending }
        });
        tokio::select! {
            () = signalled => {}
            () = daemon.stop.notified() => {}
        }
        let _ = std::fs::remove_file(daemon.home.socket());
        // First, so that the cut turns stay on record as they were, and are continued.
        daemon.engine.stop();
        let _ = rouse_os::unblock(|| writer.join()).await;
        let _ = tokio::time::timeout(END_PATIENCE, daemon.agents.end_all()).await;
        daemon.store.close();
        tracing::info!("stopped");
        anyhow::Ok(())
    })?;
    front.shutdown_background();
    Ok(())
}

fn lock(home: &Home) -> anyhow::Result<File> {
    let path = home.lock();
    let file = OpenOptions::new().append(true).create(true).mode(0o600).open(&path);
    let file = file.with_context(|| format!("can't open {}", path.display()))?;
    let began = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) if began.elapsed() < LOCK_PATIENCE => {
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
    // The lock is ours, so a daemon that was killed left it.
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

fn allow_more_files() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.map_or(OPEN_FILES, |maximum| maximum.min(OPEN_FILES));
    if current.is_some_and(|current| current < wanted) {
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
}
