//! `rouse mcp`: the stdio MCP server that each agent starts. It passes tool calls to the daemon.

use std::io;
use std::net::Shutdown;
use std::path::PathBuf;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use rouse_api::method::{CallTool, ToolResult};
use rouse_api::{Client, ClientError};
use serde_json::Value;

use rouse_api::tools;
use rouse_os::home::Home;
use rouse_os::socket;

/// A provider may set this, for an agent that has no other way to take standing instructions.
const INSTRUCTIONS_FILE: &str = "ROUSE_INSTRUCTIONS_FILE";

#[derive(Debug, thiserror::Error)]
pub enum ServeError {
    #[error("can't read {path}")]
    Instructions { path: PathBuf, source: io::Error },
    #[error("no MCP client spoke: this command is for agents that Rouse starts")]
    Handshake(#[source] Box<ServerInitializeError>),
    #[error(transparent)]
    Runtime(#[from] io::Error),
    #[error(transparent)]
    Task(#[from] tokio::task::JoinError),
}

struct Server {
    socket: PathBuf,
    token: String,
    instructions: String,
}

/// Serves on standard input and output, until the agent closes them.
pub fn serve(home: &Home) -> Result<(), ServeError> {
    let socket = match std::env::var_os(tools::SOCKET_VARIABLE) {
        Some(socket) => socket.into(),
        None => home.socket(),
    };
    let mut instructions = tools::INSTRUCTIONS.to_owned();
    if let Some(path) = std::env::var_os(INSTRUCTIONS_FILE) {
        let more = std::fs::read_to_string(&path);
        instructions += "\n\n";
        instructions +=
            &more.map_err(|source| ServeError::Instructions { path: path.into(), source })?;
    }
    let server = Server {
        socket,
        token: std::env::var(tools::TOKEN_VARIABLE).unwrap_or_default(),
        instructions,
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let served = runtime.block_on(async {
        let running = server.serve(rmcp::transport::stdio()).await;
        running.map_err(|error| ServeError::Handshake(error.into()))?.waiting().await?;
        Ok(())
    });
    runtime.shutdown_background();
    served
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("rouse", env!("CARGO_PKG_VERSION")))
            .with_instructions(&self.instructions)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = tools::tools().into_iter().map(|tool| {
            let annotations = ToolAnnotations::new()
                .read_only(tool.impact == tools::Impact::Reads)
                .destructive(tool.impact == tools::Impact::Destroys)
                .open_world(false);
            Tool::new(
                tool.name,
                tool.description,
                tool.schema.as_object().cloned().unwrap_or_default(),
            )
            .annotate(annotations)
        });
        Ok(ListToolsResult::with_all_items(tools.collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if tools::tools().iter().all(|tool| tool.name != request.name) {
            let message =
                format!("There is no tool `{:.100}`. `tools/list` names them.", request.name);
            return Err(ErrorData::invalid_params(message, None));
        }
        let arguments = Value::Object(request.arguments.unwrap_or_default());
        let call = CallTool { token: self.token.clone(), name: request.name.into(), arguments };
        let result = match self.forward(call, context.ct.cancelled()).await {
            Ok(result) => result,
            Err(ClientError::Refused(refusal)) => tools::refused(refusal),
            Err(ClientError::Rpc(error)) => tools::failure("invalid_arguments", error.message),
            Err(error) => tools::failure("unavailable", format!("Rouse {error}. Try again later.")),
        };
        let wrap = if result.is_error {
            CallToolResult::structured_error
        } else {
            CallToolResult::structured
        };
        Ok(wrap(result.content).into())
    }
}

impl Server {
    /// Each call has its own connection, so that one that waits delays no other. Closing it tells
    /// the daemon that the call was cancelled: a result that nobody reads must not count as read.
    async fn forward(
        &self,
        call: CallTool,
        cancelled: impl Future<Output = ()>,
    ) -> Result<ToolResult, ClientError> {
        let stream = socket::connect(&self.socket)?;
        let shutdown_handle = stream.try_clone()?;
        tokio::select! {
            result = rouse_os::unblock(move || Client::from(stream).call(&call)) => result,
            () = cancelled => {
                shutdown_handle.shutdown(Shutdown::Both)?;
                Ok(tools::failure("cancelled", "The call was cancelled.".into()))
            }
        }
    }
}
