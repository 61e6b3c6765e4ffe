//! The checks that can be made while the daemon is down.

use std::fs::{self, File};
use std::io::ErrorKind;

use rouse_api::method::ServerStatus;
use rouse_client::service::Service;
use rouse_client::{Home, MAX_SOCKET_PATH_BYTES, subprocess};

use super::finding::{Finding, Level};
use crate::commands::admin::daemon::service::LINGER_HINT;
use crate::context::Context;
use crate::output::text::short_bytes;

const CRITICAL_SPACE: u64 = 64 << 20;
const LOW_SPACE: u64 = 1 << 30;

pub fn config(cx: &Context, daemon: Option<&ServerStatus>) -> Finding {
    let (home, file) = (&cx.home, cx.home.config_file());
    let error = match daemon {
        Some(status) => status.config_error.clone(),
        None => (cx.check_config)(home).err().map(|error| error.to_string()),
    };
    match error {
        Some(error) => Level::Problem.of("config", error).hint("fix the file and save it"),
        None if file.exists() => Level::Ok.of("config", file.display().to_string()),
        None => Level::Ok.of("config", format!("the defaults, with no {}", file.display())),
    }
}

pub fn store(home: &Home, daemon: Option<&ServerStatus>) -> Finding {
    let store = home.store();
    let path = store.display();
    if let Some(error) = daemon.and_then(|status| status.store_error.as_ref()) {
        return Level::Problem
            .of("store", format!("can't write {path}: {error}"))
            .hint("free some space, and the daemon carries on by itself");
    }
    match File::options().read(true).write(true).open(&store).and_then(|file| file.metadata()) {
        Ok(file) if daemon.is_some() => {
            Level::Ok.of("store", format!("{} in {path}", short_bytes(file.len())))
        }
        Ok(_) => {
            Level::Warning.of("store", format!("{path} is there, but no daemon has opened it"))
        }
        Err(error) if error.kind() == ErrorKind::NotFound => Level::Ok.of("store", "none yet"),
        Err(error) => Level::Problem
            .of("store", format!("can't open {path}: {error}"))
            .hint("it must be a file of your own that you can write"),
    }
}

pub fn disk(home: &Home) -> Finding {
    let store = home.store();
    // The home may not have been made yet.
    let Some(disk) = store.ancestors().find_map(|path| rustix::fs::statvfs(path).ok()) else {
        return Level::Warning.of("disk", "can't tell how much is free");
    };
    space(disk.f_bavail.saturating_mul(disk.f_frsize))
}

fn space(free: u64) -> Finding {
    let message = format!("{} free", short_bytes(free));
    let hint = "free some: archiving a thread removes its worktree, and `rouse daemon prune` \
                makes room inside the store";
    match free {
        ..CRITICAL_SPACE => Level::Problem.of("disk", message).hint(hint),
        CRITICAL_SPACE..LOW_SPACE => Level::Warning.of("disk", message).hint(hint),
        _ => Level::Ok.of("disk", message),
    }
}

pub fn socket(home: &Home) -> Finding {
    let socket = home.socket();
    let length = socket.as_os_str().len();
    if length <= MAX_SOCKET_PATH_BYTES {
        return Level::Ok.of("socket", socket.display().to_string());
    }
    let too_long =
        format!("its path has {length} bytes, and an address holds {MAX_SOCKET_PATH_BYTES}");
    let finding = match fs::metadata("/proc/self/fd") {
        Ok(_) => Level::Warning.of("socket", too_long + "; rouse copes, but other clients may not"),
        Err(_) => Level::Problem.of("socket", too_long),
    };
    finding.hint("set ROUSE_HOME to a shorter path, or to a link to this one")
}

pub fn git() -> Finding {
    match subprocess::run("git", &["--version"]) {
        Ok(version) => Level::Ok.of("git", version.trim_start_matches("git ")),
        Err(error) => Level::Warning
            .of("git", error.to_string())
            .hint("install git for worktrees, diffs and rollbacks"),
    }
}

/// Most users need no bubblewrap, so only one that is installed is tested.
pub fn sandbox() -> Option<Finding> {
    Some(match rouse_client::probe_sandbox()? {
        Ok(()) => Level::Ok.of("sandbox", "bubblewrap works"),
        Err(cause) => Level::Warning
            .of("sandbox", "a run with `--sandbox` would fail")
            .hint(cause.to_string()),
    })
}

pub fn service(home: &Home, daemon: Option<&ServerStatus>) -> Vec<Finding> {
    let Some(service) = Service::installed(home) else {
        let message = "not installed, so after a reboot work waits for your next command";
        return vec![Level::Warning.of("service", message).hint("`rouse daemon install`")];
    };
    let file = service.file().display();
    let is_managed = service.pid().zip(daemon).is_none_or(|(pid, daemon)| pid == daemon.pid);
    let state = if !service.runs_this_executable(home) {
        Level::Warning
            .of("service", format!("{file} starts another copy of rouse"))
            .hint("`rouse daemon install` points it at this one")
    } else if !is_managed {
        Level::Warning
            .of("service", "installed, but it did not start this daemon")
            .hint("`rouse daemon restart` hands the daemon over")
    } else {
        Level::Ok.of("service", file.to_string())
    };
    let lingering = service.lingers().map(|lingers| match lingers {
        true => Level::Ok.of("lingering", "on, so the daemon outlives your logins"),
        false => Level::Warning
            .of("lingering", "off, so the daemon stops when you log out")
            .hint(LINGER_HINT),
    });
    [state].into_iter().chain(lingering).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_disk_that_fills_is_a_warning_and_then_a_problem() {
        let levels = [5 << 30, 500 << 20, 10 << 20].map(|free| space(free).status);
        assert_eq!(levels, [Level::Ok, Level::Warning, Level::Problem]);
    }
}
