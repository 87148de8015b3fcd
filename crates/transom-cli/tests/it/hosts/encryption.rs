//! What a relay between two processes can see and change.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread;

use super::hosts;
use crate::{Folder, Run, until};

/// Copies a connection's bytes in one direction, and returns them. It flips a bit at `flip_at`.
fn forward(mut from: TcpStream, mut to: TcpStream, flip_at: Option<usize>) -> Vec<u8> {
    let (mut seen, mut buffer) = (Vec::new(), [0; 4096]);
    while let Ok(count @ 1..) = from.read(&mut buffer) {
        let start = seen.len();
        seen.extend(&buffer[..count]);
        if let Some(at) = flip_at.filter(|at| (start..seen.len()).contains(at)) {
            seen[at] ^= 1;
        }
        _ = to.write_all(&seen[start..]);
    }
    _ = to.shutdown(Shutdown::Write);
    seen
}

/// Runs a job in two processes whose connections pass a relay. Returns their runs and the traffic.
fn relayed(folder: &Folder, flip_at: Option<usize>) -> ([Run; 2], String) {
    let (listener, hosts) = (TcpListener::bind("127.0.0.1:0").unwrap(), hosts(2));
    let (first, second) = hosts.split_once(',').unwrap();
    let job = "tumble 1m confidential.csv -t t -k k -o out --workers 1 --secret-file secret";
    let listening = folder.start(job, &hosts, 0);
    until(|| TcpStream::connect(first).is_ok());
    let calling = folder.start(job, &format!("{},{second}", listener.local_addr().unwrap()), 1);
    let mut relays = Vec::new();
    for caller in listener.incoming().take(2) {
        let sockets = [caller.unwrap(), TcpStream::connect(first).unwrap()];
        for ends in [[0, 1], [1, 0]] {
            let [from, to] = ends.map(|end| sockets[end].try_clone().unwrap());
            relays.push(thread::spawn(move || forward(from, to, flip_at)));
        }
    }
    let runs = [listening.wait(), calling.wait()];
    let traffic: Vec<_> = relays.into_iter().flat_map(|relay| relay.join().unwrap()).collect();
    (runs, String::from_utf8_lossy(&traffic).into_owned())
}

#[test]
fn a_relay_can_neither_read_nor_change_rows() {
    let rows: String = (0..5000).map(|row| format!("1700000000000,confidential{row}\n")).collect();
    let folder =
        Folder::new().and("secret", "right").and("confidential.csv", format!("t,k\n{rows}"));

    for run in relayed(&folder, Some(20_000)).0 {
        // A flipped length can leave its frame incomplete instead.
        let error = run.says(1, &["from process"]).err;
        assert!(error.contains("tampered with") || error.contains("did not arrive"), "{error}");
        assert_eq!(error.lines().count(), 1, "{error}");
    }

    let (runs, traffic) = relayed(&folder, None);
    runs.into_iter().for_each(|run| _ = run.says(0, &[]));
    assert_eq!(folder.read("out").matches("confidential").count(), 5000);
    assert!(traffic.len() > 20_000 && !traffic.contains("confidential"));
}
