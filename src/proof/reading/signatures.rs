//! "Do not change the signature": what a caller writes to call a function stays valid and means the same.

use itertools::Itertools;

use super::citing::{cite, contrast};
use super::function::{Function, functions};
use super::versions::{Version, Versions};
use crate::pattern;
use crate::policy::Ticket;
use crate::proof::Finding;
use crate::syntax::{Language, Node, Symbol, SymbolKind};

const ID: &str = "signature-changed";

pub(super) fn check(versions: &Versions, ticket: &Ticket, rule: &str) -> Vec<Finding> {
    let (in_rule, in_ticket) = (names_in(rule), code_names(&ticket.text));
    let is_in_rule =
        |function: &Function| words(&function.symbol.qualified).any(|it| in_rule.contains(&it));
    let names_some = in_rule.iter().any(|name| versions.defines(name))
        || versions
            .before()
            .flat_map(functions)
            .any(|old| is_in_rule(&old));
    let is_bound = |function: &Function| match names_some {
        true => is_in_rule(function),
        false => {
            function.is_public() && function.is_reachable(versions)
                || in_ticket.contains(&function.symbol.name.as_str())
        }
    };
    let by_name = versions
        .after()
        .flat_map(functions)
        .into_group_map_by(|new| new.symbol.qualified.clone());
    let mut findings = Vec::new();
    for file in &versions.files {
        for old in file.old.iter().flat_map(functions).filter(is_bound) {
            let namesakes = by_name.get(&old.symbol.qualified).into_iter().flatten();
            let heirs = heirs(&old, namesakes.collect(), file.new.as_ref());
            findings.extend(judge(&old, &heirs, file.new.as_ref()));
        }
    }
    findings
}

/// Those of an old function's namesakes that its callers now reach.
fn heirs<'f>(
    old: &Function,
    mut heirs: Vec<&'f Function<'f>>,
    file: Option<&Version>,
) -> Vec<&'f Function<'f>> {
    let is_here = |new: &&Function| file.is_some_and(|file| file.source.path() == new.path());
    if heirs.iter().any(is_here) {
        heirs.retain(is_here);
    }
    // In Python the last definition is the one that callers get, unless decorators combine them.
    if old.node.language() == Language::Python
        && heirs.iter().map(|new| new.node.parent()).all_equal()
    {
        heirs.drain(..heirs.len().saturating_sub(1));
    }
    heirs
}

fn judge(old: &Function, heirs: &[&Function], file: Option<&Version>) -> Option<Finding> {
    let name = cite(&old.symbol.qualified);
    let broken = |what: String| {
        Finding::blocking(
            ID,
            format!("The ticket says to keep signatures, but {what}."),
        )
    };
    let Some(new) = heirs.last() else {
        let is_gone = !file.is_some_and(|file| provides(file, &old.symbol));
        return is_gone.then(|| broken(format!("{name} is gone")).at(old.path(), old.node.line()));
    };
    let callable = heirs
        .iter()
        .filter(|new| old.is_called_like(new))
        .collect_vec();
    if callable.iter().any(|new| old.is_typed_like(new)) {
        return None;
    }
    // Python does not enforce hints, and one type has many spellings.
    let finding = if old.node.language() == Language::Python && !callable.is_empty() {
        let message = format!(
            "The type hints of {name} changed, which its callers do not notice when they run."
        );
        Finding::advice(ID, message)
    } else {
        let (before, after) = contrast(&old.symbol.signature, &new.symbol.signature);
        broken(format!("{name} went from {before} to {after}"))
    };
    Some(finding.at(new.path(), new.node.line()))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    pattern!(r"\w+").find_iter(text).map(|word| word.as_str())
}

/// The words of a constraint that could name code: not those that any such constraint has.
fn names_in(rule: &str) -> Vec<&str> {
    const PROSE: &str = "do not don t dont never no change changes changed changing alter modify break keep preserve the a an any of or and to its it s as is \
        function functions method methods signature signatures public existing api must stay stays remain same unchanged be new return type types in for";
    let is_prose = |word: &&str| {
        PROSE
            .split(' ')
            .any(|prose| prose.eq_ignore_ascii_case(word))
            && !rule.contains(&format!("`{word}`"))
    };
    words(rule).filter(|word| !is_prose(word)).collect()
}

/// The words that a ticket writes as code: in backticks, before a bracket, or in snake or camel case.
fn code_names(text: &str) -> Vec<&str> {
    let code = pattern!(r"`(?:\w+(?:\.|::))*(\w+)|(\w+)\(|\b(\w*_\w+|[a-z]+[A-Z]\w*)");
    let found = code.captures_iter(text);
    found.filter_map(|it| pattern::first_group(&it)).collect()
}

/// Whether an import or an assignment still provides the name of a function that is gone.
fn provides(Version { source, .. }: &Version, old: &Symbol) -> bool {
    let is_imported = source
        .imports()
        .iter()
        .any(|it| it.names.contains(&old.name));
    let export = ["exports".to_owned(), old.name.clone()];
    let is_exported = |node: Node| node.role() == "left" && node.name_path().ends_with(&export);
    old.kind == SymbolKind::Function && is_imported
        || source.root().descendants().any(is_exported)
        || source
            .symbols()
            .iter()
            .any(|it| it.qualified == old.qualified)
}
