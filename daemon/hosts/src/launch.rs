//! Starts Rouse on a host, and first copies the program there if the host lacks it.

use std::env::consts::{ARCH, OS};
use std::fs::File;
use std::io;
use std::process::Stdio;
use std::time::Duration;

use rouse_config::Host;
use rouse_os::process::this_program;
use tokio::io::{
    AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader,
    BufWriter,
};
use tokio::process::Command;
use tokio::sync::OnceCell;
use tokio::time::timeout;

use crate::connection::MAX_SILENCE;
use crate::{BoxFuture, Connection, LinkError, PROTOCOL, Place, plain, transport};

/// The hidden command that serves a link. It takes the daemon's id.
pub const SUBCOMMAND: &str = "serve-host";
/// Begins the line after which the streams begin. The protocol's version follows.
pub(crate) const READY: &str = "rouse-link ready ";
/// Begins the line that asks for the program. The host's system and architecture follow.
const NEEDS: &str = "rouse-link needs ";
/// A shell's start-up files may print this much.
const MAX_NOISE_BYTES: u64 = 64 << 10;
const BUFFER_BYTES: usize = 64 << 10;
const STDERR_BYTES: usize = 1000;

/// Takes the daemon's id, the program's hash and its size. Both scripts are one line with no single
/// quote, which any login shell can pass on. A shell that is not interactive often lacks
/// `~/.local/bin`, where agents install themselves.
const COPY_AND_RUN: &str = concat!(
    r#"PATH="$PATH:$HOME/.local/bin"; d="${XDG_CACHE_HOME:-$HOME/.cache}/rouse/bin/$2"; "#,
    r#"test -x "$d/rouse" || { mkdir -p "$d" || exit 126; "#,
    r#"echo; echo "rouse-link needs $(uname -sm)"; t="$d/part.$$"; "#,
    r#"head -c "$3" > "$t" && test $(wc -c < "$t") -eq "$3" && chmod 755 "$t" "#,
    r#"&& mv "$t" "$d/rouse" || { rm -f "$t"; exit 1; }; }; exec "$d/rouse" serve-host "$1""#,
);
/// Takes the daemon's id and the program.
const RUN: &str = r#"PATH="$PATH:$HOME/.local/bin"; exec "$2" serve-host "$1""#;

/// Makes one link. The future that is returned carries it, and resolves to why it broke.
pub async fn dial(
    host: &Host,
    place: &Place,
    daemon_id: &str,
) -> Result<(Connection, BoxFuture<'static, String>), LinkError> {
    let words = match &host.program {
        // The command starts in the home folder, and no shell expands this word.
        Some(program) => {
            [RUN, "sh", daemon_id, program.trim_start_matches("~/")].map(Into::into).into()
        }
        None => {
            let (hash, size) = own_program().await?;
            [COPY_AND_RUN, "sh", daemon_id, hash, size].map(Into::into).to_vec()
        }
    };
    let words = [vec!["sh".into(), "-c".into()], words].concat();
    let argv = transport::of(host, daemon_id).command(place, words).await?;
    // There is no shim: it would kill what the command leaves running, such as a shared ssh master.
    let mut command = Command::new(&argv[0]);
    command.args(&argv[1..]).process_group(0).kill_on_drop(true).env_remove("NOTIFY_SOCKET");
    let spawned =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = spawned.map_err(|error| {
        LinkError::Refused(format!(
            "Can't run `{}` to reach the host {}: {error}. Install it, or correct the config.",
            argv[0], place.host
        ))
    })?;
    let (Some(stdin), Some(stdout), Some(stderr)) =
        (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        unreachable!("all three are piped");
    };
    let stderr = tokio::spawn(tail(stderr));
    let mut reader = BufReader::with_capacity(BUFFER_BYTES, stdout);
    let mut writer = BufWriter::with_capacity(BUFFER_BYTES, stdin);
    let greeted = handshake(&mut reader, &mut writer, &place.host).await;
    // What the command says as it ends is the best account of why it did.
    let last_words = move |why: String| async move {
        let patience = Duration::from_secs(1);
        let code = timeout(patience, child.wait()).await.ok().and_then(|it| it.ok()?.code());
        let said = timeout(patience, stderr).await.ok().and_then(Result::ok);
        (code, said.filter(|said| !said.is_empty()).unwrap_or(why))
    };
    match greeted {
        Ok(()) => {
            let (connection, carry) = Connection::new(tokio::io::join(reader, writer));
            Ok((connection, Box::pin(async move { last_words(carry.await).await.1 })))
        }
        Err(LinkError::Away(why)) => {
            drop((reader, writer));
            Err(match last_words(why).await {
                (Some(126 | 127), said) => LinkError::Refused(cannot_run(&place.host, &said)),
                (_, said) => LinkError::Away(said),
            })
        }
        Err(error) => Err(error),
    }
}

fn cannot_run(host: &str, cause: &str) -> String {
    format!(
        "Rouse can't run on the host {host}: {}. Install this version there, and name it in \
         hosts.{host}.program.",
        cause.trim_end_matches('.')
    )
}

pub(crate) async fn handshake(
    reader: &mut (impl AsyncBufRead + Unpin),
    writer: &mut (impl AsyncWrite + Unpin),
    host: &str,
) -> Result<(), LinkError> {
    let away = |error: io::Error| LinkError::Away(error.to_string());
    let (mut reader, mut has_sent) = (reader.take(MAX_NOISE_BYTES), false);
    loop {
        let mut line = Vec::new();
        patiently(reader.read_until(b'\n', &mut line)).await.map_err(away)?;
        if !line.ends_with(b"\n") {
            return Err(LinkError::Away("its command did not start Rouse".into()));
        }
        let line = plain(&String::from_utf8_lossy(&line), 200);
        if let Some(version) = line.strip_prefix(READY) {
            let cause = format!("its program speaks protocol {version}, and the daemon {PROTOCOL}");
            let is_same = version == PROTOCOL.to_string();
            return if is_same {
                Ok(())
            } else {
                Err(LinkError::Refused(cannot_run(host, &cause)))
            };
        } else if let Some(system) = line.strip_prefix(NEEDS).filter(|_| !has_sent) {
            let named =
                system.to_lowercase().replace("darwin", "macos").replace("arm64", "aarch64");
            if named != format!("{OS} {ARCH}") {
                let cause = format!("it is {system}, and this program is for {OS} {ARCH}");
                return Err(LinkError::Refused(cannot_run(host, &cause)));
            }
            send_program(writer).await.map_err(away)?;
            has_sent = true;
        }
    }
}

async fn send_program(to: &mut (impl AsyncWrite + Unpin)) -> io::Result<()> {
    let mut program = tokio::fs::File::open(this_program()).await?;
    let mut buffer = vec![0; 4 * BUFFER_BYTES];
    while let count @ 1.. = program.read(&mut buffer).await? {
        patiently(to.write_all(&buffer[..count])).await?;
    }
    patiently(to.flush()).await
}

async fn patiently<T>(work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    let silent = |_| format!("it has not answered for {} seconds", MAX_SILENCE.as_secs());
    timeout(MAX_SILENCE, work).await.map_err(silent).map_err(io::Error::other)?
}

/// The running program's hash and size.
async fn own_program() -> Result<&'static (String, String), LinkError> {
    static KNOWN: OnceCell<(String, String)> = OnceCell::const_new();
    let read = || {
        let mut hasher = blake3::Hasher::new();
        hasher.update_reader(File::open(this_program())?)?;
        io::Result::Ok((hasher.finalize().to_hex()[..32].into(), hasher.count().to_string()))
    };
    let known = KNOWN.get_or_try_init(|| rouse_os::unblock(read)).await;
    known.map_err(|error| LinkError::Refused(format!("Rouse can't read its own program: {error}.")))
}

/// Reads to the end, and returns the last words on one line.
async fn tail(mut stream: impl AsyncRead + Unpin) -> String {
    let (mut kept, mut buffer) = (Vec::new(), vec![0; STDERR_BYTES]);
    while let Ok(count @ 1..) = stream.read(&mut buffer).await {
        kept.extend_from_slice(&buffer[..count]);
        kept.drain(..kept.len().saturating_sub(STDERR_BYTES));
    }
    plain(&String::from_utf8_lossy(&kept), STDERR_BYTES).replace('\n', " ")
}
