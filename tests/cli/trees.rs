//! Trees that deputy writes are those that git's own index gives.

use deputy::git::{Repo, TreeEdit};

use crate::support::Sample;

#[test]
fn any_edits_give_the_tree_that_the_same_changes_on_disk_do() {
    const PATHS: [&str; 8] = ["a", "a/b", "a/b/c", "a/b/é\nf", "a.b", "d", "d/e", "g/h/i"];
    let mut random = fastrand::Rng::with_seed(3);
    let sample = Sample::with(&[("keep", "")]);
    let repo = Repo::discover(&sample.dir).unwrap();
    for round in 0..20 {
        let old = repo.resolve("HEAD").unwrap();
        for _ in 0..3 {
            let path = sample.dir.join(random.choice(PATHS).unwrap());
            for above in path.ancestors().take_while(|above| *above != sample.dir) {
                drop(std::fs::remove_file(above));
            }
            drop(std::fs::remove_dir_all(&path));
            if random.u8(..4) > 0 {
                sample.write(path, format!("{round}"));
            }
        }
        let new = sample.commit("Change", &[]).parse().unwrap();
        let files = repo.changed_files(&old, &new).unwrap();
        let forward = files.iter().map(|file| {
            let path = file.path().to_owned();
            match repo.read(&new, &path).unwrap() {
                Some(content) => TreeEdit::Write { path, content },
                None => TreeEdit::Remove { path },
            }
        });
        let back = files.iter().flat_map(|file| file.undo());
        for (from, edits, to) in [
            (&old, Vec::from_iter(forward), &new),
            (&new, Vec::from_iter(back), &old),
        ] {
            let written = repo.write_tree(from, &edits).unwrap();
            assert_eq!(written, repo.tree_of(to).unwrap(), "{edits:?}");
        }
    }
}
