//! The option that sends files with a message.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::exit::Exit;

#[derive(Debug, clap::Args)]
pub struct Attachments {
    /// Send this image or other file, of at most 10 MiB, with the message. Can be repeated
    #[arg(long, value_name = "FILE")]
    attach: Vec<PathBuf>,
}

impl Attachments {
    /// The files as `message.dispatch` takes them, or none if there are none.
    pub fn read(self) -> anyhow::Result<Option<Vec<Value>>> {
        let source = |path: &PathBuf| match std::path::absolute(path)?.to_str() {
            Some(path) => anyhow::Ok(json!({"path": path})),
            None => Err(Exit::Usage
                .because("an attachment's path is not UTF-8")
                .hint("rename it")
                .into()),
        };
        (!self.attach.is_empty()).then(|| self.attach.iter().map(source).collect()).transpose()
    }
}
