//! Topics of Apache Kafka as inputs and outputs, with one JSON object in each record's value.

mod client;
mod sink;
mod source;

pub use self::client::{AddressError, Client, Topic};
pub use self::sink::{Keys, Writer};
pub use self::source::{Partition, Range, Start, TopicReader};
