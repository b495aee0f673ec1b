//! What each key and each command does.

use fleet_twin_explain::Subject;
use fleet_twin_model::wording::shell_word;
use fleet_twin_model::{Diagnostic, Duration, Time};
use fleet_twin_timeline::judge::Verdict;

use super::App;
use crate::command::{self, Command};
use crate::keys::{Action, View};
use crate::playback::Failure;
use crate::player::{Errand, spool_problem};
use crate::prompt::{Prompt, Purpose};
use crate::views::Topic;

impl App<'_> {
    pub(super) fn act(&mut self, action: Action) {
        let (views, player) = (&mut self.views, &mut self.player);
        match action {
            Action::Show(view) => views.show(view),
            Action::NextView => views.show(View::ALL[(views.shown as usize + 1) % View::ALL.len()]),
            Action::Open => {
                if let Some(time) = views.open(player.scene()) {
                    self.pause_for(Errand::To(time));
                }
            }
            Action::Back if player.errand.is_some() => player.errand = None,
            Action::Back => views.back(),
            Action::Move(to) => views.go(to),
            Action::Filter | Action::Failing => match views.filter() {
                Some(filter) if action == Action::Failing => filter.is_failing_only ^= true,
                Some(_) => self.prompt = Some(Prompt::new(Purpose::Filter)),
                None => self.tell("There is nothing to filter here."),
            },
            Action::Sort | Action::Reverse if views.shown != View::Summaries => {
                self.tell("Only summaries can be sorted.")
            }
            Action::Sort => views.summaries.order.next_column(),
            Action::Reverse => views.summaries.order.is_reversed ^= true,
            Action::Yaml => views.inspect(Topic::Yaml),
            Action::Why => views.inspect(Topic::Why),
            Action::Help => views.toggle_help(),
            Action::Command => self.prompt = Some(Prompt::new(Purpose::Command)),
            Action::Quit => self.has_quit = true,
            Action::Pause => {
                player.is_playing = player.errand.take().is_none() && !player.is_playing
            }
            Action::Faster => player.faster(),
            Action::Slower => player.slower(),
            Action::Step => self.pause_for(Errand::NextInstant),
            Action::StepBack => match player.recording.instant_before(player.clock) {
                Ok(time) => self.pause_for(Errand::To(time.unwrap_or_default())),
                Err(error) => self.refuse(&spool_problem(error)),
            },
            Action::Scrub(seconds) => {
                let from = if let Some(Errand::To(time)) = player.errand {
                    time
                } else {
                    player.clock
                };
                let millis = from.as_millis().saturating_add_signed(seconds * 1000);
                player.errand = Some(Errand::To(Time::ZERO + Duration::millis(millis)));
            }
            Action::Start => player.errand = Some(Errand::To(Time::ZERO)),
            Action::Newest if player.is_live() => player.errand = Some(Errand::End),
            Action::Newest if player.is_in_the_past() && !player.is_loading() => {
                player.errand = Some(Errand::To(player.newest()))
            }
            Action::Newest => player.errand = Some(Errand::End),
            Action::NextFailure => self.pause_for(Errand::NextFailure),
            Action::PreviousFailure => match player.previous_failure() {
                Some(failure) => {
                    self.pause_for(Errand::To(failure.at));
                    self.tick(std::time::Duration::ZERO);
                    self.point_at(failure);
                }
                None => self.tell("There is no earlier failure."),
            },
        }
    }

    pub(super) fn obey(&mut self, line: &str) -> Result<(), Diagnostic> {
        let fleet = &self.player.scene().fleet;
        let selected = self.views.selection().and_then(|(id, _)| fleet.cluster(id));
        match command::parse(line, selected.map(|cluster| &*cluster.handle.name))
            .map_err(Diagnostic::new)?
        {
            Command::Inject(step) => {
                let title = self.player.inject(&step).map_err(without_place)?;
                self.tell(format!("Done at {}: {title}", self.player.clock));
            }
            Command::Save { path, overwrite } => {
                let (steering, name) = (self.player.steering()?, path.display());
                if path.exists() && !overwrite {
                    return Err(
                        Diagnostic::new(format!("{name} exists")).help("`:save!` overwrites it")
                    );
                }
                steering.save(&path)?;
                self.tell(format!(
                    "Saved. Play it with: fleet-twin run {}",
                    shell_word(&name.to_string())
                ));
            }
            Command::Goto(time) => self.player.errand = Some(Errand::To(time)),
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

    /// Selects the cluster of a failure that the clock has come to, and says what it is.
    pub(super) fn point_at(&mut self, failure: Failure) {
        let (scene, standings) = (self.player.scene(), self.player.standings());
        let check = standings
            .iter()
            .find(|standing| standing.verdict == Verdict::Failed && standing.at == failure.at);
        let example = check.and_then(|check| {
            scene
                .fleet
                .managed()
                .find(|cluster| Some(&cluster.handle.name) == check.example.as_ref())
        });
        let cluster = example.or(failure.cluster.and_then(|id| scene.fleet.cluster(id)));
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
        self.refuse(&Diagnostic::new(text));
    }

    fn pause_for(&mut self, errand: Errand) {
        (self.player.is_playing, self.player.errand) = (false, Some(errand));
    }
}

/// A typed step has no file and line worth telling of; the manifests that it reads do.
fn without_place(problem: Diagnostic) -> Diagnostic {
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
