//! The vocabulary of assertion libraries: what each matcher demands of its arguments.

use super::file::TestFile;
use super::relation::{Demand, Relation, Tolerance, containment, ordering};
use crate::syntax::{Call, Language, Node, Tokens};

/// An assertion's name without what libraries put before it: `toBeNull` and `assertNull` are `null`.
pub(super) fn verb(name: &str) -> String {
    let name = name.to_lowercase().replace('_', "");
    let prefixes = ["debug", "prop", "assert", "tobe", "to", "is"];
    let verb = prefixes.iter().fold(name.as_str(), |rest, prefix| {
        rest.strip_prefix(prefix).unwrap_or(rest)
    });
    verb.to_owned()
}

/// The demands of a call such as `assertEqual(a, b)`, if its verb is a known one.
pub(super) fn library(call: &Call, mut arguments: Vec<Tokens>) -> Option<Vec<Demand>> {
    let language = call.node.language();
    let mut verb = match call.name() {
        "is" | "assertIs" => "equal".to_owned(),
        "assertIsInstance" => "instance".to_owned(),
        name => verb(name),
    };
    if language == Language::Go && verb.ends_with('f') && !verb.ends_with("of") {
        verb.pop();
    }
    if language == Language::Java {
        let is_text = |argument: &Tokens| argument.at(0).starts_with('"');
        let is_unary = matches!(verb.as_str(), "true" | "false" | "null" | "notnull");
        let has_message = arguments.len() > if is_unary { 1 } else { 2 };
        // JUnit 4 takes its message first, and JUnit 5 last.
        if has_message
            && is_text(&arguments[0])
            && !call.node.source().mentions("org.junit.jupiter")
        {
            arguments.remove(0);
        }
        let is_tolerance = |third: &Tokens| !is_text(third) && !third.has("->");
        if verb == "equals" && arguments.get(2).is_some_and(is_tolerance) {
            verb = "indelta".to_owned();
        }
    }
    if matches!(verb.as_str(), "equal" | "deepequal") && coerces(call) {
        let operands = arguments.into_iter().take(2);
        return Some(vec![Demand::new(Relation::Similar, operands)]);
    }
    matcher(&verb, true, arguments, language)
}

/// Whether this is Node's `assert` in its legacy mode, which compares with `==`.
fn coerces(call: &Call) -> bool {
    const STRICT: [&str; 6] = [
        "assert/strict",
        ".strict;",
        ".strict\n",
        "strict as",
        "strict:",
        "chai",
    ];
    call.node.language().is_script()
        && call.head() == "assert"
        && !call.is_through(&["strict", "is"])
        && !STRICT.iter().any(|sign| call.node.source().mentions(sign))
}

/// The demands of a known matcher. Arguments beyond its operands are messages.
fn matcher(
    verb: &str,
    wanted: bool,
    arguments: Vec<Tokens>,
    language: Language,
) -> Option<Vec<Demand>> {
    let (verb, wanted) = match verb.strip_prefix("not").or(verb.strip_prefix("doesnot")) {
        Some("" | "hing") => ("equal", !wanted),
        Some(rest) => (rest, !wanted),
        None => (verb, wanted),
    };
    let argument = |position: usize| arguments.get(position).cloned().unwrap_or_default();
    let (first, second) = (argument(0), argument(1));
    let equals = |value: &str, wanted| {
        Demand::of_equality(argument(0), Tokens::of(&[value]), wanted, language)
    };
    let near = |unit| Demand::near(argument(0), argument(1), arguments.get(2).cloned(), unit);
    let nothing = match language {
        Language::Python | Language::Rust => "None",
        Language::Go => "nil",
        _ => "null",
    };
    let one = match verb {
        "true" | "false" if language.is_script() => return Some(equals(verb, wanted)),
        "" | "true" | "ok" | "truthy" | "failunless" => {
            return Some(Demand::of_condition(first, wanted, language));
        }
        "false" | "falsy" | "failif" => {
            return Some(Demand::of_condition(first, !wanted, language));
        }
        "equal" | "equals" | "eq" | "eql" | "be" | "same" | "sameas" | "equalto" | "deepequal"
        | "deepequals" | "strictequal" | "strictsame" | "deepstrictequal" | "exactly"
        | "arrayequals" | "iterableequals" | "listequal" | "dictequal" | "setequal"
        | "tupleequal" | "multilineequal" | "sequenceequal" | "failunlessequal" => {
            return Some(Demand::of_equality(first, second, wanted, language));
        }
        "ne" => return Some(Demand::of_equality(first, second, !wanted, language)),
        "none" | "null" | "nil" | "noerror" | "iferror" => return Some(equals(nothing, wanted)),
        "error" if language == Language::Go => return Some(equals(nothing, !wanted)),
        "undefined" | "defined" => {
            return Some(equals("undefined", wanted == (verb == "undefined")));
        }
        "less" | "lessthan" | "below" => ordering(first, "<", second, wanted),
        "lessequal" | "lessorequal" | "lessthanorequal" | "lessthanorequalto" => {
            ordering(first, "<=", second, wanted)
        }
        "greater" | "greaterthan" | "above" => ordering(first, ">", second, wanted),
        "greaterequal" | "greaterorequal" | "greaterthanorequal" | "greaterthanorequalto" => {
            ordering(first, ">=", second, wanted)
        }
        "in" => containment(second, first, wanted),
        "contain" | "contains" | "include" | "includes" => containment(first, second, wanted),
        "instance" => Demand::named("isinstance", wanted, [first, second]),
        "matches" | "match" | "regex" | "regexpmatches" => {
            Demand::named("matches", wanted, [first, second])
        }
        "almostequal" | "almostequals" | "closeto" if wanted => near(Tolerance::DecimalPlaces),
        "indelta" if wanted => near(Tolerance::Distance),
        "throws" | "throw" | "throwsasync" | "rejects" if language.is_script() && wanted => {
            Demand::new(Relation::Raises, arguments.into_iter().take(2))
        }
        "raises" | "raisesregex" | "raisesregexp" | "throws" | "throwsexactly" | "throwerror"
        | "panics"
            if wanted =>
        {
            Demand::new(Relation::Raises, arguments)
        }
        "throw" | "throws" | "throwerror" => Demand::named("raises", wanted, [first]),
        _ => return None,
    };
    Some(vec![one])
}

/// The matchers that follow `expect(subject)`, `assertThat(subject)` or `subject.should`.
pub(super) fn chain(file: &TestFile, start: Node, subject: Tokens) -> Vec<Demand> {
    let language = start.language();
    let (mut demands, mut wanted, mut link) = (Vec::new(), true, start);
    while matches!(link.role(), "object" | "function")
        && let Some(next) = link.parent()
    {
        link = next;
        let call = link.as_call();
        let Some(name) = link.name_path().pop() else {
            break;
        };
        if call.is_none() && name == "not" {
            wanted = !wanted;
        }
        // Chai ends some assertions with a property. A Jest matcher that is not called checks nothing.
        let is_property = !matches!(link.role(), "object" | "function") && !name.starts_with("to");
        if call.is_none() && !is_property {
            continue;
        }
        let given = call
            .iter()
            .flat_map(Call::arguments)
            .map(|argument| file.bindings.resolve(&argument, start));
        let arguments: Vec<Tokens> = [subject.clone()].into_iter().chain(given).collect();
        let verb = if name == "toBe" {
            "be".to_owned()
        } else {
            verb(&name)
        };
        if !matches!(verb.as_str(), "as" | "describedas" | "withfailmessage") {
            let known = matcher(&verb, wanted, arguments.clone(), language);
            demands.extend(known.unwrap_or_else(|| vec![Demand::named(&verb, wanted, arguments)]));
        }
    }
    demands
}
