//! `rouse web`.

mod demo;
mod door;
mod http;
mod serving;
