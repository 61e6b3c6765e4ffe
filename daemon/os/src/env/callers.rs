//! The private files that hold callers' environments.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};

use rouse_api::{Variables, tools};

use super::{Environment, MCP_SERVERS_VARIABLE, Map, is_general};
use crate::home::{Home, private_dir};
use crate::{lock, random};

/// No system starts a program with more.
const MAX_BYTES: usize = 6 << 20;

/// Variables that describe the calling process, and would mislead any other.
const DROPPED: [&str; 6] =
    ["_", "OLDPWD", "PWD", "SHLVL", tools::SOCKET_VARIABLE, tools::TOKEN_VARIABLE];

/// A process has one environment of its own, and likewise one set of these.
static INSTALLED: OnceLock<Callers> = OnceLock::new();

/// Why the daemon runs, which says whether its own variables were meant for every thread.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum StartedBy {
    /// A person or a service manager asked for it.
    Request,
    /// Some command needed it, in whichever project's shell that was.
    Demand,
}

#[derive(Debug, thiserror::Error)]
pub enum InvalidEnv {
    #[error("a variable's name is empty, or has `=` or a NUL")]
    Name,
    #[error("the value of {0:.80} has a NUL")]
    Value(String),
    #[error("it has over {} MiB", MAX_BYTES >> 20)]
    TooLarge,
}

/// A caller's variables, checked.
pub struct CallerEnv(Map);

impl TryFrom<Variables> for CallerEnv {
    type Error = InvalidEnv;

    fn try_from(variables: Variables) -> Result<Self, InvalidEnv> {
        let (mut kept, mut bytes) = (Map::new(), 0);
        for (name, value) in variables.0 {
            let value = OsString::from(value);
            bytes += name.len() + value.len() + 2;
            if name.is_empty() || name.contains(['=', '\0']) {
                return Err(InvalidEnv::Name);
            } else if value.as_bytes().contains(&0) {
                return Err(InvalidEnv::Value(name));
            } else if bytes > MAX_BYTES {
                return Err(InvalidEnv::TooLarge);
            } else if !DROPPED.contains(&name.as_str()) {
                kept.insert(name.into(), value);
            }
        }
        Ok(Self(kept))
    }
}

/// The environments of the daemon's callers. A file has `NAME=value` entries, each ended by a NUL.
pub struct Callers {
    dir: PathBuf,
    started_by: StartedBy,
    is_enabled: AtomicBool,
    latest_path: Mutex<Option<OsString>>,
}

impl Callers {
    /// Makes these the files that [`Environment::of`] reads in this process.
    pub fn install(home: &Home, started_by: StartedBy) -> &'static Self {
        INSTALLED.get_or_init(|| Self {
            dir: home.environments(),
            started_by,
            is_enabled: AtomicBool::new(true),
            latest_path: Mutex::default(),
        })
    }

    pub(super) fn installed() -> Option<&'static Self> {
        INSTALLED.get()
    }

    /// While this is off, every program gets the daemon's own variables.
    pub fn set_enabled(&self, is_enabled: bool) {
        self.is_enabled.store(is_enabled, Ordering::Relaxed);
    }

    pub fn is_enabled(&self) -> bool {
        self.is_enabled.load(Ordering::Relaxed)
    }

    /// What is used of a caller's variables. While they are off, that is only its MCP servers.
    pub fn usable(&self, mut env: CallerEnv) -> Option<CallerEnv> {
        if self.is_enabled() {
            return Some(env);
        }
        env.0.retain(|name, _| name == MCP_SERVERS_VARIABLE);
        (!env.0.is_empty()).then_some(env)
    }

    /// Remembers a caller's PATH, which shows where an upgrade has moved programs to.
    pub fn note_path(&self, env: &CallerEnv) {
        if let Some(path) = env.0.get(OsStr::new("PATH")) {
            *lock(&self.latest_path) = Some(path.clone());
        }
    }

    /// The folders on the latest caller's PATH, and then on the daemon's.
    pub(super) fn recent_dirs(&self) -> Vec<PathBuf> {
        let paths = [lock(&self.latest_path).clone(), std::env::var_os("PATH")];
        paths.iter().flatten().flat_map(std::env::split_paths).collect()
    }

    /// Writes a file durably, and returns its id. The id is random, so it tells nothing of a value.
    pub fn save(&self, env: &CallerEnv) -> io::Result<String> {
        let id = format!("{:032x}", u128::from_ne_bytes(random()));
        let entries = env.0.iter().flat_map(|(name, value)| {
            [name.as_bytes(), b"=".as_slice(), value.as_bytes(), b"\0".as_slice()]
        });
        let write = || {
            private_dir(&self.dir)?;
            let mut options = OpenOptions::new();
            let mut file =
                options.write(true).create_new(true).mode(0o600).open(self.dir.join(&id))?;
            file.write_all(&entries.collect::<Vec<_>>().concat())?;
            file.sync_all()?;
            File::open(&self.dir)?.sync_all()
        };
        write().inspect_err(|_| self.remove(&id))?;
        Ok(id)
    }

    /// The environment of a program that runs for this caller.
    pub fn environment(&self, env: CallerEnv) -> Environment {
        let Some(env) = self.usable(env) else { return Environment::default() };
        let is_complete = self.is_enabled() && self.started_by == StartedBy::Demand;
        Environment { variables: env.0, is_complete, is_lost: false }
    }

    pub(super) fn load(&self, id: &str) -> Environment {
        let Ok(bytes) = fs::read(self.dir.join(id)) else {
            let general = std::env::vars_os().filter(|(name, _)| is_general(name)).collect();
            let env = self.environment(CallerEnv(general));
            return Environment { is_lost: self.is_enabled(), ..env };
        };
        let entries = bytes.split(|&byte| byte == 0).filter_map(|entry| {
            let mut parts = entry.splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
            Some((parts.next()?.into(), parts.next()?.into()))
        });
        self.environment(CallerEnv(entries.collect()))
    }

    /// The ids of all the files.
    pub fn ids(&self) -> Vec<String> {
        let entries = self.dir.read_dir().into_iter().flatten().flatten();
        entries
            .filter_map(|entry| entry.file_name().into_string().ok())
            .filter(|id| is_id(id))
            .collect()
    }

    /// A file that can't be removed now is found again at the next start.
    pub fn remove(&self, id: &str) {
        let _ = fs::remove_file(self.dir.join(id));
    }
}

fn is_id(name: &str) -> bool {
    name.len() == 32 && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}
