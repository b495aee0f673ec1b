//! Shows what a run will change, and asks before it does.

use std::io::{BufRead, IsTerminal, Write};

use fleet_twin_model::Diagnostic;
use fleet_twin_model::wording::printable;

/// Shows `changes`, a line each, on stderr. Unless `yes` is given, only the answer `yes` on a terminal goes on.
pub(crate) fn confirm(changes: &[String], yes: bool) -> Result<(), Diagnostic> {
    let stdin = std::io::stdin();
    let answers = stdin.is_terminal().then(|| stdin.lock());
    ask(changes, yes, answers, std::io::stderr())
}

fn ask(
    changes: &[String],
    yes: bool,
    answers: Option<impl BufRead>,
    mut out: impl Write,
) -> Result<(), Diagnostic> {
    let cannot_ask =
        |error: std::io::Error| Diagnostic::new(format!("cannot ask for confirmation: {error}"));
    let lines: String = changes
        .iter()
        .map(|line| format!("  {}\n", printable(line)))
        .collect();
    write!(out, "This run changes real clusters:\n{lines}").map_err(cannot_ask)?;
    if yes {
        return Ok(());
    }
    let Some(mut answers) = answers else {
        return Err(
            Diagnostic::new("nothing was changed: there is no terminal to ask on")
                .help("pass --yes"),
        );
    };
    write!(out, "Type yes to go on: ")
        .and_then(|()| out.flush())
        .map_err(cannot_ask)?;
    let mut answer = String::new();
    answers.read_line(&mut answer).map_err(cannot_ask)?;
    if answer.trim().eq_ignore_ascii_case("yes") {
        Ok(())
    } else {
        Err(Diagnostic::new("nothing was changed"))
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(false, Some("yes\r\n"), true)]
    #[case(false, Some("\n"), false)]
    #[case(false, Some(""), false)]
    #[case(false, None, false)]
    #[case(true, None, true)]
    fn only_a_yes_goes_on(#[case] yes: bool, #[case] answer: Option<&str>, #[case] goes_on: bool) {
        let mut shown = Vec::new();
        let result = ask(
            &["edge\u{1b}[2J".into()],
            yes,
            answer.map(str::as_bytes),
            &mut shown,
        );
        assert_eq!(result.is_ok(), goes_on);
        assert!(
            String::from_utf8(shown)
                .unwrap()
                .contains("  edge\\u{1b}[2J\n")
        );
    }
}
