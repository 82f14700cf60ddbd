//! Code as the messages of findings show it.

use std::fmt::Display;

/// On one line, short, and in backticks.
pub fn cite(code: impl Display) -> String {
    const LONGEST: usize = 100;
    let code = code.to_string().replace('`', "'").replace('\n', "\\n");
    match code.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("`{}…`", &code[..end]),
        None => format!("`{code}`"),
    }
}

/// Two versions of some code, cited from shortly before the place where they differ.
pub fn contrast(old: impl Display, new: impl Display) -> (String, String) {
    const LEAD: usize = 30;
    let (old, new) = (old.to_string(), new.to_string());
    let shared = old
        .chars()
        .zip(new.chars())
        .take_while(|(old, new)| old == new)
        .count();
    let from_difference = |code: &str| match shared > 2 * LEAD {
        true => cite(format!(
            "…{}",
            code.chars().skip(shared - LEAD).collect::<String>()
        )),
        false => cite(code),
    };
    (from_difference(&old), from_difference(&new))
}
