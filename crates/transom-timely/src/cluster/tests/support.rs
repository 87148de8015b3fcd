//! Clusters on loopback, a relay that meddles with their traffic, and a small dataflow.

use std::cell::Cell;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use timely::dataflow::operators::{Exchange, Input, Inspect, Probe};

use super::{Cluster, Hosts};

/// The text that every row of [`exchange`] repeats.
pub(crate) const ROW: &str = "a confidential row";

/// Waits until `condition` holds, for at most a minute.
#[track_caller]
pub(crate) fn until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed().as_secs() < 60, "it did not happen");
        thread::sleep(Duration::from_millis(1));
    }
}

/// The processes of one job, on ports that were free a moment ago.
pub(crate) fn hosts<const N: usize>(timeout_seconds: u64) -> [Hosts; N] {
    let ports = [(); N].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let addresses = Vec::from(ports.map(|port| port.local_addr().unwrap().to_string()));
    std::array::from_fn(|process| Hosts {
        addresses: addresses.clone(),
        process,
        secret: b"the shared secret".to_vec(),
        job: vec![("the input".to_owned(), "a confidential name".to_owned())],
        patience: Duration::from_secs(timeout_seconds),
    })
}

/// Joins each process on a thread of its own, and runs `body` there.
pub(crate) fn run<const N: usize, T: Send>(
    hosts: [Hosts; N],
    body: impl Fn(Cluster) -> T + Sync,
) -> [T; N] {
    thread::scope(|scope| {
        let threads = hosts.map(|hosts| scope.spawn(|| body(hosts.join().unwrap())));
        threads.map(|thread| thread.join().unwrap())
    })
}

pub(crate) fn connect(address: &str) -> TcpStream {
    let mut socket = None;
    until(|| {
        socket = TcpStream::connect(address).ok();
        socket.is_some()
    });
    socket.unwrap()
}

/// A frame that passes the relay, with its length in front.
pub(crate) struct Frame {
    pub(crate) is_data: bool,
    pub(crate) is_from_caller: bool,
    pub(crate) bytes: Vec<u8>,
}

/// Two processes whose connections pass a relay. `meddle` returns the bytes to forward for each
/// frame, or `None` to cut its connection. A socket that one process closes is not closed towards
/// the other, as when a host drops off the network. The relay's threads end once both have closed.
pub(crate) fn relayed(
    timeout_seconds: u64,
    meddle: impl Fn(Frame) -> Option<Vec<u8>> + Send + Sync + 'static,
) -> [Hosts; 2] {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (mut hosts, address) = (hosts(timeout_seconds), listener.local_addr().unwrap().to_string());
    let target = std::mem::replace(&mut hosts[1].addresses[0], address);
    let forward = move |is_data, is_from_caller, mut from: &TcpStream, mut to: &TcpStream| {
        let mut bytes = vec![0; 2];
        from.read_exact(&mut bytes)?;
        bytes.resize(2 + usize::from(u16::from_be_bytes([bytes[0], bytes[1]])), 0);
        from.read_exact(&mut bytes[2..])?;
        match meddle(Frame { is_data, is_from_caller, bytes }) {
            Some(bytes) => _ = to.write_all(&bytes),
            None => _ = [from, to].map(|socket| socket.shutdown(Shutdown::Both)),
        }
        io::Result::Ok(())
    };
    thread::spawn(move || {
        thread::scope(|scope| {
            for is_data in [false, true] {
                let sockets = Arc::new([connect(&target), listener.accept().unwrap().0]);
                for from in [0, 1] {
                    let (sockets, forward) = (Arc::clone(&sockets), &forward);
                    sockets[from].set_nodelay(true).unwrap();
                    scope.spawn(move || {
                        let [source, target] = [&sockets[from], &sockets[1 - from]];
                        while forward(is_data, from == 1, source, target).is_ok() {}
                    });
                }
            }
        })
    });
    hosts
}

/// In each round, each of two workers sends every worker a row that is longer than a frame.
/// Returns how many rows arrived in this process, or `None` if the cluster stopped the workers.
pub(crate) fn exchange(cluster: &Cluster, rounds: u64) -> Option<u64> {
    let is_stopped = Arc::new(AtomicBool::new(false));
    let flag = Arc::clone(&is_stopped);
    let allocators = cluster.allocators(2, move || flag.store(true, Ordering::Relaxed)).unwrap();
    let work = move |worker: &mut timely::worker::Worker| {
        let (row, arrived) = (ROW.repeat(5000), Rc::new(Cell::new(0)));
        let (expected, count) = (row.clone(), Rc::clone(&arrived));
        let (mut input, probe) = worker.dataflow::<u64, _, _>(|scope| {
            let (input, rows) = scope.new_input::<Vec<(u64, String)>>();
            let rows = rows.exchange(|row| row.0).inspect(move |row| {
                assert!(row.1 == expected);
                count.set(count.get() + 1);
            });
            (input, rows.probe().0)
        });
        let has_finished = (1..=rounds).all(|round| {
            (0..worker.peers() as u64).for_each(|target| input.send((target, row.clone())));
            input.advance_to(round);
            while probe.less_than(&round) && !is_stopped.load(Ordering::Relaxed) {
                worker.step_or_park(Some(Duration::from_millis(5)));
            }
            !probe.less_than(&round)
        });
        drop(input);
        worker.installed_dataflows().into_iter().for_each(|id| worker.drop_dataflow(id));
        has_finished.then(|| arrived.get())
    };
    let workers = timely::execute::execute_from(allocators, Box::new(()), Default::default(), work);
    workers.unwrap().join().into_iter().map(Result::unwrap).sum()
}
