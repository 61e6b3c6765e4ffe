//! The paired browsers, and the links that have not been used yet.
//!
//! They are in one file, which every server of the home and the command line share. It holds only
//! hashes of secrets. The secrets are random, so a fast hash is enough.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use rouse_api::Timestamp;
use rouse_client::Home;
use rouse_os::home::private_dir;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::{Error, Origin};

pub const LINK_LIFETIME: Duration = Duration::from_secs(600);
/// The most unused links. A further one replaces the oldest.
const MAX_LINKS: usize = 32;
const MAX_DEVICES: usize = 100;
/// How old `last_seen_at` may get, so that few requests write the file.
const SEEN_PRECISION_MS: u64 = 60_000;

/// A paired browser.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Device {
    pub id: String,
    /// As in `Safari on iPhone`.
    pub name: String,
    pub paired_at: Timestamp,
    pub last_seen_at: Timestamp,
}

/// A browser needs both. A cookie is also sent to every other port of its host, and a token can be
/// read by a script.
pub(crate) struct Credentials {
    pub cookie: String,
    pub token: String,
}

#[derive(Default, Clone, PartialEq, Serialize, Deserialize)]
struct Records {
    links: Vec<Link>,
    devices: Vec<Paired>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Link {
    code_hash: SecretHash,
    created_at: Timestamp,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Paired {
    #[serde(flatten)]
    device: Device,
    cookie_hash: SecretHash,
    token_hash: SecretHash,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct SecretHash(String);

impl SecretHash {
    fn of(secret: &str) -> Self {
        Self(blake3::hash(secret.as_bytes()).to_string())
    }

    /// Compares in constant time.
    fn matches(&self, secret: &str) -> bool {
        blake3::Hash::from_hex(&self.0).is_ok_and(|hash| hash == blake3::hash(secret.as_bytes()))
    }
}

impl Link {
    /// A link from the future is dead too, so that setting the clock back prolongs none.
    fn is_live(&self, now: Timestamp) -> bool {
        let age = now.0.checked_sub(self.created_at.0);
        age.is_some_and(|age| Duration::from_millis(age) < LINK_LIFETIME)
    }
}

#[derive(Debug, Clone)]
pub struct Devices {
    folder: PathBuf,
}

impl Devices {
    pub fn of(home: &Home) -> Self {
        Self { folder: home.web() }
    }

    /// Makes a link that pairs one browser. Its code is in the fragment, which reaches no proxy's
    /// log, and which a chat program's preview does not use up.
    pub fn new_link(&self, origin: &Origin) -> Result<String, Error> {
        let code = new_secret();
        self.update(|Records { links, .. }| {
            links.push(Link { code_hash: SecretHash::of(&code), created_at: Timestamp::now() });
            links.drain(..links.len().saturating_sub(MAX_LINKS));
            Ok(format!("{origin}/pair#{code}"))
        })
    }

    /// Uses up a link's code. Returns `None` if it is unknown, used or expired.
    pub(crate) fn pair(&self, code: &str, name: String) -> Result<Option<Credentials>, Error> {
        self.update(|Records { links, devices }| {
            let now = Timestamp::now();
            links.retain(|link| link.is_live(now));
            let Some(index) = links.iter().position(|link| link.code_hash.matches(code)) else {
                return Ok(None);
            };
            if devices.len() >= MAX_DEVICES {
                return Err(Error::TooManyDevices(MAX_DEVICES));
            }
            links.remove(index);
            let (cookie, token) = (new_secret(), new_secret());
            let id = format!("{:08x}", u32::from_le_bytes(rouse_os::random()));
            devices.push(Paired {
                device: Device { id, name, paired_at: now, last_seen_at: now },
                cookie_hash: SecretHash::of(&cookie),
                token_hash: SecretHash::of(&token),
            });
            Ok(Some(Credentials { cookie, token }))
        })
    }

    /// The device that has this token and one of these cookies.
    pub(crate) fn admit(&self, cookies: &[String], token: &str) -> Result<Option<Device>, Error> {
        let is_it = |it: &Paired| {
            it.token_hash.matches(token) && cookies.iter().any(|one| it.cookie_hash.matches(one))
        };
        let device = self.read()?.devices.into_iter().find(is_it).map(|paired| paired.device);
        let now = Timestamp::now();
        if let Some(seen) = &device
            && now.0.abs_diff(seen.last_seen_at.0) > SEEN_PRECISION_MS
        {
            // A full disk must not lock the user out.
            let _ = self.update(|records| {
                let same = records.devices.iter_mut().filter(|it| it.device.id == seen.id);
                same.for_each(|it| it.device.last_seen_at = now);
                Ok(())
            });
        }
        Ok(device)
    }

    /// In the order in which they were paired.
    pub fn list(&self) -> Result<Vec<Device>, Error> {
        Ok(self.read()?.devices.into_iter().map(|paired| paired.device).collect())
    }

    /// Returns the device, or `None` if none has this id.
    pub fn revoke(&self, id: &str) -> Result<Option<Device>, Error> {
        self.update(|Records { devices, .. }| {
            let index = devices.iter().position(|paired| paired.device.id == id);
            Ok(index.map(|index| devices.remove(index).device))
        })
    }

    /// Revokes every device and every unused link. Returns the devices.
    pub fn revoke_all(&self) -> Result<Vec<Device>, Error> {
        self.update(|records| {
            Ok(std::mem::take(records).devices.into_iter().map(|paired| paired.device).collect())
        })
    }

    fn file(&self) -> PathBuf {
        self.folder.join("devices.json")
    }

    fn read(&self) -> Result<Records, Error> {
        let path = self.file();
        match fs::read(&path) {
            Ok(json) => {
                serde_json::from_slice(&json).map_err(|cause| Error::Damaged { path, cause })
            }
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(Records::default()),
            Err(cause) => Err(Error::File { path, cause }),
        }
    }

    /// Changes the records under a lock. The change is on disk before this returns.
    fn update<T>(&self, change: impl FnOnce(&mut Records) -> Result<T, Error>) -> Result<T, Error> {
        let lock = || -> io::Result<File> {
            private_dir(&self.folder)?;
            let folder = File::open(&self.folder)?;
            folder.lock().map(|()| folder)
        };
        let folder = lock().map_err(Error::in_file(&self.folder))?;
        let before = self.read()?;
        let mut records = before.clone();
        let result = change(&mut records)?;
        let save = || -> io::Result<()> {
            let mut draft = NamedTempFile::new_in(&self.folder)?;
            draft.write_all(&serde_json::to_vec_pretty(&records)?)?;
            draft.as_file().sync_all()?;
            draft.persist(self.file())?;
            folder.sync_all()
        };
        if records != before {
            save().map_err(Error::in_file(&self.file()))?;
        }
        Ok(result)
    }
}

fn new_secret() -> String {
    URL_SAFE_NO_PAD.encode(rouse_os::random::<24>())
}

/// Names a browser by its `User-Agent`, with none of that header's own text.
pub(crate) fn name_of(user_agent: &str) -> String {
    // Each browser also claims to be some of those after it.
    const BROWSERS: [(&str, &str); 6] = [
        ("Edg", "Edge"),
        ("Firefox", "Firefox"),
        ("FxiOS", "Firefox"),
        ("Chrome", "Chrome"),
        ("CriOS", "Chrome"),
        ("Safari", "Safari"),
    ];
    const SYSTEMS: [&str; 6] = ["iPhone", "iPad", "Android", "Mac", "Windows", "Linux"];
    let browser = BROWSERS.iter().find(|(mark, _)| user_agent.contains(mark));
    let browser = browser.map_or("A browser", |(_, name)| name);
    match SYSTEMS.iter().find(|system| user_agent.contains(*system)) {
        Some(system) => format!("{browser} on {system}"),
        None => browser.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn new_code(devices: &Devices) -> String {
        let link = devices.new_link(&"http://localhost".parse().unwrap()).unwrap();
        link.split_once('#').unwrap().1.into()
    }

    #[test]
    fn a_link_works_for_ten_minutes() {
        let home = tempfile::tempdir().unwrap();
        let devices = Devices::of(&Home::at(home.path()));
        for (age_s, works) in [(500, true), (600, false), (-500, false)] {
            let code = new_code(&devices);
            let created_at = Timestamp(Timestamp::now().0.saturating_add_signed(-age_s * 1_000));
            let set_age = |records: &mut Records| {
                records.links[0].created_at = created_at;
                Ok(())
            };
            devices.update(set_age).unwrap();
            assert_eq!(devices.pair(&code, String::new()).unwrap().is_some(), works, "{age_s}");
        }
    }

    #[test]
    fn of_browsers_that_race_for_a_link_one_wins() {
        let home = tempfile::tempdir().unwrap();
        let devices = Devices::of(&Home::at(home.path()));
        let code = new_code(&devices);
        let winners = std::thread::scope(|scope| {
            let racers = [(); 8].map(|()| scope.spawn(|| devices.pair(&code, String::new())));
            racers.into_iter().filter_map(|racer| racer.join().unwrap().unwrap()).count()
        });
        assert_eq!((winners, devices.list().unwrap().len()), (1, 1));
    }
}
