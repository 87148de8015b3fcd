//! How much memory the process may use, as Linux reports it.

use std::fs::read_to_string;
use std::path::Path;

/// An amount of memory that the process may grow to. See
/// [`DiskOptions::heap_until`](crate::DiskOptions::heap_until).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryLimit {
    /// What the process had when the limit was made, and the most that it may have.
    start: Usage,
    end: Usage,
}

/// Bytes of resident memory, and of address space.
type Usage = [u64; 2];

impl MemoryLimit {
    /// The tightest of the machine's available memory, the limits of the process's cgroups, and its
    /// limit on address space (`ulimit -v`). They are known only on Linux.
    pub fn of_process() -> Option<Self> {
        let start = usage()?;
        let available = number_after(&read_to_string("/proc/meminfo").ok()?, "MemAvailable:")?;
        let cgroups = read_to_string("/proc/self/cgroup").unwrap_or_default();
        let resident = cgroup_limits(Path::new("/sys/fs/cgroup"), &cgroups)
            .fold(start[0] + available * 1024, Ord::min);
        let limits = read_to_string("/proc/self/limits").unwrap_or_default();
        let space = number_after(&limits, "Max address space").unwrap_or(u64::MAX);
        Some(Self { start, end: [resident, space] })
    }

    /// The limit that is reached when this `share` of the [room](Self::room) is used up.
    #[must_use]
    pub fn share(self, share: f64) -> Self {
        let part = |at: usize| (self.end[at].saturating_sub(self.start[at]) as f64 * share) as u64;
        Self { end: [0, 1].map(|at| self.start[at].saturating_add(part(at))), ..self }
    }

    /// By how many bytes the process could grow when the limit was made.
    pub fn room(&self) -> usize {
        self.room_above(self.start)
    }

    /// By how many bytes it can grow now.
    pub(crate) fn room_now(&self) -> usize {
        self.room_above(usage().unwrap_or(self.start))
    }

    fn room_above(&self, [resident, space]: Usage) -> usize {
        let room = self.end[0].saturating_sub(resident).min(self.end[1].saturating_sub(space));
        usize::try_from(room).unwrap_or(usize::MAX)
    }
}

fn usage() -> Option<Usage> {
    let status = read_to_string("/proc/self/status").ok()?;
    let bytes = |name| number_after(&status, name).map(|kibibytes| kibibytes * 1024);
    Some([bytes("RssAnon:").or_else(|| bytes("VmRSS:"))?, bytes("VmSize:")?])
}

/// The number that follows `name` at the start of a line. There is none for "unlimited" or "max".
fn number_after(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
}

/// The memory limits of `cgroups`, in the format of `/proc/self/cgroup`, and of their ancestors.
fn cgroup_limits<'a>(root: &'a Path, cgroups: &'a str) -> impl Iterator<Item = u64> + 'a {
    let groups =
        cgroups.lines().filter_map(|line| match line.split_once(':')?.1.split_once(':')? {
            ("", group) => Some(("", group, &["memory.max", "memory.high"][..])),
            ("memory", group) => Some(("memory", group, &["memory.limit_in_bytes"][..])),
            _ => None,
        });
    let files = groups.flat_map(move |(mount, group, names)| {
        let ancestors = Path::new(group.trim_start_matches('/')).ancestors();
        ancestors
            .flat_map(move |it| names.iter().map(move |name| root.join(mount).join(it).join(name)))
    });
    files.filter_map(|file| number_after(&read_to_string(file).ok()?, ""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limits_of_both_versions_of_cgroups_and_of_ancestors_count() {
        let root = tempfile::tempdir().unwrap();
        let files = [
            ("jobs/a/memory.max", "max\n"),
            ("jobs/memory.max", "500\n"),
            ("other/memory.max", "1\n"),
            ("memory/memory.limit_in_bytes", "700\n"),
        ];
        for (name, text) in files.map(|(name, text)| (root.path().join(name), text)) {
            std::fs::create_dir_all(name.parent().unwrap()).unwrap();
            std::fs::write(name, text).unwrap();
        }
        let cgroups = "5:cpu:/other\n4:memory:/outside/the/container\n0::/jobs/a\n";
        assert_eq!(Vec::from_iter(cgroup_limits(root.path(), cgroups)), [700, 500]);
    }

    #[test]
    fn the_room_is_that_of_the_tighter_limit() {
        let limit = MemoryLimit { start: [100, 700], end: [1100, 1000] };
        assert_eq!((limit.room(), limit.share(0.5).room()), (300, 150));
        assert_eq!(limit.share(0.5).room_above([601, 0]), 0);
    }
}
