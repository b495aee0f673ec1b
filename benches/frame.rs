//! How long the TUI takes for a frame, with 10,000 clusters and 10 profiles in the middle of a rollout.

use std::time::Duration;

use criterion::Criterion;
use fleet_twin_input::bench_workloads::{app, apply};
use fleet_twin_input::scenario::{Overrides, Scenario};
use fleet_twin_run::Run;
use fleet_twin_tui::playback::Session;
use fleet_twin_tui::{App, Options};
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::crossterm::event::KeyCode;
use serde_json::{Value, json};

/// The benchmarks use the same allocator as the program.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const CLUSTERS: usize = 10_000;
const PROFILES: u16 = 10;
/// The columns and rows of a maximized window, in which more than half of the clusters are visible.
const SCREEN: (u16, u16) = (200, 50);

/// Everything is installed, and then one profile's upgrade runs for two minutes.
fn scenario() -> Scenario {
    let profiles = (0..PROFILES).map(|index| apply(&format!("app-{index}"), &app(index, "1.0.0")));
    let mut upgrade = app(0, "2.0.0");
    upgrade["maxUpdate"] = 500.into();
    let rest = [
        json!("settle"),
        apply("app-0", &upgrade),
        json!({"wait": "2m"}),
    ];
    let file = json!({
        "workers": 200,
        "fleet": [{"name": "edge", "count": CLUSTERS, "labels": {"env": "prod"}}],
        "charts": [{"name": "demo/app", "workloads": [{"kind": "Deployment"}]}],
        "invariants": [{"noUninstall": {}}],
        "steps": profiles.chain(rest).collect::<Value>(),
    });
    Scenario::from_text(&file.to_string(), &Overrides::default()).expect("the scenario is valid")
}

fn press(app: &mut App<'_>, keys: &str) {
    for key in keys.chars() {
        let code = match key {
            '\n' => KeyCode::Enter,
            letter => KeyCode::Char(letter),
        };
        app.press(code.into());
        while app.input_timeout() == Some(Duration::ZERO) {
            app.tick(Duration::ZERO);
            draw(app, &mut terminal());
        }
    }
}

fn terminal() -> Terminal<TestBackend> {
    let Ok(terminal) = Terminal::new(TestBackend::new(SCREEN.0, SCREEN.1));
    terminal
}

fn draw(app: &mut App<'_>, terminal: &mut Terminal<TestBackend>) {
    let Ok(_) = terminal.draw(|frame| app.draw(frame));
}

fn frames(criterion: &mut Criterion) {
    let scenario = scenario();
    let mut run = Run::new(&scenario);
    let mut session = Session::new(&mut run);
    let options = Options {
        paused: true,
        ..Options::default()
    };
    let mut app = App::new(&mut session, options).expect("there is a temporary folder");
    let mut terminal = terminal();
    press(&mut app, ">2");
    draw(&mut app, &mut terminal);
    let rows = format!("ClusterSummaries [{}]", CLUSTERS * usize::from(PROFILES));
    assert!(
        terminal.backend().to_string().contains(&rows),
        "{}",
        terminal.backend()
    );

    let mut group = criterion.benchmark_group("frame");
    group
        .warm_up_time(Duration::from_millis(500))
        .measurement_time(Duration::from_secs(2))
        .sample_size(20);
    for (view, keys) in [
        ("fleet", "1"),
        ("summaries", "2"),
        ("cluster", "3"),
        ("events", "4"),
    ] {
        press(&mut app, keys);
        group.bench_function(view, |bencher| {
            bencher.iter(|| draw(&mut app, &mut terminal))
        });
    }
    press(&mut app, "2");
    group.bench_function("summaries sorted anew", |bencher| {
        bencher.iter(|| {
            press(&mut app, "S");
            draw(&mut app, &mut terminal);
        })
    });
    press(&mut app, "1");
    group
        .sample_size(10)
        .measurement_time(Duration::from_secs(6));
    group.bench_function("fleet after scrubbing back and forth", |bencher| {
        bencher.iter(|| {
            press(&mut app, "[]");
            draw(&mut app, &mut terminal);
        })
    });
    group.finish();
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    frames(&mut criterion);
    criterion.final_summary();
}
