//! The paths and the variables that one trial gets.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Bench;
use super::volumes::Volume;
use crate::trial::host;
use crate::trial::launch::{Grant, Isolation};

type Env = BTreeMap<String, String>;

/// Tests that make commits need an identity, and the user's own settings may hold a token.
const GIT_CONFIG: &str = "[user]\nname = trial\nemail = trial@localhost\n[safe]\ndirectory = *\n";

fn set(env: &mut Env, name: &str, path: &Path) {
    env.insert(name.to_owned(), path.to_string_lossy().into_owned());
}

impl Bench<'_> {
    pub(super) fn surroundings(
        &self,
        volumes: &[Volume],
        report: &Path,
        doors: &Path,
    ) -> Result<(Vec<Grant>, Env)> {
        let (isolation, homes) = (&self.method.isolation, &self.lab.host.homes);
        let mut env = self.variables()?;
        // The stores come first: without namespaces, the tree is about to be mounted over them.
        let stores = self.delta.stores.iter().map(|(store, at)| Grant::Read {
            source: store.clone(),
            at: at.clone(),
        });
        let mut own: Vec<Grant> = stores.collect();
        for volume in volumes {
            let at = match volume.cache {
                None => &self.root,
                Some(_) if isolation.has_namespaces() => &volume.original,
                Some(_) => &volume.own,
            };
            own.push(Grant::Write {
                source: volume.own.clone(),
                at: at.clone(),
            });
            if let Some(name) = volume.cache.and_then(|cache| cache.variable) {
                set(&mut env, name, at);
            }
        }
        let (tmp, home) = (self.folder.child("tmp")?, self.folder.child("home")?);
        set(&mut env, "TMPDIR", &tmp);
        if *isolation == Isolation::None {
            set(&mut env, "HOME", &homes.user);
            return Ok((own, env));
        }

        fs::write(home.join(".gitconfig"), GIT_CONFIG)?;
        own.extend(self.lab.host.writable.iter().map(|path| Grant::write(path)));
        own.extend([
            Grant::write(report),
            Grant::read(doors),
            Grant::read(&self.folder.child("python")?),
        ]);
        let mut tools = self.tools();
        for private in homes
            .replaced()
            .map(|(folder, _)| folder)
            .chain([&self.lab.scratch.folder, self.lab.repo.common_dir()])
        {
            tools.hide(private);
        }
        let grants = if isolation.has_namespaces() {
            let mut temporary = Vec::from(["/tmp", "/var/tmp"].map(|at| Grant::Write {
                source: tmp.clone(),
                at: at.into(),
            }));
            temporary.push(Grant::write(&home));
            set(&mut env, "TMPDIR", Path::new("/tmp"));
            set(&mut env, "HOME", &home);
            for (real, place) in homes
                .replaced()
                .filter(|(real, _)| !real.starts_with(&self.root))
            {
                let source = self.folder.child(Path::new("home").join(place))?;
                temporary.push(Grant::Write {
                    source,
                    at: real.into(),
                });
                if real == homes.user {
                    set(&mut env, "HOME", real);
                }
            }
            tools.grants([temporary, own].concat())
        } else {
            own.extend([
                Grant::write(&tmp),
                Grant::write(&home),
                Grant::Hide {
                    at: self.lab.repo.root().to_owned(),
                },
            ]);
            self.move_house(tools.grants(own), volumes, &home, &tmp, &mut env)?
        };
        Ok((grants, env))
    }

    fn variables(&self) -> Result<Env> {
        let mut env = if self.control {
            host::variables().collect()
        } else {
            self.lab.host.env.clone()
        };
        // Inside a git hook the first three would lead to the user's own index, and a shared
        // folder of bytecode would serve one tree's code to another.
        env.retain(|name, _| {
            !matches!(
                name.as_str(),
                "GIT_DIR" | "GIT_WORK_TREE" | "GIT_INDEX_FILE" | "PYTHONPYCACHEPREFIX"
            )
        });
        env.values_mut()
            .for_each(|value| *value = self.relocated(value));
        set(
            &mut env,
            "PWD",
            self.root
                .join(&self.trial.command.dir)
                .components()
                .as_path(),
        );
        if let Some(moved) = &self.relocation {
            let hook = self.folder.child("python")?;
            moved.write_python_hook(&hook)?;
            let rest = env
                .get("PYTHONPATH")
                .map(|path| format!(":{path}"))
                .unwrap_or_default();
            env.insert("PYTHONPATH".to_owned(), format!("{}{rest}", hook.display()));
        }
        Ok(env)
    }

    /// For back ends that cannot mount: links the tools of the real home folder into the trial's,
    /// and tells the toolchains that do not go by `HOME` or `TMPDIR` where things are.
    fn move_house(
        &self,
        mut grants: Vec<Grant>,
        volumes: &[Volume],
        home: &Path,
        tmp: &Path,
        env: &mut Env,
    ) -> Result<Vec<Grant>> {
        let homes = &self.lab.host.homes;
        let caches = volumes
            .iter()
            .filter(|volume| volume.cache.is_some())
            .map(|volume| (&volume.own, &volume.original));
        let shown = grants.iter().filter_map(|grant| match grant {
            Grant::Read { source, at } | Grant::Write { source, at } => Some((source, at)),
            Grant::Link { at, .. } => Some((at, at)),
            Grant::Hide { .. } => None,
        });
        let mut linked: Vec<PathBuf> = Vec::new();
        let mut cleaned = Vec::new();
        for (source, at) in caches
            .chain(shown)
            .filter(|(_, at)| !at.starts_with(&*self.lab.scratch.folder))
        {
            if source != at && source.is_file() {
                cleaned.push(at.clone());
            }
            // Nothing may be made by way of a link that leads into the real home folder.
            if let Some(inside) = homes
                .replaced()
                .find_map(|(real, place)| Some(home.join(place).join(at.strip_prefix(real).ok()?)))
                && inside.symlink_metadata().is_err()
                && !linked.iter().any(|link| inside.starts_with(link))
            {
                fs::create_dir_all(inside.parent().unwrap_or(home))?;
                symlink(source, &inside)?;
                linked.push(inside);
            }
        }
        set(env, "HOME", home);
        env.remove("GRADLE_USER_HOME");
        // Cargo would rebuild every dependency that it found at another path.
        env.remove("CARGO_HOME");
        let cargo = &homes.cargo;
        if cargo.is_dir() && !cleaned.iter().any(|file| file.starts_with(cargo)) {
            set(env, "CARGO_HOME", cargo);
        }
        if self
            .delta
            .manifests
            .iter()
            .any(|path| host::JVM_MANIFESTS.iter().any(|name| path.ends_with(name)))
        {
            let options = format!(
                "-Duser.home={} -Djava.io.tmpdir={} -XX:-UsePerfData",
                home.display(),
                tmp.display()
            );
            env.insert("JAVA_TOOL_OPTIONS".to_owned(), options);
        }
        grants.extend(cleaned.into_iter().map(|at| Grant::Hide { at }));
        Ok(grants)
    }
}
