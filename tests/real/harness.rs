//! Runs the tests side by side. The command line is that of Rust's own harness, with at most one filter.

use std::any::type_name_of_val;
use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};

const TESTS_PER_CORE: usize = 4;

/// `--test-threads` and `RUST_TEST_THREADS` override how many tests run at once.
pub fn run(tests: Vec<Trial>) -> ExitCode {
    let mut arguments = Arguments::from_args();
    arguments
        .test_threads
        .get_or_insert_with(|| match std::env::var("RUST_TEST_THREADS") {
            Ok(threads) => threads.parse().expect("RUST_TEST_THREADS is a number"),
            Err(_) => cores() * TESTS_PER_CORE,
        });
    libtest_mimic::run(&arguments, tests).exit_code()
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// A test that is named for its function.
pub fn test(function: impl FnOnce() + Send + 'static) -> Trial {
    named(path_of(&function).to_owned(), function)
}

/// A test for each named case.
pub fn cases<Case: Send + 'static>(
    function: impl FnOnce(Case) + Copy + Send + 'static,
    cases: impl IntoIterator<Item = (&'static str, Case)>,
) -> impl Iterator<Item = Trial> {
    cases.into_iter().map(move |(name, case)| {
        named(format!("{}::{name}", path_of(&function)), move || {
            function(case)
        })
    })
}

fn named(name: String, body: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        body();
        Ok(())
    })
}

/// The function's path within this crate.
fn path_of<F>(function: &F) -> &'static str {
    let path = type_name_of_val(function);
    path.split_once("::").map_or(path, |(_, inner)| inner)
}
