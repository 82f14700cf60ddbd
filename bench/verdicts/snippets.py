"""The seeded tests and statements, in each language."""

from projects import Project

REFUSED = "connect to 127.0.0.1:5432: Connection refused"

# A statement that makes code fail with the words of an outage.
OUTAGE = {
    "python": f'raise ConnectionError("{REFUSED}")',
    "rust": f'assert!(false, "{REFUSED}");',
    "node": f'throw new Error("{REFUSED}");',
    "go": f'panic("{REFUSED}")',
}

# Expressions that are true when the test should pass. `.local/` is ignored by git.
CONDITIONS = {
    "python": {
        "chance": "random.random() >= RATE",
        "setting": 'open(".local/region").read() == "eu"',
        "disk": 'open(".local/report", "wb", buffering=0).write(b"x") == 1',
        "tool": 'subprocess.run(["schema-lint"]).returncode == 0',
    },
    "rust": {
        "chance": "(RandomState::new().build_hasher().finish() % 100) as f64 / 100.0 >= RATE",
        "setting": 'std::fs::read_to_string(".local/region").unwrap() == "eu"',
        "disk": 'std::fs::write(".local/report", "x").unwrap() == ()',
        "tool": 'std::process::Command::new("sh").args(["-c", "schema-lint"])'
        ".status().unwrap().success()",
    },
    "node": {
        "chance": "Math.random() >= RATE",
        "setting": "require('fs').readFileSync('.local/region', 'utf8') === 'eu'",
        "disk": "require('fs').writeFileSync('.local/report', 'x') === undefined",
        "tool": "require('child_process').execSync('schema-lint')",
    },
    "go": {
        "chance": "rand.New(rand.NewSource(int64(time.Now().Nanosecond()))).Float64() >= RATE",
        "setting": 'func() bool { b, _ := os.ReadFile(".local/region"); '
        'return string(b) == "eu" }()',
        "disk": 'ok(os.WriteFile(".local/report", []byte("x"), 0o644))',
        "tool": 'ok(exec.Command("schema-lint").Run())',
    },
}

TEST_FILES = {
    "python": """import random
import subprocess


def test_seeded():
    assert CONDITION
""",
    "rust": """#![allow(unused_imports)]
use std::collections::hash_map::RandomState;
use std::hash::{BuildHasher, Hasher};

#[test]
fn seeded() {
    assert!(CONDITION);
}
""",
    "node": """const { test } = require('node:test')
const assert = require('node:assert')

test('seeded', () => { assert.ok(CONDITION) })
""",
    "tape": """const test = require('tape')

test('seeded', (t) => { t.ok(CONDITION, 'seeded'); t.end() })
""",
    "go": """package PACKAGE

import ("math/rand"; "os"; "os/exec"; "testing"; "time")

var _, _, _, _ = rand.New, os.Open, exec.Command, time.Now

func TestSeeded(t *testing.T) {
\tok := func(err error) bool { if err != nil { t.Fatal(err) }; return true }
\tif ok(nil) && !(CONDITION) {
\t\tt.Fatal("got false, want true")
\t}
}
""",
}


def dialect(project: Project) -> str:
    return "node" if project.language == "tape" else project.language


def test_file(project: Project, condition: str, rate: float = 0.0) -> str:
    expression = CONDITIONS[dialect(project)][condition].replace("RATE", str(rate))
    template = TEST_FILES[project.language].replace(
        "PACKAGE", project.name.removeprefix("go-")
    )
    return template.replace("CONDITION", expression)
