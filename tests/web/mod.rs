//! `rouse web`.

mod door;
mod http;
mod serving;
