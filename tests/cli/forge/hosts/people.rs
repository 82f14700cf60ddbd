//! What people do on a fake forge.

use deputy::forge::{Kind, Thread};

use super::fake::{Fake, token};
use super::world::{Build, Entry, FORK, PATH, World, git};
use super::{AGENT, Event, Host, MAINTAINER, PullView, Verdict, github};

impl Fake {
    /// Changes the world, and returns the event that GitHub would send about `thread`.
    fn event(
        &self,
        who: &str,
        kind: &str,
        thread: Thread,
        change: impl FnOnce(&mut World),
    ) -> Event {
        let world = &mut self.state().world;
        change(world);
        if world.kind == Kind::Gitlab {
            Event::schedule()
        } else {
            github::topic_event(world, who, kind, thread)
        }
    }

    /// Makes the last build one that a pull request caused, on a merge with `main` as it is now.
    pub fn blame_pull(&self, pull: u64, cause: &'static str) {
        let world = &mut self.state().world;
        let home = world.repository(PATH);
        let build = world.builds.last_mut().unwrap();
        build.cause = cause;
        let tree = git(
            &home,
            &["merge-tree", "--write-tree", "main", &build.commit],
        );
        let merge = git(
            &home,
            &[
                "commit-tree",
                &tree,
                "-m",
                "Merge",
                "-p",
                "main",
                "-p",
                &build.commit,
            ],
        );
        git(
            &home,
            &["update-ref", &format!("refs/pull/{pull}/merge"), &merge],
        );
    }

    /// Adds a failed job to the last build, and returns its id.
    pub fn fail_job(&self, name: &str, log: &str) -> u64 {
        let world = &mut self.state().world;
        let job = world.act(MAINTAINER, (name.to_owned(), log.to_owned()));
        world.builds.last_mut().unwrap().others.push(job.clone());
        job.id
    }

    fn add(&self, who: &str, kind: &str, thread: Thread, entry: Entry) -> Event {
        self.event(who, kind, thread, |world| {
            drop(world.record(who, thread, entry))
        })
    }
}

impl Host for Fake {
    fn kind(&self) -> Kind {
        self.state().world.kind
    }

    fn site(&self) -> String {
        self.state().world.site.clone()
    }

    fn path(&self) -> String {
        PATH.into()
    }

    fn token(&self, who: &str) -> String {
        token(who)
    }

    fn fork(&self) -> String {
        git(
            &self.state().world.folder,
            &[
                "clone",
                "-q",
                "--bare",
                &format!("{PATH}.git"),
                &format!("{FORK}.git"),
            ],
        );
        FORK.into()
    }

    fn protect(&self) {
        self.state().world.protected = true;
    }

    fn open_issue(&self, who: &str, title: &str, body: &str) -> u64 {
        self.state().world.open(who, title, body, None).number()
    }

    fn edit_issue(&self, who: &str, issue: u64, body: &str) {
        let world = &mut self.state().world;
        world.record(who, Thread::Issue(issue), Entry::Edited);
        world.touch(Thread::Issue(issue)).body = body.into();
    }

    fn label(&self, who: &str, issue: u64, label: &str) -> Event {
        self.add(
            who,
            "issues.labeled",
            Thread::Issue(issue),
            Entry::Labelled(label.into()),
        )
    }

    fn assign_agent(&self, who: &str, issue: u64) -> Event {
        self.add(
            who,
            "issues.assigned",
            Thread::Issue(issue),
            Entry::Assigned(AGENT.into()),
        )
    }

    fn comment(&self, who: &str, thread: Thread, text: &str) -> Event {
        self.add(
            who,
            "issue_comment.created",
            thread,
            Entry::Comment(text.into()),
        )
    }

    fn agent_comments(&self, thread: Thread) -> Vec<String> {
        let history = self.state().world.topic(thread).unwrap().history.clone();
        let own = history.into_iter().filter(|act| act.by == AGENT);
        own.filter_map(|act| {
            if let Entry::Comment(text) = act.what {
                Some(text)
            } else {
                None
            }
        })
        .collect()
    }

    fn agent_issues(&self) -> Vec<u64> {
        let topics = &self.state().world.topics;
        topics
            .iter()
            .filter(|topic| topic.pull.is_none() && topic.author == AGENT)
            .map(|topic| topic.number())
            .collect()
    }

    fn open_pull(&self, who: &str, branch: &str) -> u64 {
        self.state()
            .world
            .open(who, "A change", "", Some((branch, "main")))
            .number()
    }

    fn pulls(&self) -> Vec<PullView> {
        let topics = &self.state().world.topics;
        let open = topics
            .iter()
            .filter(|topic| topic.open)
            .filter_map(|topic| Some((topic, topic.pull.as_ref()?)));
        open.map(|(topic, pull)| PullView {
            number: topic.number(),
            author: topic.author.clone(),
            title: topic.title.clone(),
            body: topic.body.clone(),
            branch: pull.branch.clone(),
            target: pull.target.clone(),
            head: pull.head().to_owned(),
            draft: pull.draft || topic.title.starts_with("Draft: "),
        })
        .collect()
    }

    fn pushed(&self, pull: u64, _: &str) -> Event {
        self.event(
            AGENT,
            "pull_request.synchronize",
            Thread::Pull(pull),
            |_| (),
        )
    }

    fn mark_ready(&self, pull: u64, title: &str) {
        self.state().world.touch(Thread::Pull(pull)).title = title.into();
    }

    fn review(&self, who: &str, pull: u64, verdict: Verdict) -> Event {
        let thread = Thread::Pull(pull);
        self.event(who, "pull_request_review.submitted", thread, |world| {
            let commit = world
                .topic(thread)
                .unwrap()
                .pull
                .as_ref()
                .unwrap()
                .head()
                .to_owned();
            let Verdict::RequestChanges(body, (path, line, remark)) = verdict else {
                return drop(world.record(
                    who,
                    thread,
                    Entry::Review {
                        approves: true,
                        commit,
                        body: String::new(),
                    },
                ));
            };
            let review = world
                .record(
                    who,
                    thread,
                    Entry::Review {
                        approves: false,
                        commit,
                        body: body.into(),
                    },
                )
                .id;
            world.record(
                who,
                thread,
                Entry::Remark {
                    review,
                    path: path.into(),
                    line,
                    body: remark.into(),
                },
            );
        })
    }

    /// The fakes have no route for a merge, so the agent's attempt at one would fail the test.
    fn merge(&self, who: &str, pull: u64, method: &str) -> Option<Event> {
        Some(
            self.event(who, "pull_request.closed", Thread::Pull(pull), |world| {
                world.merge(who, pull, method)
            }),
        )
    }

    fn close(&self, pull: u64) -> Event {
        let thread = Thread::Pull(pull);
        self.event(MAINTAINER, "pull_request.closed", thread, |world| {
            world.touch(thread).open = false
        })
    }

    fn pushed_main(&self, head: &str) -> Event {
        if self.kind() == Kind::Gitlab {
            Event::schedule()
        } else {
            github::push_event(head)
        }
    }

    fn gate(&self, commit: &str) -> Option<(String, String)> {
        let world = &self.state().world;
        world
            .statuses_of(commit)
            .next()
            .map(|status| (status.what.state.clone(), status.what.description.clone()))
    }

    fn finish_build(&self, branch: &str, commit: &str, passed: bool, log: &str) -> Event {
        let world = &mut self.state().world;
        let attempt = world.act(MAINTAINER, (passed, log.to_owned()));
        let at = world
            .builds
            .iter()
            .position(|build| build.commit == commit)
            .unwrap_or_else(|| {
                let id = attempt.id + 5000;
                world.builds.push(Build {
                    id,
                    branch: branch.into(),
                    commit: commit.into(),
                    cause: "push",
                    attempts: Vec::new(),
                    others: Vec::new(),
                });
                world.builds.len() - 1
            });
        world.builds[at].attempts.push(attempt);
        if world.kind == Kind::Gitlab {
            Event::schedule()
        } else {
            github::build_event(&world.builds[at])
        }
    }

    fn retries(&self) -> Option<usize> {
        Some(self.state().world.retries)
    }
}
