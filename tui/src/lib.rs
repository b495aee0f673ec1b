//! The terminal interface. It draws a timeline and the fleet at any point of it, and decides nothing.
//!
//! [`watch`] is the way in. This crate is internal to fleet-twin: nothing here is a stable interface.

mod app;
mod chrome;
mod command;
mod cursor;
mod filter;
mod keys;
pub mod playback;
mod player;
mod prompt;
mod terminal;
mod theme;
mod views;

pub use app::{App, Options};
pub use terminal::{require_terminal, watch};
