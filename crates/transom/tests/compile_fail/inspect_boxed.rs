use transom::prelude::*;

fn main() {
    let sums = Windows::tumbling(10).reduce(|a: u32, b: &u32| a + b);
    let mut sums = sums.build().unwrap().boxed();
    sums.inspect(|open| println!("{}", open.window)).unwrap();
}
