use std::fmt;
use std::time::Duration;

use criterion::{BenchmarkId, Criterion, SamplingMode, Throughput};

use crate::case::Run;
use crate::{Candidate, Case, Failure, Heap};

/// The most keys on which a backend's results are checked.
const CHECKED_KEYS: u64 = 2000;

/// Every [`Case`] as criterion benchmarks, named `case/backend/keys`.
///
/// Before a case is timed, a short run of it must give the checksum of [`Heap`].
#[must_use = "nothing is timed until `run`"]
pub struct Suite {
    backends: Vec<(String, Box<dyn Start>)>,
    keys: Vec<u64>,
}

/// A [`Candidate`] as a trait object.
trait Start {
    fn start(&self, case: Case, keys: u64) -> Result<Run<'_>, Failure>;
}

impl<C: Candidate> Start for C {
    fn start(&self, case: Case, keys: u64) -> Result<Run<'_>, Failure> {
        let few = keys.min(CHECKED_KEYS);
        let expected = case.measure(&Heap, few, 2 * CHECKED_KEYS)?.checksum;
        if case.measure(self, few, 2 * CHECKED_KEYS)?.checksum != expected {
            return Err("its results are not the heap's; `BackendLaws` can find out why".into());
        }
        case.start(self, keys)
    }
}

impl Default for Suite {
    /// A suite without backends, which runs at 1,000, 100,000 and 1,000,000 keys.
    fn default() -> Self {
        Self { backends: Vec::new(), keys: vec![1000, 100_000, 1_000_000] }
    }
}

impl fmt::Debug for Suite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = Vec::from_iter(self.backends.iter().map(|(name, _)| name));
        f.debug_struct("Suite").field("backends", &names).field("keys", &self.keys).finish()
    }
}

impl Suite {
    /// Adds a backend.
    pub fn backend(mut self, name: impl Into<String>, candidate: impl Candidate + 'static) -> Self {
        self.backends.push((name.into(), Box::new(candidate)));
        self
    }

    /// Sets the numbers of keys at which each case runs.
    pub fn keys(self, keys: impl IntoIterator<Item = u64>) -> Self {
        Self { keys: keys.into_iter().collect(), ..self }
    }

    /// Runs as a benchmark's `main`, with criterion's command line.
    ///
    /// # Panics
    /// If a backend fails, or gives wrong results.
    pub fn run(&self) {
        let criterion = Criterion::default().sample_size(10).warm_up_time(Duration::from_secs(1));
        let mut criterion =
            criterion.measurement_time(Duration::from_secs(3)).configure_from_args();
        self.run_in(&mut criterion);
        criterion.final_summary();
    }

    /// Runs the suite in your own `criterion`, beside other benchmarks.
    ///
    /// # Panics
    /// If a backend fails, or gives wrong results.
    pub fn run_in(&self, criterion: &mut Criterion) {
        for case in Case::ALL {
            let mut group = criterion.benchmark_group(case.to_string());
            group.sampling_mode(SamplingMode::Flat);
            for &keys in &self.keys {
                group.throughput(Throughput::Elements(case.operations_per_step(keys)));
                for (name, backend) in &self.backends {
                    let failed = |error| -> ! { panic!("{name} failed at {case}: {error}") };
                    // Filling the state takes long, so a case that is filtered out must not start.
                    let mut started = None;
                    group.bench_function(BenchmarkId::new(name, keys), |bencher| {
                        let run = started.get_or_insert_with(|| {
                            backend.start(case, keys).unwrap_or_else(|error| failed(error))
                        });
                        bencher.iter_custom(|steps| {
                            (0..steps).map(|_| run().unwrap_or_else(|error| failed(error)).0).sum()
                        });
                    });
                }
            }
        }
    }
}
