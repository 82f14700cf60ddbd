//! The file that new tests go into: where they stand, what they are called and what they import.

use anyhow::Result;
use itertools::Itertools;

use super::graft;
use crate::agent::draft::Draft;
use crate::agent::edit::{first_indent, shifted, spliced};
use crate::agent::excerpt::{Excerpt, byte_range};
use crate::agent::task::Task;
use crate::pattern;
use crate::syntax::{Language, is_test_path};

pub struct TestFile {
    path: String,
    language: Language,
    /// What a file with no test yet starts with, where the language needs anything.
    opening: String,
}

impl TestFile {
    /// The test file in scope that is closest to the target. Rust may keep tests in the target's own.
    pub fn choose(task: &Task, draft: &Draft, target: &Excerpt) -> Result<Option<Self>> {
        let Some(language) = Language::of(&target.path) else {
            return Ok(None);
        };
        let listed = task.shop.repo.list(task.start)?;
        let paths = listed
            .iter()
            .map(|entry| &*entry.path)
            .chain(task.guard.scope.plain_paths());
        let own = (language == Language::Rust).then_some(&*target.path);
        let has_tests = |path: &str| {
            draft
                .parse(path)
                .is_some_and(|(_, source)| !source.tests().is_empty())
        };
        let can_start = matches!(language, Language::Python | Language::Rust);
        let stem = target
            .path
            .rsplit('/')
            .next()
            .and_then(|name| name.split('.').next())
            .unwrap_or_default();
        let best = paths
            .filter(|path| {
                is_test_path(path)
                    && Language::of(path) == Some(language)
                    && task.guard.allows(path)
            })
            .take(200)
            .chain(own)
            .filter(|path| {
                has_tests(path) || can_start && (draft.show(path).is_none() || own == Some(path))
            })
            .min_by_key(|path| (!is_test_path(path), !path.contains(stem)));
        let opening = |path: &str| match language {
            Language::Rust if own == Some(path) => {
                "\n#[cfg(test)]\nmod tests {\n    use super::*;\n".to_owned()
            }
            Language::Rust => format!("use {}::*;\n", rust_module(draft, &target.path)),
            _ if task.command.to_string().contains("unittest") => {
                "import unittest\n\n\nclass Tests(unittest.TestCase):".to_owned()
            }
            _ => String::new(),
        };
        Ok(best.map(|path| Self {
            path: path.to_owned(),
            language,
            opening: opening(path),
        }))
    }

    /// A test to imitate: the shortest that uses the function, else the shortest, else a stock one.
    pub fn example(&self, draft: &Draft, function: &str) -> String {
        let existing = draft.parse(&self.path).and_then(|(text, source)| {
            let tests = source
                .tests()
                .into_iter()
                .map(|test| text[byte_range(&text, &test.lines)].to_owned());
            tests.min_by_key(|code| (!graft::uses(code, function), code.len()))
        });
        existing.unwrap_or_else(|| match self.language {
            Language::Rust => "#[test]\nfn adds() {\n    assert_eq!(add(1, 2), 3);\n}".to_owned(),
            _ => "def test_adds():\n    assert add(1, 2) == 3".to_owned(),
        })
    }

    /// A name that the file does not have yet, from the criterion's first words.
    pub fn name_for(&self, draft: &Draft, function: &str, criterion: &str) -> String {
        let prose = pattern!(r#""[^"]*"|\w+\(|[^[:alpha:]]"#)
            .replace_all(criterion, " ")
            .to_lowercase();
        let words = [function]
            .into_iter()
            .chain(
                prose
                    .split_whitespace()
                    .filter(|word| word.len() > 3)
                    .take(3),
            )
            .collect_vec();
        let capital = |word: &&str| {
            word.chars()
                .take(1)
                .flat_map(char::to_uppercase)
                .chain(word.chars().skip(1))
                .collect::<String>()
        };
        let name = match self.language {
            Language::Go => format!("Test{}", words.iter().map(capital).join("")),
            Language::Java => format!("test{}", words.iter().map(capital).join("")),
            Language::JavaScript | Language::TypeScript => words.join(" "),
            Language::Python | Language::Rust => format!("test_{}", words.join("_")),
        };
        let text = draft.show(&self.path).unwrap_or_default();
        let numbered = (2..).map(|number| format!("{name}_{number}"));
        [name.clone()]
            .into_iter()
            .chain(numbered)
            .find(|name| !text.contains(name.as_str()))
            .unwrap_or(name)
    }

    /// The test of a criterion that is nothing but examples such as `f("4k") == 4096`. It needs no model.
    pub fn stated_test(&self, criterion: &str) -> Option<String> {
        let criterion = criterion.replace('`', "");
        let examples = pattern!(r"^[^(=]*: ").replace(&criterion, "");
        let examples = examples
            .trim_end_matches('.')
            .split(';')
            .flat_map(|part| part.splitn(part.matches(" == ").count().max(1), " and "))
            .map(str::trim);
        let sides = examples.map(|example| {
            example
                .split_once(" == ")
                .filter(|(call, _)| pattern!(r"^[\w.:]+\(.*\)$").is_match(call))
        });
        let sides: Vec<_> = sides.collect::<Option<_>>()?;
        match self.language {
            Language::Python => Some(format!(
                "def test_stated():\n{}",
                sides
                    .iter()
                    .map(|(call, value)| format!("    assert {call} == {value}"))
                    .join("\n")
            )),
            Language::Rust => Some(format!(
                "#[test]\nfn stated() {{\n{}}}",
                sides
                    .iter()
                    .map(|(call, value)| format!("    assert_eq!({call}, {value});\n"))
                    .join("")
            )),
            _ => None,
        }
    }

    /// Adds the reply's first test as `name`, after the file's last, and returns its code.
    pub fn add(
        &self,
        draft: &mut Draft,
        target: &Excerpt,
        reply: &str,
        name: &str,
    ) -> Result<Option<String>> {
        let Some((reply, source)) = graft::parse(&self.path, reply) else {
            return Ok(None);
        };
        let Some(test) = source.tests().into_iter().next() else {
            return Ok(None);
        };
        let code = &reply[byte_range(&reply, &test.lines)];
        let code = shifted(code, first_indent(code), "");
        let code = match self.language.is_script() {
            true => code.replacen(&test.name, name, 1),
            false => code.replacen(&format!(" {}(", test.name), &format!(" {name}("), 1),
        };

        let text = draft.show(&self.path).unwrap_or_default();
        let last = draft
            .parse(&self.path)
            .and_then(|(_, source)| source.tests().pop());
        let place = last.map(|last| byte_range(&text, &last.lines));
        let is_nested = self.opening.contains('{') || self.opening.ends_with(':');
        let indent = place
            .clone()
            .map_or(if is_nested { "    " } else { "" }, |place| {
                first_indent(&text[place])
            });
        let placed = shifted(&self.with_receiver(&code, !indent.is_empty()), "", indent);
        let gap = if indent.is_empty() {
            graft::gap(&self.path)
        } else {
            "\n"
        };
        let mut text = match place {
            Some(place) => spliced(&text, place.end..place.end, &format!("\n{gap}{placed}")),
            None if self.opening.is_empty() => format!("{text}{placed}\n"),
            None => format!(
                "{text}{}\n{placed}\n{}",
                self.opening,
                if self.opening.contains('{') {
                    "}\n"
                } else {
                    ""
                }
            ),
        };
        for statement in self.missing_imports(draft, target, &code) {
            text = graft::with_import(&self.path, &text, &statement);
        }
        Ok(draft.write(&self.path, &text).ok().map(|()| code))
    }

    pub fn remove(&self, draft: &mut Draft, name: &str) -> Result<()> {
        let Some((text, source)) = draft.parse(&self.path) else {
            return Ok(());
        };
        let Some(test) = source.tests().into_iter().find(|test| test.name == name) else {
            return Ok(());
        };
        let place = byte_range(&text, &test.lines);
        draft.write(
            &self.path,
            &spliced(&text, text[..place.start].trim_end().len()..place.end, ""),
        )
    }

    /// A Python test takes `self` inside a class, and only there.
    fn with_receiver(&self, code: &str, in_class: bool) -> String {
        match self.language {
            Language::Python => pattern!(r"(def \w+)\((self)?\)")
                .replace(code, if in_class { "$1(self)" } else { "$1()" })
                .into_owned(),
            _ => code.to_owned(),
        }
    }

    fn missing_imports(&self, draft: &Draft, target: &Excerpt, code: &str) -> Vec<String> {
        if self.language != Language::Python {
            return Vec::new();
        }
        let imports = draft
            .parse(&self.path)
            .map(|(_, source)| source.imports())
            .unwrap_or_default();
        let lacks = |name: &str| {
            let bare = code
                .split(|c: char| !c.is_alphanumeric() && c != '_' && c != '.')
                .any(|chain| chain.split('.').next() == Some(name));
            bare && !imports.iter().any(|import| {
                import.module == name || import.names.iter().any(|bound| bound == name)
            })
        };
        let name = target
            .function
            .as_deref()
            .and_then(|name| name.split('.').next())
            .unwrap_or_default();
        let module = pattern!(r"^(src|lib)/|(/__init__)?\.py$")
            .replace_all(&target.path, "")
            .replace('/', ".");
        let wanted = [
            ("pytest", "import pytest".to_owned()),
            (name, format!("from {module} import {name}")),
        ];
        wanted
            .into_iter()
            .filter(|(name, _)| lacks(name))
            .map(|(_, statement)| statement)
            .collect()
    }
}

/// The path by which an integration test reaches a file's items.
fn rust_module(draft: &Draft, path: &str) -> String {
    let (package, inner) = path.split_once("src/").unwrap_or(("", path));
    let manifest: Option<toml::Table> = draft
        .show(&format!("{package}Cargo.toml"))
        .and_then(|text| text.parse().ok());
    let name = |section: &str| manifest.as_ref()?.get(section)?.get("name")?.as_str();
    let root = name("lib")
        .or(name("package"))
        .unwrap_or("crate")
        .replace('-', "_");
    let modules = inner
        .trim_end_matches(".rs")
        .split('/')
        .filter(|part| !matches!(*part, "lib" | "mod"));
    [&*root].into_iter().chain(modules).join("::")
}
