//! `rouse api`: a raw call.

use rouse_api::MAX_LINE_BYTES;
use rouse_api::method::{Method, Subscribe};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::input;
use crate::output::out;

#[derive(Debug, clap::Args)]
pub struct Api {
    /// Such as server.status. `rouse api rpc.discover` describes them all
    method: String,
    /// The params as JSON, or `-` to read them from standard input
    #[arg(value_name = "JSON", default_value = "{}")]
    params: String,
}

impl Api {
    pub fn run(self, cx: &Context) -> Outcome {
        let params = input::text_within(self.params, MAX_LINE_BYTES)?;
        let params: Value = serde_json::from_str(&params).map_err(|error| {
            Exit::Usage
                .because(format!("the params are not JSON: {error}"))
                .hint(r#"quote them for the shell, as in '{"threadId": "t1"}'"#)
        })?;
        let mut connection = cx.connect()?;
        // The call is not retried, since the method may not be idempotent.
        out::json(&connection.call_by_name::<Box<RawValue>>(&self.method, &params)?)?;
        if self.method != Subscribe::NAME {
            return Ok(Exit::Done);
        }
        loop {
            out::json(&connection.next_event()?)?;
        }
    }
}
