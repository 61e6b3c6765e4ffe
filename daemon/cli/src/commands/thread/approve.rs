//! `rouse approve` and `rouse decline`.

use anyhow::bail;
use rouse_api::method::{ListRuntimeRequests, RuntimeRequests};
use rouse_api::{
    Accepted, Answers, Command, Decision, Refusal, RefusalCode, RequestKind, RuntimeRequest, Thread,
};
use rouse_client::{Connection, tree_of};

use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::input;
use crate::output::out;
use crate::output::request;
use crate::output::styled::StyledText;
use crate::output::table::Table;
use crate::output::text::{clean, plural};

#[derive(Debug, clap::Args)]
struct RequestArg {
    /// A request's id, or the thread in whose tree it is. Can be left out if only one is pending
    #[arg(value_name = "THREAD|REQUEST")]
    reference: Option<String>,
}

#[derive(Debug, clap::Args)]
pub struct Approve {
    #[command(flatten)]
    request: RequestArg,
    /// Allow the same again, for the rest of the agent's session
    #[arg(long)]
    always: bool,
    /// Reply to a question. Repeat it for a request with several
    #[arg(long, value_name = "TEXT", conflicts_with = "always")]
    answer: Vec<String>,
}

#[derive(Debug, clap::Args)]
pub struct Decline {
    #[command(flatten)]
    request: RequestArg,
    /// Interrupt the turn too
    #[arg(long)]
    interrupt: bool,
}

impl Approve {
    pub fn run(self, cx: &Context) -> Outcome {
        let answers: Vec<_> = self.answer.into_iter().map(input::text).collect::<Result<_, _>>()?;
        let found = self.request.find(cx, "approve")?;
        let is_question = found.request.kind == RequestKind::Question;
        let wanted = if is_question { found.request.questions.len().max(1) } else { 0 };
        if answers.len() != wanted {
            let mut styled = StyledText::default();
            request::describe(&mut styled, &found.thread.name, &found.request);
            out::progress(&styled.take());
            bail!(Exit::Usage.because(match wanted {
                0 => "this request is for a permission, and takes no --answer".into(),
                _ => format!("this request takes {}", plural(wanted as u64, "--answer")),
            }));
        }
        match (is_question, self.always) {
            (true, _) => found.respond(cx, "Answered", Decision::Accept, Some(answers)),
            (_, true) => found.respond(cx, "Allowed", Decision::AcceptForSession, None),
            _ => found.respond(cx, "Allowed", Decision::Accept, None),
        }
    }
}

impl Decline {
    pub fn run(self, cx: &Context) -> Outcome {
        let decision = if self.interrupt { Decision::Cancel } else { Decision::Decline };
        self.request.find(cx, "decline")?.respond(cx, "Declined", decision, None)
    }
}

struct PendingRequest {
    connection: Connection,
    thread: Thread,
    request: RuntimeRequest,
}

impl PendingRequest {
    fn respond(
        mut self,
        cx: &Context,
        verb: &str,
        decision: Decision,
        answers: Option<Vec<String>>,
    ) -> Outcome {
        let accepted = self.connection.command(Command::Respond {
            thread_id: self.thread.id.clone(),
            request_id: self.request.id.clone(),
            decision,
            answers: answers.map(Answers::InOrder),
        })?;
        let RuntimeRequest { id, .. } = &self.request;
        if cx.json {
            out::json(&Responded { accepted, request: &self.request })?;
        } else {
            // It may not be the request that the user last saw, so nothing of it is cut.
            let subject = request::subject(&self.request);
            out::line(clean(&format!("{verb} {id} in {}: {subject}", self.thread.name)))?;
        }
        Ok(Exit::Done)
    }
}

#[derive(serde::Serialize)]
struct Responded<'a> {
    #[serde(flatten)]
    accepted: Accepted,
    /// As it was before the answer.
    request: &'a RuntimeRequest,
}

impl RequestArg {
    fn find(self, cx: &Context, verb: &str) -> anyhow::Result<PendingRequest> {
        let mut connection = cx.connect()?;
        let mut pending = connection.call(&ListRuntimeRequests {})?.runtime_requests;
        let mut scope = String::new();
        match self.reference {
            Some(id) if pending.iter().any(|request| request.id == id) => {
                pending.retain(|request| request.id == id);
            }
            Some(reference) => {
                let thread = find_thread(&mut connection, &reference)?;
                let tree = connection.threads(tree_of(&thread))?.threads;
                pending.retain(|request| tree.iter().any(|one| one.thread.id == request.thread_id));
                scope = format!(" in {}", thread.name);
            }
            None => {}
        }
        match pending.len() {
            1 => {
                let request = pending.remove(0);
                Ok(PendingRequest {
                    thread: connection.thread(&request.thread_id)?,
                    connection,
                    request,
                })
            }
            0 => {
                let cause = format!("No request is pending{scope}.");
                bail!(Refusal::new(RefusalCode::RequestNotFound, cause));
            }
            several => {
                list(cx, &mut connection, pending)?;
                bail!(
                    Exit::Refused
                        .because(format!("{several} requests are pending{scope}"))
                        .hint(format!("choose one: `rouse {verb} REQUEST`"))
                );
            }
        }
    }
}

fn find_thread(connection: &mut Connection, reference: &str) -> anyhow::Result<Thread> {
    connection.thread(reference).map_err(|error| {
        if !error.is_refusal(RefusalCode::ThreadNotFound) {
            return error.into();
        }
        let cause = format!("There is no pending request or thread `{reference}`.");
        Refusal::new(RefusalCode::RequestNotFound, cause)
            .hint("it may have been answered, or have expired; `rouse ls` shows who is waiting")
            .into()
    })
}

fn list(
    cx: &Context,
    connection: &mut Connection,
    runtime_requests: Vec<RuntimeRequest>,
) -> anyhow::Result<()> {
    if cx.json {
        return out::json(&RuntimeRequests { runtime_requests });
    }
    let mut table = Table::new(["REQUEST", "THREAD", "KIND", "WHAT"]);
    for request in &runtime_requests {
        let thread = connection.thread(&request.thread_id)?;
        let cells = [&request.id, &thread.name, request.kind.as_str(), &request::subject(request)];
        table.row(cells.map(Into::into));
    }
    table.print()
}
