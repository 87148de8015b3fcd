//! SIGKILL at random moments, until the job completes. Its files must be those of an undisturbed run.

use std::time::{Duration, Instant};
use std::{env, fs, thread};

use fastrand::Rng;

use crate::{Folder, gzip, traffic, until};

const FILES: &str = "-t t -k k -a count -a sum(v) -a first(v) -o out --late late --bad-rows bad";

/// Each job, with its inputs.
const JOBS: [&str; 11] = [
    "session 20s in --max-delay 6s",
    "session 20s in",
    "slide 1m --every 20s in.gz --max-delay 6s",
    "session 30s in other --max-delay 4s --allowed-lateness 2s --early-count 3 --emit changelog",
    "tumble 1m in.gz other -a quantile(v,0.5) -a stddev(v) -a approx_distinct(v) -a distinct(v)",
    "session 30s --max-length 1m in --max-delay 6s --to jsonl",
    "count 7 in other -a max(v)",
    "tumble 10s in --fill-empty=30s --max-delay 6s",
    "slide 20s --every 30s in.gz --tz Asia/Kolkata",
    "tumble 1m in other --fill-empty=all --fill previous --where v>20 --top 150",
    "session 10s in --max-delay 6s --emit rows -a duration -a first(k) --having count>1",
];

fn folder(seed: u64, rows: u64) -> Folder {
    let text = traffic(seed, rows, 1000);
    let other = traffic(seed + 1, rows, 1000);
    Folder::with(&text).and("in.gz", gzip(text.as_bytes())).and("other", other)
}

/// Runs `job` to its end, each time on any backend and number of workers, and in up to so many
/// `processes`. Gives how often it was killed, and how many of the runs resumed.
fn survive(
    folder: &Folder,
    job: &str,
    cache: &str,
    processes: usize,
    random: &mut Rng,
) -> (u32, u32) {
    let start = Instant::now();
    let clean = folder.run(&format!("{job} {FILES}")).says(0, &[]);
    let (duration, expected) = (start.elapsed(), folder.outputs());
    _ = fs::remove_dir_all(folder.path("state"));
    ["out", "late", "bad"].iter().for_each(|name| fs::remove_file(folder.path(name)).unwrap());

    let (mut kills, mut resumes) = (0, 0);
    loop {
        let backend =
            if random.bool() { "heap".to_owned() } else { format!("disk --memory {cache}") };
        let options = format!("--backend {backend} --workers {}", random.u32(1..=3));
        let command = format!("{job} {FILES} {options} --checkpoint state --checkpoint-every 5ms");
        let before = folder.latest();
        let mut all = folder.start_all(&command, random.usize(1..=processes));
        // Most kills wait for progress, so that the job ends however slow the machine is. The first
        // checkpoints of a job hold no rows.
        let is_patient = resumes == 0 || random.u32(..4) > 0;
        let has_progressed = || folder.latest() > before.max(2);
        until(|| !is_patient || has_progressed() || all[0].child().try_wait().unwrap().is_some());
        let most = duration / 8 * (1 + kills / 8) + Duration::from_millis(2);
        thread::sleep(most.mul_f64(random.f64() * random.f64()));
        // The others are killed a moment later, whether or not they have noticed.
        let victim = random.usize(..all.len());
        all[victim].child().kill().unwrap();
        thread::sleep(Duration::from_millis(random.u64(..3)));
        all.iter_mut().for_each(|process| process.child().kill().unwrap());
        let run = all.remove(0).wait();
        resumes += u32::from(before > 0);
        if run.code.is_some() && !run.err.contains(" (127.0.0.1:") {
            run.says(0, &[&clean.err]);
            assert!(folder.outputs() == expected, "the files of `{job}` differ");
            return (kills, resumes);
        }
        kills += 1;
    }
}

#[test]
fn a_killed_job_writes_what_an_undisturbed_one_does() {
    let (folder, mut random) = (folder(1, 3000), Rng::with_seed(1));
    for job in JOBS[..4].iter().chain(JOBS.last()) {
        // A job can outrun its killer.
        assert!(
            (0..20).any(|_| survive(&folder, job, "1MB", 1, &mut random).1 > 0),
            "`{job}` never resumed"
        );
    }
}

#[test]
#[ignore = "it takes minutes; run `cargo xtask soak`"]
fn soak() {
    let setting = |name| env::var(name).unwrap().parse::<u64>().unwrap();
    let (seed, mut kills) = (setting("SOAK_SEED"), 0);
    let (folder, mut random) = (folder(seed, 8000), Rng::with_seed(seed));
    for (done, job) in JOBS.iter().cycle().enumerate() {
        if done >= JOBS.len() && u64::from(kills) >= setting("SOAK_KILLS") {
            break;
        }
        let (more, resumes) = survive(&folder, job, "100kB", 3, &mut random);
        kills += more;
        println!("{more:>3} kills, {resumes:>3} resumes, same files: {job}");
    }
    println!("{kills} kills in all");
}
