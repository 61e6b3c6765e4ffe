//! A thread's agent and its fallbacks.

use rouse_api::{ModelSelection, Refusal, RefusalCode};

use super::settings::check_settings;
use crate::decide::run::turns::MAX_ATTEMPTS;
use crate::decide::{Result, check_id, nonempty};

const MAX_FALLBACKS: usize = 8;

/// The fallbacks as they are stored.
pub(crate) fn checked_fallbacks(fallbacks: Vec<ModelSelection>) -> Result<Vec<ModelSelection>> {
    if fallbacks.len() > MAX_FALLBACKS {
        let message =
            format!("There are {} fallbacks, and the limit is {MAX_FALLBACKS}.", fallbacks.len());
        return Err(Refusal::new(RefusalCode::LimitExceeded, message).hint("name fewer agents"));
    }
    let checked = |ModelSelection { instance_id, model }| {
        check_id("fallback's name", &Some(String::clone(&instance_id)))?;
        check_settings(&None, &model, &None)?;
        Ok(ModelSelection { instance_id, model: nonempty(model) })
    };
    fallbacks.into_iter().map(checked).collect()
}

pub(crate) fn check_retries(retries: Option<u32>) -> Result {
    if retries.is_none_or(|retries| (retries as usize) < MAX_ATTEMPTS) {
        return Ok(());
    }
    let message = format!("A run has at most {MAX_ATTEMPTS} attempts.");
    Err(Refusal::new(RefusalCode::LimitExceeded, message)
        .hint(format!("ask for at most {} retries", MAX_ATTEMPTS - 1)))
}
