//! What the ledger records: events, their actions, and the entries that callers hand in.

use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::spending::{Amount, Usage, day_of};
use crate::git::Oid;
use crate::policy::autonomy::Level;
use crate::policy::{Identity, TestCommand};

/// What happened. The name is stored as `action`, with the fields beside it.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Action {
    /// `command` passed on the event's commit.
    GreenRun { command: String },
    /// A red build was classified. `tests` are the failing ones.
    Verdict {
        class: String,
        basis: String,
        tests: Vec<String>,
        culprit: Option<Oid>,
    },
    /// A proven fix was put on the event's branch.
    AutofixBranch {
        kind: String,
        command: Option<TestCommand>,
    },
    /// A change to `paths` was blocked as out of scope, which demotes. With no paths, the agent
    /// attempted nothing: it saw that the fix lies outside its scope, and escalated.
    ScopeRefusal { paths: Vec<String> },
    /// A model call did not fit the budget.
    BudgetExhausted,
    /// Any other refusal.
    Refusal,
    /// Work on a ticket began.
    WorkStarted,
    /// The event's commit was offered for review. `map` lists the tests of each criterion.
    Proposed {
        outcome: String,
        base: Oid,
        ticket_text: String,
        map: Vec<Vec<String>>,
        description: String,
        command: Option<TestCommand>,
    },
    /// The event's commit was judged against `base`. `blocking` lists the rules that it broke.
    Proof {
        base: Oid,
        blocking: Vec<String>,
        ticket_text: Option<String>,
    },
    /// Jobs that failed on a flake were started again.
    Retry,
    /// No change could be proven.
    GaveUp,
    /// A description made a claim that its diff does not bear out.
    ClaimMismatch,
    /// A human decided on the event's commit.
    Review { decision: Decision },
    /// A pull request had to be reworked.
    Rework { major: bool },
    /// The event's branch was merged as `merge`.
    Merged { merge: Oid },
    /// The event's branch was closed without a merge.
    Closed,
    /// The merged change named by the event's branch or commit proved faulty.
    Defect,
    /// Tokens were set aside for a model call.
    Reserved {
        model: String,
        request_hash: String,
        reserved: Amount,
    },
    /// The call of the event `reservation` ended. It is charged to the day it was reserved on.
    Settled {
        model: String,
        request_hash: String,
        reservation: String,
        reserved_at: Timestamp,
        released: Amount,
        usage: Usage,
        cost_micros: u64,
    },
    /// A human confirmed that `agent` moves up to `level`, after a streak of `streak`.
    Promotion {
        agent: String,
        level: Level,
        streak: usize,
    },
    /// A human accepted a ledger that failed verification, whose head was `damaged`.
    LedgerAccepted { damaged: Option<Oid> },
    /// An action that a later release defines.
    #[serde(other)]
    Unknown,
}

impl Action {
    /// Whether the event's commit was offered for review, for a ticket or as a fix.
    pub fn is_offer(&self) -> bool {
        matches!(self, Self::Proposed { .. } | Self::AutofixBranch { .. })
    }

    /// Whether only an agent does this.
    pub(super) fn is_agents(&self) -> bool {
        matches!(
            self,
            Self::Verdict { .. }
                | Self::AutofixBranch { .. }
                | Self::WorkStarted
                | Self::Proposed { .. }
                | Self::Reserved { .. }
        )
    }

    /// The action's name as it is stored.
    pub fn name(&self) -> String {
        let fields = serde_json::to_value(self).unwrap_or_default();
        fields["action"].as_str().unwrap_or_default().to_owned()
    }
}

/// A reviewer's decision.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    /// The commit may be merged.
    Approve,
    /// The branch may not be merged until this reviewer approves.
    RequestChanges,
}

/// An event before the ledger has stamped it.
#[derive(Clone, Debug)]
pub struct Entry {
    pub action: Action,
    pub detail: String,
    pub commit: Option<Oid>,
    pub ticket: Option<String>,
    pub branch: Option<String>,
}

impl Entry {
    /// `detail` is one sentence for people.
    pub fn new(action: Action, detail: impl Into<String>) -> Self {
        Self {
            action,
            detail: detail.into(),
            commit: None,
            ticket: None,
            branch: None,
        }
    }

    pub fn commit(self, commit: &Oid) -> Self {
        Self {
            commit: Some(commit.clone()),
            ..self
        }
    }

    pub fn ticket(self, id: impl Into<String>) -> Self {
        Self {
            ticket: Some(id.into()),
            ..self
        }
    }

    pub fn branch(self, name: impl Into<String>) -> Self {
        Self {
            branch: Some(name.into()),
            ..self
        }
    }
}

/// One line of the ledger.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Event {
    /// When it was recorded, by the clock of the machine that recorded it.
    pub ts: Timestamp,
    /// The name of the agent or human who acted.
    pub identity: String,
    pub email: String,
    #[serde(flatten)]
    pub action: Action,
    /// The tokens billed for this event alone, so that a column of them adds up to the spending.
    pub tokens_spent: u64,
    /// What was left of the agent's tokens for the period after this event.
    pub budget_remaining: u64,
    /// One sentence for people.
    pub detail: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<Oid>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ticket: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// The repository that it is about, in a ledger that several share.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repository: Option<String>,
    /// The policy's starting level at the time, on events that can demote.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start_level: Option<Level>,
    /// Random, and kept when the event is merged into another copy of the ledger.
    pub id: String,
    /// An SSH signature, on a human's decision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signature: Option<String>,
}

impl Event {
    pub fn author(&self) -> Identity {
        Identity {
            name: self.identity.clone(),
            email: self.email.clone(),
        }
    }

    /// What the reviewer decided, if this is a review.
    pub fn decision(&self) -> Option<Decision> {
        match self.action {
            Action::Review { decision } => Some(decision),
            _ => None,
        }
    }

    /// The UTC day that it was recorded on.
    pub fn day(&self) -> Date {
        day_of(self.ts)
    }
}
