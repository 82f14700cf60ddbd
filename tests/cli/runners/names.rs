//! Names as people write them, and the commands that people are shown.

use deputy::trial::runner::{Runner, rerun};

use super::*;

#[track_caller]
fn assert_names(id: &TestId, right: &[&str], wrong: &[&str]) {
    assert!(id.is_named(&id.to_string(), None), "{id}");
    for name in right {
        assert!(id.is_named(name, None), "{name} should name {id}");
    }
    for name in wrong {
        assert!(!id.is_named(name, None), "{name} should not name {id}");
    }
}

#[test]
fn python_tests_answer_to_any_qualification_and_rows_to_their_test() {
    let id = TestId::in_file(Runner::Pytest, "tests/test_a.py", "TestC::test_x[1.5/2]");
    let right = [
        "test_x",
        "`test_x()`",
        "TestC",
        "TestC.test_x",
        "test_x[1.5/2]",
        "test_a.py::test_x",
        "./tests/test_a.py::TestC::test_x",
        "tests.test_a.TestC.test_x",
        "tests/test_a.py",
    ];
    let wrong = [
        "",
        "test",
        "test_xy",
        "test_x[2]",
        "TestD::test_x",
        "a.py::test_x",
        "5",
    ];
    assert_names(&id, &right, &wrong);

    let id = TestId::in_suite(Runner::Unittest, "test_a", "C.test_x");
    let right = [
        "test_x",
        "tests/test_a.py::C::test_x",
        "tests.test_a.C.test_x",
    ];
    assert_names(
        &id,
        &right,
        &["tests/test_b.py::test_x", "test_a.rs::test_x"],
    );
}

#[test]
fn rust_go_and_java_tests_are_matched_to_their_files() {
    let id = TestId::in_suite(Runner::Cargo, "shop", "cart::tests::adds::case_1");
    let right = [
        "adds",
        "tests::adds",
        "crate::cart::tests::adds",
        "src/cart/mod.rs::adds",
    ];
    assert_names(
        &id,
        &right,
        &["add", "price::tests::adds", "src/price.rs::adds"],
    );

    let id = TestId::in_suite(Runner::Go, "example.com/shop/cart", "TestAdds/two_items");
    let right = [
        "TestAdds",
        "TestAdds/two items",
        "cart.TestAdds",
        "cart/a_test.go::TestAdds",
    ];
    assert_names(
        &id,
        &right,
        &["TestAdd", "TestAdds/one", "price/a_test.go::TestAdds"],
    );

    let id = TestId::in_suite(Runner::Jvm, "shop.CartTest$Inner", "adds[2]");
    let right = [
        "adds",
        "adds(int)",
        "Inner#adds",
        "CartTest#adds",
        "src/CartTest.java::adds",
    ];
    assert_names(&id, &right, &["PriceTest#adds", "src/PriceTest.java::adds"]);
}

#[test]
fn javascript_tests_answer_to_their_titles_and_templates() {
    let id = TestId::in_file(Runner::Jest, "src/a.test.ts", "cart > adds 1.5 to a.js");
    let right = [
        "adds 1.5 to a.js",
        "\"adds 1.5 to a.js\"",
        "cart adds 1.5 to a.js",
        "cart › adds 1.5 to a.js",
        "adds %s to %s",
        "adds ${price} to $file",
        "a.test.ts::cart",
    ];
    assert_names(
        &id,
        &right,
        &["adds", "adds %s from %s", "b.test.ts > cart"],
    );
}

#[test]
fn an_id_selects_its_rows_but_not_a_longer_name() {
    let id = |name| TestId::in_file(Runner::Pytest, "a.py", name);
    assert!(id("test_x").selects(&id("test_x[1]")));
    assert!(!id("test_x").selects(&id("test_xy")));
    assert!(!id("test_x").selects(&TestId::in_file(Runner::Pytest, "b.py", "test_x")));
}

#[test]
fn the_rerun_command_keeps_the_projects_own_command() {
    let pytest = TestId::in_file(Runner::Pytest, "tests/a.py", "test_x[a b]");
    let unittest = TestId::in_suite(Runner::Unittest, "tests.a", "C.test_x");
    let cargo = TestId::in_suite(Runner::Cargo, "shop", "tests::x");
    let go = TestId::in_suite(Runner::Go, "shop/cart", "TestX/row");
    let jest = TestId::in_file(Runner::Jest, "a.test.js", "cart > adds (1)");
    let java = TestId::in_suite(Runner::Jvm, "shop.CartTest", "adds[1]");
    let cases: [(&str, &TestId, &[&str]); 8] = [
        (
            "pytest -q tests",
            &pytest,
            &["pytest", "-q", "tests/a.py::test_x[a b]"],
        ),
        (
            "./ci.sh",
            &pytest,
            &["env", "PYTEST_ADDOPTS=-k \"test_x\"", "./ci.sh"],
        ),
        (
            "python -m unittest",
            &unittest,
            &["python", "-m", "unittest", "tests.a.C.test_x"],
        ),
        (
            "cargo test",
            &cargo,
            &["cargo", "test", "--", "--exact", "tests::x"],
        ),
        ("make test", &cargo, &["make", "test"]),
        (
            "go test ./...",
            &go,
            &["go", "test", "shop/cart", "-count=1", "-run", "^(TestX)$"],
        ),
        (
            "npm test",
            &jest,
            &["npm", "test", "--", "a.test.js", "-t", r"adds \(1\)"],
        ),
        (
            "gradle test",
            &java,
            &["gradle", "test", "--tests", "*CartTest*.adds*"],
        ),
    ];
    for (command, id, expected) in cases {
        let line = rerun(&TestCommand::from_line(command), std::slice::from_ref(id));
        assert_eq!(shlex::split(&line).unwrap(), expected);
    }
}
