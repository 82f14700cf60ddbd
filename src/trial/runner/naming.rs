//! Which tests a name refers to, when a person or a model wrote it.

use std::path::Path;

use regex::Regex;

use super::{Runner, TestId};
use crate::pattern;

impl TestId {
    /// An id for a name as people write it: `test_x`, `tests/a.py::C::test_x`, `mod::test_x`,
    /// `TestX`, `Class#m`, a JavaScript title, or a file alone.
    pub fn named(written: &str, file: Option<&str>) -> Self {
        let written = written.trim().trim_matches('`').trim();
        let leading_file = pattern!(
            r"^([^:>›#\[]*?\.(?:py|rs|go|java|kt|[cm]?[jt]sx?))(?::\d+)?(?:$|\s*(?:::|[:#>›])\s*(.*))"
        );
        // A title such as "runs on Node.js" is no file.
        let is_path = |file: &str| !file.contains(' ') || file.contains('/');
        match leading_file.captures(written) {
            Some(found) if is_path(&found[1]) => {
                let name = found.get(2).map_or("", |name| name.as_str());
                Self::in_file(Runner::Any, &found[1], name)
            }
            _ => Self::in_file(Runner::Any, file.unwrap_or(""), written),
        }
    }

    /// Whether `written`, perhaps in a given file, refers to this test.
    pub fn is_named(&self, written: &str, file: Option<&str>) -> bool {
        Self::named(written, file).selects(self)
    }

    /// Whether `test` is this test, one of its rows or subtests, or a member of this class,
    /// module or file.
    pub fn selects(&self, test: &Self) -> bool {
        if self.runner != Runner::Any {
            let within = |rest: &str| {
                let inner: &[&str] = match self.runner {
                    Runner::Pytest => &["::", "["],
                    Runner::Unittest => &["."],
                    Runner::Go => &["/"],
                    Runner::Jvm => &["["],
                    Runner::NodeTest | Runner::Mocha => &[" > "],
                    _ => &[],
                };
                rest.is_empty() || self.is_whole() || inner.iter().any(|s| rest.starts_with(s))
            };
            return test.name.strip_prefix(&self.name).is_some_and(within)
                && self.shares_home(test);
        }
        let in_file = self.file.as_ref().is_none_or(|file| test.may_be_in(file));
        in_file
            && match self.name.as_str() {
                "" => self.file.is_some(),
                name if test.runner.is_javascript() => titles_match(name, &test.name),
                name => name == test.name || words_match(name, test),
            }
    }

    /// Whether this is a class, group, file, suite or build that `wanted` could belong to.
    pub(super) fn may_hold(&self, wanted: &Self) -> bool {
        if !self.is_whole() {
            return self.selects(wanted);
        }
        match (wanted.runner, &wanted.file) {
            // Any target that does not compile stops Cargo from running the others.
            (Runner::Cargo, _) => self.runner == Runner::Cargo,
            (Runner::Any, Some(file)) => self.may_be_in(file),
            (Runner::Any, None) => true,
            _ => self.shares_home(wanted),
        }
    }

    /// Logs may leave out a test's file or suite, or give only the end of it.
    fn shares_home(&self, other: &Self) -> bool {
        let agree = |a: &Option<String>, b: &Option<String>, separator| match (a, b) {
            (Some(a), Some(b)) => end_alike(a, b, separator),
            _ => true,
        };
        self.runner == other.runner
            && agree(&self.file, &other.file, '/')
            && agree(&self.suite, &other.suite, '.')
    }

    /// Whether the test could be defined in `file`, as far as its id tells.
    pub fn may_be_in(&self, file: &str) -> bool {
        if let Some(own) = &self.file {
            return end_alike(own, file, '/');
        }
        let path = Path::new(file);
        let stem = path.file_stem().and_then(|stem| stem.to_str());
        let folder = path.parent().and_then(|dir| dir.file_name()?.to_str());
        self.runner.runs(file)
            && match (self.runner, self.suite.as_deref(), stem) {
                (Runner::Cargo, _, Some("lib" | "main")) => true,
                (Runner::Cargo, Some(_), Some(stem)) => {
                    let module = folder.filter(|_| stem == "mod").unwrap_or(stem);
                    let own = format!("{self}");
                    words(&own).contains(&module.replace('-', "_").as_str())
                }
                (Runner::Unittest, Some(module), _) => {
                    let file = file.trim_end_matches(".py").trim_end_matches("/__init__");
                    end_alike(&module.replace('.', "/"), file, '/')
                }
                (Runner::Go, Some(package), _) => {
                    let is_module_root = pattern!(
                        r"^(?:[^/]+|[^/]+\.[^/]+/[^/]+|git(?:hub|lab)\.com/[^/]+/[^/]+)(?:/v\d+)?$"
                    );
                    folder.is_none_or(|folder| package.rsplit('/').next() == Some(folder))
                        || is_module_root.is_match(package)
                }
                (Runner::Jvm, Some(class), Some(stem)) => words(class).contains(&stem),
                _ => true,
            }
    }
}

impl Runner {
    /// Whether the runner's tests are written in the language of `file`.
    pub(super) fn runs(self, file: &str) -> bool {
        let extension = file.rsplit('.').next().unwrap_or(file);
        match self {
            Self::Pytest | Self::Unittest => extension == "py",
            Self::Cargo => extension == "rs",
            Self::Go => extension == "go",
            Self::Jest | Self::Vitest | Self::NodeTest | Self::Mocha => {
                pattern!(r"^[cm]?[jt]sx?$").is_match(extension)
            }
            Self::Jvm => matches!(extension, "java" | "kt" | "groovy" | "scala"),
            Self::Other | Self::Any => true,
        }
    }
}

/// Whether one path is the other, or the end of it.
fn end_alike(a: &str, b: &str, separator: char) -> bool {
    let ends = |long: &str, short: &str| {
        let rest = long.strip_suffix(short);
        rest.is_some_and(|rest| rest.is_empty() || rest.ends_with(separator))
    };
    ends(a, b) || ends(b, a)
}

/// Splits `test_x[5m]` into the test and its row, and drops a Java parameter list.
pub(super) fn split_row(name: &str) -> (&str, &str) {
    let (test, row) = name.split_at(name.find('[').unwrap_or(name.len()));
    let parameters = pattern!(r"\b\([\w\s,.]*\)$").find(test);
    (parameters.map_or(test, |list| &test[..list.start()]), row)
}

/// The steps of a qualified name, whichever language's separators join them.
pub(super) fn words(name: &str) -> Vec<&str> {
    name.split([':', '.', '#', '/', '$', '>'])
        .map(str::trim)
        .filter(|word| !word.is_empty() && *word != "crate")
        .collect()
}

fn words_match(written: &str, test: &TestId) -> bool {
    // Go writes the spaces of a subtest's name as underscores.
    let written = match test.runner {
        Runner::Go => written.replace(" > ", "/").replace(' ', "_"),
        _ => written.to_owned(),
    };
    let (written, written_row) = split_row(&written);
    let (name, row) = split_row(&test.name);
    let module = test.file.as_deref().map(|f| f.trim_end_matches(".py"));
    let home = test.suite.as_deref().or(module).unwrap_or("");
    let (written, home, name) = (words(written), words(home), words(name));
    let path = [home.as_slice(), &name].concat();
    let is_run = |written: &[&str]| path.windows(written.len()).any(|run| run == written);
    let by_language = || match (test.runner, written.as_slice()) {
        // Discovery inside a folder leaves that folder out of the module's name.
        (Runner::Unittest, _) => (1..written.len().saturating_sub(home.len()))
            .any(|skipped| path.starts_with(&written[skipped..])),
        // People leave out the nested classes between the outer one and the method.
        (Runner::Jvm, [class @ .., method]) if !class.is_empty() => {
            is_run(class) && name == [*method]
        }
        _ => false,
    };
    !written.is_empty()
        && (written_row.is_empty() || written_row == row)
        && (is_run(&written) || by_language())
}

/// The placeholders that `test.each` and template strings fill in.
pub(super) fn title_placeholder() -> &'static Regex {
    pattern!(r"%[sdifjop#$]|\$\{[^}]*\}|\$[A-Za-z_#][\w.]*")
}

/// Whether `written` is a run of consecutive titles, joined by spaces or arrows.
fn titles_match(written: &str, name: &str) -> bool {
    let plain = |text: &str| {
        text.replace(" › ", " ")
            .replace(" > ", " ")
            .replace("::", " ")
    };
    let titles: Vec<&str> = name.split(" > ").collect();
    let spellings = [written, written.trim_matches(['"', '\''])].map(plain);
    (0..titles.len())
        .flat_map(|first| (first..titles.len()).map(move |last| first..=last))
        .map(|run| plain(&titles[run].join(" ")))
        .any(|title| spellings.iter().any(|written| fills(written, &title)))
}

/// Whether `title` is `template` with its placeholders filled in.
fn fills(template: &str, title: &str) -> bool {
    let parts: Vec<&str> = title_placeholder().split(template).collect();
    let [first, middle @ .., last] = parts.as_slice() else {
        return template == title;
    };
    let inner = title.strip_prefix(first).and_then(|t| t.strip_suffix(last));
    let skip_past = |rest, part: &&str| Some(str::split_once(rest, *part)?.1);
    inner.is_some_and(|inner| middle.iter().try_fold(inner, skip_past).is_some())
}
