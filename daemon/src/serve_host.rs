//! `rouse serve-host`: what a daemon runs on a host. It serves one link on its standard streams.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, ensure};
use rouse_agent::{Open, OpenError, supervisor};
use rouse_api::Failure;
use rouse_core::effect::{JobContext, Obstacle, Operation};
use rouse_core::model::{JobBase, Location};
use rouse_core::{JobNo, ThreadNo};
use rouse_hosts::{Stream, wire};
use rouse_os::home::Home;
use rouse_os::process::INSTALLED_AT;
use rouse_workspace::{Workspaces, remote, utf8_path};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, BufReader, BufWriter};

use crate::checks::Checks;
use crate::hosts::link::is_daemon_id;
use crate::hosts::protocol::{Answer, CheckEnded, CheckRequest, Opened, Probed, Request};
use crate::jobs::Check;

const BUFFER_BYTES: usize = 64 << 10;
/// A copy of the program that no daemon has run for this long is removed.
const PROGRAM_LIFE: Duration = Duration::from_secs(30 * 24 * 3600);

struct Server {
    home: Home,
    workspaces: Workspaces,
}

pub fn run(daemon_id: &str) -> anyhow::Result<()> {
    ensure!(is_daemon_id(daemon_id), "only a daemon runs this, with its id");
    let folder = Home::for_daemon_on_host(daemon_id)?;
    let home = Home::at(&folder);
    home.create()?;
    remove_old_programs();
    let server = Arc::new(Server { workspaces: Workspaces::new(&home), home });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let io = tokio::io::join(
        BufReader::with_capacity(BUFFER_BYTES, tokio::io::stdin()),
        BufWriter::with_capacity(BUFFER_BYTES, tokio::io::stdout()),
    );
    // A place that has to end by itself when its daemon has gone watches this file's time.
    let touch = || drop(std::fs::write(folder.join("alive"), "\n"));
    let served = runtime.block_on(rouse_hosts::serve(io, touch, |stream| {
        let server = server.clone();
        // A stream that breaks has nobody to tell.
        async move { drop(server.handle(stream).await) }
    }));
    // A read of standard input can't be cancelled.
    runtime.shutdown_background();
    served.context("can't write to the link")
}

impl Server {
    async fn handle(&self, mut stream: Stream) -> io::Result<()> {
        let request: Request = wire::receive(&mut stream).await?;
        let pack =
            wire::receive_file(&mut stream, u64::MAX, || self.workspaces.pack_file()).await?;
        let (answer, pack) = match request {
            Request::Workspace(request) => {
                // A checkout runs to its end, but nobody waits for a command whose daemon has gone.
                let is_command = matches!(*request, remote::Request::SetUp { .. });
                tokio::select! {
                    answer = self.workspaces.answer(&self.home, *request, pack) => match answer {
                        Ok((answer, pack)) => (Ok(answer), pack),
                        Err(refusal) => (Err(Obstacle::from(refusal).0), None),
                    },
                    _ = stream.read_u8(), if is_command => return Ok(()),
                }
            }
            Request::Supervisor { copy, id, start } => {
                return self.relay(stream, &copy, &id, start).await;
            }
            Request::EndAgents { copy } => (Ok(json!(self.end_agents(&copy).await)), None),
            Request::Check(request) => tokio::select! {
                ended = self.check(request) => (ended.map_err(|Obstacle(why)| why), None),
                _ = stream.read_u8() => return Ok(()),
            },
            Request::Probe { programs } => (Ok(json!(probe(&programs).await)), None),
        };
        reply(&mut stream, answer, pack).await
    }

    /// Joins the stream to a supervisor, until either ends.
    async fn relay(&self, mut stream: Stream, copy: &str, id: &str, start: bool) -> io::Result<()> {
        let (Some(notes), true) = (self.agents_of(copy), Workspaces::has_copy(&self.home, copy))
        else {
            return reply(&mut stream, Ok(json!(Opened::NoCopy)), None).await;
        };
        let how = if start { Open::Start } else { Open::Existing };
        let mut socket = match supervisor::open(&self.home, id, how).await {
            Ok(socket) => socket,
            Err(OpenError::Gone) => {
                return reply(&mut stream, Ok(json!(Opened::NoSupervisor)), None).await;
            }
            Err(
                OpenError::Failed(Failure { message: why, .. })
                | OpenError::Unreachable(why)
                | OpenError::Lost(why),
            ) => {
                return reply(&mut stream, Err(why), None).await;
            }
        };
        // Without the note, the supervisor still ends by itself once it is given up.
        let _ = std::fs::create_dir_all(&notes).and_then(|()| std::fs::write(notes.join(id), ""));
        reply(&mut stream, Ok(json!(Opened::Ready)), None).await?;
        let ((mut from_daemon, mut to_daemon), (mut from_agent, mut to_agent)) =
            (tokio::io::split(stream), socket.split());
        tokio::select! {
            copied = tokio::io::copy(&mut from_agent, &mut to_daemon) => copied.map(drop),
            copied = tokio::io::copy(&mut from_daemon, &mut to_agent) => copied.map(drop),
        }
    }

    /// The folder with a file for each supervisor that a copy has had.
    fn agents_of(&self, copy: &str) -> Option<PathBuf> {
        remote::is_name(copy)
            .then(|| self.home.worktrees().with_file_name("state.agents").join(copy))
    }

    async fn end_agents(&self, copy: &str) {
        let Some(notes) = self.agents_of(copy) else { return };
        for note in notes.read_dir().into_iter().flatten().flatten() {
            supervisor::quit(&self.home, &note.file_name().to_string_lossy()).await;
        }
        let _ = std::fs::remove_dir_all(notes);
        if let Some((thread_key, _lease)) = copy.rsplit_once('-').filter(|(key, _)| !key.is_empty())
        {
            let _ = std::fs::remove_dir_all(self.home.attachments(thread_key));
        }
    }

    async fn check(&self, request: CheckRequest) -> Result<Value, Obstacle> {
        let CheckRequest { job: name, store, commit, slot, setup, command, timeout_ms } = request;
        let project = utf8_path(&Workspaces::store_on_host(&self.home, &store)?)?;
        let operation = Operation { job: JobNo(0), number: 0 };
        let location = Location::new(ThreadNo(0), store, name.clone(), project.clone());
        let job =
            JobContext { operation, name, project, location, base: JobBase::new(String::new()) };
        let checks = Checks::default();
        let cancelled = checks.register(operation);
        let check = Check { job, commit, slot, command, timeout_ms, cancelled };
        let ended = check.run_here(&self.home, &self.workspaces, &setup, None).await?;
        Ok(json!(CheckEnded { passed: ended.passed, status: ended.status, output: ended.output }))
    }
}

async fn reply(stream: &mut Stream, answer: Answer, pack: Option<File>) -> io::Result<()> {
    wire::send(stream, &answer).await?;
    wire::send_file(stream, pack).await
}

async fn probe(programs: &[String]) -> Probed {
    let git = tokio::process::Command::new("git").arg("version").kill_on_drop(true).output().await;
    Probed {
        git: git.ok().map(|output| String::from_utf8_lossy(&output.stdout).into()),
        found: programs.iter().map(|program| which::which(program).is_ok()).collect(),
    }
}

/// Removes the copies of the program that earlier versions of daemons left beside this one.
fn remove_old_programs() {
    let own = INSTALLED_AT.parent();
    let Some((own, all)) = own.zip(own.and_then(|own| own.parent())) else { return };
    if !all.ends_with("rouse/bin") {
        return;
    }
    let _ = File::open(own).and_then(|folder| folder.set_modified(SystemTime::now()));
    let is_old = |folder: &PathBuf| {
        let used_at = folder.metadata().and_then(|it| it.modified());
        folder.join("rouse").is_file()
            && used_at.is_ok_and(|at| at.elapsed().is_ok_and(|age| age > PROGRAM_LIFE))
    };
    let folders = all.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    folders
        .filter(|it| it != own)
        .filter(is_old)
        .for_each(|folder| drop(std::fs::remove_dir_all(folder)));
}
