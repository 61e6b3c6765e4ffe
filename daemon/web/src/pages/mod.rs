//! The routes that the server does not answer itself.

use rouse_client::{Connection, Home};

use crate::Reply;

pub fn asset(_path: &str) -> Option<(&'static str, &'static [u8])> {
    None
}

pub fn get(_daemon: &mut Connection, _target: &str) -> Reply {
    Reply { status: 404, content_type: "text/plain", body: "There is no such page.".into() }
}

pub fn post(daemon: &mut Connection, _home: &Home, target: &str, _body: &[u8]) -> Reply {
    get(daemon, target)
}
