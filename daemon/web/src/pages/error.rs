//! Why a screen can't be shown, or a form was not carried out.

use maud::{Markup, html};
use rouse_api::{Refusal, RefusalCode};

use super::text::prose;
use super::ui::{self, Screen};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug)]
pub struct Error {
    /// From 500 on, a command may have been applied, so the script keeps its id for another try.
    pub status: u16,
    pub code: Option<RefusalCode>,
    pub message: String,
    pub hint: Option<String>,
}

impl Error {
    pub fn invalid(message: impl Into<String>) -> Self {
        Self { status: 422, code: None, message: message.into(), hint: None }
    }

    pub fn not_found() -> Self {
        Self { status: 404, ..Self::invalid("There is nothing at this address.") }
    }

    pub fn screen(&self) -> Markup {
        let title = if self.status == 404 { "Not found" } else { "This can't be shown" };
        Screen::new("", title).render(ui::empty(
            "alert",
            &self.message,
            html! {
                @if let Some(hint) = &self.hint { p { (prose(hint)) } }
                a.button href="/" { "Go to the inbox" }
            },
        ))
    }
}

impl From<Refusal> for Error {
    fn from(Refusal { code, message, hint, .. }: Refusal) -> Self {
        if code == RefusalCode::CommandIdConflict {
            return Self::invalid("Your earlier try was carried out, so this one was not.");
        }
        if code == RefusalCode::RequestNotPending {
            return Self::invalid("That request was already settled, so your answer was not used.");
        }
        let status = match code {
            RefusalCode::ThreadNotFound | RefusalCode::JobNotFound | RefusalCode::RunNotFound => {
                404
            }
            RefusalCode::OutcomeUnknown | RefusalCode::StoreUnavailable => 500,
            _ => 422,
        };
        Self { status, code: Some(code), message, hint }
    }
}

impl From<rouse_client::Error> for Error {
    fn from(error: rouse_client::Error) -> Self {
        match error {
            rouse_client::Error::Refused(refusal) => refusal.into(),
            rouse_client::Error::Rpc(_) | rouse_client::Error::BadResponse(_) => Self {
                hint: Some("if Rouse was upgraded, run `rouse daemon restart`".into()),
                ..Self::invalid(error.to_string())
            },
            _ => Self { status: 503, ..Self::invalid("The daemon does not answer.") },
        }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::invalid(format!("Can't save the attachment: {error}."))
    }
}
