//! The line that is being typed, with its history and completion.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use fleet_twin_timeline::view::Fleet;
use tui_input::Input;
use tui_input::backend::crossterm::EventHandler;

use crate::command;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum PromptKind {
    Command,
    Filter,
}

/// The state of the prompt after a key.
pub(crate) enum PromptStatus {
    Editing,
    Entered,
    Cancelled,
}

pub(crate) struct Prompt {
    pub kind: PromptKind,
    pub input: Input,
    /// How far back in the history the line was recalled from, or 0 for a new line.
    recalled: usize,
}

impl Prompt {
    pub fn new(kind: PromptKind) -> Self {
        Self {
            kind,
            input: Input::default(),
            recalled: 0,
        }
    }

    pub fn press(&mut self, key: KeyEvent, history: &[String], fleet: &Fleet) -> PromptStatus {
        let is_command = self.kind == PromptKind::Command;
        match key.code {
            KeyCode::Enter => return PromptStatus::Entered,
            KeyCode::Esc => return PromptStatus::Cancelled,
            KeyCode::Char('c') if key.modifiers.contains(KeyModifiers::CONTROL) => {
                return PromptStatus::Cancelled;
            }
            KeyCode::Up if is_command => self.recall(history, history.len().min(self.recalled + 1)),
            KeyCode::Down if is_command => self.recall(history, self.recalled.saturating_sub(1)),
            KeyCode::Tab if is_command => self.complete(fleet),
            _ => {
                self.input.handle_event(&Event::Key(key));
            }
        }
        PromptStatus::Editing
    }

    /// A hint on how the line may go on.
    pub fn usage_hint(&self) -> String {
        let line = self.input.value();
        match (self.kind, line.split_once(' ')) {
            (PromptKind::Filter, _) => "TEXT  !TEXT  -l SELECTOR".into(),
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

    /// Extends the last word to the longest prefix that all its completions share.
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
        // A prefix of the first and the last candidate is a prefix of all of them.
        candidates.sort_unstable();
        let Some(first_candidate) = candidates.first() else {
            return;
        };
        let last_candidate = candidates[candidates.len() - 1];
        let shared: String = first_candidate
            .chars()
            .zip(last_candidate.chars())
            .take_while(|(a, b)| a == b)
            .map(|(a, _)| a)
            .collect();
        let separator = if *first_candidate == last_candidate {
            " "
        } else {
            ""
        };
        self.input = Input::new(format!("{before}{shared}{separator}"));
    }
}
