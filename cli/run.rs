//! `fleet-twin run`.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use fleet_twin_files::Files;
use fleet_twin_input::scenario::Scenario;
use fleet_twin_model::Diagnostic;
use fleet_twin_run::{Run, Seeds};
use fleet_twin_timeline::judge::Verdict;
use fleet_twin_timeline::report::{Format, Report, render_reports};

use crate::output::unwritable;
use crate::real::Backend;
use crate::run_arguments::{ReportFormat, RunArguments};
use crate::{library, output, real, tui};

pub fn run(arguments: &RunArguments) -> Result<Verdict, Diagnostic> {
    arguments.real.check(arguments.backend)?;
    if arguments.seeds.is_some() && !matches!(arguments.backend, Backend::Sim) {
        return Err(Diagnostic::new("--seeds is for simulated clusters")
            .help("leave it out, or use --backend sim"));
    }
    let mut scenarios = Vec::new();
    for argument in &arguments.scenarios {
        let (files, paths) = library::resolve(argument)?;
        scenarios.extend(paths.into_iter().map(|path| (files.clone(), path)));
    }
    if scenarios.len() > 1 && (arguments.trace.is_some() || arguments.state.is_some()) {
        return Err(Diagnostic::new("--trace and --state are for one scenario")
            .help("run the scenarios one at a time"));
    }
    if arguments.tui {
        tui::check(scenarios.len())?;
    } else {
        output::start_log();
    }
    let mut reports = Vec::new();
    for (index, (files, path)) in scenarios.iter().enumerate() {
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        let is_last = index + 1 == scenarios.len();
        let report = play(files.clone(), path, arguments, is_last)
            .unwrap_or_else(|problem| Report::unreadable(&name, problem));
        for problem in report.problems() {
            output::diagnose("error", problem);
        }
        reports.push(report);
    }
    let format = match arguments.format {
        ReportFormat::Text => Format::Text {
            verbose: arguments.verbose,
        },
        ReportFormat::Json => Format::Json,
        ReportFormat::Junit => Format::Junit,
        ReportFormat::Markdown => Format::Markdown,
    };
    output::print(&render_reports(&reports, format))?;
    Ok(reports
        .iter()
        .map(Report::verdict)
        .max()
        .unwrap_or(Verdict::Passed))
}

fn play(
    files: Arc<dyn Files>,
    path: &Path,
    arguments: &RunArguments,
    is_last: bool,
) -> Result<Report, Diagnostic> {
    let mut scenario = Scenario::load(files, path, &arguments.settings.overrides())?;
    output::warn(scenario.warnings());
    crate::overwrite::check_run(&scenario, arguments)?;
    // Both are created first, so that a wrong path shows before a long run rather than after it.
    let state = arguments
        .state
        .as_deref()
        .map(|path| {
            File::create(path)
                .map(|file| (path, file))
                .map_err(unwritable(path))
        })
        .transpose()?;
    let trace = arguments
        .trace
        .as_deref()
        .map(|path| File::create(path).map_err(unwritable(path)))
        .transpose()?;
    let seeds = Seeds::new(&scenario, arguments.seeds);
    let mut report_of_all_seeds = None;
    if matches!(arguments.backend, Backend::Sim) && !arguments.tui && seeds.are_several() {
        let report = seeds.play(&scenario);
        if trace.is_none() && state.is_none() {
            return Ok(report);
        }
        // The reported seed is played once more, to write its trace and its state.
        scenario.set_seed(report.seed().expect("a simulation follows a seed"));
        report_of_all_seeds = Some(report);
    }
    let mut run = match arguments.backend {
        Backend::Sim => Run::new(&scenario),
        Backend::Sveltos => return crate::live::sveltos::play(&scenario, arguments, trace, state),
        Backend::Kind | Backend::Kubeconfig => {
            match real::prepare(&mut scenario, arguments.backend, &arguments.real)? {
                Ok(backend) => Run::with_backend(&scenario, backend),
                Err(failure) => return Ok(Report::unstarted(scenario.name(), failure)),
            }
        }
    };
    if let Some(trace) = trace {
        run.trace_to(trace);
    }
    if arguments.tui {
        tui::watch(&mut run, arguments.paused)?;
        if run.is_real() {
            run.halt(Diagnostic::new("the run was stopped before its end"));
        }
        // The state is to show what steps that were injected after the last one have led to.
        run.play();
    }
    run.play_steps();
    if let Some((path, file)) = state {
        run.write_state(file, arguments.show_secrets.into())
            .map_err(unwritable(path))?;
    }
    run.play();
    if let Some(path) = &arguments.trace {
        run.close_trace().map_err(unwritable(path))?;
    }
    let report = report_of_all_seeds.unwrap_or_else(|| run.report());
    // The end of the process frees a large fleet far sooner than dropping it would.
    if is_last && !run.is_real() {
        std::mem::forget(run);
        std::mem::forget(scenario);
    }
    Ok(report)
}
