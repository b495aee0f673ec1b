//! Carries out the actions of keys and the commands of the `:` prompt.

use fleet_twin_explain::Subject;
use fleet_twin_model::wording::shell_word;
use fleet_twin_model::{Diagnostic, Time};
use fleet_twin_timeline::judge::Verdict;

use super::App;
use crate::command::{self, Command};
use crate::keys::{Action, View};
use crate::playback::Failure;
use crate::player::{SeekRequest, spool_error};
use crate::prompt::{Prompt, PromptKind};
use crate::views::DetailKind;

impl App<'_> {
    pub(super) fn run_action(&mut self, action: Action) {
        let views = &mut self.views;
        let player = &mut self.player;
        match action {
            Action::Show(view) => views.show(view),
            Action::NextView => views.show(View::ALL[(views.shown as usize + 1) % View::ALL.len()]),
            Action::Open => {
                if let Some(time) = views.open(player.scene()) {
                    self.pause_and_seek(SeekRequest::To(time));
                }
            }
            Action::Back if player.request.is_some() => player.request = None,
            Action::Back => views.back(),
            Action::Move(to) => views.move_selection(to),
            Action::Filter | Action::Failing => match views.filter() {
                Some(filter) if action == Action::Failing => {
                    filter.is_failing_only = !filter.is_failing_only
                }
                Some(_) => self.prompt = Some(Prompt::new(PromptKind::Filter)),
                None => self.show_notice("There is nothing to filter here."),
            },
            Action::Sort | Action::Reverse if views.shown != View::Summaries => {
                self.show_notice("Only summaries can be sorted.")
            }
            Action::Sort => views.summaries.order.next_column(),
            Action::Reverse => views.summaries.order.reverse(),
            Action::Yaml => views.inspect(DetailKind::Yaml),
            Action::Why => views.inspect(DetailKind::Why),
            Action::Help => views.toggle_help(),
            Action::Command => self.prompt = Some(Prompt::new(PromptKind::Command)),
            Action::Quit => self.has_quit = true,
            Action::Pause => player.toggle_pause(),
            Action::Faster => player.faster(),
            Action::Slower => player.slower(),
            Action::Step => self.pause_and_seek(SeekRequest::NextInstant),
            Action::StepBack => match player.recording.instant_before(player.clock) {
                Ok(time) => self.pause_and_seek(SeekRequest::To(time.unwrap_or_default())),
                Err(error) => self.show_error(&spool_error(error)),
            },
            Action::Scrub(seconds) => player.scrub(seconds),
            Action::Start => player.request = Some(SeekRequest::To(Time::ZERO)),
            Action::Newest if player.is_live() => player.request = Some(SeekRequest::End),
            Action::Newest if player.is_in_the_past() && !player.is_loading() => {
                player.request = Some(SeekRequest::To(player.newest()))
            }
            Action::Newest => player.request = Some(SeekRequest::End),
            Action::NextFailure => self.pause_and_seek(SeekRequest::NextFailure),
            Action::PreviousFailure => match player.previous_failure() {
                Some(failure) => {
                    self.pause_and_seek(SeekRequest::To(failure.at));
                    self.tick(std::time::Duration::ZERO);
                    self.show_failure(failure);
                }
                None => self.show_notice("There is no earlier failure."),
            },
        }
    }

    pub(super) fn run_command(&mut self, line: &str) -> Result<(), Diagnostic> {
        let fleet = &self.player.scene().fleet;
        let selected = self.views.selection().and_then(|(id, _)| fleet.cluster(id));
        let selected_name = selected.map(|cluster| &*cluster.handle.name);
        match command::parse(line, selected_name).map_err(Diagnostic::new)? {
            Command::Inject(step) => {
                let title = self.player.inject(&step).map_err(without_location)?;
                self.show_notice(format!("Done at {}: {title}", self.player.clock));
            }
            Command::Save { path, overwrite } => {
                let steering = self.player.steering()?;
                let name = path.display();
                if path.exists() && !overwrite {
                    return Err(
                        Diagnostic::new(format!("{name} exists")).help("`:save!` overwrites it")
                    );
                }
                steering.save(&path)?;
                self.show_notice(format!(
                    "Saved. Play it with: fleet-twin run {}",
                    shell_word(&name.to_string())
                ));
            }
            Command::Goto(time) => self.player.request = Some(SeekRequest::To(time)),
            Command::Speed(speed) => self.player.speed = speed,
            Command::Cluster(name) => {
                let found = fleet
                    .managed()
                    .find(|cluster| cluster.handle.name == *name || cluster.short_name() == name);
                let missing = || {
                    let known = fleet.managed().map(|cluster| cluster.short_name());
                    Diagnostic::new(format!("there is no cluster {name}")).suggest(&name, known)
                };
                self.views.enter(found.ok_or_else(missing)?.handle.id);
            }
            Command::Quit => self.has_quit = true,
        }
        Ok(())
    }

    /// Selects the cluster of a failure that the clock has reached, and describes the failure in the bottom
    /// line.
    pub(super) fn show_failure(&mut self, failure: Failure) {
        let scene = self.player.scene();
        let check_results = self.player.check_results();
        let check = check_results.iter().find(|check_result| {
            check_result.verdict == Verdict::Failed && check_result.at == failure.at
        });
        let example_cluster = check.and_then(|check| {
            scene
                .fleet
                .managed()
                .find(|cluster| Some(&cluster.handle.name) == check.example.as_ref())
        });
        let cluster = example_cluster.or(failure.cluster.and_then(|id| scene.fleet.cluster(id)));
        let text = match (check, cluster) {
            (Some(check), _) => format!("does not hold: {}", check.name),
            (None, Some(cluster)) => {
                let root = scene
                    .why(cluster.handle.id, &Subject::Cluster)
                    .into_iter()
                    .find(|cause| cause.is_root);
                format!(
                    "{} fails: {}",
                    cluster.short_name(),
                    root.map(|root| root.text).unwrap_or_default()
                )
            }
            (None, None) => "the fleet has not converged".into(),
        };
        if let Some(cluster) = cluster {
            self.views.select(cluster.handle.id);
        }
        self.show_error(&Diagnostic::new(text));
    }

    fn pause_and_seek(&mut self, request: SeekRequest) {
        self.player.is_playing = false;
        self.player.request = Some(request);
    }
}

/// Removes the file and the line from a problem with a typed step. A problem in the manifests that the step
/// reads keeps them.
fn without_location(problem: Diagnostic) -> Diagnostic {
    if problem.file.as_deref() != Some(fleet_twin_input::scenario::INJECTED_STEP) {
        return problem;
    }
    Diagnostic {
        cause: problem.cause.trim_start_matches("steps[0].").into(),
        file: None,
        line: None,
        ..problem
    }
}
