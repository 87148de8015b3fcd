use std::fs;
use std::io::Write;
use std::path::Path;

use transom_checkpoint::{
    BackgroundCommits, Checkpoint, CheckpointDir, CheckpointError, Draft, Part,
};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

fn parts(draft: Draft) -> Result<Vec<Part>> {
    let mut part = draft.create("state")?;
    write!(part, "state {}", draft.number())?;
    Ok(vec![part])
}

fn with_checkpoints(path: &Path, count: u64) -> Result<CheckpointDir> {
    let mut dir = CheckpointDir::open(path)?;
    for position in 1..=count {
        let parts = parts(dir.begin())?;
        dir.commit(parts, &position)?;
    }
    Ok(dir)
}

#[test]
fn the_last_few_are_kept_and_other_files_are_left_alone() -> Result {
    let path = tempfile::tempdir()?;
    fs::write(path.path().join("checkpoint-1.notes"), "mine")?;
    assert!(CheckpointDir::open(&path)?.latest()?.is_none());
    let dir = with_checkpoints(path.path(), 5)?;
    assert_eq!(dir.numbers()?, [3, 4, 5]);
    assert_eq!(fs::read_dir(&path)?.count(), 3 * 2 + 3, "with the lock, the marker and the notes");

    let latest = Checkpoint::latest_in(&path)?.unwrap();
    assert_eq!(std::io::read_to_string(latest.open("state")?)?, "state 5");
    assert!(matches!(latest.position::<(u64, u64)>(), Err(CheckpointError::Foreign { .. })));
    Ok(())
}

#[test]
fn a_second_opener_is_locked_out() -> Result {
    let path = tempfile::tempdir()?;
    let first = CheckpointDir::open(&path)?;
    assert!(matches!(CheckpointDir::open(&path), Err(CheckpointError::Locked { .. })));
    drop(first);
    CheckpointDir::open(&path)?;
    Ok(())
}

#[test]
fn damage_is_an_error_and_falling_back_is_a_choice() -> Result {
    let path = tempfile::tempdir()?;
    let mut dir = with_checkpoints(path.path(), 3)?;
    fs::write(path.path().join("checkpoint-00000003.state"), "state 4")?;
    fs::write(path.path().join("checkpoint-00000002.manifest"), "TRANSOM")?;
    let error = dir.latest().unwrap_err().to_string();
    assert!(error.ends_with("00000003.state is damaged: it is not as it was written"), "{error}");

    let (whole, skipped) = dir.fall_back()?;
    assert_eq!((whole.position::<u64>()?, skipped.len()), (1, 2));
    dir.discard_after(whole.number())?;
    assert_eq!((dir.numbers()?, dir.begin().number()), (vec![1], 2));
    Ok(())
}

#[test]
fn lost_manifests_are_not_taken_for_a_new_job() -> Result {
    let path = tempfile::tempdir()?;
    let mut dir = with_checkpoints(path.path(), 1)?;
    fs::remove_file(path.path().join("checkpoint-00000001.manifest"))?;
    assert!(matches!(dir.latest(), Err(CheckpointError::Damaged { .. })));
    assert!(dir.fall_back().is_err());
    dir.discard_after(0)?;
    assert!(dir.latest()?.is_none());
    Ok(())
}

#[test]
fn a_background_commit_waits_for_the_outputs_and_reports_failure() -> Result {
    let path = tempfile::tempdir()?;
    let mut commits = BackgroundCommits::new(CheckpointDir::open(&path)?);
    let (synced, sync) = std::sync::mpsc::channel();
    let first = parts(commits.begin())?;
    commits.commit(first, &1u64, move || sync.recv().unwrap())?;
    let second = parts(commits.begin())?;
    assert!(commits.is_busy()? && Checkpoint::latest_in(&path)?.is_none());

    synced.send(Ok(()))?;
    commits.commit(second, &2u64, || Err(CheckpointError::Locked { path: "output".into() }))?;
    assert!(commits.wait().is_err());
    assert_eq!(commits.last_committed().unwrap().0, 1);
    assert_eq!(Checkpoint::latest_in(&path)?.unwrap().number(), 1);
    Ok(())
}
