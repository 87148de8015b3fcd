//! Topics of Apache Kafka as inputs and outputs. Each record's value is one row.

mod client;
mod group;
mod sink;
mod source;

pub use self::client::{AddressError, Client, Topic};
pub use self::group::Group;
pub use self::sink::{Keys, Writer};
pub use self::source::{Partition, Range, Start, TopicReader};
