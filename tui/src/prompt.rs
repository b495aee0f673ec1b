//! The line that is being typed, with its history and completion.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use fleet_twin_timeline::view::Fleet;
use tui_input::Input;
use tui_input::backend::crossterm::EventHandler;

use crate::command;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Command,
    Filter,
}

/// What a key has done to the prompt.
pub(crate) enum Typing {
    GoesOn,
    Entered,
    Cancelled,
}

pub(crate) struct Prompt {
    pub purpose: Purpose,
    pub input: Input,
    /// How many commands back the line was recalled from.
    recalled: usize,
}

impl Prompt {
    pub fn new(purpose: Purpose) -> Self {
        Self {
            purpose,
            input: Input::default(),
            recalled: 0,
        }
    }

    pub fn press(&mut self, key: KeyEvent, history: &[String], fleet: &Fleet) -> Typing {
        let is_command = self.purpose == Purpose::Command;
        match key.code {
            KeyCode::Enter => return Typing::Entered,
            KeyCode::Esc => return Typing::Cancelled,
            KeyCode::Char('c') if key.modifiers.contains(KeyModifiers::CONTROL) => {
                return Typing::Cancelled;
            }
            KeyCode::Up if is_command => self.recall(history, history.len().min(self.recalled + 1)),
            KeyCode::Down if is_command => self.recall(history, self.recalled.saturating_sub(1)),
            KeyCode::Tab if is_command => self.complete(fleet),
            _ => _ = self.input.handle_event(&Event::Key(key)),
        }
        Typing::GoesOn
    }

    /// How the line may go on.
    pub fn advice(&self) -> String {
        let line = self.input.value();
        match (self.purpose, line.split_once(' ')) {
            (Purpose::Filter, _) => "TEXT  !TEXT  -l SELECTOR".into(),
            (_, None) => command::names()
                .filter(|name| name.starts_with(line))
                .collect::<Vec<_>>()
                .join(" "),
            (_, Some(("fault", kind))) if !kind.contains(' ') => command::FAULTS.join(" "),
            (_, Some((name, _))) => command::usage(name).unwrap_or_default().into(),
        }
    }

    fn recall(&mut self, history: &[String], back: usize) {
        self.recalled = back;
        self.input = Input::new(
            history
                .get(history.len() - back)
                .cloned()
                .unwrap_or_default(),
        );
    }

    /// Extends the last word as far as all that it may become agree.
    fn complete(&mut self, fleet: &Fleet) {
        let line = self.input.value();
        let (before, word) = line.split_at(line.rfind(' ').map_or(0, |space| space + 1));
        let clusters = fleet.managed().map(|cluster| cluster.short_name());
        let mut candidates: Vec<&str> = match before.trim() {
            "" => command::names().collect(),
            "fault" => command::FAULTS.into(),
            "heal" => clusters.chain(command::FAULTS).collect(),
            _ => clusters.collect(),
        };
        candidates.retain(|candidate| candidate.starts_with(word));
        let (Some(least), Some(most)) = (candidates.iter().min(), candidates.iter().max()) else {
            return;
        };
        let shared: String = least
            .chars()
            .zip(most.chars())
            .take_while(|(a, b)| a == b)
            .map(|(a, _)| a)
            .collect();
        self.input = Input::new(format!(
            "{before}{shared}{}",
            if least == most { " " } else { "" }
        ));
    }
}
