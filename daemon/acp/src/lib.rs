//! `rouse acp`: Rouse as an agent of the Agent Client Protocol, version 1, on the standard streams.
//! It is a client like any other, and reaches the daemon only through `rouse-client`.
//!
//! One loop takes the editor's messages and the daemon's events in turn. It holds nothing that the
//! work needs, so the work goes on when the editor closes.

mod bridge;
mod content;
mod editor;
mod inbox;
mod methods;
mod options;
mod requests;
mod session;
mod updates;

use std::io;

use rouse_api::CreateThread;
use rouse_client::Home;

/// Serves until the editor closes either stream. New sessions get the settings of `template`.
pub fn serve(home: &Home, template: CreateThread) -> io::Result<()> {
    bridge::Bridge::new(home, template, inbox::Inbox::of_stdin()?).run();
    Ok(())
}
