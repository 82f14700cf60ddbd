//! What people ask of the agent in comments.

/// A comment whose first line starts with `/deputy`.
#[derive(Debug, PartialEq, Eq)]
pub enum Command<'a> {
    Work,
    /// With the rest of the comment as the notes.
    Revise(&'a str),
    Gate,
}

impl<'a> Command<'a> {
    pub fn parse(comment: &'a str) -> Option<Self> {
        let word = |text: &'a str| {
            let text = text.trim();
            text.split_once(char::is_whitespace).unwrap_or((text, ""))
        };
        let (name, rest) = word(comment);
        let (verb, rest) = word(rest);
        let verb = verb
            .trim_end_matches(['.', ',', ':', '!'])
            .to_ascii_lowercase();
        match (name.to_ascii_lowercase().as_str(), verb.as_str()) {
            ("/deputy", "work") => Some(Self::Work),
            ("/deputy", "revise") => Some(Self::Revise(rest.trim())),
            ("/deputy", "gate") => Some(Self::Gate),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_opens_its_comment() {
        assert_eq!(
            Command::parse("\r\n/Deputy  WORK, please\r\n"),
            Some(Command::Work)
        );
        assert_eq!(
            Command::parse("/deputy revise:\r\nUse a table."),
            Some(Command::Revise("Use a table."))
        );
        for text in [
            "> /deputy work",
            "Try /deputy work",
            "/deputy workflow",
            "/deputywork",
            "",
        ] {
            assert_eq!(Command::parse(text), None, "{text}");
        }
    }
}
