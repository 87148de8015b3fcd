//! A file system that fails on demand, and that loses unsynced changes in a simulated power
//! failure.

use std::collections::BTreeMap;
use std::io::{self, Cursor, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use transom_state::ValueState;

use super::files::{FileSystem, NewFile, OldFile};
use super::{CheckpointDir, Storage};
use crate::Snapshots;

#[derive(Clone, Debug, Default)]
struct Faulty(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    /// Each file's bytes, and how many of them are synced.
    files: Vec<(Vec<u8>, usize)>,
    names: BTreeMap<PathBuf, usize>,
    synced_names: BTreeMap<PathBuf, usize>,
    /// Changes to directory entries since the last sync. Each is atomic, and may or may not survive
    /// a power failure.
    unsynced: Vec<Vec<(PathBuf, Option<usize>)>>,
    /// How many more changes succeed before one fails.
    fails_in: Option<usize>,
}

impl State {
    fn step(&mut self) -> io::Result<()> {
        let fails = self.fails_in == Some(0);
        self.fails_in = self.fails_in.and_then(|steps| steps.checked_sub(1));
        if fails { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
    }

    fn change_names(&mut self, change: Vec<(PathBuf, Option<usize>)>) -> io::Result<()> {
        self.step()?;
        apply(&mut self.names, &change);
        self.unsynced.push(change);
        Ok(())
    }

    fn file_at(&self, path: &Path) -> io::Result<usize> {
        self.names.get(path).copied().ok_or(io::ErrorKind::NotFound.into())
    }

    fn lose_power(&mut self, random: &mut fastrand::Rng) {
        for change in self.unsynced.drain(..).filter(|_| random.bool()) {
            apply(&mut self.synced_names, &change);
        }
        self.names = self.synced_names.clone();
        for (bytes, synced) in &mut self.files {
            *synced = random.usize(*synced..=bytes.len());
            bytes.truncate(*synced);
        }
    }
}

fn apply(names: &mut BTreeMap<PathBuf, usize>, change: &[(PathBuf, Option<usize>)]) {
    for (path, file) in change {
        match file {
            Some(file) => names.insert(path.clone(), *file),
            None => names.remove(path),
        };
    }
}

#[derive(Debug)]
struct FaultyFile(Faulty, usize);

impl Write for FaultyFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut state = self.0.0.lock();
        state.step()?;
        state.files[self.1].0.write(&bytes[..bytes.len().min(5000)])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl NewFile for FaultyFile {
    fn sync(&mut self) -> io::Result<()> {
        let mut state = self.0.0.lock();
        state.step()?;
        let (bytes, synced) = &mut state.files[self.1];
        *synced = bytes.len();
        Ok(())
    }
}

impl FileSystem for Faulty {
    fn create(&self, path: &Path) -> io::Result<Box<dyn NewFile>> {
        let mut state = self.0.lock();
        let file = state.files.len();
        state.files.push(Default::default());
        state.change_names(vec![(path.into(), Some(file))])?;
        Ok(Box::new(FaultyFile(self.clone(), file)))
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn OldFile>> {
        let state = self.0.lock();
        Ok(Box::new(Cursor::new(state.files[state.file_at(path)?].0.clone())))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut state = self.0.lock();
        let file = state.file_at(from)?;
        state.change_names(vec![(from.into(), None), (to.into(), Some(file))])
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.0.lock().change_names(vec![(path.into(), None)])
    }

    fn list(&self, _: &Path) -> io::Result<Vec<String>> {
        let name = |path: &PathBuf| path.file_name().unwrap().to_string_lossy().into();
        Ok(self.0.lock().names.keys().map(name).collect())
    }

    fn sync_directory(&self, _: &Path) -> io::Result<()> {
        let mut state = self.0.lock();
        state.step()?;
        state.synced_names = state.names.clone();
        state.unsynced.clear();
        Ok(())
    }
}

fn open(files: &Faulty) -> CheckpointDir {
    let storage = Storage { path: "/faulty".into(), files: Arc::new(files.clone()) };
    CheckpointDir::in_storage(storage, None).unwrap().keep(2)
}

const PARTS: [(&str, usize); 2] = [("small", 10), ("large", 12_000)];

fn commit(dir: &mut CheckpointDir, value: u8) -> Result<u64, Box<dyn std::error::Error>> {
    let (draft, mut parts) = (dir.begin(), Vec::new());
    for (name, len) in PARTS {
        let mut part = draft.create(name)?;
        part.write_all(&vec![value; len])?;
        parts.push(part);
    }
    Ok(dir.commit(parts, &value)?)
}

/// The value in the latest checkpoint, or 0. Asserts that every existing checkpoint is intact.
fn latest(files: &Faulty) -> u8 {
    let dir = open(files);
    dir.numbers().unwrap().into_iter().for_each(|number| drop(dir.load(number).unwrap()));
    let Some(checkpoint) = dir.latest().unwrap() else { return 0 };
    let value = checkpoint.position().unwrap();
    for (name, len) in PARTS {
        let mut bytes = Vec::new();
        checkpoint.open(name).unwrap().read_to_end(&mut bytes).unwrap();
        assert_eq!(bytes, vec![value; len]);
    }
    value
}

#[test]
fn no_failure_or_loss_of_power_harms_the_last_checkpoint() {
    for (earlier, seed) in (0..4).flat_map(|earlier| (0..8).map(move |seed| (earlier, seed))) {
        let mut random = fastrand::Rng::with_seed(seed);
        for failing_step in 0.. {
            let files = Faulty::default();
            let mut dir = open(&files);
            (1..=earlier)
                .for_each(|value| assert_eq!(commit(&mut dir, value).unwrap(), u64::from(value)));
            files.0.lock().fails_in = Some(failing_step);
            let result = commit(&mut dir, earlier + 1);
            let has_failed = files.0.lock().fails_in.take().is_none();

            assert_eq!(result.is_err(), has_failed, "step {failing_step}");
            assert!(result.err().is_none_or(|error| error.to_string().contains("/faulty")));
            let possible = earlier + u8::from(!has_failed)..=earlier + 1;
            assert!(possible.contains(&latest(&files)));
            files.0.lock().lose_power(&mut random);
            assert!(possible.contains(&latest(&files)), "step {failing_step}, seed {seed}");

            commit(&mut open(&files), 9).unwrap();
            files.0.lock().lose_power(&mut random);
            assert_eq!(latest(&files), 9);
            if !has_failed {
                assert!(failing_step >= 14, "a commit has more steps than {failing_step}");
                break;
            }
        }
    }
}

/// Key 0 has a long row, and the others have short ones.
type Values = ValueState<u8, u8, u8>;

fn contents(values: &mut Values) -> BTreeMap<(u8, u8), u8> {
    let mut all = BTreeMap::new();
    let Ok(()) =
        values.for_each(|&key, &namespace, &value| _ = all.insert((key, namespace), value));
    all
}

/// Sets and removes some values. Three rounds change more than the state holds, which starts a merge.
fn change(values: &mut Values, round: u8) {
    for at in (0..120).filter(|at| round == 1 || (at + round).is_multiple_of(3)) {
        for (key, namespace) in [(0, at), (at, 200)] {
            let Ok(()) = match (at + round) % 5 {
                0 => values.clear(&key, &namespace).map(drop),
                _ => values.update(&key, namespace, round).map(drop),
            };
        }
    }
}

fn values_after(rounds: u8) -> Values {
    let mut values = Values::default();
    (1..=rounds).for_each(|round| change(&mut values, round));
    values
}

/// Takes the checkpoint of `round`, and lets any merge end, so that the steps are always the same.
fn save(
    dir: &mut CheckpointDir,
    values: &mut Values,
    round: u8,
) -> Result<u64, Box<dyn std::error::Error>> {
    change(values, round);
    let mut part = dir.begin().create("state")?;
    Snapshots::default().save(values, &mut part)?;
    let committed = dir.commit(vec![part], &round);
    dir.merges.lock().wait();
    Ok(committed?)
}

/// The latest checkpoint's round and state. Asserts that every checkpoint has its round's state.
fn restore(files: &Faulty) -> (u8, Values) {
    let dir = open(files);
    let restore = |number| {
        let checkpoint = dir.load(number).unwrap();
        let (round, part) = (checkpoint.position().unwrap(), checkpoint.open("state").unwrap());
        let mut values = Snapshots::default().restore(Values::default(), [part]).unwrap();
        assert_eq!(contents(&mut values), contents(&mut values_after(round)), "round {round}");
        (round, values)
    };
    Vec::from_iter(dir.numbers().unwrap().into_iter().map(restore)).pop().unwrap_or_default()
}

#[test]
fn no_failure_or_loss_of_power_harms_a_chain_or_its_merge() {
    let (mut has_changes, mut has_merged) = (false, false);
    for (earlier, seed) in (1..7).flat_map(|earlier| (0..4).map(move |seed| (earlier, seed))) {
        let mut random = fastrand::Rng::with_seed(seed);
        for failing_step in 0.. {
            let (files, mut values) = (Faulty::default(), Values::default());
            let mut dir = open(&files).incremental_from(0);
            (1..=earlier).for_each(|round| _ = save(&mut dir, &mut values, round).unwrap());
            files.0.lock().fails_in = Some(failing_step);
            let is_committed = save(&mut dir, &mut values, earlier + 1).is_ok();
            let has_failed = files.0.lock().fails_in.take().is_none();
            assert!(is_committed || has_failed);

            // The job either goes on, or loses power and resumes.
            let mut round = earlier + 1;
            if seed > 0 {
                drop(dir);
                files.0.lock().lose_power(&mut random);
                (round, values) = restore(&files);
                assert!((earlier + u8::from(is_committed)..=earlier + 1).contains(&round));
                dir = open(&files).incremental_from(0);
            }
            let number = save(&mut dir, &mut values, round + 1).unwrap();
            let chain = &dir.load(number).unwrap().manifest.parts[0].files;
            has_changes |= chain.len() > 2;
            has_merged |= chain[0].is_merged;
            files.0.lock().lose_power(&mut random);
            assert_eq!(restore(&files).0, round + 1, "step {failing_step}, seed {seed}");
            if !has_failed {
                break;
            }
        }
    }
    assert!(has_changes && has_merged);
}
