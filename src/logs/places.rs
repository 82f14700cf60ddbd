//! The source positions that compilers, linters and tracebacks name.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::bytes::Regex;
use serde::Serialize;

use super::clean::clean;
use super::patterns::{compile, patterns};

/// A position in a source file. The path is as the tool printed it, so it may be absolute, or
/// relative to a folder below the repository's root.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Place {
    pub path: String,
    pub line: u32,
}

/// Each alternative captures a path and then a line.
static PLACE: LazyLock<Regex> = LazyLock::new(|| {
    const PATH: &str =
        r"(?:\b[A-Za-z]:[\\/])?[\w@+~./\\\x80-\xff-]*[\w\x80-\xff]\.[A-Za-z][A-Za-z0-9+]*";
    compile(
        &[
            // Python.
            r#"File "([^"<]+)", line (\d+)"#.to_owned(),
            // rustc and Ruff, whose paths may hold spaces.
            r"--> (.+?):(\d+):\d+".to_owned(),
            // `a.c:3`, Maven's `A.java:[3,1]`, tsc's `a.ts(3,1)`, Perl's and PHP's `a.pl line 3`.
            format!(r"(?:file://)?({PATH})(?::\[?|\(|:? (?:on )?line )(\d+)"),
        ]
        .join("|"),
    )
});

patterns! {
    /// ESLint names a file on a line of its own, and then lists positions in it.
    LISTED = r"^\s+(\d+):\d+\s+(?:error|warning)\s";
}

const FOREIGN: [&str; 9] = [
    "site-packages/",
    "dist-packages/",
    "node_modules/",
    "/lib/python",
    "/.cargo/registry/",
    "/rustc/",
    "/pkg/mod/",
    "/go/src/runtime/",
    "/go/src/testing/",
];

/// The places that a log names, once each and in order, without those in installed packages.
pub fn places(log: &str) -> Vec<Place> {
    let log = clean(log);
    let mut found = Vec::new();
    let mut heading = "";
    for line in log.lines() {
        if let Some(listed) = LISTED.captures(line.as_bytes()) {
            found.extend(place(heading.as_bytes(), &listed[1]));
            continue;
        }
        if !line.starts_with(char::is_whitespace) {
            heading = line;
        }
        for named in PLACE.captures_iter(line.as_bytes()) {
            if let Some((path, number)) = named.iter().skip(1).flatten().next_tuple() {
                found.extend(place(path.as_bytes(), number.as_bytes()));
            }
        }
    }
    found.into_iter().unique().collect()
}

fn place(path: &[u8], line: &[u8]) -> Option<Place> {
    let path = String::from_utf8_lossy(path).replace('\\', "/");
    let line = str::from_utf8(line)
        .ok()?
        .parse()
        .ok()
        .filter(|&line| line > 0)?;
    // `host.com:443` has the form of a place.
    let host = path.starts_with("//")
        || [".com", ".org", ".net", ".io", ".dev"]
            .iter()
            .any(|end| path.ends_with(end));
    let ours = !path.is_empty() && !host && !FOREIGN.iter().any(|folder| path.contains(folder));
    ours.then(|| Place {
        path: path.trim_start_matches("./").to_owned(),
        line,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_tool_names_its_place() {
        for (log, path, line) in [
            (
                "  File \"my app/caf\u{e9}.py\", line 3, in f",
                "my app/caf\u{e9}.py",
                3,
            ),
            ("  --> src/lib.rs:10:5", "src/lib.rs", 10),
            ("thread 'a' panicked at src/lib.rs:7:9:", "src/lib.rs", 7),
            ("./pkg/a.go:12:2: undefined: x", "pkg/a.go", 12),
            ("src\\a.ts(4,7): error TS2322", "src/a.ts", 4),
            (
                "[ERROR] /app/src/A.java:[8,20] cannot find symbol",
                "/app/src/A.java",
                8,
            ),
            ("\tat app.Cart.total(Cart.java:21)", "Cart.java", 21),
            ("    at f (file:///app/a.mjs:2:11)", "/app/a.mjs", 2),
            (
                "/app/a.js\n  5:1  error  'x' is not defined  no-undef",
                "/app/a.js",
                5,
            ),
        ] {
            assert_eq!(
                places(log),
                [Place {
                    path: path.into(),
                    line
                }],
                "{log}"
            );
        }
    }

    #[test]
    fn addresses_and_installed_packages_are_not_places() {
        let log =
            "https://a.example:443/ 127.0.0.1:80 example.com:22\nat /app/node_modules/a/b.js:1:2";
        assert_eq!(places(log), []);
    }
}
