//! `rouse __sandbox SANDBOX PROGRAM ARGS...`: runs a program under bubblewrap, or not at all.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use rustix::process::{Pid, Signal, kill_process_group};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::mounts::{Mount, Mounts, search_path};
use super::{Error, Sandbox};

const ISOLATION: &str = "--unshare-user --unshare-pid --unshare-ipc --new-session \
    --die-with-parent --cap-drop ALL --ro-bind / / --dev /dev --proc /proc";
/// These name sockets that are out of reach.
const SESSION_VARIABLES: [&str; 2] = ["DBUS_SESSION_BUS_ADDRESS", "SSH_AUTH_SOCK"];

/// Exits as the program did, or with 127 if it was not started.
pub fn main(mut args: impl Iterator<Item = OsString>) -> ExitCode {
    let description = args.next().unwrap_or_default();
    let sandbox = serde_json::from_slice(description.as_encoded_bytes()).map_err(Error::from);
    match sandbox.and_then(|sandbox| run(&sandbox, &Vec::from_iter(args))) {
        Ok(code) => ExitCode::from(code),
        Err(error) => {
            eprintln!("Rouse's sandbox can't be set up: {error}.");
            ExitCode::from(127)
        }
    }
}

fn run(sandbox: &Sandbox, words: &[OsString]) -> Result<u8, Error> {
    let program = words.first().and_then(|program| which::which(program).ok());
    let named = words.iter().map(PathBuf::from).filter(|path| path.is_file());
    let mounts = Mounts::of(sandbox, &Vec::from_iter(named.chain(program)))?;
    let mut bwrap = Command::new(find_bwrap(&mounts)?);
    bwrap.args(ISOLATION.split(' '));
    if rustix::process::geteuid().is_root() {
        // Root needs this to make a user namespace, as an agent's own sandbox does.
        bwrap.args(["--cap-add", "CAP_SETFCAP"]);
    }
    let inherited = add_mounts(&mut bwrap, &mounts)?;
    for (name, path) in sandbox.agent_folders.iter().flat_map(|it| it.variables()) {
        bwrap.env(name, path);
    }
    for name in SESSION_VARIABLES {
        let is_granted = |socket: OsString| mounts.is_writable(socket.as_ref());
        if !std::env::var_os(name).is_some_and(is_granted) {
            bwrap.env_remove(name);
        }
    }
    bwrap.arg("--chdir").arg(std::env::current_dir()?).arg("--json-status-fd");
    let (status, status_writer) = rustix::pipe::pipe().map_err(io::Error::from)?;
    rustix::io::fcntl_setfd(&status, rustix::io::FdFlags::CLOEXEC).map_err(io::Error::from)?;
    bwrap.arg(status_writer.as_raw_fd().to_string()).arg("--").args(words);

    #[cfg(target_os = "linux")]
    close_abstract_sockets()?;
    let signals = Signals::new([SIGINT, SIGTERM])?;
    // In this process's group, a signal that is meant for the program would end bubblewrap.
    let mut child = bwrap.process_group(0).spawn()?;
    drop((inherited, status_writer));
    let has_run = follow(status, signals);
    let exit = child.wait()?;
    match (exit.code(), exit.signal()) {
        (Some(code), _) if has_run => Ok(code as u8),
        (_, Some(signal)) => Ok(128 + signal as u8),
        _ => Err(Error::Blocked),
    }
}

/// Takes no `bwrap` that an earlier sandbox could have written.
fn find_bwrap(mounts: &Mounts) -> Result<PathBuf, Error> {
    let mut found = search_path().into_iter().filter_map(|it| which::which(it.join("bwrap")).ok());
    let is_trusted = |path: &PathBuf| {
        let steps = crate::links::resolve(path).depends_on;
        !steps.iter().any(|step| mounts.is_writable(step))
    };
    found.find(is_trusted).ok_or(Error::NotInstalled)
}

/// Returns the descriptors that bubblewrap must inherit.
fn add_mounts(bwrap: &mut Command, mounts: &Mounts) -> io::Result<Vec<OwnedFd>> {
    let mut inherited = Vec::new();
    for (path, mount) in &mounts.all {
        match mount {
            Mount::Write(source) => bwrap.arg("--bind").arg(source),
            Mount::Read(source) => bwrap.arg("--ro-bind").arg(source),
            Mount::Private | Mount::EmptyFolder => bwrap.arg("--tmpfs"),
            Mount::Closed => bwrap.args(["--ro-bind", "/dev/null"]),
            Mount::Link(target) => bwrap.arg("--symlink").arg(target),
            Mount::Text(text) => {
                let (reader, writer) = rustix::pipe::pipe()?;
                File::from(writer).write_all(text.as_bytes())?;
                let number = reader.as_raw_fd().to_string();
                inherited.push(reader);
                bwrap.arg("--ro-bind-data").arg(number)
            }
        };
        bwrap.arg(path);
    }
    // This comes last, since mount points are made in these folders.
    for (path, _) in mounts.all.iter().filter(|(_, mount)| **mount == Mount::EmptyFolder) {
        bwrap.arg("--remount-ro").arg(path);
    }
    Ok(inherited)
}

/// Abstract sockets belong to the network, which is shared. This does nothing before Linux 6.12.
/// A ruleset with no rule for files leaves mounts alone, so sandboxes still nest.
#[cfg(target_os = "linux")]
fn close_abstract_sockets() -> Result<(), landlock::RulesetError> {
    use landlock::{Ruleset, RulesetAttr, Scope};
    Ruleset::default().scope(Scope::AbstractUnixSocket)?.create()?.restrict_self().map(drop)
}

/// Passes signals on to the sandbox until it ends. Returns whether the program was started.
fn follow(status: OwnedFd, mut signals: Signals) -> bool {
    let lines = BufReader::new(File::from(status)).lines().map_while(Result::ok);
    let mut reports = lines.filter_map(|line| line.parse::<serde_json::Value>().ok());
    let leader = reports.find_map(|report| report["child-pid"].as_i64()?.try_into().ok());
    let Some(leader) = leader.and_then(Pid::from_raw) else { return false };
    std::thread::spawn(move || {
        for signal in signals.forever().filter_map(Signal::from_named_raw) {
            let _ = kill_process_group(leader, signal);
        }
    });
    reports.any(|report| report.get("exit-code").is_some())
}
