//! What a change does, with no scenario.
