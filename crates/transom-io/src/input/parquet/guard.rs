//! The parquet crate panics on some damaged pages and footers. This makes errors of those panics.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use parquet::errors::{ParquetError, Result};

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// Runs `read`, which must leave nothing behind if it fails. Its panic is not printed; all others
/// still go to the program's hook.
pub(super) fn guarded<T>(read: impl FnOnce() -> Result<T>) -> Result<T> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            // If it cannot be caught, the report is all that the user gets.
            if !IS_GUARDED.get() || cfg!(panic = "abort") {
                report(panic);
            }
        }));
    });
    IS_GUARDED.set(true);
    let result = panic::catch_unwind(AssertUnwindSafe(read));
    IS_GUARDED.set(false);
    result.unwrap_or_else(|panic| {
        let text = panic.downcast_ref().map(String::as_str).or(panic.downcast_ref().copied());
        Err(ParquetError::General(text.unwrap_or("the decoder failed").to_owned()))
    })
}
