//! The interface as a user sees it: keys in, screens out.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use crossterm::event::KeyCode;
use fleet_twin_files::Disk;
use fleet_twin_input::scenario::{Overrides, Scenario};
use fleet_twin_run::Run;
use fleet_twin_timeline::feed::{Feed, TraceFile};
use fleet_twin_tui::playback::Session;
use fleet_twin_tui::{App, Options};
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::buffer::Buffer;
use ratatui::style::Color;
use rstest::rstest;

const PAUSED: Options = Options {
    paused: true,
    monochrome: false,
};
const MID_TRANSITION: &str = ":goto 3:00\n";
const MID_STALL: &str = ">";

fn scenario(name: &str) -> Scenario {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/scenarios/{name}.yaml"));
    Scenario::load(Arc::new(Disk), &path, &Overrides::default()).expect("the scenario is valid")
}

struct Driver<'f> {
    app: App<'f>,
    size: (u16, u16),
}

impl<'f> Driver<'f> {
    fn new(feed: &'f mut dyn Feed, options: Options) -> Self {
        let mut driver = Self {
            app: App::new(feed, options).expect("it starts"),
            size: (80, 24),
        };
        driver.wait();
        driver
    }

    fn buffer(&mut self) -> Buffer {
        let Ok(mut terminal) = Terminal::new(TestBackend::new(self.size.0, self.size.1));
        let Ok(frame) = terminal.draw(|frame| self.app.draw(frame));
        frame.buffer.clone()
    }

    fn wait(&mut self) {
        loop {
            self.buffer();
            if self.app.input_timeout() != Some(Duration::ZERO) {
                return;
            }
            self.app.tick(Duration::ZERO);
        }
    }

    /// The screen after these keys.
    fn press(&mut self, keys: &str) -> String {
        for key in keys.chars() {
            let code = match key {
                '\n' => KeyCode::Enter,
                '\x1b' => KeyCode::Esc,
                '\t' => KeyCode::Tab,
                '↑' => KeyCode::Up,
                letter => KeyCode::Char(letter),
            };
            self.app.press(code.into());
            self.wait();
        }
        let buffer = self.buffer();
        let rows = buffer.content.chunks(self.size.0.into());
        rows.map(|row| {
            row.iter()
                .map(|cell| cell.symbol())
                .collect::<String>()
                .trim_end()
                .to_owned()
                + "\n"
        })
        .collect()
    }
}

fn drive<T>(scenario: &Scenario, act: impl FnOnce(&mut Driver<'_>) -> T) -> T {
    act(&mut Driver::new(
        &mut Session::new(&mut Run::new(scenario)),
        PAUSED,
    ))
}

#[track_caller]
fn assert_shows(screen: &str, words: &str) {
    assert!(screen.contains(words), "no `{words}` in:\n{screen}");
}

#[rstest]
#[case("transition", MID_TRANSITION)]
#[case("stall", MID_STALL)]
fn each_view_is_drawn(#[case] name: &str, #[case] moment: &str) {
    drive(&scenario(name), |driver| {
        driver.press(moment);
        let views = [
            ("fleet", "1"),
            ("summaries", "2"),
            ("why", "/blocked\nw"),
            ("yaml", "y"),
            ("cluster", "1/updating\n3"),
            ("events", "4"),
            ("checks", "5"),
        ];
        for (view, keys) in views {
            let keys = if name == "stall" {
                keys.replace("updating", "failed")
            } else {
                keys.into()
            };
            insta::assert_snapshot!(format!("{name}_{view}"), driver.press(&keys));
        }
        driver.size = (160, 45);
        insta::assert_snapshot!(format!("{name}_fleet_large"), driver.press("1\x1b"));
    });
}

#[test]
fn help_lists_the_keys_and_the_commands() {
    drive(&scenario("stall"), |driver| {
        driver.size = (80, 46);
        insta::assert_snapshot!(driver.press("?"));
    });
}

#[rstest]
#[case::text("2/registry\n", "ClusterSummaries [8] </registry>")]
#[case::a_pair_stays_whole("2f", "ClusterSummaries [2] <failing>")]
#[case::selector(":label edge-1,edge-2 zone=a\n>1/-l zone=a\n", "Clusters [2/8]")]
#[case::broken_selector("/-l a b\n", "is not a label requirement")]
#[case::escape_clears("f\x1b", "Clusters [8]")]
#[case::sort("2ss", "STATUS↑")]
#[case::log("4/injected\n", "✗ fault helmFails injected")]
#[case::first_failure("<n", "does not hold: never")]
#[case::previous_failure("<N", "There is no earlier failure")]
#[case::no_more_failures("n", "There is no further failure")]
#[case::verdicts_follow_the_clock("<", "[2/2 hold]")]
#[case::why_leads_to_the_root("/blocked\nw\n", "Cluster default/edge-3")]
#[case::healing_after_the_end(":heal all\n>", "■ 8 ready")]
#[case::the_past_is_fixed("[:heal all\n", "the past cannot be changed")]
#[case::unknown_cluster(
    ":heal edge-33\n",
    "✗ there is no cluster edge-33; did you mean `edge-3`?"
)]
#[case::completion(":fa\tunr\t", ":fault unreachable ")]
#[case::history(":speed 2\n:↑", ":speed 2")]
#[case::speed("++-", " 10x ")]
fn keys_do_what_the_help_says(#[case] keys: &str, #[case] words: &str) {
    assert_shows(
        &drive(&scenario("stall"), |driver| {
            driver.press(&format!("{MID_STALL}{keys}"))
        }),
        words,
    );
}

#[test]
fn scrubbing_and_stepping_come_back_to_the_same_screen() {
    drive(&scenario("stall"), |driver| {
        let before = driver.press(">:goto 40\n3.");
        assert_ne!(driver.press("..."), before);
        assert_eq!(driver.press(",,,"), before);
        assert_ne!(driver.press("[["), before);
        assert_eq!(driver.press("]]"), before);
    });
}

#[test]
fn the_clock_runs_at_its_speed_and_a_paused_interface_waits_for_a_key() {
    drive(&scenario("stall"), |driver| {
        assert_eq!(driver.app.input_timeout(), None);
        driver.press(":speed 2\n ");
        while !driver.press("").contains("2x  0:00.2") {
            assert_shows(&driver.press(""), "▶ playing 2x  0:00.");
            driver.app.tick(Duration::from_millis(2));
        }
        assert_shows(&driver.press(" "), "paused");
        assert_eq!(driver.app.input_timeout(), None);
    });
}

#[test]
fn a_replayed_trace_looks_like_its_run_and_cannot_be_changed() {
    let scenario = scenario("stall");
    let mut trace = Vec::new();
    let mut run = Run::new(&scenario);
    run.trace_to(&mut trace);
    run.play();
    run.close_trace().unwrap();
    drop(run);
    let tour = |driver: &mut Driver<'_>| {
        [">:goto 45\n", "2", "3", "4", "5", "1n"].map(|keys| driver.press(keys))
    };
    let mut file = TraceFile::open("trace", &trace[..]).unwrap();
    let mut driver = Driver::new(&mut file, PAUSED);
    assert_eq!(tour(&mut driver), drive(&scenario, tour));
    assert_shows(
        &driver.press(":restart\n"),
        "only a simulation can be changed",
    );
}

#[test]
fn a_broken_trace_is_shown_up_to_the_break() {
    let trace = "{\"type\":\"header\",\"version\":1}\n\
        {\"t\":0,\"type\":\"node\",\"cluster\":\"a/b\",\"name\":\"n\",\"ready\":true}\n{\"t\":1,";
    let screen = Driver::new(
        &mut TraceFile::open("cut.jsonl", trace.as_bytes()).unwrap(),
        PAUSED,
    )
    .press("");
    assert_shows(&screen, "Clusters [1]");
    assert_shows(&screen, "✗ cut.jsonl:3:");
}

#[test]
fn control_characters_are_spelled_out_in_every_view() {
    let text = r"x\u001b[2J\u202e";
    let trace = format!(
        r#"{{"type":"header","version":1,"scenario":"{text}","steps":["{text}"]}}
        {{"t":0,"type":"stepStarted","index":0}}
        {{"t":0,"type":"summaryCreated","cluster":"a/{text}","profile":"{text}","features":["Helm"]}}
        {{"t":0,"type":"summary","cluster":"a/{text}","profile":"{text}","feature":"Helm","status":"Failed","message":"{text}"}}"#
    );
    let mut file = TraceFile::open("trace", trace.as_bytes()).unwrap();
    let mut driver = Driver::new(&mut file, PAUSED);
    for keys in ["1", "2", "w", "y", "3", "4", "5"] {
        let screen = driver.press(keys);
        assert!(!screen.contains(['\u{1b}', '\u{202e}']));
        assert_shows(&screen, r"x\u{1b}[2J\u{202e}");
    }
}

#[test]
fn a_secret_is_masked_in_its_yaml() {
    let screen = drive(&scenario("stall"), |driver| {
        driver.press(">3/login secret\ny")
    });
    assert_shows(&screen, "password: <masked>");
}

#[test]
fn a_monochrome_screen_has_no_colour() {
    let scenario = scenario("stall");
    let mut run = Run::new(&scenario);
    let mut session = Session::new(&mut run);
    let mut driver = Driver::new(
        &mut session,
        Options {
            monochrome: true,
            ..PAUSED
        },
    );
    assert_shows(&driver.press(MID_STALL), "✗ 1 failed");
    assert!(
        driver
            .buffer()
            .content
            .iter()
            .all(|cell| (cell.fg, cell.bg) == (Color::Reset, Color::Reset))
    );
}

#[test]
fn every_view_fits_every_size() {
    drive(&scenario("stall"), |driver| {
        driver.press(MID_STALL);
        for size in [(40, 12), (41, 13), (60, 18), (40, 70), (300, 12), (200, 60)] {
            driver.size = size;
            for keys in [
                "1G",
                "2G",
                "w",
                "yG",
                "3G",
                "4g",
                "5",
                "?G",
                ":label a-name-that-is-far-too-long-for-one-line x=y\n",
            ] {
                assert_shows(&driver.press(keys), "1 Fleet");
            }
        }
        driver.size = (39, 11);
        assert_shows(&driver.press(""), "too small");
    });
}
