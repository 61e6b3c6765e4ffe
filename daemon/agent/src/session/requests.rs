//! The extensions that act on a session's process: signals, its port, and HTTP.

use rouse_os::process::shim::Stop;
use rouse_wasm::wit;

use super::Session;
use super::http::{self, HttpClient};
use crate::error::{AgentError, PluginFault};
use crate::extensions::{HTTP, PORT, SIGNAL};

impl Session {
    /// Performs an `other` action, and returns the input that answers it at once, if any does.
    pub(super) fn perform_extension(
        &mut self,
        name: &str,
        value: &str,
    ) -> Result<Option<wit::Input>, AgentError> {
        let answer = match name {
            SIGNAL => {
                let stop = match serde_json::from_str(value).unwrap_or_default() {
                    "interrupt" => Stop::Interrupt,
                    "terminate" => Stop::Terminate,
                    "kill" => Stop::Kill,
                    _ => return Err(self.blame(PluginFault::MalformedAction(SIGNAL))),
                };
                self.process.iter().for_each(|process| process.signal(stop));
                None
            }
            PORT => {
                let port = http::free_port().map_err(AgentError::NoPort)?;
                self.next_port = Some(port);
                Some(port.to_string())
            }
            HTTP => {
                let request = serde_json::from_str(value)
                    .map_err(|_| self.blame(PluginFault::MalformedAction(HTTP)))?;
                HttpClient::send(self.http.as_mut(), request).map(|reply| reply.to_string())
            }
            _ => return Ok(self.extensions.action(name, value)),
        };
        Ok(answer.map(|value| wit::Input::Other((name.into(), value))))
    }
}
