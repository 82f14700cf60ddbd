//! Gives each criterion of the ticket its status.

use itertools::Itertools;
use serde::Serialize;

use super::description::Description;
use super::finding::listed;
use super::{Before, Claim, Finding, Proof};
use crate::pattern;
use crate::policy::Criterion;
use crate::trial::{TestId, TestResult};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    /// Its tests fail on base's code and pass on the branch.
    Proven,
    /// Behaviour that must stay, whose tests pass on both.
    Kept,
    Manual,
    Unproven,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Proven => "proven",
            Self::Kept => "kept",
            Self::Manual => "manual",
            Self::Unproven => "unproven",
        }
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct CriterionProof {
    pub text: String,
    pub status: Status,
    #[serde(serialize_with = "super::report::as_names")]
    pub tests: Vec<TestId>,
    /// On base, its tests failed only to import or compile.
    pub weak: bool,
    /// Why, where the tests do not say it.
    pub note: Option<String>,
}

/// The tests that are said to cover each criterion.
pub struct Map {
    pub entries: Vec<Entry>,
    /// The tests that the description says fail without the change.
    said_to_fail: Vec<TestId>,
}

#[derive(Default, Clone)]
pub struct Entry {
    pub names: Vec<TestId>,
    /// The description vouches for it, so that it blocks if it is not borne out.
    pub binding: bool,
}

impl Map {
    pub fn names(&self, test: &TestId) -> bool {
        let names = self.entries.iter().flat_map(|entry| &entry.names);
        names
            .chain(&self.said_to_fail)
            .any(|name| name.selects(test))
    }
}

pub fn map(claim: &Claim, description: &Description, results: &[TestResult]) -> Map {
    let entry = |names: &Vec<String>| Entry {
        names: names.iter().map(|name| TestId::named(name, None)).collect(),
        binding: false,
    };
    let entries = match (&claim.map, &claim.ticket) {
        (Some(map), _) => map.iter().map(entry).collect(),
        (None, Some(ticket)) => description.map(&ticket.criteria, results),
        (None, None) => Vec::new(),
    };
    Map {
        entries,
        said_to_fail: description.said_to_fail(results),
    }
}

/// A criterion about the tests themselves, which no test can cover.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
enum About {
    EveryCriterionTested,
    TestsAdded,
    SuitePasses,
}

fn about_tests(text: &str) -> Option<About> {
    let text = text.to_lowercase().replace('`', "");
    let every = pattern!(
        r"\b(each|every|all|the)( \w+)? (criteri\w+|above)\b.*\btest|\btests?\b.*\b(each|every|all|the)( \w+){0,2} (criteri\w+|above)\b"
    );
    let added = pattern!(
        r"(?x) ^(add|write|include)\ (\w+\ ){0,3}tests?\b
        | ^(\w+\ ){0,3}tests?\ ((is|are|has\ been|have\ been|must\ be|should\ be)\ )?(added|written|included|covers?|reproduces?|fails?\ (without|before))\b
        | ^(the\ )?(new\ \w+|change|fix|it)\ (is|are|has|comes\ with)\ (\w+\ ){0,4}(tests?|tested)\b
        | \b((is|are)\ covered\ by|ha(s|ve))\ (\w+\ ){0,2}tests?\W*$"
    );
    let passes = pattern!(
        r"(?x) ^((all|the|of|existing|current|other|old|new|and|unit|full|whole|entire)\ )*
        (tests?(\ suite)?|suite|ci|build|\S*(\.sh|pytest)|(cargo|go|npm|make|mvn)\ test\S*(\ \S+)?)
        \ ((still|must|should|all|continues?\ to|keeps?|is|are|stays?|remains?)\ )*(pass(es|ing)?|green|succeeds?)
        (\ (on\ the\ branch|unchanged|unmodified|as\ before|in\ ci|without\ \w+))?\W*$"
    );
    let kinds = [
        (every, About::EveryCriterionTested),
        (passes, About::SuitePasses),
        (added, About::TestsAdded),
    ];
    kinds
        .into_iter()
        .find(|(pattern, _)| pattern.is_match(&text))
        .map(|(_, about)| about)
}

/// False for a manual criterion, and for one about the tests themselves.
pub fn needs_test(criterion: &Criterion) -> bool {
    !criterion.manual && about_tests(&criterion.text).is_none()
}

/// Whether a criterion asks that something stays as it is.
fn must_stay(text: &str) -> bool {
    pattern!(
        r"(?ix) \b( keeps? | kept | still | remains? | stays? | continues? | unchanged | unaffected | untouched
        | preserv\w+ | retain\w* | existing\ behaviou?r | backwards? | compatib\w+ | regress\w+ | intact | maintain(s|ed)?
        | as\ (it\ (does|is)\ |they\ (do|are)\ )?(before|today|now|usual|currently) | same\ (as|way) | as\ (it\ is|they\ are)
        | (not|n't|never|no)\ (be\ )?(chang|affect|break|brok|alter)\w* )\b"
    )
    .is_match(text)
}

pub fn settle(proof: &mut Proof, map: &Map, changes_code: bool) {
    let criteria = proof.ticket.iter().flat_map(|ticket| &ticket.criteria);
    let entries = map
        .entries
        .iter()
        .cloned()
        .chain(std::iter::repeat(Entry::default()));
    let criteria = criteria.zip(entries).collect_vec();
    let mut settled = criteria
        .iter()
        .map(|(criterion, entry)| by_tests(proof, criterion, entry))
        .collect_vec();

    // No test of its own can show that every other criterion has one.
    let about = |one: &CriterionProof| {
        about_tests(&one.text).filter(|about| match about {
            About::EveryCriterionTested => one.status != Status::Manual,
            _ => one.status == Status::Unproven,
        })
    };
    let others_hold = settled
        .iter()
        .all(|one| one.status != Status::Unproven || about(one).is_some());
    let tested = proof
        .tests
        .iter()
        .any(|test| test.new && (test.before.is_red() || !changes_code));
    let suite_holds = proof.suite_holds();
    let mut findings = Vec::new();
    for ((one, (_, entry)), number) in settled.iter_mut().zip(&criteria).zip(1..) {
        let Some(about) = about(one) else {
            if one.status == Status::Unproven && entry.binding && suite_holds {
                let message = format!(
                    "Criterion {number} is not proven, as {}: {}",
                    one.note.as_deref().unwrap_or_default(),
                    one.text
                );
                findings.push(Finding::blocking("criterion-unproven", message));
            }
            continue;
        };
        let (status, note) = match about {
            _ if !suite_holds => (Status::Unproven, "the suite does not hold"),
            About::SuitePasses => (Status::Kept, "the suite passes"),
            _ if !tested => (Status::Unproven, "no new test fails without the change"),
            About::TestsAdded if !changes_code => {
                (Status::Proven, "the new tests pass, and no code changes")
            }
            About::EveryCriterionTested if !others_hold => {
                (Status::Unproven, "another criterion is unproven")
            }
            About::EveryCriterionTested => (Status::Proven, "every other criterion is settled"),
            About::TestsAdded => (Status::Proven, "new tests fail without the change"),
        };
        (one.status, one.note) = (status, Some(note.to_owned()));
    }
    proof.findings.extend(findings);
    proof.criteria = settled;
}

fn by_tests(proof: &Proof, criterion: &Criterion, entry: &Entry) -> CriterionProof {
    let tests = proof
        .tests
        .iter()
        .filter(|test| entry.names.iter().any(|name| name.selects(&test.id)))
        .collect_vec();
    let missing = entry
        .names
        .iter()
        .filter(|name| !tests.iter().any(|test| name.selects(&test.id)))
        .collect_vec();
    let before = tests.iter().map(|test| test.before).max();
    let unproven = |note: &str| (Status::Unproven, Some(note.to_owned()));
    let (status, note) = match before {
        _ if criterion.manual => (Status::Manual, None),
        _ if !proof.suite.passed() => unproven("the suite is red"),
        _ if !proof.per_test() => unproven("the command reports no single tests"),
        _ if !proof.results_are_sound() => unproven("the test results cannot be trusted"),
        _ if !missing.is_empty() => unproven(&format!(
            "{} did not run and pass on the branch",
            listed(missing)
        )),
        None => unproven("no test is named for it"),
        _ if tests.iter().all(|test| test.hollow) => unproven("its tests check nothing"),
        Some(Before::Failed | Before::Errored) => (Status::Proven, None),
        Some(Before::NotRun) => unproven("its tests did not run on base's code"),
        Some(Before::Passed) if must_stay(&criterion.text) => (Status::Kept, None),
        Some(Before::Passed) => unproven("its tests pass without the change too"),
    };
    CriterionProof {
        text: criterion.text.clone(),
        status,
        tests: tests.iter().map(|test| test.id.clone()).collect(),
        weak: status == Status::Proven && before == Some(Before::Errored),
        note,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn criteria_about_the_tests_are_told_from_those_about_the_code() {
        for (text, about) in [
            (
                "Each criterion above has a test that fails without the change",
                Some(About::EveryCriterionTested),
            ),
            (
                "New tests cover all of the above",
                Some(About::EveryCriterionTested),
            ),
            (
                "Unit tests are added for the new formats",
                Some(About::TestsAdded),
            ),
            ("All existing tests still pass.", Some(About::SuitePasses)),
            (
                "`./run_ci.sh` must pass on the branch",
                Some(About::SuitePasses),
            ),
            ("CI is green", Some(About::SuitePasses)),
            ("The build passes its flags to the linker", None),
            ("run() passes the tests to the reporter", None),
            ("Skipped tests are counted in the summary", None),
        ] {
            assert_eq!(about_tests(text), about, "{text}");
        }
    }
}
