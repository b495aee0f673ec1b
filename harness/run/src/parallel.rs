//! Spreads numbered jobs over all cores.
//!
//! Each thread has one state for all its jobs, which need not be `Send`: what a run renders is kept there.
//! Which thread gets which job is left to chance, so results must be joined in a way that does not care.

use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

/// Templates and scripts are limited in depth on the assumption of a main thread's stack.
const STACK_BYTES: usize = 16 << 20;

/// Does the jobs from 0 up to `count`, and returns what `finish` makes of each thread's state.
pub fn fold<S, R: Send>(
    count: u64,
    start: impl Fn() -> S + Sync,
    job: impl Fn(&mut S, u64) + Sync,
    finish: impl Fn(S) -> R + Sync,
) -> Vec<R> {
    let next = AtomicU64::new(0);
    let work = || {
        let mut state = start();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            if index >= count {
                break;
            }
            job(&mut state, index);
        }
        finish(state)
    };
    let threads = thread::available_parallelism()
        .map_or(1, |cores| cores.get() as u64)
        .min(count);
    thread::scope(|scope| {
        let mut helpers = Vec::new();
        for _ in 1..threads {
            let builder = thread::Builder::new().stack_size(STACK_BYTES);
            // If a thread cannot be started, the others do its share.
            if let Ok(helper) = builder.spawn_scoped(scope, work) {
                helpers.push(helper);
            }
        }
        let own_result = work();
        let mut results = Vec::new();
        for helper in helpers {
            match helper.join() {
                Ok(result) => results.push(result),
                Err(panic) => std::panic::resume_unwind(panic),
            }
        }
        results.push(own_result);
        results
    })
}

/// Does the jobs from 0 up to `count`, and returns their results in the order of their numbers.
pub fn map<S, R: Send>(
    count: u64,
    start: impl Fn() -> S + Sync,
    job: impl Fn(&mut S, u64) -> R + Sync,
) -> Vec<R> {
    let keep =
        |(state, results): &mut (S, Vec<(u64, R)>), index| results.push((index, job(state, index)));
    let parts = fold(
        count,
        || (start(), Vec::new()),
        keep,
        |(_, results)| results,
    );
    let mut results: Vec<(u64, R)> = parts.into_iter().flatten().collect();
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
