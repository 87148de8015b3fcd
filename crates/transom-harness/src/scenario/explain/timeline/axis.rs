use std::ops::Range;

use transom_core::Timestamp;

/// Maps a range of time onto pixels. It computes in `i128`, so extreme timestamps do not overflow.
pub(super) struct Axis {
    times: Range<i128>,
    pub(super) pixels: Range<f64>,
}

impl Axis {
    /// An axis that shows all of `times`, with a margin.
    pub(super) fn around(times: impl Iterator<Item = Timestamp>, pixels: Range<f64>) -> Self {
        let bounds = times.map(|time| (time, time)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let (first, last) =
            bounds.map_or((0, 0), |(first, last)| (i128::from(first), i128::from(last)));
        let margin = (last - first) / 20 + 1;
        Self { times: first - margin..last + margin, pixels }
    }

    /// The pixel position of `time`, clamped to the axis.
    pub(super) fn x(&self, time: Timestamp) -> f64 {
        let Range { start, end } = self.times;
        let share = (i128::from(time).clamp(start, end) - start) as f64 / (end - start) as f64;
        (self.pixels.start + share * (self.pixels.end - self.pixels.start)).round()
    }

    /// Round times that are far enough apart for their labels, given a digit's width.
    pub(super) fn ticks(&self, digit: f64) -> impl Iterator<Item = Timestamp> {
        let Range { start, end } = self.times;
        let digits = start.to_string().len().max(end.to_string().len());
        let room = ((self.pixels.end - self.pixels.start) / (digits as f64 * digit + 36.0)) as i128;
        let mut steps = (0..).flat_map(|power| [1, 2, 5].map(|step| step * 10i128.pow(power)));
        let step = steps.find(|step| step * room.max(1) >= end - start).unwrap_or(1);
        let multiples = start.div_euclid(step) + 1..=end.div_euclid(step);
        multiples.filter_map(move |multiple| (multiple * step).try_into().ok())
    }
}
