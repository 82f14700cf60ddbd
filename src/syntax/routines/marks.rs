//! What can switch a test off, and the marks by which test libraries say so.

use crate::syntax::{Node, Tokens};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SwitchKind {
    Skip,
    ExpectedFailure,
    /// Another test of the file is marked as the only one to run.
    Focus,
    /// A later definition takes the test's name.
    Shadow,
    /// The runner does not look at the test's class or file.
    Hidden,
    /// The function that the condition names is replaced by a double.
    Double,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Switch {
    pub kind: SwitchKind,
    /// When it applies. Empty for always.
    pub condition: Tokens,
    pub written: String,
    pub line: u32,
}

impl Switch {
    pub(super) fn when(kind: SwitchKind, condition: Tokens, node: Node) -> Self {
        Self {
            kind,
            condition: condition.bare(),
            written: node.first_line(),
            line: node.line(),
        }
    }

    pub(super) fn always(kind: SwitchKind, node: Node) -> Self {
        Self::when(kind, Tokens::default(), node)
    }

    pub(super) fn double(function: &str, node: Node) -> Self {
        Self::when(SwitchKind::Double, Tokens::of(&[function]), node)
    }
}

/// Reads `skip`, `skipif(condition)`, `xfail` and their relatives from the tokens of a mark.
pub(super) fn marks(tokens: &Tokens, node: Node) -> Vec<Switch> {
    use SwitchKind::{ExpectedFailure, Skip};
    let read = |(at, name): (usize, &String)| {
        let rest = || Tokens::of(&tokens[at + 1..]);
        let when = |kind| Switch::when(kind, condition(&rest()), node);
        let always = |kind| Switch::always(kind, node);
        Some(match name.as_str() {
            "skip" | "ignore" | "Disabled" | "Ignore" => always(Skip),
            "skipif" | "skipIf" | "skipUnless" | "runIf" => when(Skip),
            "xfail" if !condition(&rest()).at(0).starts_with('"') => when(ExpectedFailure),
            "xfail" | "expectedFailure" | "should_panic" => always(ExpectedFailure),
            "expected" if tokens.has("Test") => always(ExpectedFailure),
            "enabled" if rest().has("false") => always(Skip),
            _ if name.starts_with("Disabled") || name.starts_with("Enabled") => {
                Switch::when(Skip, tokens.clone(), node)
            }
            _ => return None,
        })
    };
    tokens.iter().enumerate().filter_map(read).collect()
}

/// The first argument in the list that opens `rest`, unless it is a keyword such as `reason=`.
fn condition(rest: &Tokens) -> Tokens {
    let close = rest.outermost().nth(1).filter(|_| rest.at(0) == "(");
    let first = close.and_then(|(end, _)| Tokens::of(&rest[1..end]).items().into_iter().next());
    let is_condition = |first: &Tokens| first.at(1) != "=" || first.at(0) == "condition";
    first.filter(is_condition).unwrap_or_default()
}
