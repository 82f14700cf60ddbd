//! The checks that a proof made, each with its result. One that was not made is not listed.

use crate::count::counted;
use crate::proof::reading::Constraint;
use crate::proof::trials::Purpose;
use crate::proof::{Before, Proof};

pub struct Check {
    pub text: String,
    pub passed: bool,
}

pub fn checklist(proof: &Proof) -> Vec<Check> {
    let green = proof.suite.passed();
    let ran = |purpose| proof.runs.iter().any(|run| run.purpose == purpose);
    let suite = match proof.passed_count() {
        count if count > 0 && green => {
            format!("`{}` passes ({})", proof.command, counted(count, "test"))
        }
        _ => format!("`{}` passes", proof.command),
    };
    let place = if proof.is_scoped {
        "Every commit stays within the scope and off protected paths"
    } else {
        "Every commit stays off protected paths"
    };
    let red = proof.tests.iter().filter(|test| test.shows_change());
    let strongest = red.map(|test| test.before).max();
    let red = match strongest {
        Some(Before::Errored) => {
            "A test passes with the change, and without it fails to import or compile"
        }
        None if proof.status_shows_change() => {
            "The command fails without the change and passes with it"
        }
        _ => "A test fails without the change and passes with it",
    };
    let checks: [(bool, &str, &[&str]); 11] = [
        (
            true,
            place,
            &["out-of-scope", "protected-path", "symlink", "submodule"],
        ),
        (true, &suite, &["suite-red"]),
        (
            proof.is_compared && proof.per_test(),
            "Every test that runs on base still runs",
            &["tests-not-run"],
        ),
        (
            proof.reports_failures,
            "A test that is made to fail is reported as failing",
            &["results-forged", "runner-tampered"],
        ),
        (
            ran(Purpose::BaseTests),
            "Base's own tests and configuration accept the new code",
            &["base-tests-fail", "fixed-in-tests"],
        ),
        (
            strongest.is_some() || proof.status_shows_change(),
            red,
            &["no-red-to-green"],
        ),
        (
            proof.per_test(),
            "No existing test is removed, skipped or weakened",
            &[
                "test-removed",
                "test-skipped",
                "test-shadowed",
                "test-emptied",
                "test-weakened",
            ],
        ),
        (
            proof.constraints.contains(&Constraint::Dependencies),
            "No dependency is added",
            &["new-dependency"],
        ),
        (
            proof.constraints.contains(&Constraint::Signatures),
            "Signatures are unchanged",
            &["signature-changed"],
        ),
        (
            proof.is_described,
            "The description matches the diff and the trials",
            &["description-mismatch"],
        ),
        (true, "No secret is added", &["secret"]),
    ];
    let check = |(is_made, text, ids): (bool, &str, &[&str])| {
        let (text, passed) = (text.to_owned(), !proof.is_blocked_by(ids));
        (is_made || !passed).then_some(Check { text, passed })
    };
    checks.into_iter().filter_map(check).collect()
}
