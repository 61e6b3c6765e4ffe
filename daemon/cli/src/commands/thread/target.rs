//! The argument that names one thread.

use rouse_api::Thread;
use rouse_client::Connection;

use crate::context::Context;

#[derive(Debug, clap::Args)]
pub struct Target {
    /// A thread's id or name, or the start of one
    thread: String,
}

impl Target {
    pub fn find(&self, cx: &Context) -> anyhow::Result<(Connection, Thread)> {
        let mut connection = cx.connect()?;
        let thread = connection.thread(&self.thread)?;
        Ok((connection, thread))
    }
}
