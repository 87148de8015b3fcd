//! The parquet and arrow-ipc crates panic on some damaged files, and rdkafka on some headers. This
//! module turns those panics into errors.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// Runs `read`, which must leave no broken state behind if it panics. The text of its panic is
/// returned and not printed. All other panics still go to the program's hook.
pub(crate) fn guarded<T>(read: impl FnOnce() -> T) -> Result<T, String> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            // A panic that aborts cannot be caught, so its report must be printed.
            if !IS_GUARDED.get() || cfg!(panic = "abort") {
                report(panic);
            }
        }));
    });
    IS_GUARDED.set(true);
    let result = panic::catch_unwind(AssertUnwindSafe(read));
    IS_GUARDED.set(false);
    result.map_err(|panic| {
        let text = panic.downcast_ref().map(String::as_str).or(panic.downcast_ref().copied());
        text.unwrap_or("the decoder failed").to_owned()
    })
}
