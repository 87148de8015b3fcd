//! Text that resembles a time, whether or not it is in a form that can be read.

/// Whether `text` has a time of day with seconds anywhere in it.
pub(crate) fn has_clock(text: &[u8]) -> bool {
    text.windows(7).any(|clock| {
        matches!(
            clock,
            [b'0'..=b'9', b':', b'0'..=b'5', b'0'..=b'9', b':', b'0'..=b'5', b'0'..=b'9']
        )
    })
}

/// Whether `text` is a time of day and nothing else, except perhaps for a zone.
pub(crate) fn is_time_of_day(text: &[u8]) -> bool {
    let time = super::abbreviation::split_name(text).map_or(text, |(time, _)| time);
    super::clock::parse(&[b" ", time].concat()).is_some()
}

/// Whether `text` has a date, as `26.03.25 09:00`, `26-Mar-25` and `Mar 26 09:00:01` do, and little
/// else.
pub(crate) fn resembles_time(text: &[u8]) -> bool {
    const LONGEST: usize = "Wednesday, 26 September 2025 09:00:01.123 CEST".len();
    let words = || text.split(|byte| b" ,".contains(byte));
    let first = text.split(|byte| b" ,T_".contains(byte)).next().unwrap_or_default();
    text.len() <= LONGEST && (is_date(first) || (has_clock(text) && words().take(3).any(is_month)))
}

/// Three numbers of the widths of a date. A version such as `1.2.30` has points but no padding.
fn is_date(word: &[u8]) -> bool {
    let is_number = |part: &[u8]| part.iter().all(u8::is_ascii_digit);
    b"-/.".iter().any(|&mark| {
        let parts: Vec<_> = word.split(|&byte| byte == mark).collect();
        let [a, b, c] = parts[..] else { return false };
        let is_padded = mark != b'.' || (a.len() > 1 && b.len() > 1);
        matches!((a.len(), c.len()), (1 | 2, 2 | 4) | (4, 1 | 2))
            && is_number(a)
            && is_number(c)
            && (is_month(b) || (matches!(b.len(), 1 | 2) && is_number(b) && is_padded))
    })
}

fn is_month(word: &[u8]) -> bool {
    month_of(word).is_some()
}

/// The month, from 0, whose English abbreviation `word` starts with.
#[inline]
pub(super) fn month_of(word: &[u8]) -> Option<usize> {
    const MONTHS: &[u8] = b"janfebmaraprmayjunjulaugsepoctnovdec";
    let start = word.first_chunk::<3>()?.map(|byte| byte.to_ascii_lowercase());
    MONTHS.as_chunks().0.iter().position(|month| *month == start)
}
