//! Turns the blocks of a prompt into a message's text and attachments.

use std::io;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rouse_api::RpcError;
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::editor::{INTERNAL_ERROR, Result, invalid};

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum Block {
    Text { text: String },
    ResourceLink { name: String, uri: String },
    Resource { resource: Resource },
    Image { data: String, mime_type: String },
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a resource needs a `uri`, and a `text` or a `blob`")]
pub enum Resource {
    Text { uri: String, text: String },
    Blob { uri: String, blob: String },
}

#[derive(Default)]
pub struct Content {
    pub text: String,
    files: Vec<PathBuf>,
    /// Holds the files until the daemon has copied them.
    folders: Vec<TempDir>,
}

impl Content {
    pub fn of(blocks: Vec<Block>) -> Result<Self> {
        let (mut content, mut context) = (Self::default(), String::new());
        for block in blocks {
            match block {
                // An editor splits a sentence around each mention of a file.
                Block::Text { text } => content.text += &text,
                Block::ResourceLink { name, uri } => content.text += &format!("[{name}]({uri})"),
                Block::Resource { resource: Resource::Text { uri, text } } => {
                    content.text += &format!("<{uri}>");
                    context += &format!("\n\n<{uri}>:\n{}", fenced("", &text));
                }
                Block::Resource { resource: Resource::Blob { uri, blob } } => {
                    content.attach(&uri, &blob)?;
                }
                Block::Image { data, mime_type } => {
                    content.attach(&mime_type.replace('/', "."), &data)?;
                }
            }
        }
        content.text += &context;
        if content.text.trim().is_empty() && !content.files.is_empty() {
            // A message can't be empty.
            content.text = "See the attachment.".into();
        }
        Ok(content)
    }

    /// As `message.dispatch` takes them.
    pub fn attachments(&self) -> Option<Vec<Value>> {
        let source = |path: &PathBuf| json!({ "path": path.to_string_lossy() });
        (!self.files.is_empty()).then(|| self.files.iter().map(source).collect())
    }

    /// The file is named after the last segment of `uri`.
    fn attach(&mut self, uri: &str, base64: &str) -> Result<()> {
        let bytes = STANDARD.decode(base64);
        let bytes =
            bytes.map_err(|cause| invalid(format!("An attachment is not base64: {cause}")))?;
        let name = Path::new(uri).file_name().filter(|name| name.len() < 200);
        let mut write = || -> io::Result<()> {
            let folder = tempfile::tempdir()?;
            let path = folder.path().join(name.unwrap_or("attachment".as_ref()));
            std::fs::write(&path, &bytes)?;
            self.files.push(path);
            self.folders.push(folder);
            Ok(())
        };
        write().map_err(|cause| {
            RpcError::new(
                INTERNAL_ERROR,
                format!("Can't put an attachment in a temporary file: {cause}."),
            )
        })
    }
}

/// A block of Markdown that nothing in `text` can close.
pub fn fenced(language: &str, text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end_matches('\n'))
}

#[cfg(test)]
mod tests {
    #[test]
    fn text_cannot_close_its_fence() {
        assert_eq!(super::fenced("sh", "ls\n"), "```sh\nls\n```");
        assert_eq!(super::fenced("", "````\n# big"), "`````\n````\n# big\n`````");
    }
}
