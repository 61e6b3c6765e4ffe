//! The socket on which an agent's `rouse mcp` calls tools. It has no other method, so an agent that
//! can reach only this can't answer its own requests.

use std::sync::Arc;
use std::time::Duration;

use rouse_api::method::{CallTool, Method};
use rouse_api::{MAX_LINE_BYTES, RpcError};
use rouse_os::jsonrpc;
use rouse_os::lines::{Line, Lines};
use tokio::io::AsyncWriteExt;
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::Semaphore;

use super::owner::Shared;
use crate::actor::Owner;
use crate::error::unauthorized;

/// Each call has its own connection. Further ones wait.
const MAX_CONNECTIONS: usize = 256;

pub async fn accept(shared: Arc<Shared>, listener: UnixListener) {
    let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(slot) = slots.clone().acquire_owned().await {
        let Ok((socket, _)) = listener.accept().await else {
            // The cause, such as too many open files, would make an immediate retry fail too.
            tokio::time::sleep(Duration::from_millis(250)).await;
            continue;
        };
        let shared = shared.clone();
        tokio::spawn(async move {
            serve(shared, socket).await;
            drop(slot);
        });
    }
}

async fn serve(shared: Arc<Shared>, socket: UnixStream) {
    let (reader, mut writer) = socket.into_split();
    let mut lines = Lines::new(reader, MAX_LINE_BYTES);
    while let Ok(Some(line)) = lines.next().await {
        let answer = tokio::select! {
            answer = answer(&shared, line) => answer,
            // The caller cancels a call by hanging up.
            _ = lines.next() => return,
        };
        if writer.write_all(&answer).await.is_err() {
            return;
        }
    }
}

async fn answer(shared: &Arc<Shared>, line: Line) -> Vec<u8> {
    let frame = match &line {
        Line::Whole(line) => jsonrpc::parse(line),
        Line::TooLong(_) => Err(jsonrpc::invalid("That line is over the limit of 16 MiB.")),
    };
    let jsonrpc::Call { id, request } = match frame {
        Ok(mut frame) if !frame.is_batch => frame.calls.remove(0),
        Ok(_) => return jsonrpc::error_line(jsonrpc::invalid("This socket takes no batches.")),
        Err(error) => return jsonrpc::error_line(error),
    };
    let outcome = async { call(shared, request?).await }.await;
    let mut answer = Vec::new();
    jsonrpc::write_answer(&mut answer, id.unwrap_or("null"), outcome);
    answer.push(b'\n');
    answer
}

async fn call(shared: &Arc<Shared>, (method, params): (String, &str)) -> jsonrpc::Outcome {
    if method != CallTool::NAME {
        let message = format!("This socket is an agent's, and has only `{}`.", CallTool::NAME);
        return Err(RpcError::new(RpcError::UNKNOWN_METHOD, message));
    }
    let CallTool { token, name, arguments } = serde_json::from_str(params).map_err(|cause| {
        RpcError::new(RpcError::INVALID_PARAMS, format!("Bad params: {:.1000}.", cause.to_string()))
    })?;
    let own = shared.state().status.token_hash;
    if own.is_none_or(|own| blake3::hash(token.as_bytes()) != own) {
        return Err(unauthorized().into());
    }
    tracing::debug!(method, "request");
    shared.update(|state| state.tool_called = true);
    Ok(jsonrpc::to_json(&shared.clone().call_tool(name, arguments.to_string()).await))
}
