//! The value of `--agent`: an agent, and its fallbacks.

use anyhow::bail;
use rouse_api::ModelSelection;

use crate::exit::Exit;

#[derive(Debug, PartialEq)]
pub struct Agents {
    pub first: ModelSelection,
    pub fallbacks: Vec<ModelSelection>,
}

impl Agents {
    /// Parses `claude:opus,codex`. `model` is the value of `--model`, which is for the first agent.
    pub fn parse(list: &str, model: Option<String>) -> anyhow::Result<Self> {
        let mut fallbacks: Vec<ModelSelection> =
            list.split(',').map(ModelSelection::parse).collect();
        let has_gap =
            |it: &ModelSelection| it.instance_id.is_empty() || it.model == Some("".into());
        if fallbacks.iter().any(has_gap) {
            let error = Exit::Usage.because(format!("a name is missing in --agent {list:?}"));
            bail!(error.hint("write it as claude,codex or claude:MODEL,codex"));
        }
        let mut first = fallbacks.remove(0);
        if model.is_some() && first.model.is_some() && model != first.model {
            let error = Exit::Usage.because("--agent and --model name different models");
            bail!(error.hint("leave one of them out"));
        }
        first.model = first.model.or(model);
        Ok(Self { first, fallbacks })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn agent(provider: &str, model: Option<&str>) -> ModelSelection {
        ModelSelection { instance_id: provider.into(), model: model.map(Into::into) }
    }

    #[test]
    fn the_model_option_is_for_the_first_agent_and_a_model_may_have_a_colon() {
        let agents = Agents::parse("claude, local:qwen:7b", Some("opus".into())).unwrap();
        assert_eq!(agents.first, agent("claude", Some("opus")));
        assert_eq!(agents.fallbacks, [agent("local", Some("qwen:7b"))]);
    }

    #[test]
    fn a_missing_name_or_a_second_model_is_refused() {
        for list in ["", "claude,", ",codex", "claude:", ":opus"] {
            assert!(Agents::parse(list, None).is_err(), "{list}");
        }
        assert!(Agents::parse("claude:opus", Some("haiku".into())).is_err());
    }
}
