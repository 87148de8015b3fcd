use transom::aggregate::Count;
use transom::prelude::*;

fn main() {
    let windows = Windows::sliding(20, 10).fill_empty(30).fill_gaps();
    let _ = windows.key_by(|key: &u64| *key).aggregate(Count).build();
}
