//! SIGINT, SIGTERM and SIGHUP end a run in good order. A second signal ends the process at once.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use fleet_twin_model::Diagnostic;
use tokio::runtime::{Builder, Runtime};
use tokio::signal::unix::{SignalKind, signal};

/// The exit status by which a shell reports an end by Ctrl-C.
const INTERRUPTED_STATUS: i32 = 130;

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);
/// The listener outlives each run, since a signal's handler cannot be taken back.
static LISTENER: LazyLock<Runtime> = LazyLock::new(|| {
    let runtime = Builder::new_multi_thread()
        .worker_threads(1)
        .enable_io()
        .build()
        .expect("a run could start one too");
    let _context = runtime.enter();
    for kind in [
        SignalKind::hangup(),
        SignalKind::interrupt(),
        SignalKind::terminate(),
    ] {
        let mut signals = signal(kind).expect("these signals can be handled");
        runtime.spawn(async move {
            while signals.recv().await.is_some() {
                if IS_INTERRUPTED.swap(true, Ordering::SeqCst) {
                    std::process::exit(INTERRUPTED_STATUS);
                }
            }
        });
    }
    runtime
});

/// Handles the signals from now on, for as long as the process lives.
pub(crate) fn listen() {
    LazyLock::force(&LISTENER);
}

/// Fails once a signal has come.
pub(crate) fn check() -> Result<(), Diagnostic> {
    if IS_INTERRUPTED.load(Ordering::SeqCst) {
        Err(Diagnostic::new("the run was interrupted"))
    } else {
        Ok(())
    }
}

/// Returns the result of `work`, or drops `work` when a signal comes.
pub(crate) async fn unless_interrupted<T>(work: impl Future<Output = T>) -> Result<T, Diagnostic> {
    let mut work = std::pin::pin!(work);
    loop {
        check()?;
        if let Ok(result) = tokio::time::timeout(Duration::from_millis(50), &mut work).await {
            return Ok(result);
        }
    }
}
