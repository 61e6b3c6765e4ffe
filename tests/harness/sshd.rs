//! A real OpenSSH server on loopback, with keys made for it. Under root it has another uid, so
//! neither side can read the other's files.

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::{getgid, getuid};
use tempfile::TempDir;

use super::{HOST_PROGRAMS, Rouse, Running, until_some};

const SPARE_ID: u32 = 47_123;

/// The host `box`, which the test's `ssh` reaches. Dropping it stops the daemon, then the server.
pub struct Sshd<'a> {
    rouse: &'a Rouse,
    /// Under root, the server runs as another user.
    pub is_apart: bool,
    server: Option<Child>,
    dir: TempDir,
}

impl Rouse {
    /// The host's files, with the programs that are on this PATH now. None if
    /// `scripts/install-sshd` has not installed the server.
    pub fn sshd(&self) -> Option<Sshd<'_>> {
        let var = |name| std::env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
        let cache = var("XDG_CACHE_HOME").or_else(|| Some(var("HOME")?.join(".cache")))?;
        let installed = cache.join("rouse/openssh");
        if !installed.join("installed").exists() {
            // The test runner hides what `eprintln!` prints.
            let test = std::thread::current().name().unwrap_or_default().to_owned();
            let _ =
                writeln!(std::io::stderr(), "SKIPPED {test}: scripts/install-sshd has no server");
            return None;
        }
        let dir = tempfile::Builder::new().prefix("rouse-ssh-").tempdir().unwrap();
        fs::set_permissions(&dir, Permissions::from_mode(0o755)).unwrap();
        let sshd = Sshd { rouse: self, is_apart: true, server: None, dir };
        sshd.share(&installed, "openssh");
        fs::create_dir(sshd.path("bin")).unwrap();
        for entry in fs::read_dir(self.bin()).unwrap().map(Result::unwrap) {
            symlink(entry.path().canonicalize().unwrap(), sshd.path("bin").join(entry.file_name()))
                .unwrap();
        }
        for name in HOST_PROGRAMS {
            let _ = symlink(which::which(name).unwrap(), sshd.path("bin").join(name));
        }
        self.prepare_host_home(&sshd.home());
        for key in [sshd.home().join("host-key"), self.root().join("user-key")] {
            let mut keygen = self.program(installed.join("ssh-keygen"));
            Running::spawn(keygen.args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(key))
                .finish()
                .ok();
        }
        fs::copy(self.root().join("user-key.pub"), sshd.home().join("authorized")).unwrap();
        let (ssh, config) = (installed.join("ssh"), self.root().join("ssh-config"));
        self.fake_program("ssh", &format!(r#"exec {ssh:?} -F {config:?} "$@""#));
        Some(sshd)
    }
}

impl Sshd<'_> {
    pub const TABLE: &'static str = "[hosts.box]\nssh = 'box'\nlost_after_ms = 120000\n";

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn home(&self) -> PathBuf {
        self.path("home")
    }

    /// Puts a folder where the host's user can read it, as hard links where that can be done.
    pub fn share(&self, folder: &Path, name: &str) {
        let copy = |how| Command::new("cp").arg(how).arg(folder).arg(self.path(name)).output();
        let is_copied = ["-RlT", "-RfT"].into_iter().any(|how| copy(how).unwrap().status.success());
        assert!(is_copied, "can't copy {folder:?}");
    }

    /// Has the test's `ssh` know the host's key.
    pub fn trust(&self) {
        let key = fs::read_to_string(self.home().join("host-key.pub")).unwrap();
        fs::write(self.rouse.root().join("known-hosts"), format!("box {key}")).unwrap();
    }

    /// Starts the server. Its sessions get these variables.
    pub fn start(&mut self, variables: &[(String, String)]) {
        let (own, is_root) = ((getuid().as_raw(), getgid().as_raw()), getuid().is_root());
        let (uid, gid) = if is_root { (SPARE_ID, SPARE_ID) } else { own };
        // Root's sshd needs accounts and folders on the machine, so it is shown another uid.
        let is_mapped = is_root && !self.is_apart;
        let (real_uid, real_gid) = if is_mapped { own } else { (uid, gid) };
        let (home, dir) = (self.home(), self.dir.path().display().to_string());
        // Only folders and the key change hands. The compiled plugins are links that others share.
        let mut chown = Command::new("find");
        chown.arg(&home).args(["(", "-type", "d", "-o", "-links", "1", ")", "-exec", "chown"]);
        assert!(
            chown.args([&format!("{real_uid}:{real_gid}"), "{}", "+"]).status().unwrap().success()
        );
        fs::write(self.path("passwd"), format!("agent:x:{uid}:{gid}::{dir}/home:/bin/sh\n"))
            .unwrap();
        fs::write(self.path("group"), format!("agent:x:{gid}:\n")).unwrap();
        let accounts = [
            ("LD_PRELOAD", "openssh/lib/libnss_wrapper.so"),
            ("NSS_WRAPPER_PASSWD", "passwd"),
            ("NSS_WRAPPER_GROUP", "group"),
            ("PATH", "bin"),
        ];
        let accounts = accounts.map(|(name, file)| (name.to_owned(), format!("{dir}/{file}")));
        let variables =
            accounts.iter().chain(variables).map(|(name, it)| format!(" \"{name}={it}\""));
        let helpers = [("SshdSessionPath", "sshd-session"), ("SshdAuthPath", "sshd-auth")];
        let helpers = helpers.iter().filter(|(_, file)| self.path("openssh").join(file).exists());
        let config = format!(
            "HostKey {dir}/home/host-key\nAuthorizedKeysFile {dir}/home/authorized\nPidFile none\n\
             UsePAM no\nStrictModes no\nAuthenticationMethods publickey\nSetEnv{}\n{}",
            String::from_iter(variables),
            String::from_iter(helpers.map(|(key, file)| format!("{key} {dir}/openssh/{file}\n")))
        );
        fs::write(self.path("config"), config).unwrap();

        // Another test may take the port first.
        let port = until_some("sshd to listen", || {
            let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            let mut command = Command::new(self.path("openssh/sshd"));
            if is_mapped {
                command = Command::new(which::which("unshare").unwrap());
                command.args([format!("--map-user={uid}"), format!("--map-group={gid}")]);
                command.arg(self.path("openssh/sshd"));
            }
            command
                .env_clear()
                .envs(accounts.clone())
                .env("LD_LIBRARY_PATH", self.path("openssh/lib"));
            command.args(["-D", "-e", "-o", &format!("ListenAddress=127.0.0.1:{port}"), "-f"]);
            command
                .arg(self.path("config"))
                .uid(real_uid)
                .gid(real_gid)
                .current_dir("/")
                .stdin(Stdio::null());
            let log = self.path("log");
            let server =
                self.server.insert(command.stderr(File::create(&log).unwrap()).spawn().unwrap());
            until_some("sshd to start", || match server.try_wait().unwrap() {
                Some(_) => Some(None),
                None => {
                    fs::read_to_string(&log).unwrap().contains("listening").then_some(Some(port))
                }
            })
        });
        let root = self.rouse.root().display();
        let config = format!(
            "HostName 127.0.0.1\nPort {port}\nUser agent\nHostKeyAlias box\nIdentityFile {root}/user-key\n\
             IdentitiesOnly yes\nIdentityAgent none\nUserKnownHostsFile {root}/known-hosts\n\
             GlobalKnownHostsFile /dev/null\n"
        );
        fs::write(self.rouse.root().join("ssh-config"), config).unwrap();
    }
}

impl Drop for Sshd<'_> {
    fn drop(&mut self) {
        self.rouse.stop_with_agents();
        if let Some(mut server) = self.server.take() {
            let _ = server.kill();
            let _ = server.wait();
        }
        if std::thread::panicking() {
            eprintln!(
                "---- sshd ----\n{}",
                fs::read_to_string(self.path("log")).unwrap_or_default()
            );
        }
    }
}
