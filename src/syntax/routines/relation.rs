//! Demands, and how a boolean expression reads as demands.

use std::fmt;

use itertools::Itertools;

use crate::syntax::{Language, Tokens};

/// How the operands of a demand must relate. The first operand is what is examined.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Relation {
    Equal,
    /// JavaScript's equality with coercion.
    Similar,
    Unequal,
    /// Equal within the tolerance that the third operand gives.
    Near,
    Less,
    AtMost,
    Holds,
    HoldsNot,
    /// At least one of the operands holds.
    AnyOf,
    Contains,
    /// The first operand raises an error that the others describe.
    Raises,
    /// Any other predicate or matcher.
    Named(String),
    /// This place must not be reached.
    Fails,
    /// A call of a helper that checks something.
    Delegates(String),
    /// A call that checks nothing, except that it returns.
    Runs(String),
    /// One case of a table.
    Row,
    /// How often a loop around checks runs.
    Rounds,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Demand {
    pub relation: Relation,
    pub operands: Vec<Tokens>,
}

/// How a matcher gives its tolerance.
#[derive(PartialEq)]
pub(super) enum Tolerance {
    Distance,
    DecimalPlaces,
}

impl Relation {
    fn equality(wanted: bool) -> Self {
        if wanted { Self::Equal } else { Self::Unequal }
    }
}

impl Demand {
    pub(super) fn new(relation: Relation, operands: impl IntoIterator<Item = Tokens>) -> Self {
        let mut operands: Vec<Tokens> = operands.into_iter().map(Tokens::bare).collect();
        // Libraries disagree on whether the expected value comes first, so put it last.
        if matches!(
            relation,
            Relation::Equal | Relation::Similar | Relation::Unequal | Relation::Near
        ) && operands.len() > 1
        {
            operands[..2]
                .sort_by_cached_key(|side| std::cmp::Reverse((activity(side), side.clone())));
        }
        Self { relation, operands }
    }

    pub(super) fn named(
        name: &str,
        wanted: bool,
        operands: impl IntoIterator<Item = Tokens>,
    ) -> Self {
        let not = if wanted { "" } else { "not " };
        Self::new(Relation::Named(format!("{not}{name}")), operands)
    }

    /// What is examined.
    pub fn subject(&self) -> Option<&Tokens> {
        self.operands.first()
    }

    /// Whether this can fail a test for a reason other than a crash.
    pub fn is_check(&self) -> bool {
        !matches!(
            self.relation,
            Relation::Runs(_) | Relation::Row | Relation::Rounds
        ) && !self.is_vacuous()
    }

    /// Whether the outcome is settled without running any of the code under test.
    pub fn is_vacuous(&self) -> bool {
        match self.relation {
            Relation::Fails
            | Relation::Delegates(_)
            | Relation::Runs(_)
            | Relation::Row
            | Relation::Rounds
            | Relation::Raises => false,
            Relation::AnyOf => self.operands.iter().any(Tokens::is_constant),
            Relation::Equal | Relation::Similar | Relation::AtMost
                if self.operands.iter().all_equal() =>
            {
                true
            }
            _ => !self.operands.is_empty() && self.operands.iter().all(Tokens::is_constant),
        }
    }

    /// Reads the demands that make `expression` come out as `wanted`.
    pub(super) fn of_condition(expression: Tokens, wanted: bool, language: Language) -> Vec<Self> {
        condition(expression, wanted, language, 0)
    }

    /// Reads `left == right`, or its opposite.
    pub(super) fn of_equality(
        left: Tokens,
        right: Tokens,
        wanted: bool,
        language: Language,
    ) -> Vec<Self> {
        let is_typed = matches!(language, Language::Rust | Language::Go | Language::Java);
        for (value, other) in [(&left, &right), (&right, &left)] {
            if is_typed
                && let [truth] = &other[..]
                && let Ok(truth) = truth.parse::<bool>()
            {
                return Self::of_condition(value.clone(), truth == wanted, language);
            }
            if let Some((callee, inner)) = other.last_group()
                && callee.end() == "approx"
                && wanted
            {
                let mut arguments = inner.items().into_iter();
                let expected = arguments.next().unwrap_or_default();
                let (given, unit) = (arguments.next_back(), Tolerance::Distance);
                return vec![Self::near(value.clone(), expected, given, unit)];
            }
        }
        vec![Self::new(Relation::equality(wanted), [left, right])]
    }

    pub(super) fn near(
        left: Tokens,
        right: Tokens,
        tolerance: Option<Tokens>,
        unit: Tolerance,
    ) -> Self {
        let distance = match tolerance {
            None => Tokens::of(&["0.000001"]),
            Some(given) => match given.end().parse::<f64>() {
                Ok(places) if unit == Tolerance::DecimalPlaces && !given.has("delta") => {
                    Tokens::of(&[10_f64.powf(-places).to_string()])
                }
                Ok(distance) => Tokens::of(&[distance.to_string()]),
                Err(_) => given,
            },
        };
        Self::new(Relation::Near, [left, right, distance])
    }
}

fn condition(expression: Tokens, wanted: bool, language: Language, depth: usize) -> Vec<Demand> {
    // Deeper logic than this is compared as it stands.
    const DEEPEST: usize = 12;
    let expression = expression.bare();
    let inner = |part, wanted| condition(part, wanted, language, depth + 1);
    let truth = if wanted {
        Relation::Holds
    } else {
        Relation::HoldsNot
    };
    let is_choice = |(at, token): (usize, &str)| {
        matches!(token, "if" | "lambda") || token == "?" && language != Language::Rust && at > 0
    };
    if depth > DEEPEST || expression.outermost().any(is_choice) {
        return vec![Demand::new(truth, [expression])];
    }
    if wanted && matches!(&expression[..], [only] if only.eq_ignore_ascii_case("false")) {
        return vec![Demand::new(Relation::Fails, [])];
    }
    for (operators, binds_each) in [(["or", "||"], !wanted), (["and", "&&"], wanted)] {
        let parts = expression.split(&operators).into_iter();
        match parts.len() {
            0 | 1 => {}
            _ if binds_each => return parts.flat_map(|part| inner(part, wanted)).collect(),
            _ => return vec![Demand::new(Relation::AnyOf, parts.sorted())],
        }
    }
    // Python's `not` binds less tightly than a comparison, and `!` more.
    if expression.at(0) != "not"
        && let Some(compared) = comparison(&expression, wanted, language)
    {
        return compared;
    }
    if matches!(expression.at(0), "not" | "!") {
        return inner(Tokens::of(&expression[1..]), !wanted);
    }
    vec![predicate(&expression, wanted).unwrap_or_else(|| Demand::new(truth, [expression]))]
}

/// How much an operand looks like the result of running code rather than a value written down.
fn activity(side: &Tokens) -> (bool, bool, bool) {
    let is_function = |name: &str| {
        !name.starts_with(char::is_uppercase)
            && !matches!(name, "to_string" | "to_owned" | "into" | "from")
    };
    let is_variable = Tokens::is_name(side.at(0)) && !side.at(0).starts_with(char::is_uppercase);
    (
        side.callees().any(is_function),
        is_variable && !side.has("vec"),
        !side.is_constant(),
    )
}

fn comparison(expression: &Tokens, wanted: bool, language: Language) -> Option<Vec<Demand>> {
    let find = |operators: &[&str]| {
        expression
            .outermost()
            .find(|(_, token)| operators.contains(token))
    };
    let sides = |start: usize, end: usize| {
        (
            Tokens::of(&expression[..start]),
            Tokens::of(&expression[end + 1..]),
        )
    };
    let is_python = language == Language::Python;
    let equalities: &[&str] = match is_python {
        true => &["==", "!=", "is"],
        false => &["==", "!=", "===", "!=="],
    };
    if let Some((at, operator)) = find(equalities) {
        let is_not = operator == "is" && expression.get(at + 1)? == "not";
        let (left, right) = sides(at, at + usize::from(is_not));
        let wanted = wanted != (is_not || operator.starts_with('!'));
        if language.is_script() && operator.len() == 2 && wanted {
            return Some(vec![Demand::new(Relation::Similar, [left, right])]);
        }
        return Some(Demand::of_equality(left, right, wanted, language));
    }
    if is_python
        && let Some((at, _)) = find(&["in"]).filter(|(at, _)| *at > 0 && find(&["for"]).is_none())
    {
        let is_not = expression[at - 1] == "not";
        let (item, whole) = sides(at - usize::from(is_not), at);
        return Some(vec![containment(whole, item, wanted != is_not)]);
    }
    const ORDER: &[&str] = &["<", "<=", ">", ">="];
    let operators: Vec<&str> = expression
        .outermost()
        .map(|(_, token)| token)
        .filter(|token| ORDER.contains(token))
        .collect();
    // Elsewhere two such signs are the brackets of type arguments.
    if operators.is_empty() || operators.len() > 1 && !(is_python && wanted) {
        return None;
    }
    let pairs = expression.split(ORDER).into_iter().tuple_windows();
    let order = |((left, right), operator)| ordering(left, operator, right, wanted);
    Some(pairs.zip(operators).map(order).collect())
}

pub(super) fn ordering(left: Tokens, operator: &str, right: Tokens, wanted: bool) -> Demand {
    let relation = match operator.ends_with('=') == wanted {
        true => Relation::AtMost,
        false => Relation::Less,
    };
    match operator.starts_with('<') == wanted {
        true => Demand::new(relation, [left, right]),
        false => Demand::new(relation, [right, left]),
    }
}

pub(super) fn containment(whole: Tokens, item: Tokens, wanted: bool) -> Demand {
    if wanted {
        Demand::new(Relation::Contains, [whole, item])
    } else {
        Demand::named("contains", false, [whole, item])
    }
}

/// Reads calls such as `a.equals(b)`, `isinstance(a, B)` and `result.is_err()`.
fn predicate(expression: &Tokens, wanted: bool) -> Option<Demand> {
    let (callee, inner) = expression.last_group()?;
    let callee = callee.strip_suffix(&["!".to_owned()]).unwrap_or(&callee);
    let (name, before) = callee
        .split_last()
        .filter(|(name, _)| Tokens::is_name(name))?;
    let receiver = before.strip_suffix(&[".".to_owned()]).map(Tokens::of);
    let arguments = inner.items();
    let is_library =
        arguments.len() == 2 && (receiver.as_ref()).is_none_or(|receiver| receiver.len() == 1);
    let both: Vec<Tokens> = receiver
        .iter()
        .filter(|_| !is_library)
        .chain(&arguments)
        .cloned()
        .collect();

    Some(match (name.to_lowercase().as_str(), &both[..]) {
        ("equal" | "equals" | "deepequal" | "eq", [_, _]) => {
            Demand::new(Relation::equality(wanted), both)
        }
        ("contains" | "includes", [whole, item]) => {
            containment(whole.clone(), item.clone(), wanted)
        }
        ("is_none" | "is_some", [value]) => {
            let relation = Relation::equality((name == "is_none") == wanted);
            Demand::new(relation, [value.clone(), Tokens::of(&["None"])])
        }
        ("isinstance" | "matches", [_, _]) => Demand::named(name, wanted, both),
        _ if receiver.is_some_and(|receiver| receiver.len() > 1) => {
            Demand::named(name, wanted, both)
        }
        _ => return None,
    })
}

impl fmt::Display for Demand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let joined = |between| self.operands.iter().join(between);
        let text = match &self.relation {
            Relation::Equal => joined(" == "),
            Relation::Similar => joined(" loosely equals "),
            Relation::Unequal => joined(" != "),
            Relation::Less => joined(" < "),
            Relation::AtMost => joined(" <= "),
            Relation::AnyOf => joined(" or "),
            Relation::Contains => joined(" contains "),
            Relation::Holds | Relation::Row | Relation::Rounds => joined(", "),
            Relation::HoldsNot => format!("not {}", joined(", ")),
            Relation::Near => format!("near({})", joined(", ")),
            Relation::Raises => format!("raises({})", joined(", ")),
            Relation::Fails => format!("fail({})", joined(", ")),
            Relation::Named(name) | Relation::Delegates(name) | Relation::Runs(name) => {
                format!("{name}({})", joined(", "))
            }
        };
        f.write_str(&text)
    }
}
