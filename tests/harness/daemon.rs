//! The scratch folders and the daemon's process.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Mutex;

use rouse_api::method::GetStatus;
use rouse_os::home::Home;
use tempfile::TempDir;

use super::wait::poll;
use super::{FakeAgents, Running, Signal, is_alive, plugin_cache, signal, until_some};

/// The binary under test.
pub const ROUSE: &str = env!("CARGO_BIN_EXE_rouse");

/// The provider of [`FakeAgents`], on the `acp` plugin.
pub const FAKE: &str = "fake";

/// The only programs on the PATH, so that no real agent can be found.
const PROGRAMS: [&str; 16] = [
    "cat", "chmod", "echo", "env", "false", "git", "mkdir", "mkfifo", "mv", "rm", "sh", "sleep",
    "stty", "touch", "true", "tty",
];

/// Dropping it ends the daemon and its agents, and removes every file.
pub struct Rouse {
    pub agents: FakeAgents,
    env: Mutex<BTreeMap<String, OsString>>,
    daemon: Mutex<Option<Child>>,
    root: TempDir,
}

impl Rouse {
    /// A running daemon, with the providers [`FAKE`] and `replay`.
    #[track_caller]
    pub fn start() -> Self {
        Self::with_config("")
    }

    /// See [`Rouse::configure`].
    #[track_caller]
    pub fn with_config(config: &str) -> Self {
        let rouse = Self::unstarted();
        rouse.configure(config);
        rouse.boot();
        rouse
    }

    /// The folders alone, with no config file. [`Rouse::boot`] or a CLI command starts the daemon.
    pub fn unstarted() -> Self {
        let scratch = tempfile::env::temp_dir().canonicalize().unwrap();
        let root = tempfile::Builder::new().prefix("rouse-").tempdir_in(scratch).unwrap();
        for dir in ["bin", "home", "home/plugins", "home/policies", "work"] {
            rouse_os::home::private_dir(&root.path().join(dir)).unwrap();
        }
        let agents = FakeAgents::new(root.path());
        let rouse = Self { agents, env: Mutex::default(), daemon: Mutex::default(), root };
        rouse.set_env("HOME", rouse.root());
        rouse.set_env("ROUSE_HOME", rouse.home());
        rouse.set_env("PATH", rouse.bin());
        rouse.set_env("GIT_CONFIG_NOSYSTEM", "1");
        for program in PROGRAMS {
            rouse.allow_program(program);
        }
        plugin_cache::link_into(rouse.files().cache());
        rouse
    }

    /// The scratch folder that holds all the others. It is also `HOME`.
    pub fn root(&self) -> &Path {
        self.root.path()
    }

    /// `ROUSE_HOME`.
    pub fn home(&self) -> PathBuf {
        self.root().join("home")
    }

    /// The names of the files in [`Rouse::home`].
    pub fn files(&self) -> Home {
        Home::at(&self.home())
    }

    /// Where threads work and the CLI runs.
    pub fn work(&self) -> PathBuf {
        self.root().join("work")
    }

    /// The one folder on the PATH.
    pub fn bin(&self) -> PathBuf {
        self.root().join("bin")
    }

    /// Puts one more of this machine's programs on the PATH.
    #[track_caller]
    pub fn allow_program(&self, name: &str) {
        let Ok(program) = which::which(name) else { panic!("the tests need `{name}` on the PATH") };
        std::os::unix::fs::symlink(program, self.bin().join(name)).unwrap();
    }

    /// Puts a shell script on the PATH, in place of any program of that name.
    #[track_caller]
    pub fn fake_program(&self, name: &str, script: &str) {
        let path = self.bin().join(name);
        let _ = fs::remove_file(&path);
        // Another process writes the file. If a fork of this one held it open, it could not be run.
        let mut write = self.program("sh");
        write.args(["-c", r##"printf '#!/bin/sh\n%s\n' "$1" >"$0""##]).arg(&path).arg(script);
        Running::spawn(&mut write).finish().ok();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Sets a variable for every process that is started from now on. They inherit nothing else.
    pub fn set_env(&self, name: &str, value: impl AsRef<OsStr>) {
        self.env.lock().unwrap().insert(name.into(), value.as_ref().into());
    }

    pub fn remove_env(&self, name: &str) {
        self.env.lock().unwrap().remove(name);
    }

    /// Saves a config file of the table `[providers.fake]` followed by `more`.
    pub fn configure(&self, more: &str) {
        let config = format!("{}{more}\n", self.agents.provider(FAKE));
        self.save("config.toml", config);
    }

    /// Puts a file into the home in one step, such as `policies/mine.rhai`.
    pub fn save(&self, path: &str, content: impl AsRef<[u8]>) {
        let mut draft = tempfile::NamedTempFile::new_in(self.root()).unwrap();
        std::io::Write::write_all(&mut draft, content.as_ref()).unwrap();
        draft.persist(self.home().join(path)).unwrap();
    }

    /// A command with this test's environment, in [`Rouse::work`].
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&*self.env.lock().unwrap());
        command.current_dir(self.work()).stdin(Stdio::null());
        command
    }

    /// Starts `rouse serve`, and waits until it answers.
    #[track_caller]
    pub fn boot(&self) {
        self.spawn();
        until_some("the daemon to answer", || {
            let exit = self.daemon.lock().unwrap().as_mut()?.try_wait().unwrap();
            assert_eq!(exit, None, "the daemon exited as it started");
            self.try_client().ok()?.call(&GetStatus {}).ok()
        });
    }

    /// Starts `rouse serve`, and does not wait.
    #[track_caller]
    pub fn spawn(&self) {
        let log = File::options().create(true).append(true).open(self.log_file()).unwrap();
        let mut serve = self.program(ROUSE);
        serve.arg("serve").current_dir(self.root()).stdout(log.try_clone().unwrap()).stderr(log);
        let running = self.daemon.lock().unwrap().is_some();
        assert!(!running, "the daemon is already running");
        *self.daemon.lock().unwrap() = Some(serve.spawn().unwrap());
    }

    /// Signals the daemon that [`Rouse::boot`] started, and waits for it to exit.
    #[track_caller]
    pub fn shut_down(&self, how: Signal) -> ExitStatus {
        let pid = self.daemon.lock().unwrap().as_ref().map(Child::id);
        signal(pid.expect("a daemon that this test booted"), how);
        let exit = until_some("the daemon to exit", || {
            self.daemon.lock().unwrap().as_mut()?.try_wait().unwrap()
        });
        *self.daemon.lock().unwrap() = None;
        exit
    }

    /// Ends the daemon with `Signal::KILL` or `Signal::TERM`, and boots another.
    #[track_caller]
    pub fn restart(&self, how: Signal) -> ExitStatus {
        let exit = self.shut_down(how);
        self.boot();
        exit
    }

    #[track_caller]
    pub fn pid(&self) -> u32 {
        self.call(&GetStatus {}).pid
    }

    /// What this home's daemons have logged so far.
    pub fn log(&self) -> String {
        let read = |path| String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
        [self.log_file(), self.files().log()].map(read).concat()
    }

    /// Asserts that `secret` is in no log and in none of the store's files.
    #[track_caller]
    pub fn assert_never_written(&self, secret: &str) {
        // The newest commits are only in the write-ahead log, whose name extends the store's.
        let store = self.files().store().display().to_string();
        let paths = fs::read_dir(self.home()).unwrap().map(|entry| entry.unwrap().path());
        let paths = paths.filter(|path| path.display().to_string().starts_with(&store));
        let bytes: Vec<_> = paths.map(|path| fs::read(path).unwrap()).collect();
        let bytes = bytes.concat();
        // Wherever a compressed row or record begins, in use or not.
        let frames = (0..bytes.len()).filter_map(|at| {
            let length = zstd::zstd_safe::find_frame_compressed_size(&bytes[at..]).ok()?;
            zstd::decode_all(&bytes[at..][..length]).ok()
        });
        let bytes = [frames.flatten().collect(), bytes].concat();
        let stored = String::from_utf8_lossy(&bytes).into_owned();
        let cwd = self.work().display().to_string();
        assert!(stored.contains(&cwd), "the search can't even find a thread's folder");
        assert!(!stored.contains(secret), "the store holds {secret}");
        assert!(!self.log().contains(secret), "the log holds {secret}");
    }

    fn log_file(&self) -> PathBuf {
        self.root().join("serve.log")
    }

    fn end_daemons(&self) {
        if let Some(mut daemon) = self.daemon.lock().unwrap().take() {
            let _ = daemon.kill();
            let _ = daemon.wait();
        }
        // A CLI command may have started another daemon in this home.
        if let Some(status) = self.try_client().ok().and_then(|mut c| c.call(&GetStatus {}).ok()) {
            signal(status.pid, Signal::KILL);
            poll(|| (!is_alive(status.pid)).then_some(()));
        }
    }
}

impl Drop for Rouse {
    fn drop(&mut self) {
        self.daemon.clear_poison();
        self.end_daemons();
        let survivors = self.agents.close();
        let _ = plugin_cache::save_from(self.files().cache());
        let log = self.log();
        if std::thread::panicking() {
            let lines: Vec<_> = log.lines().collect();
            let tail = lines[lines.len().saturating_sub(60)..].join("\n");
            eprintln!("---- the end of the daemon's log ----\n{tail}");
        } else {
            assert!(!log.contains("panicked at"), "the daemon panicked:\n{log}");
            assert!(survivors.is_empty(), "agents outlived the daemon: {survivors:?}");
        }
    }
}
