use transom::aggregate::Count;
use transom::prelude::*;

struct Click;

fn count(clicks: &mut impl Operator<Element = Click, Key = (), Output = u64>) {
    clicks.push(Click, 0, &mut Collected::default()).unwrap();
}

fn main() {
    count(&mut Windows::tumbling(10).aggregate(Count).build().unwrap());
}
