//! Runs `kubectl`, with a time limit and bounded output.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use rouse_config::Kubernetes;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;
use tokio::sync::Semaphore;

use crate::{LinkError, plain};

const TIME_LIMIT: Duration = Duration::from_secs(60);
const MAX_OUTPUT_BYTES: u64 = 64 << 20;
const CAUSE_BYTES: usize = 1000;
/// Each takes about 50 MB, and hundreds of jobs may start at once.
static AT_ONCE: Semaphore = Semaphore::const_new(8);

/// Marks of an answer that will be the same next time. `kubectl` has one exit status for all.
const FINAL: [&str; 8] = [
    "(BadRequest)",
    "(Forbidden)",
    "(Invalid)",
    "(NotFound)",
    " is invalid",
    "context was not found",
    "does not exist",
    "error validating data",
];

pub struct Kubectl<'a> {
    pub settings: &'a Kubernetes,
    pub host: &'a str,
}

impl Kubectl<'_> {
    /// The whole command line for `args`.
    pub fn words(&self, args: &[&str]) -> Vec<String> {
        let Kubernetes { context, namespace, .. } = self.settings;
        let context = context.iter().map(|name| format!("--context={name}"));
        let namespace = namespace.iter().map(|name| format!("--namespace={name}"));
        let args = args.iter().map(|&arg| arg.into());
        ["kubectl".into()].into_iter().chain(context).chain(namespace).chain(args).collect()
    }

    pub async fn pod(&self, name: &str) -> Result<Option<Value>, LinkError> {
        let found = self.json(&["get", "--ignore-not-found", "pod", name], "").await?;
        Ok(Some(found).filter(Value::is_object))
    }

    /// The manifest in `file`, as JSON.
    pub async fn manifest(&self, file: &Path) -> Result<Value, LinkError> {
        let refused = |cause: String| {
            let (file, host) = (file.display(), self.host);
            LinkError::Refused(format!(
                "Can't use {file}, the template of the host {host}: {cause}."
            ))
        };
        let text = rouse_os::user_file::read(file, 1 << 20).and_then(rouse_os::user_file::text);
        let text = text.map_err(|cause| refused(cause.to_string()))?;
        // Unlike a dry run of `create`, this needs no cluster, so any failure is the file's.
        let convert = ["patch", "--local", "--type=merge", "--patch={}", "--filename=-"];
        self.json(&convert, &text).await.map_err(|cause| refused(cause.to_string()))
    }

    /// What `args` print, or null if that is nothing.
    pub async fn json(&self, args: &[&str], input: &str) -> Result<Value, LinkError> {
        let output = self.run(&[args, &["--output=json"]].concat(), input).await?;
        if output.is_empty() {
            return Ok(Value::Null);
        }
        let invalid =
            |error| LinkError::Away(format!("kubectl did not print one JSON value: {error}"));
        serde_json::from_slice(&output).map_err(invalid)
    }

    pub async fn run(&self, args: &[&str], input: &str) -> Result<Vec<u8>, LinkError> {
        let _permit = AT_ONCE.acquire().await;
        let (words, host) = (self.words(args), self.host);
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).process_group(0).kill_on_drop(true).env_remove("NOTIFY_SOCKET");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().map_err(|error| {
            LinkError::Refused(format!(
                "Can't run `kubectl` to reach the host {host}: {error}. Put it on the daemon's PATH."
            ))
        })?;
        let (stdin, stdout, stderr) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take());
        // If it stops reading, its status says why.
        let write = async move { stdin?.write_all(input.as_bytes()).await.ok() };
        let talk = async { tokio::join!(write, read(stdout), read(stderr), child.wait()) };
        let (_, output, said, status) =
            tokio::time::timeout(TIME_LIMIT, talk).await.map_err(|_| {
                LinkError::Away(format!("kubectl took over {} seconds", TIME_LIMIT.as_secs()))
            })?;
        if status.is_ok_and(|status| status.success()) {
            return Ok(output);
        }
        let said = plain(&String::from_utf8_lossy(&said), CAUSE_BYTES).replace('\n', " ");
        // A quota frees up as other pods end.
        if FINAL.iter().any(|mark| said.contains(mark)) && !said.contains("exceeded quota") {
            let said = said.trim_end_matches('.');
            return Err(LinkError::Refused(format!(
                "The host {host} refused: {said}. Correct hosts.{host}.kubernetes, or your Role there."
            )));
        }
        Err(LinkError::Away(said))
    }
}

async fn read(stream: Option<impl AsyncRead + Unpin>) -> Vec<u8> {
    let mut bytes = Vec::new();
    if let Some(stream) = stream {
        let _ = stream.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes).await;
    }
    bytes
}
