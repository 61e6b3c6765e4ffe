//! A user's program on `rouse-protocol`: it runs one turn on Replay, and prints what it saw.

pub mod items;

use std::error::Error;
use std::fmt::Write;
use std::path::Path;
use std::time::Duration;

use rouse_protocol::method::{ExplainThread, GetThreadProjection, ListThreads, Subscribe};
use rouse_protocol::{
    Accepted, Client, ClientError, Command, CreateThread, DispatchMessage, DispatchMode,
    DispatchType, Isolation, ModelSelection, Payload, PolicyChoice, Refusal, RpcError, RuntimeMode,
    Timestamp,
};

pub fn run(socket: &Path, cwd: &str, timeout: Duration) -> Result<String, Box<dyn Error>> {
    let mut out = String::new();
    let mut client = Client::connect(socket)?;
    client.set_timeout(Some(timeout))?;

    let Accepted { thread_id, name, .. } = client.command("create", create(cwd))?;
    let thread_id = thread_id.ok_or("no thread id")?;
    writeln!(out, "created {}", name.ok_or("no name")?)?;

    client.call(&Subscribe { thread_id: Some(thread_id.clone()), after_sequence: None })?;
    let sent = client.command("send", message(&thread_id))?;
    writeln!(out, "message {}", sent.delivery.ok_or("no delivery")?)?;
    let run = loop {
        match client.next_event()?.parse() {
            Some(Payload::RunUpdated(run)) if run.status.is_finished() => break run,
            _ => {}
        }
    };
    writeln!(out, "run {} {}", run.ordinal, run.status)?;
    writeln!(out, "dated: {}", run.created_at > Timestamp(0))?;
    writeln!(out, "same receipt: {}", client.command("send", message(&thread_id))? == sent)?;

    let query = GetThreadProjection { thread_id: thread_id.clone(), limit: None, cursor: None };
    for message in client.call(&query)?.messages {
        writeln!(out, "{}: {}", message.role, message.text)?;
    }
    for summary in client.call(&ListThreads::default())?.threads {
        writeln!(out, "{} is {}", summary.thread.name, summary.state)?;
    }
    if let Err(ClientError::Refused(Refusal { code, .. })) =
        client.call(&ExplainThread { thread_id: "missing".into() })
    {
        writeln!(out, "refused: {code}")?;
    }
    if let Err(ClientError::Rpc(RpcError { code: RpcError::UNKNOWN_METHOD, .. })) =
        client.call_by_name::<serde_json::Value>("no.such", &serde_json::json!({}))
    {
        writeln!(out, "unknown method")?;
    }
    Ok(out)
}

fn create(cwd: &str) -> Command {
    Command::CreateThread(Box::new(CreateThread {
        thread_id: None,
        cwd: cwd.into(),
        model_selection: ModelSelection {
            instance_id: "replay".into(),
            model: Some("echo".into()),
        },
        name: Some("greeter".into()),
        title: Some("Greet".into()),
        project_id: None,
        runtime_mode: Some(RuntimeMode::ReadOnly),
        instructions: None,
        isolation: Some(Isolation::Shared),
        base: None,
        token_budget: Some(1_000_000),
        path: None,
        policies: Some(PolicyChoice {
            ordering: Some("fifo".into()),
            delivery: None,
            approval: None,
        }),
    }))
}

fn message(thread_id: &str) -> Command {
    Command::Dispatch(DispatchMessage {
        thread_id: thread_id.into(),
        text: "hello".into(),
        message_id: None,
        dispatch_mode: Some(DispatchMode { r#type: DispatchType::QueueAfterActive }),
        created_by: None,
        creation_source: None,
        model_selection: None,
        attachments: None,
    })
}
