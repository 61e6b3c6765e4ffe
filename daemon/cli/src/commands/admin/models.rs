//! `rouse models`.

use rouse_api::method::{ListModels, ListProviders};
use serde_json::json;

use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::input;
use crate::output::out;
use crate::output::table::Table;

#[derive(Debug, clap::Args)]
pub struct Models {
    /// Only this provider's
    agent: Option<String>,
}

impl Models {
    pub fn run(self, cx: &Context) -> Outcome {
        let mut connection = cx.connect()?;
        let names = match self.agent.clone() {
            Some(name) => vec![name],
            None => {
                let providers = connection.call(&ListProviders { path: input::path() })?.providers;
                providers
                    .into_iter()
                    .filter(|it| !it.command.is_empty())
                    .map(|it| it.name)
                    .collect()
            }
        };
        let mut found = Vec::new();
        for name in names {
            let env = connection.caller_env();
            match connection.call(&ListModels { name: name.clone(), path: input::path(), env }) {
                Ok(list) => {
                    found.extend(list.models.into_iter().map(|model| (name.clone(), model)))
                }
                // One agent that is not logged in must not hide the others' models.
                Err(rouse_client::Error::Refused(why)) if self.agent.is_none() => {
                    out::warn(&why.message)
                }
                Err(error) => return Err(error.into()),
            }
        }
        if cx.json {
            let models = found.iter().map(|(provider, model)| {
                let mut model = json!(model);
                model["provider"] = provider.as_str().into();
                model
            });
            out::json(&json!({"models": Vec::from_iter(models)}))?;
        } else if found.is_empty() {
            out::note("No agent offers a choice of models.");
        } else {
            let mut table = Table::new(["AGENT", "MODEL", "EFFORT", "NAME"]);
            for (provider, model) in found {
                let id =
                    if model.is_default { format!("{} (default)", model.id) } else { model.id };
                let (efforts, name) = (model.efforts.join(", "), model.name.unwrap_or_default());
                table.row([provider, id, efforts, name].map(Into::into));
            }
            table.print()?;
        }
        Ok(Exit::Done)
    }
}
