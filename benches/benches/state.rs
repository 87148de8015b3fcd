//! The kit's suite on the three state backends.

use transom_bench::{Heap, Suite, Tree};
use transom_state_redb::DiskOptions;

fn main() {
    let disk = DiskOptions::default().memory(128_000_000);
    Suite::default().backend("heap", Heap).backend("disk", disk).backend("tree", Tree).run();
}
