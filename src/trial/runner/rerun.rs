//! The command that a person types to run some tests again.

use itertools::Itertools;

use super::{Runner, TestId, narrowing};
use crate::policy::TestCommand;

/// A shell line, for the repository's root, that runs `tests` as `command` does. Where the command
/// cannot be narrowed from outside, that is the command itself.
pub fn rerun(command: &TestCommand, tests: &[TestId]) -> String {
    // Past a handful, the whole command is easier to read.
    const MAX_TESTS: usize = 8;
    let ids = tests.iter().collect_vec();
    let runner = tests.iter().map(|id| id.runner).dedup().exactly_one().ok();
    let argv = runner
        .filter(|_| ids.len() <= MAX_TESTS)
        .and_then(|r| narrowed(command, r, &ids));
    let argv = argv.unwrap_or_else(|| command.argv.clone());
    TestCommand {
        argv,
        dir: command.dir.clone(),
    }
    .to_string()
}

fn narrowed(command: &TestCommand, runner: Runner, ids: &[&TestId]) -> Option<Vec<String>> {
    let argv = command.argv.as_slice();
    let position = |word: &str| {
        argv.iter()
            .position(|arg| arg.rsplit('/').next() == Some(word))
    };
    let has = |word: &str| position(word).is_some();
    let with = |extra: Vec<String>| Some([argv, &extra].concat());
    let under = |variable: String| Some([&["env".to_owned(), variable], argv].concat());
    let separator = |needed: bool| (needed && !has("--")).then(|| "--".to_owned()).into_iter();
    let from_dir = |path: &str| {
        let inside = path.strip_prefix(&format!("{}/", command.dir));
        inside.unwrap_or(path).to_owned()
    };
    match runner {
        // tox hands on neither variables nor, unless it is set up to, arguments.
        _ if has("tox") => None,
        Runner::Pytest if has("pytest") => {
            let files = narrowing::files(ids)?
                .into_iter()
                .map(from_dir)
                .collect_vec();
            // A folder or file that holds the tests would bring in their neighbours.
            let holds = |arg: &String| {
                arg == "."
                    || files
                        .iter()
                        .any(|file| std::path::Path::new(file).starts_with(arg))
            };
            let kept = argv.iter().filter(|arg| !holds(arg)).cloned();
            Some(
                kept.chain(ids.iter().map(|id| from_dir(&id.to_string())))
                    .collect(),
            )
        }
        Runner::Pytest if ids.iter().all(|id| !id.is_whole()) => {
            let names = ids
                .iter()
                .filter_map(|id| narrowing::last_word(id))
                .unique()
                .join(" or ");
            under(format!("PYTEST_ADDOPTS=-k \"{names}\""))
        }
        Runner::Unittest if has("discover") && ids.iter().all(|id| !id.is_whole()) => with(
            ids.iter()
                .flat_map(|id| ["-k".to_owned(), id.to_string()])
                .collect(),
        ),
        Runner::Unittest if !has("discover") => {
            let (runner, rest) = argv.split_at(position("unittest")? + 1);
            let options = rest
                .iter()
                .filter(|arg| matches!(arg.as_str(), "-v" | "-q" | "-b"));
            let names = ids.iter().map(|id| id.to_string());
            Some(runner.iter().chain(options).cloned().chain(names).collect())
        }
        Runner::Cargo if has("nextest") && !has("--") => {
            with(vec!["-E".to_owned(), narrowing::nextest(ids)?])
        }
        Runner::Cargo if has("cargo") && has("test") => {
            with(separator(true).chain(narrowing::libtest(ids)?).collect())
        }
        Runner::Go if has("go") && has("test") => {
            let packages = ids.iter().map(|id| id.suite.clone()).unique();
            let packages: Option<Vec<String>> = packages.collect();
            let arguments = argv.iter().flat_map(|arg| match &packages {
                Some(packages) if arg == "./..." => packages.clone(),
                _ => vec![arg.clone()],
            });
            let filter = [
                "-count=1".to_owned(),
                "-run".to_owned(),
                narrowing::go(ids)?,
            ];
            Some(arguments.chain(filter).collect())
        }
        Runner::Go => under(format!("GOFLAGS=-count=1 -run={}", narrowing::go(ids)?)),
        Runner::Jest | Runner::Vitest
            if ["jest", "vitest", "npm", "pnpm", "yarn"]
                .into_iter()
                .any(has) =>
        {
            let files = narrowing::files(ids)?.into_iter().map(from_dir);
            let titles = narrowing::titles(ids)
                .into_iter()
                .flat_map(|t| ["-t".to_owned(), t]);
            with(separator(has("npm")).chain(files).chain(titles).collect())
        }
        Runner::Mocha if ["mocha", "npm", "pnpm", "yarn"].into_iter().any(has) => with(
            separator(has("npm"))
                .chain(["-g".to_owned(), narrowing::titles(ids)?])
                .collect(),
        ),
        Runner::NodeTest => {
            let files = narrowing::files(ids)?.into_iter().map(from_dir);
            Some(
                argv[..=position("--test")?]
                    .iter()
                    .cloned()
                    .chain(files)
                    .collect(),
            )
        }
        Runner::Jvm if has("mvn") || has("mvnw") => with(vec![
            format!("-Dtest={}", narrowing::maven(ids)?),
            "-Dsurefire.failIfNoSpecifiedTests=false".to_owned(),
        ]),
        Runner::Jvm if argv.last()?.ends_with("test") && (has("gradle") || has("gradlew")) => {
            let filters = narrowing::gradle(ids)?.into_iter();
            with(
                filters
                    .flat_map(|filter| ["--tests".to_owned(), filter])
                    .collect(),
            )
        }
        _ => None,
    }
}
