//! Makes a panic end the coordinator, unless it happens while a tenant's file is parsed.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

thread_local! {
    static IS_CONTAINED: Cell<bool> = const { Cell::new(false) };
}

/// Makes every panic outside [`contain`] end the process, so that its supervisor starts a sound
/// one.
pub(crate) fn end_the_process() {
    veilhash_runtime::exit_on_panic();
    let exit = panic::take_hook();
    panic::set_hook(Box::new(move |panic| match IS_CONTAINED.get() {
        true => tracing::warn!(%panic, "reading a tenant's file panicked"),
        false => exit(panic),
    }));
}

/// Runs a library's parser on a tenant's file, and gives `None` if it panics. A tenant must not be
/// able to end the process, and the parser shares no state that a panic could spoil.
pub(crate) fn contain<T>(parse: impl FnOnce() -> T) -> Option<T> {
    IS_CONTAINED.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(parse));
    IS_CONTAINED.set(false);
    outcome.ok()
}
