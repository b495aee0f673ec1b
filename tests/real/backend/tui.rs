//! `run --tui` on a real cluster.

use super::{EDGE, Helm, binding_arguments};
use crate::control_plane::{ControlPlanes, eventually};
use crate::fixtures::{profile, web};
use crate::program::Folder;
use crate::terminal::Terminal;

pub fn a_run_is_watched_and_steered_and_goes_on_while_paused() {
    let scenario = format!("{EDGE}invariants: [{{noUninstall: {{}}}}]\nsteps: [{{wait: 1h}}]");
    let folder = Folder::with(&[
        ("s.yaml", &scenario),
        (
            "profiles.yaml",
            &profile("web", "track: web", &web("1.0.0", "")),
        ),
    ]);
    let planes = ControlPlanes::start(&[2]);
    folder.use_helm(Helm::Four);
    let arguments = binding_arguments(&["edge"], &planes, &["s.yaml", "--tui"]);
    let arguments: Vec<&str> = ["run"]
        .into_iter()
        .chain(arguments.iter().map(String::as_str))
        .collect();
    let mut terminal = Terminal::start(&folder.path(""), &arguments, "");

    terminal.press("", "● live");
    terminal.press(" ", "paused");
    terminal.press(":label edge track=web\r", "Done at");
    eventually("the install", || {
        planes[0].get("apps/v1", "Deployment", "apps", "web")
    });
    terminal.press("> ", "● live");
    terminal.press("\r", "Running");
    terminal.press(":fault nodeDown edge\r", "cannot be injected");
    terminal.press("q", "NO VERDICT: the run was stopped before its end");
    assert_eq!(terminal.finish().exit_code(), 3);
}
