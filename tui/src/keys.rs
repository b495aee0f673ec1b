//! The one table of keys. Dispatch, the help page and the hints all read it.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use crate::cursor::Move;

/// The views, which the number keys select.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum View {
    #[default]
    Fleet,
    Summaries,
    Cluster,
    Events,
    Checks,
}

impl View {
    pub const ALL: [Self; 5] = [
        Self::Fleet,
        Self::Summaries,
        Self::Cluster,
        Self::Events,
        Self::Checks,
    ];
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Action {
    Show(View),
    NextView,
    Open,
    Back,
    Move(Move),
    Filter,
    Failing,
    Sort,
    Reverse,
    Yaml,
    Why,
    Pause,
    Step,
    StepBack,
    Faster,
    Slower,
    /// Moves the clock by this many seconds.
    Scrub(i64),
    Start,
    Newest,
    NextFailure,
    PreviousFailure,
    Command,
    Help,
    Quit,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Key {
    Char(char),
    Control(char),
    Named(KeyCode, &'static str),
}

pub(crate) struct Binding {
    keys: &'static [Key],
    action: Action,
    /// The word for the action in the bottom line's hints.
    hint: &'static str,
    pub help: &'static str,
}

const fn bind(
    keys: &'static [Key],
    action: Action,
    hint: &'static str,
    help: &'static str,
) -> Binding {
    Binding {
        keys,
        action,
        hint,
        help,
    }
}

/// The bindings, under the headings of the help page.
#[rustfmt::skip]
pub(crate) const TABLE: &[(&str, &[Binding])] = {
    use Key::{Char, Control, Named};
    &[
        ("Views", &[
            bind(&[Char('1')], Action::Show(View::Fleet), "", "fleet"),
            bind(&[Char('2')], Action::Show(View::Summaries), "", "ClusterSummaries"),
            bind(&[Char('3')], Action::Show(View::Cluster), "", "the selected cluster"),
            bind(&[Char('4')], Action::Show(View::Events), "", "event log"),
            bind(&[Char('5')], Action::Show(View::Checks), "", "checks and invariants"),
            bind(&[Named(KeyCode::Tab, "tab")], Action::NextView, "", "next view"),
            bind(&[Named(KeyCode::Enter, "enter")], Action::Open, "open", "open the selection"),
            bind(&[Named(KeyCode::Esc, "esc")], Action::Back, "back", "clear the filter, or back"),
            bind(&[Char('y')], Action::Yaml, "yaml", "the selection's YAML"),
            bind(&[Char('w'), Char('d')], Action::Why, "why", "why it is in that state"),
            bind(&[Char(':')], Action::Command, "command", "command line"),
            bind(&[Char('?')], Action::Help, "help", "this help"),
            bind(&[Char('q'), Control('c')], Action::Quit, "quit", "quit"),
        ]),
        ("Lists", &[
            bind(&[Char('/')], Action::Filter, "filter", "filter: TEXT, !TEXT, -l K=V"),
            bind(&[Char('f'), Control('z')], Action::Failing, "failing", "failing only"),
            bind(&[Char('s')], Action::Sort, "sort", "sort by the next column"),
            bind(&[Char('S')], Action::Reverse, "", "reverse the order"),
        ]),
        ("Time", &[
            bind(&[Named(KeyCode::Char(' '), "space")], Action::Pause, "play/pause", "play or pause"),
            bind(&[Char('.')], Action::Step, "", "one instant on"),
            bind(&[Char(',')], Action::StepBack, "", "one instant back"),
            bind(&[Char('+'), Char('=')], Action::Faster, "", "faster"),
            bind(&[Char('-')], Action::Slower, "", "slower"),
            bind(&[Char(']')], Action::Scrub(10), "", "10 seconds on"),
            bind(&[Char('[')], Action::Scrub(-10), "", "10 seconds back"),
            bind(&[Char('}')], Action::Scrub(120), "", "2 minutes on"),
            bind(&[Char('{')], Action::Scrub(-120), "", "2 minutes back"),
            bind(&[Char('<')], Action::Start, "", "to the start"),
            bind(&[Char('>')], Action::Newest, "", "to the present, then the end"),
            bind(&[Char('n')], Action::NextFailure, "failure", "to the next failure"),
            bind(&[Char('N')], Action::PreviousFailure, "", "to the previous failure"),
        ]),
        ("Moving", &[
            bind(&[Char('j'), Named(KeyCode::Down, "↓")], Action::Move(Move::Down), "", "down"),
            bind(&[Char('k'), Named(KeyCode::Up, "↑")], Action::Move(Move::Up), "", "up"),
            bind(&[Char('h'), Named(KeyCode::Left, "←")], Action::Move(Move::Left), "", "left, or previous cluster"),
            bind(&[Char('l'), Named(KeyCode::Right, "→")], Action::Move(Move::Right), "", "right, or next cluster"),
            bind(&[Control('f'), Named(KeyCode::PageDown, "pgdn")], Action::Move(Move::PageDown), "", "a page down"),
            bind(&[Control('b'), Named(KeyCode::PageUp, "pgup")], Action::Move(Move::PageUp), "", "a page up"),
            bind(&[Char('g'), Named(KeyCode::Home, "home")], Action::Move(Move::First), "", "first"),
            bind(&[Char('G'), Named(KeyCode::End, "end")], Action::Move(Move::Last), "", "last; in the log, follow"),
        ]),
    ]
};

fn bindings() -> impl Iterator<Item = &'static Binding> {
    TABLE.iter().flat_map(|(_, bindings)| *bindings)
}

pub(crate) fn action(pressed: KeyEvent) -> Option<Action> {
    let has_control = pressed.modifiers.contains(KeyModifiers::CONTROL);
    let is_pressed = |key: &Key| match *key {
        Key::Char(letter) => !has_control && pressed.code == KeyCode::Char(letter),
        Key::Control(letter) => has_control && pressed.code == KeyCode::Char(letter),
        Key::Named(code, _) => pressed.code == code,
    };
    bindings()
        .find(|binding| binding.keys.iter().any(is_pressed))
        .map(|binding| binding.action)
}

/// The first key of an action, and the word for it.
pub(crate) fn hint(action: Action) -> Option<(String, &'static str)> {
    bindings()
        .find(|binding| binding.action == action)
        .map(|binding| (binding.keys[0].name(), binding.hint))
}

impl Key {
    fn name(self) -> String {
        match self {
            Self::Char(letter) => letter.into(),
            Self::Control(letter) => format!("^{letter}"),
            Self::Named(_, name) => name.into(),
        }
    }
}

impl Binding {
    pub fn names(&self) -> String {
        self.keys
            .iter()
            .map(|key| key.name())
            .collect::<Vec<_>>()
            .join(" ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_key_is_bound_twice() {
        let names: Vec<String> = bindings()
            .flat_map(|binding| binding.keys)
            .map(|key| key.name())
            .collect();
        assert_eq!(
            names
                .iter()
                .collect::<std::collections::BTreeSet<_>>()
                .len(),
            names.len()
        );
    }
}
