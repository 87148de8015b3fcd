use transom::prelude::*;

struct Clicks;

impl AggregateFunction<u8> for Clicks {
    type Accumulator = u64;
    type Output = u64;

    fn create_accumulator(&self) -> u64 {
        0
    }

    fn add(&self, count: &mut u64, _: &u8) {
        *count += 1;
    }

    fn get_result(&self, count: &u64) -> u64 {
        *count
    }
}

fn main() {
    let _ = Windows::tumbling(10).aggregate(Clicks).build();
    let _ = Windows::sliding(10, 5).aggregate(Clicks).build();
    let _ = Windows::session(10).aggregate(Clicks).build();
}
