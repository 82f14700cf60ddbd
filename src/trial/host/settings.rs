//! Toolchains' settings files, which decide how a build works and may also hold a registry's password.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use super::{Exposure, Homes};
use crate::pattern;
use crate::trial::launch::Grant;
use crate::trial::scratch::Folder;

const IN_HOME: &[&str] = &[
    ".config/go/env",
    ".config/uv/uv.toml",
    ".config/mise/config.toml",
];
const OF_SYSTEM: &[&str] = &[
    "/etc/environment",
    "/etc/gitconfig",
    "/etc/pip.conf",
    "/etc/npmrc",
    "/usr/local/etc/npmrc",
    "/etc/maven/settings.xml",
];

/// Shows each file, or in its place a copy without the credentials.
pub fn add(tools: &mut Exposure, homes: &Homes, scratch: &Folder) -> Result<()> {
    let of_tools = [
        homes.cargo.join("config.toml"),
        homes.cargo.join("config"),
        homes.maven.join("settings.xml"),
        homes.maven.join("toolchains.xml"),
        homes.gradle.join("gradle.properties"),
    ];
    let in_home = IN_HOME.iter().map(|name| homes.user.join(name));
    for (n, file) in in_home
        .chain(of_tools)
        .chain(OF_SYSTEM.iter().map(PathBuf::from))
        .enumerate()
    {
        let (Ok(text), Some(at)) = (fs::read_to_string(&file), tools.follow(&file)) else {
            continue;
        };
        let clean = without_credentials(&text);
        let mut source = at.clone();
        if clean != text {
            source = scratch.child("settings")?.join(n.to_string());
            fs::write(&source, clean)?;
        }
        tools.add(Grant::Read { source, at });
    }
    Ok(())
}

fn without_credentials(text: &str) -> String {
    let mut text = text.to_owned();
    if text.contains("://") && text.contains('@') {
        text = pattern!(r"://[^/@ \n]+@")
            .replace_all(&text, "://")
            .into_owned();
    }
    if text
        .trim_start_matches(['\u{feff}', ' ', '\r', '\n'])
        .starts_with('<')
    {
        return without_secret_elements(&text);
    }
    let is_secret = |line: &str| {
        line.split_once('=')
            .is_some_and(|(name, value)| names_secret(name) || value.contains("Authorization:"))
    };
    text.split_inclusive('\n')
        .filter(|line| !is_secret(line))
        .collect()
}

/// Maven's own example file has passwords in its comments, and should stay as it is.
fn without_secret_elements(xml: &str) -> String {
    let mut in_comment = false;
    let pieces = xml.split_inclusive('<').map(|piece| {
        let was_comment = in_comment || piece.starts_with("!--");
        in_comment = was_comment && !piece.contains("-->");
        match piece.split_once('>') {
            // `value` is that of an HTTP header.
            Some((tag, _))
                if !was_comment
                    && !tag.contains([' ', '/'])
                    && (names_secret(tag) || tag == "value") =>
            {
                format!("{tag}><")
            }
            _ => piece.to_owned(),
        }
    });
    pieces.collect()
}

pub fn names_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    ["token", "secret", "pass", "key", "auth", "credential"]
        .iter()
        .any(|word| name.contains(word))
}

#[cfg(test)]
mod tests {
    use super::without_credentials;

    #[test]
    fn settings_lose_their_credentials_and_keep_the_rest() {
        let toml = "[registries.own]\nindex = \"https://me:pw@example.com/i\"\ntoken = \"abc\"\n";
        assert_eq!(
            without_credentials(toml),
            "[registries.own]\nindex = \"https://example.com/i\"\n"
        );
        let xml = "<settings><id>own</id><password>abc</password></settings>";
        assert_eq!(
            without_credentials(xml),
            "<settings><id>own</id><password></password></settings>"
        );
        let example = "<settings><!-- <password>example</password> --></settings>";
        assert_eq!(without_credentials(example), example);
    }
}
