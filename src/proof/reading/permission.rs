//! Reads a ticket's `Tests that may change`.

use globset::Glob;

use crate::pattern;
use crate::policy::{Scope, Ticket};

/// Whether the ticket names this test, one of its classes or suites, or its file.
///
/// `name` is the test's name behind those of its suites, in the spelling of any runner.
pub fn may_change(ticket: &Ticket, path: &str, name: &str) -> bool {
    ticket
        .changeable_tests
        .iter()
        .any(|entry| covers(entry, path, name))
}

fn covers(entry: &str, path: &str, name: &str) -> bool {
    let is_file = |file: &str| {
        let anywhere = format!("**/{file}");
        Scope::new([file])
            .into_iter()
            .chain(Scope::new([anywhere]))
            .any(|scope| scope.contains(path))
    };
    let located = pattern!(
        r"^(?<file>.+?\.(?:py|rs|[cm]?[jt]sx?|go|java))(?:(?:::|\s*[>›#:]\s*)(?<test>.+))?$"
    );
    let inverted =
        pattern!(r"^(?<test>.+) (?:in|from) (?<file>\S+\.(?:py|rs|[cm]?[jt]sx?|go|java))$");
    if let Some(parts) = inverted.captures(entry).or_else(|| located.captures(entry)) {
        return is_file(&parts["file"])
            && parts
                .name("test")
                .is_none_or(|test| is_named(test.as_str(), "", name));
    }
    entry.contains('/') && is_file(entry) || is_named(entry, path, name)
}

fn segments(name: &str) -> Vec<&str> {
    let name = pattern!(r"\[.*\]$|\(\)$")
        .find(name)
        .map_or(name, |case| &name[..case.start()]);
    pattern!(r"::|\s[>›]\s|[./#]")
        .split(name)
        .map(str::trim)
        .filter(|part| !part.is_empty())
        .collect()
}

/// The entry's last part must name the test or a suite. Parts before it may name the module.
fn is_named(entry: &str, path: &str, name: &str) -> bool {
    let fits = |wanted: &str, part: &str| {
        wanted == part
            || wanted.contains('*')
                && Glob::new(wanted).is_ok_and(|glob| glob.compile_matcher().is_match(part))
    };
    let own = segments(name);
    // A Go subtest is a row of its parent, which is all that the source has a name for.
    let entry = entry
        .split('/')
        .next()
        .filter(|parent| own[..] == [*parent])
        .unwrap_or(entry);
    let wanted = segments(entry);
    let Some((last, leading)) = wanted.split_last() else {
        return false;
    };
    let is_anchored = |end: usize| {
        let mut before = segments(path).into_iter().chain(own[..end].iter().copied());
        fits(last, own[end])
            && leading
                .iter()
                .all(|wanted| before.any(|part| fits(wanted, part)))
    };
    (0..own.len()).any(is_anchored) || entry == own.join(" ")
}

#[cfg(test)]
mod tests {
    use super::covers;

    #[test]
    fn a_test_is_named_as_its_runner_or_a_person_would_name_it() {
        for entry in [
            "test_units",
            "test_unit*",
            "TestSizes",
            "TestSizes.test_units",
            "tests/test_sizes.py",
            "test_sizes.py::TestSizes::test_units[4k]",
            "tests/test_sizes.py::test_units",
            "test_units in tests/test_sizes.py",
            "tests.test_sizes.TestSizes.test_units",
            "tests/",
            "tests/**",
        ] {
            assert!(
                covers(entry, "tests/test_sizes.py", "TestSizes::test_units"),
                "{entry}"
            );
        }
        assert!(covers(
            "wraps 1.5 lines",
            "a.test.js",
            "wrap > wraps 1.5 lines"
        ));
        assert!(covers("wrap long lines", "a.test.js", "wrap > long lines"));
        assert!(covers("TestSize/4k", "size_test.go", "TestSize"));
    }

    #[test]
    fn a_similar_name_opens_nothing() {
        for entry in [
            "test_unit",
            "test_units_too",
            "test_sizes",
            "other.py::test_units",
            "Other.test_units",
            "none",
        ] {
            assert!(
                !covers(entry, "tests/test_sizes.py", "TestSizes::test_units"),
                "{entry}"
            );
        }
    }
}
