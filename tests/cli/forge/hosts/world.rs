//! The state of a fake forge, whichever API it is served through.

use std::path::{Path, PathBuf};
use std::process::Command;

use deputy::forge::{Kind, Thread};
use jiff::Timestamp;

use super::{AGENT, HELPER, MAINTAINER, OUTSIDER};
use crate::support::Run;

pub const PATH: &str = "team/shop";
pub const FORK: &str = "outsider/shop";
pub const ACCOUNTS: [&str; 4] = [AGENT, MAINTAINER, HELPER, OUTSIDER];

/// Something that one account did at one time.
#[derive(Clone)]
pub struct Act<T> {
    pub id: u64,
    pub by: String,
    pub at: Timestamp,
    pub what: T,
}

#[derive(Clone)]
pub enum Entry {
    Comment(String),
    Labelled(String),
    Assigned(String),
    Edited,
    Review {
        approves: bool,
        commit: String,
        body: String,
    },
    Remark {
        review: u64,
        path: String,
        line: u32,
        body: String,
    },
}

/// An issue, or with `pull` a pull request.
pub struct Topic {
    pub thread: Thread,
    pub author: String,
    pub title: String,
    pub body: String,
    pub open: bool,
    pub updated: Timestamp,
    pub history: Vec<Act<Entry>>,
    pub pull: Option<Pull>,
}

pub struct Pull {
    pub branch: String,
    pub target: String,
    pub from_fork: bool,
    /// As GitHub marks one. GitLab goes by the title.
    pub draft: bool,
    pub heads: Vec<(String, Timestamp)>,
    pub merged: Option<Act<String>>,
}

pub struct Status {
    pub commit: String,
    pub state: String,
    pub description: String,
}

pub struct Build {
    pub id: u64,
    pub branch: String,
    pub commit: String,
    /// The event that started it, as GitHub names it.
    pub cause: &'static str,
    /// Whether each attempt of the job `test` passed, and its log.
    pub attempts: Vec<Act<(bool, String)>>,
    /// The name and the log of each further job, all of which failed.
    pub others: Vec<Act<(String, String)>>,
}

pub struct World {
    pub kind: Kind,
    pub site: String,
    /// Serves job logs from another origin.
    pub storage: String,
    pub folder: PathBuf,
    pub topics: Vec<Topic>,
    pub statuses: Vec<Act<Status>>,
    pub builds: Vec<Build>,
    pub retries: usize,
    pub protected: bool,
    pub last_id: u64,
}

impl Topic {
    pub fn number(&self) -> u64 {
        let (Thread::Issue(number) | Thread::Pull(number)) = self.thread;
        number
    }

    pub fn labels(&self) -> Vec<&str> {
        self.history
            .iter()
            .filter_map(|act| {
                if let Entry::Labelled(name) = &act.what {
                    Some(&**name)
                } else {
                    None
                }
            })
            .collect()
    }

    pub fn assignees(&self) -> Vec<&str> {
        self.history
            .iter()
            .filter_map(|act| {
                if let Entry::Assigned(name) = &act.what {
                    Some(&**name)
                } else {
                    None
                }
            })
            .collect()
    }
}

impl Pull {
    pub fn head(&self) -> &str {
        &self.heads.last().unwrap().0
    }
}

impl Build {
    pub fn passed(&self) -> bool {
        self.attempts.last().unwrap().what.0
    }
}

pub fn account_id(login: &str) -> usize {
    ACCOUNTS.iter().position(|known| *known == login).unwrap() + 1
}

pub fn git(folder: &Path, args: &[&str]) -> String {
    let mut git = Command::new("git");
    git.current_dir(folder)
        .env("GIT_CONFIG_GLOBAL", "/dev/null");
    git.args([
        "-c",
        "user.name=Forge",
        "-c",
        "user.email=forge@example.com",
    ])
    .args(args);
    Run::from(git.output().unwrap())
        .exits(0)
        .stdout
        .trim_end()
        .to_owned()
}

impl World {
    pub fn repository(&self, path: &str) -> PathBuf {
        self.folder.join(format!("{path}.git"))
    }

    pub fn act<T>(&mut self, by: &str, what: T) -> Act<T> {
        self.last_id += 1;
        Act {
            id: self.last_id,
            by: by.to_owned(),
            at: Timestamp::now(),
            what,
        }
    }

    pub fn topic(&self, thread: Thread) -> Option<&Topic> {
        self.topics.iter().find(|topic| topic.thread == thread)
    }

    pub fn touch(&mut self, thread: Thread) -> &mut Topic {
        let topic = self
            .topics
            .iter_mut()
            .find(|topic| topic.thread == thread)
            .unwrap();
        topic.updated = Timestamp::now();
        topic
    }

    pub fn record(&mut self, by: &str, thread: Thread, entry: Entry) -> Act<Entry> {
        let mut act = self.act(by, entry);
        let topic = self.touch(thread);
        act.at = topic.updated;
        topic.history.push(act.clone());
        act
    }

    /// Replaces a comment's text, or with `None` deletes it.
    pub fn rewrite(&mut self, id: u64, text: Option<&str>) -> Option<Act<Entry>> {
        let history = &mut self
            .topics
            .iter_mut()
            .find(|topic| topic.history.iter().any(|act| act.id == id))?
            .history;
        let at = history.iter().position(|act| act.id == id)?;
        let Some(text) = text else {
            return Some(history.remove(at));
        };
        history[at].what = Entry::Comment(text.to_owned());
        Some(history[at].clone())
    }

    /// Opens an issue, or a pull request from one branch to another.
    pub fn open(
        &mut self,
        by: &str,
        title: &str,
        body: &str,
        branches: Option<(&str, &str)>,
    ) -> &Topic {
        let apart = self.kind == Kind::Gitlab;
        let number = 1 + self
            .topics
            .iter()
            .filter(|topic| !apart || topic.pull.is_some() == branches.is_some())
            .count() as u64;
        self.topics.push(Topic {
            thread: if branches.is_some() {
                Thread::Pull(number)
            } else {
                Thread::Issue(number)
            },
            author: by.to_owned(),
            title: title.to_owned(),
            body: body.to_owned(),
            open: true,
            updated: Timestamp::now(),
            history: Vec::new(),
            pull: branches.map(|(branch, target)| Pull {
                branch: branch.to_owned(),
                target: target.to_owned(),
                from_fork: by == OUTSIDER,
                draft: false,
                heads: Vec::new(),
                merged: None,
            }),
        });
        self.follow_pushes();
        self.topics.last().unwrap()
    }

    pub fn has_open_pull(&self, branch: &str) -> bool {
        self.topics.iter().any(|topic| {
            topic.open
                && topic
                    .pull
                    .as_ref()
                    .is_some_and(|pull| !pull.from_fork && pull.branch == branch)
        })
    }

    /// Brings each open pull request and its ref up to its branch.
    pub fn follow_pushes(&mut self) {
        let (home, fork) = (self.repository(PATH), self.repository(FORK));
        let refs = if self.kind == Kind::Gitlab {
            "merge-requests"
        } else {
            "pull"
        };
        for topic in self.topics.iter_mut().filter(|topic| topic.open) {
            let number = topic.number();
            let Some(pull) = &mut topic.pull else {
                continue;
            };
            let source = if pull.from_fork { &fork } else { &home };
            let head = git(
                source,
                &["rev-parse", &format!("refs/heads/{}", pull.branch)],
            );
            if pull.heads.last().is_none_or(|(last, _)| *last != head) {
                git(
                    &home,
                    &[
                        "fetch",
                        "-q",
                        source.to_str().unwrap(),
                        &format!("+{head}:refs/{refs}/{number}/head"),
                    ],
                );
                topic.updated = Timestamp::now();
                pull.heads.push((head, topic.updated));
            }
        }
    }

    pub fn merge(&mut self, by: &str, number: u64, method: &str) {
        let home = self.repository(PATH);
        let topic = self.topic(Thread::Pull(number)).unwrap();
        let pull = topic.pull.as_ref().unwrap();
        let (target, head) = (format!("refs/heads/{}", pull.target), pull.head());
        let tree = git(&home, &["merge-tree", "--write-tree", &target, head]);
        let message = if method == "rebase" {
            git(&home, &["log", "-1", "--format=%B", head])
        } else {
            topic.title.clone()
        };
        let mut commit = vec!["commit-tree", &tree, "-m", &message, "-p", &target];
        if method == "merge" {
            commit.extend(["-p", head]);
        }
        let commit = git(&home, &commit);
        git(&home, &["update-ref", &target, &commit]);
        let merged = self.act(by, commit);
        let topic = self.touch(Thread::Pull(number));
        topic.open = false;
        topic.pull.as_mut().unwrap().merged = Some(merged);
    }

    pub fn set_status(
        &mut self,
        by: &str,
        commit: &str,
        state: &str,
        description: &str,
    ) -> &Act<Status> {
        let status = self.act(
            by,
            Status {
                commit: commit.into(),
                state: state.into(),
                description: description.into(),
            },
        );
        self.statuses.push(status);
        self.statuses.last().unwrap()
    }

    /// The latest first.
    pub fn statuses_of(&self, commit: &str) -> impl Iterator<Item = &Act<Status>> {
        self.statuses
            .iter()
            .rev()
            .filter(move |status| status.what.commit == commit)
    }

    pub fn build(&self, id: &str) -> Option<&Build> {
        self.builds.iter().find(|build| build.id.to_string() == id)
    }

    pub fn log(&self, job: &str) -> Option<&str> {
        let mut logs = self.builds.iter().flat_map(|build| {
            let attempts = build.attempts.iter().map(|act| (act.id, &*act.what.1));
            attempts.chain(build.others.iter().map(|act| (act.id, &*act.what.1)))
        });
        logs.find(|(id, _)| id.to_string() == job)
            .map(|(_, log)| log)
    }
}
