//! The names of the packages that a manifest or a lock file asks for.

use std::collections::BTreeSet;

use regex::Regex;
use serde_json::Value;

use crate::pattern;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Package {
    /// In lower case, with `-` for `_`.
    pub name: String,
    /// Users of the project get it too, not only its developers.
    pub ships: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Format {
    Cargo,
    Npm,
    Pyproject,
    Pipfile,
    Requirements,
    SetupPy,
    SetupCfg,
    GoMod,
    Maven,
    Gradle,
    Gemfile,
    Composer,
    Submodules,
    TomlLock,
    JsonLock,
    YarnLock,
    GoSum,
}

pub(super) fn normal(name: &str) -> String {
    name.to_lowercase().replace('_', "-")
}

impl Format {
    pub fn of(path: &str) -> Option<Self> {
        Some(match path.rsplit('/').next()? {
            "Cargo.toml" => Self::Cargo,
            "package.json" => Self::Npm,
            "pyproject.toml" => Self::Pyproject,
            "Pipfile" => Self::Pipfile,
            "setup.py" => Self::SetupPy,
            "setup.cfg" => Self::SetupCfg,
            "go.mod" => Self::GoMod,
            "pom.xml" => Self::Maven,
            "build.gradle" | "build.gradle.kts" | "libs.versions.toml" => Self::Gradle,
            "Gemfile" => Self::Gemfile,
            "composer.json" => Self::Composer,
            ".gitmodules" => Self::Submodules,
            "Cargo.lock" | "poetry.lock" | "uv.lock" | "pdm.lock" => Self::TomlLock,
            "package-lock.json" | "npm-shrinkwrap.json" | "Pipfile.lock" => Self::JsonLock,
            "yarn.lock" | "pnpm-lock.yaml" => Self::YarnLock,
            "go.sum" => Self::GoSum,
            _ if pattern!(r"requirements[^/]*(/[^/]+)?\.(txt|in)$").is_match(path) => {
                Self::Requirements
            }
            _ => return None,
        })
    }

    pub fn is_lock(self) -> bool {
        matches!(
            self,
            Self::TomlLock | Self::JsonLock | Self::YarnLock | Self::GoSum
        )
    }

    /// The packages from outside the project. `None` if the file is malformed.
    pub fn packages(self, bytes: &[u8]) -> Option<BTreeSet<Package>> {
        let text = String::from_utf8_lossy(bytes);
        let text = text.trim_start_matches('\u{feff}');
        let (toml, json) = (
            || toml::from_str::<Value>(text).ok(),
            || serde_json::from_str::<Value>(text).ok(),
        );
        let mut found = Found::default();
        match self {
            Self::Cargo => found.cargo(&toml()?),
            Self::Pyproject => found.pyproject(&toml()?),
            Self::Pipfile => found.tables(&toml()?, &["packages"], &["dev-packages"]),
            Self::Npm => found.tables(
                &json()?,
                &["dependencies", "peerDependencies", "optionalDependencies"],
                &["devDependencies"],
            ),
            Self::Composer => found.tables(&json()?, &["require"], &["require-dev"]),
            Self::Requirements => found.requirements(text.lines(), false),
            Self::SetupPy => found.setup_py(text),
            Self::SetupCfg => found.setup_cfg(text),
            Self::GoMod | Self::GoSum => found.names(captures(
                pattern!(r"(?m)^(?:require)?\s*([\w-]+\.[\w./~-]+) v\d"),
                text,
            )),
            Self::Maven => found.maven(text),
            Self::Gradle => found.names(captures(
                pattern!(r#"(?m)^[^/#\n]*?["']([\w-]+(?:\.[\w-]+)*:[A-Za-z][\w.-]*)[:"']"#),
                text,
            )),
            Self::Gemfile => found.names(captures(pattern!(r#"(?m)^\s*gem\s+["']([^"']+)"#), text)),
            Self::Submodules => found.names(captures(pattern!(r"(?m)^\s*path\s*=\s*(\S+)"), text)),
            Self::YarnLock => found.names(captures(
                pattern!(r#"(?m)^(?:  )?["'/]?((?:@[\w.-]+/)?[\w.-]+)@[^\n]*:\s*$"#),
                text,
            )),
            Self::TomlLock => found.toml_lock(&toml()?),
            Self::JsonLock => found.json_lock(&json()?),
        }
        Some(found.0)
    }
}

fn captures<'t>(pattern: &Regex, text: &'t str) -> impl Iterator<Item = &'t str> {
    pattern
        .captures_iter(text)
        .filter_map(|found| Some(found.get(1)?.as_str()))
}

fn entries(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    table.as_object().into_iter().flatten()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

#[derive(Default)]
struct Found(BTreeSet<Package>);

impl Found {
    fn add(&mut self, name: &str, ships: bool) {
        self.0.insert(Package {
            name: normal(name),
            ships,
        });
    }

    fn names<'t>(&mut self, names: impl Iterator<Item = &'t str>) {
        names.for_each(|name| self.add(name, false));
    }

    /// Tables from a package's name to its version or source.
    fn tables(&mut self, manifest: &Value, shipped: &[&str], others: &[&str]) {
        for table in shipped.iter().chain(others) {
            for (key, source) in entries(&manifest[table]) {
                let spelled = source.as_str().unwrap_or_default();
                let is_own = !source["path"].is_null()
                    || ["workspace:", "file:", "link:"]
                        .iter()
                        .any(|scheme| spelled.starts_with(scheme));
                let alias = spelled.strip_prefix("npm:").map(|real| {
                    real.rsplit_once('@')
                        .filter(|(name, _)| !name.is_empty())
                        .map_or(real, |(name, _)| name)
                });
                if !is_own && !matches!(key.as_str(), "python" | "php") {
                    self.add(
                        source["package"].as_str().or(alias).unwrap_or(key),
                        shipped.contains(table),
                    );
                }
            }
        }
    }

    fn requirements<'t>(&mut self, lines: impl Iterator<Item = &'t str>, ships: bool) {
        let requirement = pattern!(
            r"#egg=([\w.-]+)|^\s*(?:-e\s+)?(\w+(?:\+\w+)?://\S+)|^\s*([A-Za-z][\w.-]*)\s*(?:$|[\[<>=!~;@(#\\])"
        );
        for found in lines.filter_map(|line| requirement.captures(line)) {
            let name = pattern::first_group(&found).unwrap_or_default();
            self.add(&name.replace('.', "-"), ships);
        }
    }

    fn setup_py(&mut self, text: &str) {
        let lists = pattern!(
            r"(?is)\b\w*(?:requires?|requirements|deps)\w*\s*\+?=\s*(\[(?:[^\[\]]|\[[^\]]*\])*\]|\{[^}]*\})"
        );
        let entries = |list| {
            pattern!(r#"["']([^"'\n]+)["']\s*(:)?"#)
                .captures_iter(list)
                .filter(|entry| entry.get(2).is_none())
                .filter_map(|entry| entry.get(1))
        };
        self.requirements(
            captures(lists, text)
                .flat_map(entries)
                .map(|entry| entry.as_str()),
            true,
        );
    }

    fn setup_cfg(&mut self, text: &str) {
        let lists = pattern!(
            r"(?m)^(?:install_requires|tests_require|setup_requires)\s*=(.*(?:\n[ \t]+.*)*)"
        );
        let extras = captures(
            pattern!(r"(?m)^\[options\.extras_require\]\s*\n((?:[^\[\n].*\n?|\n)*)"),
            text,
        );
        let extras = extras
            .flat_map(|section| captures(pattern!(r"(?m)^\S+\s*=(.*(?:\n[ \t]+.*)*)"), section));
        self.requirements(
            captures(lists, text).chain(extras).flat_map(str::lines),
            true,
        );
    }

    fn maven(&mut self, text: &str) {
        let live = pattern!(r"(?s)<!--.*?-->|<exclusions>.*?</exclusions>").replace_all(text, "");
        for block in captures(pattern!(r"(?s)<dependency>(.*?)</dependency>"), &live) {
            let first = |tag| captures(tag, block).next().unwrap_or_default();
            let group = first(pattern!(r"<groupId>\s*([^<\s]+)"));
            let artifact = first(pattern!(r"<artifactId>\s*([^<\s]+)"));
            self.add(
                &format!("{group}:{artifact}"),
                !block.contains("<scope>test"),
            );
        }
    }

    fn toml_lock(&mut self, lock: &Value) {
        // Cargo names no source for the project's own crates, and uv names a folder.
        let is_own = |package: &&Value| match &package["source"] {
            Value::Null => {
                lock["metadata"]["content-hash"].is_null()
                    && lock["metadata"]["lock_version"].is_null()
            }
            source => !source["editable"].is_null() || !source["virtual"].is_null(),
        };
        self.names(
            items(&lock["package"])
                .filter(|package| !is_own(package))
                .filter_map(|package| package["name"].as_str()),
        );
    }

    fn json_lock(&mut self, lock: &Value) {
        let installed = entries(&lock["packages"]).filter(|(_, package)| package["link"].is_null());
        self.names(installed.filter_map(|(path, _)| Some(path.rsplit_once("node_modules/")?.1)));
        self.tables(lock, &[], &["dependencies", "default", "develop"]);
    }

    fn cargo(&mut self, manifest: &Value) {
        for holder in entries(&manifest["target"])
            .map(|(_, target)| target)
            .chain([manifest, &manifest["workspace"]])
        {
            self.tables(
                holder,
                &["dependencies", "build-dependencies"],
                &["dev-dependencies"],
            );
        }
    }

    fn pyproject(&mut self, manifest: &Value) {
        let (project, tool) = (&manifest["project"], &manifest["tool"]);
        self.requirements(
            items(&project["dependencies"]).filter_map(Value::as_str),
            true,
        );
        let groups = [
            &project["optional-dependencies"],
            &manifest["dependency-groups"],
            &tool["pdm"]["dev-dependencies"],
        ];
        let lists = groups
            .into_iter()
            .flat_map(entries)
            .map(|(_, list)| list)
            .chain([
                &manifest["build-system"]["requires"],
                &tool["uv"]["dev-dependencies"],
            ]);
        self.requirements(lists.flat_map(items).filter_map(Value::as_str), false);
        self.tables(&tool["poetry"], &["dependencies"], &["dev-dependencies"]);
        for (_, group) in entries(&tool["poetry"]["group"]) {
            self.tables(group, &[], &["dependencies"]);
        }
        let own = project["name"].as_str().map(normal);
        self.0.retain(|package| Some(&package.name) != own.as_ref());
    }
}

#[cfg(test)]
mod tests {
    use super::Format;

    #[test]
    fn each_format_yields_its_packages_and_nothing_else() {
        for (path, text, expected) in [
            (
                "requirements/dev.txt",
                "\u{feff}# note\r\n-r base.txt\r\nPy_Yaml[c]>=6 ; os_name=='nt'\r\nsix\r\n",
                "py-yaml six",
            ),
            (
                "setup.py",
                "setup(name='a', python_requires='>=3', install_requires=['b[x]>1'], extras_require={'dev': ['c']})",
                "b c",
            ),
            (
                "setup.cfg",
                "[options]\ninstall_requires =\n  b>1\nzip_safe = no\n[options.extras_require]\ndev =\n  c\n[flake8]\nx = y\n",
                "b c",
            ),
            (
                "pyproject.toml",
                "[project]\nname='a'\ndependencies=['b>1']\n[dependency-groups]\ndev=['a[x]','c']",
                "b c",
            ),
            (
                "Cargo.toml",
                "[dependencies]\nown={path='own'}\nx={package='b'}\n[target.'cfg(unix)'.dev-dependencies]\nc='1'",
                "b c",
            ),
            (
                "Cargo.lock",
                "[[package]]\nname='own'\n[[package]]\nname='b'\nsource='registry'",
                "b",
            ),
            (
                "package.json",
                r#"{"dependencies":{"x":"npm:@s/b@1","own":"workspace:*"},"devDependencies":{"c":"1"}}"#,
                "@s/b c",
            ),
            (
                "package-lock.json",
                r#"{"packages":{"":{},"node_modules/a/node_modules/@s/b":{}}}"#,
                "@s/b",
            ),
            (
                "yarn.lock",
                "\"@s/b@^1\":\n  version \"1\"\nc@^2, c@^2.1:\n  version \"2\"\n",
                "@s/b c",
            ),
            (
                "go.mod",
                "module example.com/a\ngo 1.22\nrequire example.com/b v1.0.0\nrequire (\n\texample.com/c v0.1.0 // indirect\n)\n",
                "example.com/b example.com/c",
            ),
            (
                "pom.xml",
                "<!-- <dependency><groupId>x</groupId></dependency> --><dependency><groupId>g</groupId><artifactId>b</artifactId></dependency>",
                "g:b",
            ),
            (
                "build.gradle",
                "// implementation 'x.y:z:1'\nimplementation(\"g.h:b:1.0\")\n",
                "g.h:b",
            ),
        ] {
            let packages = Format::of(path).unwrap().packages(text.as_bytes()).unwrap();
            let names: Vec<String> = packages.into_iter().map(|package| package.name).collect();
            assert_eq!(names.join(" "), expected, "{path}");
        }
    }
}
