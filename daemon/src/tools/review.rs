//! The `job_review` tool, through which a job's reviewer gives its verdict.

use rouse_api::tools::{JobReview, Verdict};
use rouse_core::input;
use serde_json::json;

use super::call::{Error, Result, ToolCall};

impl ToolCall<'_> {
    pub(super) async fn job_review(&self) -> Result {
        let JobReview { verdict, comments, .. } = self.parse()?;
        let (approved, comments) = (verdict == Verdict::Approve, comments.unwrap_or_default());
        if !approved && comments.trim().is_empty() {
            return Err(Error::Arguments("`comments` must say what to change".into()));
        }
        self.daemon
            .engine
            .execute(input::Review { thread: self.caller.no, approved, comments })
            .await??;
        Ok(json!({"recorded": true, "next": "End your turn."}))
    }
}
