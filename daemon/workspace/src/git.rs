//! Runs git: no hooks, no prompts, a time limit, bounded output, and no life after the daemon.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use rouse_api::{Refusal, RefusalCode};
use rouse_os::env::Environment;
use rouse_os::sandbox::Sandbox;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

use super::sandbox::filters;
use super::{Result, crash, supervision};

/// Long enough to check out a very large repository. Checkpoints and diffs have shorter limits.
const TIME_LIMIT: Duration = Duration::from_secs(600);
pub const OUTPUT_LIMIT: usize = 128 << 20;
/// The time between SIGTERM and SIGKILL: enough for git to remove its lock files.
const GRACE: Duration = Duration::from_millis(200);

/// A merge driver that treats any file as plain text.
pub const PLAIN_MERGE: &str = "git merge-file -q %A %O %B || exit 1";

/// Settings of the user's that would run their hooks, or change what an operation means.
const SETTINGS: [&str; 17] = [
    "advice.addEmbeddedRepo=false",
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
    "core.ignoreStat=false",
    "core.quotePath=false",
    "core.safecrlf=false",
    "core.splitIndex=false",
    "diff.suppressBlankEmpty=false",
    "gc.auto=0",
    // Hooks can be defined in config too.
    "hook.post-checkout.enabled=false",
    "hook.post-index-change.enabled=false",
    "hook.reference-transaction.enabled=false",
    "merge.directoryRenames=false",
    "merge.renames=true",
    "merge.renormalize=false",
    // Rouse runs git in a bare repository only where the user works in one of its worktrees.
    "safe.bareRepository=all",
    "submodule.recurse=false",
];

const ENVIRONMENT: [(&str, &str); 6] = [
    ("GIT_AUTHOR_EMAIL", "rouse@localhost"),
    ("GIT_AUTHOR_NAME", "Rouse"),
    ("GIT_COMMITTER_EMAIL", "rouse@localhost"),
    ("GIT_COMMITTER_NAME", "Rouse"),
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("GIT_TERMINAL_PROMPT", "0"),
];

/// Git, at the root of a working tree or in a bare repository.
#[derive(Clone)]
pub struct Git {
    pub dir: PathBuf,
    program: PathBuf,
    environment: Environment,
    index: Option<PathBuf>,
    /// More settings, as names and values.
    settings: Vec<(String, &'static str)>,
    /// Set if a sandboxed agent wrote the files, to what its sandbox hides.
    hidden: Option<Arc<[String]>>,
}

impl Git {
    pub fn new(dir: &Path, environment: Environment) -> Self {
        let program =
            which::which_in("git", environment.path(), dir).or_else(|_| which::which("git"));
        let program = program.unwrap_or_else(|_| "git".into());
        Self {
            dir: dir.into(),
            program,
            environment,
            index: None,
            settings: Vec::new(),
            hidden: None,
        }
    }

    /// The same git, for files that a sandboxed agent wrote.
    pub fn distrustful(self, hidden: &[String]) -> Self {
        Self { hidden: Some(hidden.into()), ..self }
    }

    /// What the sandbox of the agent that wrote the files hides.
    pub fn hidden(&self) -> &[String] {
        self.hidden.as_deref().unwrap_or_default()
    }

    /// Whether git must stay out of inner repositories, whose config could name any program.
    pub fn is_distrustful(&self) -> bool {
        self.hidden.is_some()
    }

    /// The same git, with a private index in place of the user's.
    pub fn with_index(&self, index: PathBuf) -> Self {
        Self { index: Some(index), ..self.clone() }
    }

    /// The same git, with every file merged as plain text. A driver such as `ours` is meant for
    /// branches, and would make a rollback do nothing.
    pub async fn without_merge_drivers(&self) -> Result<Self> {
        let mut drivers = self.setting_names(r"^merge\..*\.driver$").await?;
        drivers.push("merge.union.driver".into());
        let plain = drivers.into_iter().map(|name| (name, PLAIN_MERGE));
        Ok(Self { settings: plain.collect(), ..self.clone() })
    }

    /// The same git with no filters, if it has any.
    pub async fn without_filters(&self) -> Result<Option<Self>> {
        let names = self.setting_names(r"^filter\..*\.(clean|smudge|process|required)$").await?;
        let settings = Vec::from_iter(names.into_iter().map(|name| (name, "")));
        Ok((!settings.is_empty()).then(|| Self { settings, ..self.clone() }))
    }

    async fn setting_names(&self, pattern: &str) -> Result<Vec<String>> {
        let listing = self.command(&["config", "--name-only", "--get-regexp", pattern]).output();
        Ok(listing.await?.line().lines().map(Into::into).collect())
    }

    pub fn command(&self, args: &[&str]) -> GitCommand {
        self.complete(supervision::command(&self.program), args)
    }

    pub fn command_in(&self, sandbox: &Sandbox, args: &[&str]) -> GitCommand {
        self.complete(rouse_os::sandbox::command(Some(sandbox), &self.program), args)
    }

    fn complete(&self, mut command: Command, args: &[&str]) -> GitCommand {
        command.current_dir(&self.dir).process_group(0).envs(ENVIRONMENT);
        for name in rouse_os::process::GIT_LOCAL.into_iter().chain(["GIT_DIFF_OPTS"]) {
            command.env_remove(name);
        }
        // If this repository is broken, git must not use an enclosing one.
        command.envs(self.dir.parent().map(|parent| ("GIT_CEILING_DIRECTORIES", parent)));
        self.environment.apply(command.as_std_mut());
        command.args(SETTINGS.into_iter().flat_map(|setting| ["-c", setting]));
        for (name, value) in &self.settings {
            command.arg("-c").arg(format!("{name}={value}"));
        }
        if let Some(index) = &self.index {
            // A checksum is wasted on an index that lasts a moment.
            command.env("GIT_INDEX_FILE", index).args(["-c", "index.skipHash=true"]);
        }
        command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let description = format!("`git {}` in {}", args[0], self.dir.display());
        supervision::hold_lock(&mut command);
        GitCommand {
            command,
            dir: self.dir.clone(),
            source: None,
            sink: None,
            may_say_no: true,
            filters_of: (self.is_distrustful() && filters::may_run_in(args[0]))
                .then(|| self.clone()),
            description,
            input: Vec::new(),
            truncate_at: None,
            kill_on_drop: true,
        }
    }

    /// Checks out the index's files whose paths it is given, below `folder`.
    pub fn check_out_to(&self, folder: &Path) -> GitCommand {
        let checkout =
            ["checkout-index", "--ignore-skip-worktree-bits", "-z", "--stdin", "--prefix"];
        self.command(&checkout).arg(folder.join(""))
    }

    /// The object that each of `revisions` names, if any, from one process.
    pub async fn objects_named(&self, revisions: &[String]) -> Result<Vec<Option<String>>> {
        let lines: String = revisions.iter().map(|revision| format!("{revision}\n")).collect();
        let batch = self.command(&["cat-file", "--batch-check=%(objectname)"]);
        let listing = batch.input(lines).line().await?;
        // Git answers "REVISION missing" for one that names nothing.
        Ok(listing.lines().map(|line| (!line.contains(' ')).then(|| line.into())).collect())
    }

    /// The branch that is checked out, if any.
    pub async fn current_branch(&self) -> Result<Option<String>> {
        let head = self.command(&["symbolic-ref", "--quiet", "HEAD"]).output().await?.line();
        Ok(head.strip_prefix("refs/heads/").map(Into::into))
    }

    /// The commit that `revision` names, if any.
    pub async fn commit_named(&self, revision: &str) -> Result<Option<String>> {
        let commit = format!("{revision}^{{commit}}");
        let args = ["rev-parse", "--quiet", "--verify", "--end-of-options", &commit];
        let output = self.command(&args).output().await?;
        Ok(output.success.then(|| output.line()))
    }

    pub async fn commit(&self, tree: &str, parents: &[&str], message: &str) -> Result<String> {
        let mut args = vec!["commit-tree", "--no-gpg-sign", "-m", message, tree];
        args.extend(parents.iter().flat_map(|parent| ["-p", parent]));
        self.command(&args).line().await
    }

    pub async fn tree_of(&self, commit: &str) -> Result<String> {
        self.command(&["rev-parse", "--verify", &format!("{commit}^{{tree}}")]).line().await
    }
}

/// A git command that has not been started.
#[must_use]
pub struct GitCommand {
    command: Command,
    dir: PathBuf,
    source: Option<File>,
    sink: Option<File>,
    may_say_no: bool,
    /// The git whose filters have to be confined first.
    filters_of: Option<Git>,
    description: String,
    input: Vec<u8>,
    truncate_at: Option<usize>,
    kill_on_drop: bool,
}

/// What a git command that ended as expected has written.
pub struct Output {
    /// Whether the status was 0, not 1.
    pub success: bool,
    pub stdout: Vec<u8>,
    /// The last few lines of standard error.
    pub stderr_tail: String,
}

impl Output {
    pub fn line(&self) -> String {
        String::from_utf8_lossy(&self.stdout).trim_end().into()
    }
}

impl GitCommand {
    pub fn arg(mut self, arg: impl Into<OsString>) -> Self {
        self.command.arg(arg.into());
        self
    }

    pub fn env(mut self, name: &str, value: &Path) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: input.into(), ..self }
    }

    /// Passes paths on standard input, each ended by a NUL.
    pub fn paths(self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let ended = |path: &Path| [path.as_os_str().as_bytes(), b"\0"].concat();
        self.input(paths.into_iter().flat_map(|path| ended(path.as_ref())).collect::<Vec<_>>())
    }

    /// Stops git once it has written more than `bytes`, and counts that as success.
    pub fn truncate_at(self, bytes: usize) -> Self {
        Self { truncate_at: Some(bytes), ..self }
    }

    /// Takes the input from `file`, however long it is.
    pub fn read_from(self, file: File) -> Self {
        Self { source: Some(file), ..self }
    }

    /// Has [`output`](Self::output) count the status 1 as a failure.
    pub fn only_success(self) -> Self {
        Self { may_say_no: false, ..self }
    }

    /// Sends the output to `file`, however long it is.
    pub fn write_to(self, file: File) -> Self {
        Self { sink: Some(file), ..self }
    }

    /// Lets git finish even if nobody waits for it any more: for work that must not be half done.
    pub fn run_to_completion(self) -> Self {
        Self { kill_on_drop: false, ..self }
    }

    pub async fn run(self) -> Result<Vec<u8>> {
        Ok(self.finish(&[0]).await?.stdout)
    }

    pub async fn line(self) -> Result<String> {
        Ok(self.finish(&[0]).await?.line())
    }

    /// Runs a command whose status 1 means "no", and is not a failure.
    pub async fn output(self) -> Result<Output> {
        let expected: &[i32] = if self.may_say_no { &[0, 1] } else { &[0] };
        self.finish(expected).await
    }

    /// Runs a command that may fail, as long as git itself says so.
    pub async fn whatever_its_status(self) -> Result<Output> {
        self.finish(&[0, 1, 128]).await
    }

    async fn confine_filters(&mut self) -> Result<()> {
        let Some(git) = self.filters_of.take() else { return Ok(()) };
        let overrides = Box::pin(filters::overrides(&git, git.hidden())).await?;
        let given = git.environment.get("GIT_CONFIG_COUNT").and_then(|it| it.parse().ok());
        for (number, (name, value)) in (given.unwrap_or(0_u64)..).zip(overrides) {
            self.command.env(format!("GIT_CONFIG_KEY_{number}"), name);
            self.command.env(format!("GIT_CONFIG_VALUE_{number}"), value);
            self.command.env("GIT_CONFIG_COUNT", (number + 1).to_string());
        }
        Ok(())
    }

    async fn finish(mut self, expected: &'static [i32]) -> Result<Output> {
        self.confine_filters().await?;
        crash::point(&self.dir);
        if self.kill_on_drop {
            return self.wait(expected).await;
        }
        let joined = tokio::spawn(self.wait(expected)).await;
        joined.unwrap_or_else(|error| Err(Refusal::new(RefusalCode::GitFailed, error.to_string())))
    }

    async fn wait(mut self, expected: &[i32]) -> Result<Output> {
        let failed = |cause: &str| {
            Refusal::new(RefusalCode::GitFailed, format!("{} failed: {cause}", self.description))
        };
        tracing::debug!("running {}", self.description);
        let child = self.command.spawn().map_err(|error| {
            failed(&error.to_string()).hint("check that git is installed and on the PATH")
        })?;
        let mut running = Running { child: Some(child) };
        let limit = self.truncate_at.unwrap_or(OUTPUT_LIMIT);
        let communicate = running.communicate(&self.input, self.source, self.sink, limit);
        let outcome = tokio::time::timeout(TIME_LIMIT, communicate).await;
        let (code, output, stderr_tail) = outcome
            .map_err(|_| failed(&format!("it took over {} seconds", TIME_LIMIT.as_secs())))?
            .map_err(|error| failed(&error.to_string()))?;
        let truncated = self.truncate_at.is_some_and(|limit| output.len() > limit);
        if output.len() > OUTPUT_LIMIT {
            Err(failed(&format!("it wrote over {} MiB", OUTPUT_LIMIT >> 20)))
        } else if truncated || code.is_some_and(|code| expected.contains(&code)) {
            Ok(Output { success: code == Some(0), stdout: output, stderr_tail })
        } else if code == Some(127) {
            Err(failed(&stderr_tail).hint("check that git is installed and on the PATH"))
        } else if code == Some(129) {
            Err(failed("it lacks an option").hint("Rouse needs git 2.38 or later"))
        } else {
            Err(failed(if stderr_tail.is_empty() { "it gave no reason" } else { &stderr_tail }))
        }
    }
}

/// Dropping this ends git and all that it started.
struct Running {
    child: Option<Child>,
}

impl Running {
    async fn communicate(
        &mut self,
        input: &[u8],
        source: Option<File>,
        sink: Option<File>,
        limit: usize,
    ) -> io::Result<(Option<i32>, Vec<u8>, String)> {
        let child = self.child.as_mut().expect("taken only on drop");
        let (Some(mut stdin), Some(mut stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("all three are piped");
        };
        // If git stops reading, its status says why.
        let write = async move {
            let _ = match source.map(tokio::fs::File::from_std) {
                Some(file) => {
                    let mut file = tokio::io::BufReader::with_capacity(64 << 10, file);
                    tokio::io::copy_buf(&mut file, &mut stdin).await.map(drop)
                }
                None => stdin.write_all(input).await,
            };
        };
        let read = async move {
            let mut output = Vec::new();
            if let Some(mut file) = sink.map(tokio::fs::File::from_std) {
                tokio::io::copy(&mut stdout, &mut file).await?;
                return file.flush().await.map(|()| output);
            }
            stdout.take(limit as u64 + 1).read_to_end(&mut output).await.map(|_| output)
        };
        let ((), output, stderr_tail) = tokio::join!(write, read, tail(stderr));
        Ok((child.wait().await?.code(), output?, stderr_tail))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let Some(child) = self.child.take() else { return };
        let Some(group) = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) else {
            return;
        };
        let _ = kill_process_group(group, Signal::TERM);
        if supervision::is_on() {
            // That was the shim, which must live to kill the rest.
            return;
        }
        let _ = std::thread::Builder::new().spawn(move || {
            std::thread::sleep(GRACE);
            let _ = kill_process_group(group, Signal::KILL);
            // Until now it was not waited for, so its id could not be reused.
            drop(child);
        });
    }
}

/// Reads to the end, and keeps the last few lines.
pub async fn tail(mut stream: impl AsyncRead + Unpin) -> String {
    const KEPT: usize = 4096;
    let (mut kept, mut buffer) = (Vec::new(), vec![0; KEPT]);
    while let Ok(count @ 1..) = stream.read(&mut buffer).await {
        kept.extend_from_slice(&buffer[..count]);
        kept.drain(..kept.len().saturating_sub(KEPT));
    }
    String::from_utf8_lossy(&kept).trim().into()
}
