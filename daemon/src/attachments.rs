//! Reads attachments from the user's files, and from the store for an agent.

use std::path::Path;

use rouse_agent::{AttachedFile, Bytes};
use rouse_api::{Refusal, RefusalCode};
use rouse_core::NewAttachment;
use rouse_core::effect::Start;
use rouse_os::user_file::{self, ReadError};
use serde_json::Value;

use crate::daemon::Daemon;

const MAX_FILE_BYTES: u64 = 10 << 20;
/// The most files with one message, and the most bytes in all, since they are one commit.
const MAX_FILES: usize = 32;
const MAX_TOTAL_BYTES: usize = 50 << 20;

/// Reads the files that the `attachments` of a message name.
pub fn read(sources: &[Value]) -> Result<Vec<NewAttachment>, Refusal> {
    let (mut files, mut bytes) = (Vec::new(), 0);
    for source in sources {
        let file = read_one(source)?;
        bytes += file.content.len();
        files.push(file);
        if files.len() > MAX_FILES || bytes > MAX_TOTAL_BYTES {
            let mib = MAX_TOTAL_BYTES >> 20;
            let message =
                format!("A message can have {MAX_FILES} attachments, of {mib} MiB in all.");
            return Err(
                Refusal::new(RefusalCode::LimitExceeded, message).hint("send several messages")
            );
        }
    }
    Ok(files)
}

fn read_one(source: &Value) -> Result<NewAttachment, Refusal> {
    let path = source["path"].as_str().map(Path::new).filter(|path| path.is_absolute());
    let Some(path) = path else {
        return Err(Refusal::new(RefusalCode::Unsupported, "An attachment must name a file.")
            .hint(r#"give each as {"path": ABSOLUTE_PATH}"#));
    };
    let content = user_file::read(path, MAX_FILE_BYTES).map_err(|cause| {
        let message = format!("Can't attach {:.500}: {cause}.", path.display().to_string());
        match cause {
            ReadError::TooLarge { .. } => Refusal::new(RefusalCode::LimitExceeded, message)
                .hint("name its path in the text, and the agent can read it there"),
            _ => Refusal::new(RefusalCode::InvalidValue, message)
                .hint("name a file that you can read"),
        }
    })?;
    let name =
        path.file_name().unwrap_or_default().to_string_lossy().replace(char::is_control, "_");
    Ok(NewAttachment { name, media_type: media_type(&content).into(), content })
}

fn media_type(content: &[u8]) -> &'static str {
    let is_text = !content.contains(&0) && str::from_utf8(content).is_ok();
    match infer::get(content).map(|kind| kind.mime_type()) {
        // Some signatures are a few letters, with which a text may begin by chance.
        Some(kind) if kind == "application/pdf" || !(is_text || kind.starts_with("text/")) => kind,
        _ if is_text => "text/plain",
        _ => "application/octet-stream",
    }
}

/// Reads a turn's attachments from the store.
pub fn of_turn(daemon: &Daemon, start: &Start) -> Result<Vec<AttachedFile>, Refusal> {
    daemon.read(|reader| {
        let hands_over = start.needs_handover && !start.extras.is_command;
        let earlier = hands_over.then(|| reader.earlier_attachments(start.location.thread));
        let files =
            earlier.iter().flatten().chain(&start.extras.attachments).map(|file| AttachedFile {
                path: format!("{}/{}", file.no, file.name),
                media_type: file.media_type.clone(),
                content: Bytes(reader.tables.attachment(start.location.thread, file.no).into()),
            });
        Ok(files.collect())
    })
}
