//! A cluster leaves no thread behind. This binary has one test, so that it can count the threads
//! of its process.
#![cfg(target_os = "linux")]

#[path = "../src/cluster/tests/support.rs"]
mod support;

use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fs, panic, thread};

use transom_timely::{Cluster, Ending, Hosts};

use self::support::{connect, exchange, hosts, relayed, run, until};

static PANICS: AtomicUsize = AtomicUsize::new(0);

fn threads() -> usize {
    fs::read_dir("/proc/self/task").unwrap().count()
}

#[test]
fn no_thread_outlives_its_cluster_or_panics() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        PANICS.fetch_add(1, Ordering::Relaxed);
        report(panic);
    }));
    let cases: [(&str, fn()); _] = [
        ("success", success),
        ("failure", failure),
        ("killed peer", || lost_peer(None)),
        ("frozen peer", || lost_peer(Some(Vec::new()))),
        ("absent peer", absent_peer),
        ("strangers", strangers),
    ];
    let before = threads();
    for (name, case) in cases {
        println!("{name}");
        case();
        // The kernel lists a thread for a moment after it has been joined.
        until(|| threads() == before);
        assert_eq!(PANICS.load(Ordering::Relaxed), 0);
    }
}

fn success() {
    let finished = Barrier::new(3);
    run(hosts::<3>(20), |cluster| {
        assert_eq!(exchange(&cluster, 1), Some(12));
        finished.wait();
        cluster.leave(Ending::Done);
    });
}

fn failure() {
    run(hosts::<3>(20), |cluster| match cluster.process() {
        1 => cluster.leave(Ending::Failed("no input".to_owned())),
        _ => assert_eq!(exchange(&cluster, 1), None),
    });
}

/// In the middle of one of timely's messages, the relay begins to cut the connections, or to
/// swallow their frames.
fn lost_peer(replacement: Option<Vec<u8>>) {
    let full_frames = AtomicUsize::new(0);
    let hosts = relayed(3, move |frame| {
        let is_full = frame.is_data && frame.is_from_caller && frame.bytes.len() > 0xffff;
        let is_lost = full_frames.fetch_add(is_full.into(), Ordering::Relaxed) > 0;
        if is_lost { replacement.clone() } else { Some(frame.bytes) }
    });
    run(hosts, |cluster| assert_eq!(exchange(&cluster, u64::MAX), None));
}

fn absent_peer() {
    let [_, second, _] = hosts(1);
    assert!(second.join().is_err());
}

fn strangers() {
    let ([first, second], before) = (hosts(60), threads());
    let listening = thread::spawn(|| first.join().unwrap());
    let stranger = |_| (connect(&second.addresses[0]), threads());
    let silent: Vec<_> = (0..200).map(stranger).collect();
    let _clusters = (second.join().unwrap(), listening.join().unwrap());
    let most = silent.iter().map(|&(_, threads)| threads).max().unwrap();
    assert!(most < before + 50, "{most} threads");
}
