//! JSON-RPC's envelopes: parses a line into calls, and writes a response as a line.

use rouse_api::RpcError;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

pub const MAX_BATCH: usize = 1024;
pub const MAX_DEPTH: usize = 64;
/// The most JSON values in one line. A parsed value takes far more memory than its text.
pub const MAX_VALUES: usize = 100_000;

/// A method's result as JSON text, or its error.
pub type Outcome = Result<String, RpcError>;

#[derive(Debug)]
pub struct Frame<'a> {
    pub calls: Vec<Call<'a>>,
    pub is_batch: bool,
}

#[derive(Debug)]
pub struct Call<'a> {
    /// The request's id, as JSON text. None for a notification, which gets no response.
    pub id: Option<&'a str>,
    /// The method, and its params as JSON text.
    pub request: Result<(String, &'a str), RpcError>,
}

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    jsonrpc: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "null_as_some")]
    id: Option<&'a RawValue>,
    #[serde(borrow)]
    method: Option<&'a RawValue>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
}

fn null_as_some<'de, D: Deserializer<'de>>(value: D) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(value).map(Some)
}

/// Fails only if the whole line is unusable. An invalid request in it is an error in its [`Call`].
pub fn parse(line: &[u8]) -> Result<Frame<'_>, RpcError> {
    let not_json = |cause: &dyn std::fmt::Display| {
        RpcError::new(
            RpcError::PARSE,
            format!("That line is not JSON: {cause}. Send one value a line."),
        )
    };
    let line = str::from_utf8(line).map_err(|error| not_json(&error))?;
    check_limits(line)?;
    if !line.trim_start().starts_with('[') {
        let value = serde_json::from_str(line).map_err(|error| not_json(&error))?;
        return Ok(Frame { calls: vec![call(value)], is_batch: false });
    }
    let values: Vec<&RawValue> = serde_json::from_str(line).map_err(|error| not_json(&error))?;
    if !(1..=MAX_BATCH).contains(&values.len()) {
        return Err(invalid(format!("A batch must have from 1 to {MAX_BATCH} requests.")));
    }
    Ok(Frame { calls: values.into_iter().map(call).collect(), is_batch: true })
}

/// Limits the line's depth and number of values, before parsing spends stack and memory on them.
pub fn check_limits(line: &str) -> Result<(), RpcError> {
    let (mut depth, mut values, mut in_string) = (0_usize, 0, false);
    let mut bytes = line.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' if in_string => drop(bytes.next()),
            _ if in_string => {}
            b'[' | b'{' if depth == MAX_DEPTH => {
                return Err(invalid(format!("That line is nested more than {MAX_DEPTH} deep.")));
            }
            b',' if values == MAX_VALUES => {
                return Err(invalid(format!("That line has more than {MAX_VALUES} values.")));
            }
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            b',' => values += 1,
            _ => {}
        }
    }
    Ok(())
}

fn call(value: &RawValue) -> Call<'_> {
    let refuse = |id: Option<_>, message: &str| Call {
        id: id.or(Some("null")),
        request: Err(invalid(message)),
    };
    let envelope = value.get().starts_with('{').then(|| serde_json::from_str(value.get()).ok());
    let Some(Envelope { jsonrpc, id, method, params }) = envelope.flatten() else {
        return refuse(None, "A request must be an object, with each key once.");
    };
    let id = id.map(RawValue::get);
    if id.is_some_and(|id| id.starts_with(['{', '[', 't', 'f'])) {
        return refuse(None, "A request's id must be a string or a number.");
    }
    if jsonrpc.map(RawValue::get) != Some(r#""2.0""#) {
        return refuse(id, r#"A request must have "jsonrpc": "2.0"."#);
    }
    let Some(method) = method.and_then(|method| serde_json::from_str(method.get()).ok()) else {
        return refuse(id, "A request must have a method, as a string.");
    };
    let params = match params.map_or("{}", RawValue::get) {
        params if params.starts_with('[') && params[1..].trim() == "]" => "{}",
        params => params,
    };
    Call { id, request: Ok((method, params)) }
}

pub fn invalid(message: impl Into<String>) -> RpcError {
    RpcError::new(RpcError::INVALID_REQUEST, message)
}

pub fn write_answer(line: &mut Vec<u8>, id: &str, outcome: Outcome) {
    let (key, json) = match outcome {
        Ok(json) => ("result", json),
        Err(error) => ("error", to_json(&error)),
    };
    for part in [r#"{"jsonrpc":"2.0","id":"#, id, ",\"", key, "\":", &json, "}"] {
        line.extend(part.as_bytes());
    }
}

/// The line for an error that belongs to no request.
pub fn error_line(error: RpcError) -> Vec<u8> {
    let mut line = Vec::new();
    write_answer(&mut line, "null", Err(error));
    line.push(b'\n');
    line
}

pub fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("wire types have string keys")
}
