//! Holds a tool call until the thread's approval policies, or a person, allow it.

use rouse_agent::Cancelled;
use rouse_api::{Decision, Refusal, RefusalCode, RequestStatus};
use rouse_core::input::{self, ToolRuling};
use rouse_core::model::Item;
use rouse_core::policy;

use super::call::{Result, ToolCall};

impl ToolCall<'_> {
    /// `cancelled` resolves if the agent no longer waits.
    pub(super) async fn await_approval(
        &self,
        name: &str,
        cancelled: impl Future<Output = Cancelled>,
    ) -> Result<()> {
        if !self.daemon.plugins.approves_tools(&self.approval_chain()?).await {
            return Ok(());
        }
        let thread = self.caller.no;
        let call = policy::ToolCall { name: name.into(), arguments: self.arguments.clone() };
        // The digest keeps an approval from serving other arguments under the same id.
        let key =
            self.idempotency_key(None)?.map(|key| format!("{name} {} {}", key.id, key.digest));
        let reason = match self
            .daemon
            .engine
            .execute(input::RuleOnTool { thread, call, key })
            .await?
        {
            ToolRuling::Proceed => return Ok(()),
            ToolRuling::Declined(reason) => reason,
            ToolRuling::Pending { run, item } => tokio::select! {
                decision = self.await_person(run, item) => match decision? {
                    Some(Decision::Accept | Decision::AcceptForSession) => return Ok(()),
                    Some(_) => "it needed the user's approval, and did not get it".into(),
                    None => "the turn ended before the user answered".into(),
                },
                how = cancelled => {
                    if how == Cancelled::ByAgent {
                        self.daemon.engine.record(input::AbandonTool { thread, run, item }).await;
                    }
                    "the call was cancelled before the user answered".into()
                }
            },
        };
        let refusal = Refusal::new(RefusalCode::Declined, format!("It was declined: {reason}."));
        Err(refusal.hint("do not try it again: go on without it, or tell the user").into())
    }

    /// The policies that the live turn began with, or else the thread's.
    fn approval_chain(&self) -> Result<String> {
        let (no, active) = (self.caller.no, self.caller.active);
        let run = self.daemon.read(|it| Ok(active.and_then(|run| it.tables.run(no, run))))?;
        let own = run.map_or_else(|| self.caller.policies.approval.clone(), |run| run.approval);
        Ok(own.unwrap_or_else(|| self.daemon.plugins.config().core.approval.clone()))
    }

    /// `None` if the request expired.
    async fn await_person(&self, run: u32, item: u32) -> Result<Option<Decision>> {
        let mut committed = self.daemon.engine.committed();
        loop {
            match self.daemon.read(|reader| Ok(reader.tables.item(self.caller.no, run, item)))? {
                Some(Item::Request(request)) if request.status != RequestStatus::Pending => {
                    return Ok(request.decision);
                }
                Some(_) if committed.changed().await.is_ok() => {}
                _ => return Ok(None),
            }
        }
    }
}
