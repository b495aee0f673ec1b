//! Reports as JUnit XML: a suite for each scenario, and a case for each check.

use fleet_twin_model::wording::{lines, printable};
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::{CheckReport, Report, phrases, text};
use crate::judge::Verdict;

pub(super) fn render(reports: &[Report]) -> String {
    let mut document = quick_junit::Report::new("fleet-twin");
    document.add_test_suites(reports.iter().map(suite));
    document
        .to_string()
        .expect("writing XML to memory cannot fail")
}

fn suite(report: &Report) -> TestSuite {
    let name = printable(&report.name);
    let mut cases: Vec<TestCase> = report.checks.iter().map(case).collect();
    if report.error.is_some() || cases.is_empty() {
        let status = match &report.error {
            Some(error) => {
                let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
                status.set_message(printable(&phrases::problem(error)));
                status
            }
            None => TestCaseStatus::success(),
        };
        cases.push(TestCase::new("the scenario runs to its end", status));
    }
    for case in &mut cases {
        case.set_classname(name.as_str());
    }
    let mut suite = TestSuite::new(name.as_str());
    suite
        .add_test_cases(cases)
        .set_system_out(text::timeline(report));
    suite
}

/// An unknown is an error and not a skip, since CI servers show a skip as success.
fn case(check: &CheckReport) -> TestCase {
    let mut status = match check.verdict {
        Verdict::Passed => TestCaseStatus::success(),
        Verdict::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Verdict::Unknown | Verdict::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
    };
    let found = check
        .actual
        .first()
        .map(|group| group.found.clone())
        .or(check.error.as_ref().map(phrases::problem));
    status
        .set_message(printable(&found.unwrap_or_default()))
        .set_type(check.verdict.word().to_lowercase());
    status.set_description(lines("", check.details()));
    TestCase::new(
        printable(&format!("{} (line {})", check.name, check.line)),
        status,
    )
}
