//! Symbols, tests, imports and calls in each language, and grafting Rust's inline tests.

use deputy::syntax::{Source, graft_tests, is_test_path};
use itertools::Itertools;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn parse(path: &str, text: &str) -> Source {
    let source = Source::parse(path, text.as_bytes()).unwrap();
    assert!(!source.has_errors(), "{path}");
    source
}

/// Each symbol's name, and the first word of the bytes that a replacement would cover.
fn outline(path: &str, text: &str) -> String {
    let first_word = |start: usize| text[start..].split_whitespace().next().unwrap();
    let symbols = parse(path, text).symbols();
    symbols
        .iter()
        .map(|symbol| {
            format!(
                "{:?} {} {}",
                symbol.kind,
                symbol.qualified,
                first_word(symbol.bytes.start)
            )
        })
        .join(", ")
}

#[test]
fn symbols_start_at_their_decorators_and_leave_out_locals() {
    assert_eq!(
        outline(
            "a.py",
            "\u{feff}MAX = 1\r\nclass A:\r\n  @cache\r\n  def f(self):\r\n    def g(): pass\r\n"
        ),
        "Constant MAX MAX, Class A class, Method A.f @cache"
    );
    assert_eq!(
        outline(
            "a.rs",
            "#[derive(Eq)] // why\nstruct A;\nimpl<T> B<T> { #[inline] fn f() { const C: u8 = 1; } }\nmod m { pub fn g() {} }"
        ),
        "Class A #[derive(Eq)], Method B::f #[inline], Function m::g pub"
    );
    assert_eq!(
        outline(
            "a.tsx",
            "export const F = () => <b/>;\nclass A { @log m() { let x = 1; } }\nexports.g = function () {};"
        ),
        "Function F export, Class A class, Method A.m @log, Function g exports.g"
    );
    assert_eq!(
        outline(
            "a.go",
            "package a\nconst Max = 1\ntype A struct{}\nfunc (a *A) F() {}\n"
        ),
        "Constant Max const, Class A type, Method A.F func"
    );
    assert_eq!(
        outline(
            "A.java",
            "class A { static final int MAX = 1; @Override public int f() { int x = 1; return x; } }"
        ),
        "Class A class, Constant A.MAX static, Method A.f @Override"
    );
}

#[test]
fn tests_are_named_behind_their_suites() {
    for (path, text, expected) in [
        (
            "test_a.py",
            "class TestA:\n  async def test_b(self): pass\n  def help(self): pass\n",
            "TestA::test_b",
        ),
        (
            "a.rs",
            "mod tests { #[tokio::test] async fn b() {} fn help() {} }",
            "tests::b",
        ),
        (
            "a.test.js",
            "describe('a', () => { it.each([1])('b', () => { /x/.test('y') }) })",
            "a > b",
        ),
        (
            "a_test.go",
            "package a\nfunc TestB(t *T) {}\nfunc TestMain(m *M) {}\nfunc Testing() {}",
            "TestB",
        ),
        (
            "ATest.java",
            "class ATest { @Nested class In { @Test void b() {} void help() {} } }",
            "ATest.In.b",
        ),
        ("a.py", "def test_connection(): pass", ""),
    ] {
        assert_eq!(
            parse(path, text)
                .tests()
                .iter()
                .map(|test| &test.qualified)
                .join(", "),
            expected
        );
    }
    assert!(is_test_path("src/__tests__/a.js") && !is_test_path("src/contest.py"));
}

#[test]
fn imports_and_calls_are_found_wherever_they_stand() {
    for (path, text, imports, calls) in [
        (
            "a.py",
            "import a.b as c, d\nfrom ..e import f\ndef g(): __import__('h').i()",
            "a.b d ..e h",
            "i __import__",
        ),
        (
            "a.rs",
            "use a::{b, c}; use d::*; fn f() { assert!(e::g(1).h()); }",
            "a d",
            "assert g h",
        ),
        (
            "a.ts",
            "import a from 'a'; export * from './b'; new C(require('d'));",
            "a ./b d",
            "C require",
        ),
        (
            "a.go",
            "package a\nimport (x \"a/b\")\nfunc f() { x.G() }",
            "a/b",
            "G",
        ),
        (
            "A.java",
            "import static a.B.c; class A { int x = d().e(); }",
            "a.B.c",
            "e d",
        ),
    ] {
        let source = parse(path, text);
        assert_eq!(
            source
                .imports()
                .iter()
                .map(|import| &import.module)
                .join(" "),
            imports
        );
        assert_eq!(source.calls_in(0..text.len()).join(" "), calls);
    }
}

#[test]
fn inline_tests_are_grafted_in_both_directions() {
    let graft = |code: &str, tests: &str| {
        let grafted = graft_tests("lib.rs", code.as_bytes(), tests.as_bytes())?;
        Some(
            String::from_utf8(grafted)
                .unwrap()
                .split_whitespace()
                .join(" "),
        )
    };
    let old = "fn old() {} /// Tests.\n#[cfg(test)] mod tests { fn a() {} } mod m { fn f() {} }";
    let new = "fn new() {} #[cfg(test)] mod tests { fn b() {} } mod m { #[test] fn c() {} }";
    assert_eq!(
        graft(old, new).unwrap(),
        "fn old() {} #[cfg(test)] mod tests { fn b() {} } mod m { fn f() {} #[test] fn c() {} }"
    );
    assert_eq!(
        graft(new, old).unwrap(),
        "fn new() {} /// Tests. #[cfg(test)] mod tests { fn a() {} } mod m { }"
    );
    assert_eq!(graft("fn a() {}", "#[cfg(not(test))] fn b() {}"), None);
}

#[test]
fn deep_nesting_and_doubling_variables_are_read_in_bounded_space() {
    let doubling = (1..200)
        .map(|n| format!("  v{n} = v{0} + v{0}\n", n - 1))
        .join("");
    let (open, close) = ("[".repeat(20_000), "]".repeat(20_000));
    let text =
        format!("def test_a():\n{doubling}  assert v199 == 1\n  assert f() == {open}{close}\n");
    let routines = parse("test_a.py", &text).routines();
    assert_eq!(routines[1].expectations.len(), 2);
    assert!(routines[1].expectations[0].demand.operands[0].len() < 5000);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_file_yields_ranges_within_it(language in 0..6_usize, cuts in prop::collection::vec((0.0..1.0_f64, 1..12_usize), 1..8)) {
        let (path, cases) = [
            ("test_a.py", include_str!("cases/pytest.txt")),
            ("a.rs", include_str!("cases/rust.txt")),
            ("a.test.ts", include_str!("cases/jest.txt")),
            ("test/a.js", include_str!("cases/node.txt")),
            ("a_test.go", include_str!("cases/go.txt")),
            ("ATest.java", include_str!("cases/junit.txt")),
        ][language];
        let file = cases.split("\n## ").next().unwrap().rsplit("@@ ").next().unwrap();
        let mut bytes = file.split_once('\n').unwrap().1.as_bytes().to_vec();
        for (place, length) in cuts {
            let start = (place * bytes.len() as f64) as usize;
            bytes.drain(start..bytes.len().min(start + length));
        }
        let source = Source::parse(path, &bytes).unwrap();
        let tests = source.tests();
        let mut ranges = source.symbols().into_iter().map(|symbol| symbol.bytes).chain(tests.iter().map(|test| test.bytes.clone()));
        prop_assert!(ranges.all(|range| bytes.get(range).is_some()));
        prop_assert_eq!(source.routines().iter().filter(|routine| routine.test.is_some()).count(), tests.len());
        prop_assert!(graft_tests(path, &bytes, &bytes).is_none_or(|grafted| grafted == bytes));
    }
}
