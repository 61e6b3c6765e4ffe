//! The policies that a project gives to its new threads.

use rouse_api::PolicyChoice;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Project;
use crate::chain::Chain;

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ProjectPolicies {
    /// In place of `policies.ordering`.
    ordering: Option<String>,
    /// In place of `policies.delivery`.
    delivery: Option<String>,
    /// In place of `policies.approval`: a name, or a list of them.
    approval: Option<Chain>,
    /// In place of `policies.gate`.
    gate: Option<String>,
    /// In place of `policies.recovery`.
    recovery: Option<String>,
}

impl Project {
    /// Gives each kind that `choice` leaves open the project's policy, if it names one.
    pub(crate) fn fill_policies(&self, choice: &mut Option<PolicyChoice>) {
        let (own, project) = (choice.take().unwrap_or_default(), self.policies.clone());
        let filled = PolicyChoice {
            ordering: own.ordering.or(project.ordering),
            delivery: own.delivery.or(project.delivery),
            approval: own.approval.or(project.approval.map(|chain| chain.0)),
            gate: own.gate.or(project.gate),
            recovery: own.recovery.or(project.recovery),
        };
        *choice = (filled != PolicyChoice::default()).then_some(filled);
    }
}
