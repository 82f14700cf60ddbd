//! The demo's project: a shop with a green `main`, and a branch on which one hunk of one commit
//! breaks a test. It comes in Python, and in Rust for a machine that has no Python.

use std::path::Path;

use anyhow::Result;

use crate::git::{Repo, TreeEdit};
use crate::policy::Identity;

pub const BRANCH: &str = "tidy-prices";

pub struct Sample {
    pub command: &'static [&'static str],
    code_path: &'static str,
    code: &'static str,
    test_path: &'static str,
    tests: &'static str,
    other_files: &'static [(&'static str, &'static str)],
    /// Each commit's subject, and its replacements in the code.
    commits: [(&'static str, &'static [(&'static str, &'static str)]); 4],
}

const PYTHON: Sample = Sample {
    command: &["python3", "-m", "unittest"],
    code_path: "src/prices.py",
    code: include_str!("shop/prices.py.txt"),
    test_path: "tests/test_prices.py",
    tests: include_str!("shop/test_prices.py.txt"),
    other_files: &[
        (
            "tests/__init__.py",
            "import sys\n\nsys.path.insert(0, \"src\")\n",
        ),
        (".gitignore", "__pycache__/\n"),
    ],
    commits: [
        (
            "Say what the module is for",
            &[(
                "def subtotal",
                "\"\"\"Prices, in cents.\"\"\"\n\n\ndef subtotal",
            )],
        ),
        (
            "Name the intermediate values",
            &[
                ("p * n for p, n", "price * count for price, count"),
                (
                    "return price - price * percent // 100",
                    "discount = price * percent // 100\n    return discount",
                ),
            ],
        ),
        ("Ship for free from 40.00", &[("5000", "4000")]),
        ("Lower the shipping fee", &[("499", "399")]),
    ],
};

const RUST: Sample = Sample {
    command: &["cargo", "test", "--quiet"],
    code_path: "src/lib.rs",
    code: include_str!("shop/lib.rs.txt"),
    test_path: "tests/prices.rs",
    tests: include_str!("shop/prices.rs.txt"),
    other_files: &[
        (
            "Cargo.toml",
            "[package]\nname = \"shop\"\nversion = \"0.1.0\"\nedition = \"2021\"\n\n[workspace]\n",
        ),
        (".gitignore", "/target\n/Cargo.lock\n"),
    ],
    commits: [
        (
            "Say what the module is for",
            &[(
                "pub fn subtotal",
                "//! Prices, in cents.\n\npub fn subtotal",
            )],
        ),
        (
            "Name the intermediate values",
            &[
                ("|(p, n)| p * n", "|(price, count)| price * count"),
                (
                    "price - price * percent / 100",
                    "let discount = price * percent / 100;\n    discount",
                ),
            ],
        ),
        ("Ship for free from 40.00", &[("5000", "4000")]),
        ("Lower the shipping fee", &[("499", "399")]),
    ],
};

impl Sample {
    pub fn for_this_machine() -> Result<&'static Self> {
        let runs = |sample: &&Self| {
            std::process::Command::new(sample.command[0])
                .arg("--version")
                .output()
                .is_ok_and(|run| run.status.success())
        };
        [&PYTHON, &RUST]
            .into_iter()
            .find(runs)
            .ok_or_else(|| anyhow::anyhow!("the demo runs real tests: install Python 3 or Rust"))
    }

    /// Builds the repository in `folder`, with the red branch checked out.
    pub fn build(&self, folder: &Path) -> Result<()> {
        let repo = Repo::create(folder)?;
        let author = Identity {
            name: "Maintainer".into(),
            email: "maintainer@example.com".into(),
        };
        let write = |path: &str, text: &str| TreeEdit::Write {
            path: path.into(),
            content: text.into(),
        };
        let policy = format!(
            "identity = \"deputy-bot\"\ntest = \"{}\"\n\n[budget]\ntokens = 50000\n",
            self.command.join(" ")
        );
        let files = [
            (self.code_path, self.code),
            (self.test_path, self.tests),
            ("deputy.toml", &policy),
        ];
        let files: Vec<_> = files
            .iter()
            .chain(self.other_files)
            .map(|(path, text)| write(path, text))
            .collect();
        let mut head = repo.commit(
            &repo.write_tree(&repo.empty_tree()?, &files)?,
            &[],
            "Open the shop",
            &author,
        )?;
        repo.check_out("main", &head)?;

        let mut code = self.code.to_owned();
        for (subject, replacements) in self.commits {
            code = replacements
                .iter()
                .fold(code, |code, (old, new)| code.replace(old, new));
            head = repo.commit(
                &repo.write_tree(&head, &[write(self.code_path, &code)])?,
                &[&head],
                subject,
                &author,
            )?;
        }
        repo.check_out(BRANCH, &head)
    }

    pub fn ticket(&self) -> String {
        format!(
            include_str!("shop/ticket.md.txt"),
            code = self.code_path,
            tests = self.test_path
        )
    }
}
