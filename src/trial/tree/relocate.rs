//! Makes a copy at another path behave like the checkout, for back ends that cannot mount.

use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::Result;
use regex::{Captures, Regex};

const LARGEST_SCRIPT: u64 = 256 << 10;

pub struct Relocation {
    from: PathBuf,
    to: PathBuf,
    /// The checkout's path as a whole word, also by way of the link through which the user came.
    mention: Regex,
}

impl Relocation {
    pub fn new(from: &Path, to: &Path) -> Result<Self> {
        let typed = PathBuf::from(std::env::var_os("PWD").unwrap_or_default());
        let alias = typed
            .ancestors()
            .find(|folder| folder.canonicalize().is_ok_and(|real| real == from));
        let [real, alias] =
            [from, alias.unwrap_or(from)].map(|path| regex::escape(&path.to_string_lossy()));
        let mention = Regex::new(&format!(
            r"(^|[^\w./~-]|file://|-[IL])(?:{real}|{alias})($|[^\w.-])"
        ))?;
        Ok(Self {
            from: from.to_owned(),
            to: to.to_owned(),
            mention,
        })
    }

    /// `text` with the copy's path in place of the checkout's.
    pub fn text(&self, text: &str) -> String {
        let swap = |found: &Captures| format!("{}{}{}", &found[1], self.to.display(), &found[2]);
        // Two mentions may share the separator between them, which one pass uses up.
        let once = self.mention.replace_all(text, swap);
        self.mention.replace_all(&once, swap).into_owned()
    }

    /// The line of a log that shows a program being kept from the real checkout.
    pub fn denial<'a>(&self, log: &'a str) -> Option<&'a str> {
        let denied = |line: &str| {
            [
                "Permission denied",
                "permission denied",
                "EACCES",
                "Operation not permitted",
            ]
            .iter()
            .any(|words| line.contains(words))
        };
        log.lines()
            .find(|line| denied(line) && self.mention.is_match(line))
    }

    /// A package that a log calls missing, though an editable install in one of these folders has it
    /// in the tree. That happens when a command replaces `PYTHONPATH`, and so drops the hook.
    pub fn lost_package<'a>(
        &self,
        log: &'a str,
        packages: impl Iterator<Item = PathBuf>,
    ) -> Option<&'a str> {
        let after = log.split("No module named '").nth(1)?;
        let (name, _) = after.split_once('\'')?;
        let provides = |line: &str| {
            let folder = PathBuf::from(self.text(line));
            let is_listed = folder.starts_with(&self.to)
                && (folder.join(name).is_dir() || folder.join(format!("{name}.py")).is_file());
            let mapped = line
                .split(&format!("'{name}': '"))
                .nth(1)
                .and_then(|rest| rest.split('\'').next());
            is_listed
                || mapped
                    .map(|path| PathBuf::from(self.text(path)))
                    .is_some_and(|path| path.starts_with(&self.to) && path.exists())
        };
        let files = packages
            .flat_map(fs::read_dir)
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        let mut texts = files
            .filter(|file| is_editable_install(file))
            .flat_map(fs::read_to_string);
        texts.any(|text| text.lines().any(provides)).then_some(name)
    }

    /// The target that the copy of the link at `source` needs.
    pub(super) fn link(&self, source: &Path, target: &Path) -> PathBuf {
        let ups = target
            .components()
            .take_while(|part| *part == Component::ParentDir)
            .count();
        let leaves = source
            .strip_prefix(&self.from)
            .is_ok_and(|inside| ups >= inside.components().count());
        match target.strip_prefix(&self.from) {
            Ok(inside) => self.to.join(inside),
            Err(_) if leaves => source
                .with_file_name(target)
                .canonicalize()
                .unwrap_or(target.to_owned()),
            Err(_) => target.to_owned(),
        }
    }

    /// The new content of a file that names the checkout in order to find code in it.
    pub(super) fn rewrite(&self, source: &Path, size: u64) -> Option<String> {
        let name = source.file_name()?.to_str()?;
        let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
        let folder = source.parent()?;
        let installed = is_editable_install(source)
            || folder.ends_with(".bin")
            || folder.ends_with("bin") && folder.with_file_name("pyvenv.cfg").exists();
        let script =
            matches!(extension, "" | "sh" | "mk" | "ini" | "cfg" | "toml") || name == "conftest.py";
        let text = (size <= LARGEST_SCRIPT && (installed || script))
            .then(|| fs::read_to_string(source).ok())??;
        // Elsewhere in a project's own file, `/app` may as well be part of a URL.
        let finds_code = |line: &str| {
            installed
                || ["PATH", "path", "cd "]
                    .iter()
                    .any(|word| line.contains(word))
        };
        let lines = text.split_inclusive('\n').map(|line| {
            if finds_code(line) {
                self.text(line)
            } else {
                line.to_owned()
            }
        });
        self.mention.is_match(&text).then(|| lines.collect())
    }

    /// Whether this is Rust source of the project, as opposed to a build script's output.
    pub(super) fn needs_rebuild(source: &Path) -> bool {
        source
            .extension()
            .is_some_and(|extension| extension == "rs")
            && !source.ancestors().any(|folder| {
                folder.ends_with("out") && folder.with_file_name("invoked.timestamp").exists()
            })
    }

    /// Writes a module into `folder` that redirects the editable installs of any Python that has
    /// the folder on its path.
    pub fn write_python_hook(&self, folder: &Path) -> Result<()> {
        let paths = serde_json::to_string(&[&self.from, &self.to])?;
        Ok(fs::write(
            folder.join("sitecustomize.py"),
            format!(
                "CHECKOUT, COPY = {paths}\n{}",
                include_str!("relocate.py.txt")
            ),
        )?)
    }
}

fn is_editable_install(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    name.ends_with(".pth") || name.ends_with(".egg-link") || name.contains("_editable_")
}
