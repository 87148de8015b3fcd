use transom::prelude::*;
use transom::trigger::{Trigger, TriggerContext, TriggerResult};

struct Always;

impl<W: Window> Trigger<u8, W> for Always {
    type State = ();

    fn on_element(&self, _: &u8, _: i64, _: &W, _: &mut TriggerContext<'_, ()>) -> TriggerResult {
        TriggerResult::Fire
    }
}

fn main() {
    let _ = Windows::session(10).trigger(Always).buffer::<u8>().build();
}
