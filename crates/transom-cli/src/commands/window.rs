//! `transom tumble`, `slide`, `cumulate`, `rolling`, `session` and `count`.

use std::sync::Arc;

use transom_query::{Ending, Outcome, Query, WindowSpec};

use crate::args::{Firings, JobArgs, Resolved, resolve};
use crate::error::Error;
use crate::report::reporter::Reporter;
use crate::report::summary;
use crate::terminal::tell;

pub(crate) fn run((windows, firings, args): (WindowSpec, Firings, JobArgs)) -> Result<(), Error> {
    let Resolved { spec, inputs, output, options, reporting } = resolve(windows, firings, args)?;
    let (query, is_quiet) = (Query::new(spec)?, reporting.is_quiet);
    keep_freed_memory();
    let reporter = Arc::new(Reporter::new(reporting));
    reporter.hint_at_max_delay()?;
    let outcome = query.run(inputs, output, &options, Arc::clone(&reporter) as _);
    reporter.finish();

    let Outcome { ending, counts, .. } = outcome?;
    if let Some(counts) = counts.filter(|_| !is_quiet) {
        if ending == Ending::AlreadyFinished {
            tell(
                &"the job has already finished, so nothing was changed; to run it again, remove its checkpoints",
            );
        }
        let line = if ending == Ending::Abandoned { summary::partial_line } else { summary::line };
        tell(&line(&counts));
    }
    match ending {
        Ending::Finished | Ending::AlreadyFinished => {
            counts.map_or(Ok(()), |counts| summary::refuse_dropped_rows(&counts, &query, &options))
        }
        Ending::Suspended | Ending::Abandoned => Err(Error::Interrupted {
            signal: reporter.signal.number(),
            at_checkpoint: ending == Ending::Suspended,
        }),
    }
}

/// glibc gives freed memory back to the system once there is twice as much of it as the largest
/// block freed so far. Batches come and go all the time, and each would pay for its pages again.
fn keep_freed_memory() {
    drop(std::hint::black_box(Vec::<u8>::with_capacity(8 << 20)));
}
