mod support;

use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Barrier};
use std::thread;

use parking_lot::Mutex;

use self::support::{Frame, ROW, connect, exchange, hosts, relayed, run};
use super::connection::MAX_PAYLOAD;
use super::{Cluster, Ending, Hosts};

const TAMPERED: &str = "was damaged or tampered with";

fn reason(ending: Ending) -> String {
    let Ending::Failed(reason) = ending else { panic!("the job ended as {ending:?}") };
    assert_eq!(reason.lines().count(), 1);
    reason
}

#[test]
fn messages_of_any_length_arrive_in_order_from_each_peer() {
    let lengths = [0, 1, MAX_PAYLOAD - 1, MAX_PAYLOAD, 2 * MAX_PAYLOAD + 1];
    run(hosts::<3>(20), |cluster| {
        if cluster.process() == 0 {
            for (peer, length) in [2, 1].into_iter().flat_map(|it| lengths.map(|n| (it, n))) {
                assert!(cluster.receive(peer) == Ok(vec![peer as u8; length]));
            }
            [1, 2].into_iter().for_each(|peer| cluster.send(peer, b"thanks"));
            assert_eq!([1, 2].map(|peer| cluster.receive(peer)), [Ok(vec![]), Ok(vec![])]);
            cluster.leave(Ending::Done);
        } else {
            lengths.iter().for_each(|&it| cluster.send(0, &vec![cluster.process() as u8; it]));
            assert_eq!(cluster.receive(0).unwrap(), b"thanks");
            cluster.send(0, &[]);
            assert_eq!(cluster.receive(0), Err(Ending::Done));
        }
    });
}

#[test]
fn a_message_that_was_sent_before_the_end_is_delivered() {
    run(hosts::<2>(20), |cluster| {
        if cluster.process() == 0 {
            cluster.send(1, b"last");
            cluster.leave(Ending::Interrupted);
        } else {
            assert_eq!(cluster.wait(), Ending::Interrupted);
            assert_eq!(cluster.receive(0).unwrap(), b"last");
        }
    });
}

#[test]
fn nothing_travels_in_the_clear() {
    let traffic = Arc::new(Mutex::new(Vec::<u8>::new()));
    let (log, finished) = (Arc::clone(&traffic), Barrier::new(2));
    let hosts = relayed(20, move |frame| {
        log.lock().extend(&frame.bytes);
        Some(frame.bytes)
    });
    let arrived = run(hosts, |cluster| {
        let peer = 1 - cluster.process();
        cluster.send(peer, ROW.as_bytes());
        assert_eq!(cluster.receive(peer).unwrap(), ROW.as_bytes());
        let arrived = exchange(&cluster, 1);
        finished.wait();
        cluster.leave(Ending::Failed("a confidential reason".to_owned()));
        arrived
    });
    assert_eq!(arrived, [Some(8); 2]);
    let traffic = String::from_utf8_lossy(&traffic.lock()).into_owned();
    assert!(traffic.len() > 8 * 5000 * ROW.len());
    assert!(!traffic.contains("confidential") && !traffic.contains("secret"));
}

/// Runs an endless job, in which the relay changes the eighth frame that process 1 sends on one
/// connection. Returns the reason that process 0 gives.
fn tamper(is_data: bool, change: fn(Vec<u8>) -> Vec<u8>) -> String {
    let count = AtomicUsize::new(0);
    let hosts = relayed(3, move |frame| {
        let is_watched = frame.is_from_caller && frame.is_data == is_data;
        let is_chosen = is_watched && count.fetch_add(1, Ordering::Relaxed) == 7;
        Some(if is_chosen { change(frame.bytes) } else { frame.bytes })
    });
    let [first, _] = run(hosts, |cluster| {
        match is_data {
            true => assert_eq!(exchange(&cluster, u64::MAX), None),
            false => (0..4).for_each(|_| cluster.send(1 - cluster.process(), ROW.as_bytes())),
        }
        reason(cluster.wait())
    });
    assert!(first.contains("from process 1 (127.0.0.1:"), "{first}");
    first
}

#[test]
fn a_flipped_dropped_or_replayed_frame_ends_the_job() {
    let flip = |mut frame: Vec<u8>| {
        frame[5] ^= 1;
        frame
    };
    for is_data in [false, true] {
        assert!(tamper(is_data, flip).ends_with(TAMPERED));
        assert!(tamper(is_data, |frame| frame.repeat(2)).ends_with(TAMPERED));
        assert!(tamper(is_data, |_| vec![0, 0]).ends_with(TAMPERED));
        // Only a later frame shows at once that one is missing.
        let dropped = tamper(is_data, |_| Vec::new());
        assert!(dropped.ends_with(TAMPERED) || dropped.contains("did not arrive"), "{dropped}");
    }
}

#[test]
fn heartbeats_do_not_keep_a_frame_with_a_false_length_waiting() {
    let lengthen = |frame: Vec<u8>| [&[0xff], &frame[1..]].concat();
    assert!(tamper(false, lengthen).ends_with("did not arrive within 3s"));
}

#[test]
fn a_data_connection_that_swallows_everything_ends_the_job() {
    let has_joined = Arc::new(AtomicBool::new(false));
    let (flag, joined) = (Arc::clone(&has_joined), Barrier::new(2));
    let hosts = relayed(2, move |Frame { is_data, bytes, .. }| {
        Some(if is_data && flag.load(Ordering::Relaxed) { Vec::new() } else { bytes })
    });
    run(hosts, |cluster| {
        joined.wait();
        has_joined.store(true, Ordering::Relaxed);
        assert_eq!(exchange(&cluster, 1), None);
        assert!(reason(cluster.wait()).ends_with("did not arrive within 2s"));
    });
}

#[test]
fn a_peer_may_start_its_workers_later_than_the_timeout() {
    let finished = Barrier::new(2);
    let arrived = run(hosts::<2>(2), |cluster| {
        thread::sleep(cluster.shared.hosts.patience * 2 * cluster.process() as u32);
        (exchange(&cluster, 1), finished.wait()).0
    });
    assert_eq!(arrived, [Some(8); 2]);
}

#[test]
fn a_recorded_handshake_does_not_admit_a_stranger() {
    let recording = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&recording);
    let recorded = relayed(20, move |frame| {
        log.lock().extend((frame.is_from_caller && !frame.is_data).then(|| frame.bytes.clone()));
        Some(frame.bytes)
    });
    run(recorded, drop);

    let [first, second] = hosts(20);
    let listening = thread::spawn(|| first.join().unwrap());
    let (mut stranger, mut answer) = (connect(&second.addresses[0]), Vec::new());
    stranger.write_all(&recording.lock()[..2].concat()).unwrap();
    stranger.read_to_end(&mut answer).unwrap();
    assert!(answer.ends_with(&[0, 1, u8::from(false)]));
    let _clusters = (second.join().unwrap(), listening.join().unwrap());
}

#[test]
fn a_failed_join_names_a_caller_or_listener_that_is_another_program() {
    let [first, _] = hosts(3);
    let address = first.addresses[0].clone();
    let listening = thread::spawn(|| first.join().err().unwrap().to_string());

    let ([_, mut second], server) = (hosts(3), TcpListener::bind("127.0.0.1:0").unwrap());
    second.addresses[0] = server.local_addr().unwrap().to_string();
    let expected = format!("the listener at {} is another program", second.addresses[0]);
    let calling = thread::spawn(|| second.join().err().unwrap().to_string());

    let mut sockets = [connect(&address), server.accept().unwrap().0];
    sockets.iter_mut().for_each(|it| it.write_all(b"HELLO\r\n").unwrap());
    assert!(listening.join().unwrap().contains("a caller from 127.0.0.1 is another program"));
    assert!(calling.join().unwrap().contains(&expected));
}

#[test]
fn a_job_description_may_be_longer_than_a_frame() {
    let long = |hosts| Hosts { job: vec![("the input".to_owned(), "a, ".repeat(50_000))], ..hosts };
    assert_eq!(run(hosts::<2>(20).map(long), |cluster| cluster.process()), [0, 1]);
}
