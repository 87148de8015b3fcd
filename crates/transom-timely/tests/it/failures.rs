//! How a run ends when a part of it fails or panics.

use std::net::TcpListener;
use std::num::NonZeroUsize;
use std::panic::catch_unwind;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use transom_core::Timestamp;
use transom_timely::driver::{
    Assignment, ChunkInfo, Decoded, Finished, LateRow, Options, Output, Partition, Peers, Pipeline,
    Results, RowBatch, Rows, Run, Sharing, Task, TaskState,
};
use transom_timely::{Cluster, Ending, Hosts, RunError};

/// A chunk is one row, whose key says where it is to go wrong.
struct Fragile;

#[derive(Serialize, Deserialize)]
struct Word(String);

impl RowBatch for Word {
    fn times(&self) -> &[Timestamp] {
        &[0]
    }

    fn key(&self, _: usize) -> &[u8] {
        self.0.as_bytes()
    }
}

impl Pipeline for Fragile {
    type Chunk = &'static str;
    type Batch = Word;
    type Metadata = ();
    type Value = ();
    type Report = ();
    type NewPartition = ();
    type Error = RunError;

    fn weight(_: &&str) -> usize {
        1
    }

    fn task(&self, _: TaskState) -> Result<Box<dyn Task<Self>>, RunError> {
        Ok(Box::new(Self))
    }

    fn copy_for_leader(&self, (): &mut (), _: &[usize]) -> Result<(), RunError> {
        Ok(())
    }
}

impl Task<Self> for Fragile {
    fn decode(&mut self, word: &str) -> Result<Decoded<Self>, RunError> {
        match word {
            "panic in decode" => panic!("{word}"),
            "error in decode" => Err(RunError::Encoding),
            _ => Ok(Decoded { batch: Word(word.to_owned()), rejected: Vec::new(), metadata: () }),
        }
    }

    fn push_batch(&mut self, rows: Rows<'_, Word>, out: &mut Results) -> Result<(), RunError> {
        match &rows.batch.0[..] {
            word @ "panic in task" => panic!("{word}"),
            "error in task" => return Err(RunError::Encoding),
            word => out.push(0, &[], (), |bytes| bytes.extend(word.bytes())),
        }
        Ok(())
    }

    fn push(&mut self, _: Rows<'_, Word>, _: Timestamp, _: &mut Results) -> Result<bool, RunError> {
        unreachable!("the job has no watermark")
    }

    fn next_timer(&self) -> Option<Timestamp> {
        None
    }

    fn advance(&mut self, _: Timestamp, _: &mut Results) -> Result<(), RunError> {
        Ok(())
    }

    fn finish(&mut self, _: &mut Results) -> Result<(), RunError> {
        Ok(())
    }
}

impl Output<Self> for Fragile {
    fn record(&mut self, _: ChunkInfo, (): ()) -> Result<(), RunError> {
        Ok(())
    }

    fn late(&mut self, _: LateRow) -> Result<(), RunError> {
        unreachable!("the job has no watermark")
    }

    fn write(&mut self, word: &[u8], (): ()) -> Result<(), RunError> {
        match str::from_utf8(word).unwrap() {
            word @ "panic in output" => panic!("{word}"),
            "error in output" => Err(RunError::Encoding),
            _ => Ok(()),
        }
    }
}

fn on(workers: usize) -> Options {
    Options { workers: NonZeroUsize::new(workers).unwrap(), ..Options::default() }
}

/// A partition that never ends, with `word` as its tenth chunk.
struct Endless {
    word: &'static str,
    read: u64,
    /// Its clones show whether the reader thread has let go of the partition.
    _alive: Arc<()>,
}

impl Partition<Fragile> for Endless {
    fn read(&mut self) -> Result<Option<&'static str>, RunError> {
        self.read += 1;
        match (self.read, self.word) {
            (10, word @ "panic in source") => panic!("{word}"),
            (10, "error in source") => Err(RunError::Encoding),
            (10, word) => Ok(Some(word)),
            _ => Ok(Some("fine")),
        }
    }
}

fn run(word: &'static str, workers: usize, alive: &Arc<()>) -> Result<Finished<()>, RunError> {
    let partition = Box::new(Endless { word, read: 0, _alive: Arc::clone(alive) });
    Run { options: on(workers), ..Run::default() }.until_done(
        &Fragile,
        vec![partition as Box<dyn Partition<_>>],
        &mut Fragile,
    )
}

#[test]
fn an_error_anywhere_ends_the_run() {
    for word in ["error in source", "error in decode", "error in task", "error in output"] {
        for workers in [1, 3, 16] {
            let alive = Arc::new(());
            let result = run(word, workers, &alive);
            assert_eq!(Arc::strong_count(&alive), 1, "{word}");
            assert!(matches!(result, Err(RunError::Encoding)), "{word}");
        }
    }
}

#[test]
fn a_panic_anywhere_reaches_the_caller_as_it_was() {
    for word in ["panic in source", "panic in decode", "panic in task", "panic in output"] {
        for workers in [1, 3, 16] {
            let alive = Arc::new(());
            let result = catch_unwind(|| run(word, workers, &alive));
            assert_eq!(Arc::strong_count(&alive), 1, "{word}");
            let payload = result.err().expect("it panics");
            assert_eq!(payload.downcast_ref(), Some(&word.to_owned()));
        }
    }
}

fn two_processes() -> [Cluster; 2] {
    let ports = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let addresses = Vec::from(ports.map(|port| port.local_addr().unwrap().to_string()));
    let patience = Duration::from_secs(20);
    let join = |process| {
        let addresses = addresses.clone();
        let hosts = Hosts { addresses, process, secret: Vec::new(), job: Vec::new(), patience };
        thread::spawn(|| hosts.join().unwrap())
    };
    [0, 1].map(join).map(|joining| joining.join().unwrap())
}

/// Long enough for the other process to do all that it can.
fn pause() {
    thread::sleep(Duration::from_millis(300));
}

/// A partition that ends at once, or that fails after so many chunks and a pause.
struct FailsAfter(Option<u32>);

impl Partition<Fragile> for FailsAfter {
    fn read(&mut self) -> Result<Option<&'static str>, RunError> {
        let Some(left) = &mut self.0 else { return Ok(None) };
        if *left == 0 {
            pause();
            return Err(RunError::Encoding);
        }
        *left -= 1;
        Ok(Some("fine"))
    }
}

fn second_fails() -> Vec<Box<dyn Partition<Fragile>>> {
    vec![Box::new(FailsAfter(None)), Box::new(FailsAfter(Some(3)))]
}

/// timely's progress and the word of a failure travel apart, and the progress may come first.
#[test]
fn a_reader_that_fails_last_does_not_look_like_the_end_of_the_input() {
    let [first, second] = two_processes();
    let second = thread::spawn(move || {
        let error = Assignment::receive(&second)
            .unwrap()
            .run(None, &Fragile, second_fails(), &mut Fragile)
            .err()
            .unwrap();
        pause();
        second.leave(Ending::Failed(error.to_string()));
    });
    let peers = Some(Peers::new(&first, Sharing::Partitions, false, &()).unwrap());
    let run = Run { options: on(1), peers, ..Run::default() };
    let error = run.until_done(&Fragile, second_fails(), &mut Fragile).err();
    assert!(matches!(&error, Some(RunError::Peer(it)) if it.contains("process 1")), "{error:?}");
    second.join().unwrap();
}
