//! Checkpoints are private to their owner.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use transom_checkpoint::CheckpointDir;

fn commit_in(path: &Path) {
    let mut dir = CheckpointDir::open(path).unwrap();
    let part = dir.begin().create("state").unwrap();
    dir.commit(vec![part], &()).unwrap();
}

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o7777
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

fn files(path: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(path).unwrap().map(|file| file.unwrap().path())
}

#[test]
fn a_new_directory_and_its_files_are_private() {
    let parent = tempfile::tempdir().unwrap();
    let path = parent.path().join("jobs/state");
    commit_in(&path);
    assert_eq!(mode(&path), 0o700);
    assert_eq!(Vec::from_iter(files(&path).map(|file| mode(&file))), [0o600; 4]);
}

#[test]
fn checkpoints_that_others_could_read_become_private() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path();
    commit_in(path);
    files(path).for_each(|file| set_mode(&file, 0o644));
    set_mode(path, 0o755);

    CheckpointDir::open(path).unwrap();
    assert_eq!(mode(path), 0o700);
    assert_eq!(Vec::from_iter(files(path).map(|file| mode(&file))), [0o600; 4]);
}

#[test]
fn a_directory_with_other_uses_keeps_its_mode() {
    let [with_notes, sticky] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let notes = with_notes.path().join("notes");
    fs::write(&notes, "mine").unwrap();
    set_mode(&notes, 0o644);

    for (path, shared) in [(with_notes.path(), 0o755), (sticky.path(), 0o1777)] {
        set_mode(path, shared);
        commit_in(path);
        assert_eq!((mode(path), mode(&path.join("checkpoint-00000001.state"))), (shared, 0o600));
    }
    assert_eq!(mode(&notes), 0o644);
}
