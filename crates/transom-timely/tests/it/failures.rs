//! How a run ends when a part of it fails or panics.

use std::net::TcpListener;
use std::num::NonZeroUsize;
use std::panic::catch_unwind;
use std::thread;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use transom_core::Timestamp;
use transom_timely::{
    Assignment, Cluster, Decoded, Ending, Events, Hosts, Job, Options, Results, Row, Run, RunError,
    Shard, Share, Sharing, Source, Team, run,
};

/// A chunk is one row, whose key says where it is to go wrong.
struct Fragile;

#[derive(Serialize, Deserialize)]
struct Word(String);

impl Events for Word {
    fn times(&self) -> &[Timestamp] {
        &[0]
    }

    fn key(&self, _: usize) -> &[u8] {
        self.0.as_bytes()
    }
}

impl Job for Fragile {
    type Chunk = &'static str;
    type Batch = Word;
    type Receipt = ();
    type Report = ();
    type Error = RunError;

    fn weight(_: &&str) -> usize {
        1
    }

    fn decode(&self, word: &str) -> Result<Decoded<Self>, RunError> {
        match word {
            "panic in decode" => panic!("{word}"),
            "error in decode" => Err(RunError::Encoding),
            _ => Ok(Decoded { batch: Word(word.to_owned()), rejected: Vec::new(), receipt: () }),
        }
    }

    fn shard(&self, _: Share) -> Result<Box<dyn Shard<Self>>, RunError> {
        Ok(Box::new(Self))
    }
}

impl Shard<Self> for Fragile {
    fn push(&mut self, rows: &[Row<Word>], _: &mut Results) -> Result<(), RunError> {
        match &rows[0].batch().0[..] {
            word @ "panic in shard" => panic!("{word}"),
            "error in shard" => Err(RunError::Encoding),
            _ => Ok(()),
        }
    }

    fn next_timer(&self) -> Option<Timestamp> {
        None
    }

    fn advance(&mut self, _: Timestamp, _: &mut Results) -> Result<(), RunError> {
        Ok(())
    }

    fn finish(self: Box<Self>, _: &mut Results) -> Result<(), RunError> {
        Ok(())
    }
}

fn on(workers: usize) -> Options {
    Options { workers: NonZeroUsize::new(workers).unwrap(), ..Options::default() }
}

/// One partition that never ends, with `word` as its tenth chunk.
fn endless(word: &'static str) -> Vec<impl Iterator<Item = &'static str>> {
    let chunk = move |number| match number {
        9 if word == "panic in source" => panic!("{word}"),
        9 => word,
        _ => "fine",
    };
    vec![(0u64..).map(chunk)]
}

#[test]
fn an_error_anywhere_ends_the_run() {
    for word in ["error in decode", "error in shard"] {
        for workers in [1, 3] {
            let result = run(Fragile, endless(word), (), Vec::new(), on(workers));
            assert!(matches!(result, Err(RunError::Encoding)), "{word}");
        }
    }
}

#[test]
fn a_panic_anywhere_reaches_the_caller_as_it_was() {
    for word in ["panic in source", "panic in decode", "panic in shard"] {
        for workers in [1, 3] {
            let result = catch_unwind(|| run(Fragile, endless(word), (), Vec::new(), on(workers)));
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

/// An empty partition, and one that fails after so many chunks and a pause.
struct SecondFails(u32);

impl Source<Fragile> for SecondFails {
    fn partitions(&self) -> usize {
        2
    }

    fn read(&mut self, partition: usize) -> Result<Option<&'static str>, RunError> {
        if partition == 0 {
            return Ok(None);
        } else if self.0 > 0 {
            self.0 -= 1;
            return Ok(Some("fine"));
        }
        pause();
        Err(RunError::Encoding)
    }
}

/// timely's progress and the word of a failure travel apart, and the progress may come first.
#[test]
fn a_reader_that_fails_last_does_not_look_like_the_end_of_the_input() {
    let [first, second] = two_processes();
    let second = thread::spawn(move || {
        let error = Assignment::receive(&second).unwrap().run(Fragile, SecondFails(3)).unwrap_err();
        pause();
        second.leave(Ending::Failed(error.to_string()));
    });
    let team = Some(Team::new(&first, Sharing::Partitions, &()).unwrap());
    let run = Run { options: on(1), team, ..Run::default() };
    let error = run.until_done(Fragile, SecondFails(3), (), Vec::new()).err();
    assert!(matches!(&error, Some(RunError::Peer(it)) if it.contains("process 1")), "{error:?}");
    second.join().unwrap();
}
