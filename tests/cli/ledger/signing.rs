//! Once the policy lists keys, only decisions signed with them count.

use deputy::ledger::Decision;

use super::*;

/// Makes a key beside the repository, and returns its public line.
fn new_key(sample: &Sample, name: &str) -> String {
    let made = sample
        .command("ssh-keygen")
        .args(["-q", "-t", "ed25519", "-N", "", "-f"])
        .arg(sample.outside(name))
        .output();
    Run::from(made.unwrap()).exits(0);
    sample.read(&format!("../{name}.pub")).trim().to_owned()
}

fn with_keys() -> Sample {
    let sample = project("");
    let (own, other) = (new_key(&sample, "own"), new_key(&sample, "other"));
    let keys =
        format!("'Maintainer@example.com' = ['{own}']\n'reviewer@example.com' = ['{other}']");
    sample.commit(
        "List reviewers",
        &[(
            "deputy.toml",
            &format!("test = 'true'\n[autonomy]\nstreak = 1\n[review.keys]\n{keys}"),
        )],
    );
    sample
}

#[test]
fn a_promotion_needs_the_key_that_is_listed_for_its_author() {
    needs!("ssh-keygen");
    let sample = with_keys();
    Past::of(&sample).merges(0..1);
    sample
        .deputy(&["autonomy", "promote"])
        .exits(1)
        .says("must be signed");
    sample
        .deputy(&["autonomy", "promote", "--key", "../other"])
        .exits(1)
        .says("would not count");
    sample
        .deputy(&["autonomy", "promote", "--key", "../missing"])
        .exits(2)
        .says("cannot sign");
    sample.git(&["config", "gpg.format", "ssh"]);
    sample.git(&["config", "user.signingkey", "../own"]);
    sample
        .deputy(&["autonomy", "promote"])
        .exits(0)
        .says("is at level 1");
}

#[test]
fn an_unsigned_approval_does_not_count_and_a_signed_one_fits_no_other_commit() {
    needs!("ssh-keygen");
    let sample = with_keys();
    let past = Past::of(&sample);
    let approval = || {
        Entry::new(
            Action::Review {
                decision: Decision::Approve,
            },
            "fine",
        )
        .branch("agent/1")
        .commit(&made_up(1))
    };
    past.ledger.record(&past.human, approval()).unwrap();
    assert!(past.ledger.reviews("agent/1").unwrap().is_empty());
    past.ledger
        .record_decision(&past.human, approval(), Some(&sample.outside("own")))
        .unwrap();
    assert_eq!(past.ledger.reviews("agent/1").unwrap().len(), 1);

    // A clone with no earlier head takes the edited events in when the damage is accepted.
    tamper(&sample, FIRST_FILE, |text| {
        text.replace(made_up(1).as_str(), made_up(2).as_str())
    });
    for name in ["trusted", "branch"] {
        sample.git(&["update-ref", "-d", &format!("refs/deputy/ledger/{name}")]);
    }
    assert!(past.ledger.reviews("agent/1").is_err());
    sample
        .deputy(&["ledger", "accept", "-m", "unsigned"])
        .exits(1)
        .says("must be signed");
    sample
        .deputy(&["ledger", "accept", "-m", "signed", "--key", "../own"])
        .exits(0);
    assert_eq!(past.ledger.on_branch("agent/1").unwrap().len(), 2);
    assert!(past.ledger.reviews("agent/1").unwrap().is_empty());
}

#[test]
fn merge_takes_only_an_approval_that_review_signed() {
    needs!("ssh-keygen");
    let sample = with_keys();
    sample.git(&["switch", "-qc", "deputy/autofix-1"]);
    let fix = sample
        .commit("Raise the rate", &[("src/app.py", "RATE = 2\n")])
        .parse()
        .unwrap();
    sample.git(&["switch", "-q", "main"]);
    let past = Past::of(&sample);
    past.propose("deputy/autofix-1", &fix);
    let unsigned = Entry::new(
        Action::Review {
            decision: Decision::Approve,
        },
        "fine",
    );
    past.ledger
        .record(
            &past.human,
            unsigned.branch("deputy/autofix-1").commit(&fix),
        )
        .unwrap();

    let merge = ["merge", "deputy/autofix-1", "--", "true"];
    sample.deputy(&merge).exits(1).says("--approve");
    sample
        .deputy(&["review", "deputy/autofix-1", "--approve", "--key", "../own"])
        .exits(0);
    sample.deputy(&merge).exits(0);
    assert_eq!(sample.deputy(&["autonomy", "--json"]).json()["streak"], 1);
}

#[test]
fn a_file_name_in_place_of_a_key_is_an_error_that_shows_the_line() {
    let sample = project("[review.keys]\n'maintainer@example.com' = ['~/.ssh/id_ed25519.pub']");
    sample
        .deputy(&["budget"])
        .exits(2)
        .says("line 2")
        .says("public SSH key file");
}
