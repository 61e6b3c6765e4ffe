//! A form as the script sends it.

use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rouse_api::ModelSelection;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::error::{Error, Result};

const MAX_FILES: usize = 32;

#[derive(Deserialize)]
pub struct Submission {
    /// The same for each try at sending the same form, so that it is carried out once.
    pub id: String,
    pub fields: Vec<(String, String)>,
    #[serde(default)]
    pub files: Vec<Upload>,
}

#[derive(Deserialize)]
pub struct Upload {
    name: String,
    base64: String,
}

impl Submission {
    pub fn parse(body: &[u8]) -> Result<Self> {
        let form: Self = serde_json::from_slice(body)
            .map_err(|error| Error::invalid(format!("The form is malformed: {error}.")))?;
        // The id also names a folder.
        if form.id.len() != 32 || !form.id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(Error::invalid("The form's id must be 32 hexadecimal digits."));
        }
        if form.files.len() > MAX_FILES {
            return Err(Error::invalid(format!(
                "Attach at most {MAX_FILES} files to one message."
            )));
        }
        Ok(form)
    }

    /// A field as it was typed.
    pub fn text(&self, name: &str) -> &str {
        self.fields.iter().find(|(it, _)| it == name).map_or("", |(_, value)| value)
    }

    /// A field without the spaces around it, unless nothing else is in it.
    pub fn word(&self, name: &str) -> Option<String> {
        Some(self.text(name).trim()).filter(|word| !word.is_empty()).map(String::from)
    }

    /// One case of one of the API's enums.
    pub fn choice<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let parse = |word: String| serde_json::from_value(word.into());
        let parsed = self.word(name).map(parse).transpose();
        parsed.map_err(|error| Error::invalid(format!("The {name} is not valid: {error}.")))
    }

    pub fn priority(&self) -> Result<Option<i32>> {
        let parsed = self.word("priority").map(|word| word.parse()).transpose();
        parsed.map_err(|_| Error::invalid("The priority must be a whole number, such as 5 or -1."))
    }

    /// Its provider is empty if the form leaves that to the project.
    pub fn agent(&self) -> ModelSelection {
        ModelSelection {
            instance_id: self.word("agent").unwrap_or_default(),
            model: self.word("model"),
        }
    }

    /// Writes the files under `dir`, and returns them as `message.dispatch` takes them.
    pub fn save_files(&self, dir: &Path) -> Result<Vec<Value>> {
        let save = |(index, file): (usize, &Upload)| {
            let dir = dir.join(index.to_string());
            let path = dir.join(Path::new(&file.name).file_name().unwrap_or("file".as_ref()));
            rouse_os::home::private_dir(&dir)?;
            std::fs::write(&path, file.content()?)?;
            Ok(json!({"path": path.to_string_lossy()}))
        };
        self.files.iter().enumerate().map(save).collect()
    }
}

impl Upload {
    pub fn content(&self) -> Result<Vec<u8>> {
        let decoded = BASE64_STANDARD.decode(&self.base64);
        decoded.map_err(|_| Error::invalid("A file was damaged on its way. Attach it again."))
    }
}
