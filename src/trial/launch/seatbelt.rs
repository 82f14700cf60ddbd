//! Turns an order into a call of macOS's `sandbox-exec`.

use super::{Grant, Order};

/// Paths travel as parameters, so no character in one can change the profile.
pub fn argv(order: &Order) -> Vec<String> {
    let mut argv = vec!["/usr/bin/sandbox-exec".to_owned()];
    let mut profile = include_str!("seatbelt.sbpl").to_owned();
    // The last matching rule wins, and grants come parents first. `file-read-data` is spelled out
    // because a rule for it comes before any rule for `file-read*`.
    for (n, grant) in order.grants.iter().enumerate() {
        let (rule, path) = match grant {
            Grant::Read { source, .. } => (
                "allow file-read* file-read-data file-map-executable",
                source,
            ),
            // The network rights on a path are those to Unix sockets in it.
            Grant::Write { source, .. } => (
                "allow file-read* file-read-data file-map-executable file-write* network*",
                source,
            ),
            Grant::Hide { at } => ("deny file-read-data", at),
            Grant::Link { .. } => continue,
        };
        profile += &format!("({rule} (subpath (param \"P{n}\")))\n");
        argv.extend(["-D".to_owned(), format!("P{n}={}", path.display())]);
    }
    for (port, _) in &order.ports {
        profile += &format!("(allow network-outbound (remote tcp \"localhost:{port}\"))\n");
    }
    // `env` gives a missing command the status 127.
    argv.extend(["-p".to_owned(), profile, "/usr/bin/env".to_owned()]);
    argv.extend(order.argv.iter().cloned());
    argv
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::super::{Isolation, Limits};
    use super::*;

    #[test]
    fn paths_stay_out_of_the_profile_text() {
        let odd = "/work/a\") (allow default) (\"";
        let order = Order {
            argv: vec!["pytest".into()],
            env: Default::default(),
            dir: odd.into(),
            isolation: Isolation::Seatbelt,
            overlays: vec![],
            grants: vec![Grant::write(Path::new(odd))],
            stage: "/stage".into(),
            ports: vec![(5432, "/door".into())],
            limits: Limits {
                processes: 1,
                memory_bytes: None,
            },
        };
        let argv = argv(&order);
        assert_eq!(argv[1..4], ["-D", &format!("P0={odd}"), "-p"]);
        assert!(argv[4].contains("(deny default)") && !argv[4].contains("allow default"));
        assert!(argv[4].contains("localhost:5432"));
        assert_eq!(argv[5..], ["/usr/bin/env", "pytest"]);
    }
}
