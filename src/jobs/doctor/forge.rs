//! Whether the forge's own rules hold the agent's token back. deputy never merges, but only those
//! rules can stop someone who has its token.

use anyhow::Result;

use super::Check;
use crate::forge::{self, Address, BranchRules, Forge, GATE, Kind};
use crate::jobs::Project;
use crate::ledger;

pub fn examine(project: &Project) -> Result<Vec<Check>> {
    let Some(address) = Address::detect(&project.repo, &project.config.forge)? else {
        return Ok(vec![Check::ok(
            "forge",
            "none: branches stay in this clone. For a self-hosted one, set DEPUTY_FORGE",
        )]);
    };
    if !address.has_token() {
        let message = format!(
            "{} at {}, not checked: there is no token",
            address.kind, address.site
        );
        return Ok(vec![Check::warn(
            "forge",
            message,
            "set DEPUTY_FORGE_TOKEN to the agent's token",
        )]);
    }
    log::info!(
        "Asking {} about the token and the branch rules",
        address.site
    );
    let forge = forge::connect(&address)?;
    let mut checks = vec![token(&*forge, &address)?];
    checks.extend(branches(project, &*forge, &address)?);
    Ok(checks)
}

fn token(forge: &dyn Forge, address: &Address) -> Result<Check> {
    let (account, repository) = (forge.account()?, forge.repository()?);
    let who = format!("{} on {} ({})", account.login, address.path, address.kind);
    Ok(match (repository.can_push, repository.is_admin) {
        (Some(false), _) => Check::fail(
            "token",
            format!("{who} cannot push"),
            "give the agent's account write access",
        ),
        (_, Some(true)) => Check::fail(
            "token",
            format!("{who} is an administrator, and can change the rules that hold it back"),
            "use an account with write access only",
        ),
        (None, _) => Check::warn(
            "token",
            format!("{who}: the forge does not tell this token's rights"),
            "check that it can write contents, issues, pull requests and statuses",
        ),
        _ => Check::ok("token", format!("{who} can push, and is no administrator")),
    })
}

fn branches(project: &Project, forge: &dyn Forge, address: &Address) -> Result<Vec<Check>> {
    let base = &project.base.name;
    let (rules, place) = (forge.branch_rules(base)?, settings_page(address.kind));
    let lock_out = match address.kind {
        Kind::Gitlab => format!("under {place}, let only Maintainers push and merge to {base}"),
        _ => format!(
            "under {place}, require a pull request with one approval for {base}, with no exception for the agent"
        ),
    };
    let require_gate = match address.kind {
        Kind::Gitlab => {
            "under Settings, Merge requests, turn on \"Pipelines must succeed\"".to_owned()
        }
        _ => format!("under {place}, require the status {GATE} for {base}"),
    };
    let keep_ledger = format!(
        "under {place}, let the agent push to {}, and let nobody force-push or delete it",
        ledger::BRANCH
    );
    let record = match project.config.ledger.remote.as_deref() {
        None | Some("origin") => ledger_check(&forge.branch_rules(ledger::BRANCH)?, &keep_ledger),
        Some(_) => Check::warn(
            "record",
            "the ledger is on another remote, whose rules were not read",
            format!("check there by hand: {keep_ledger}"),
        ),
    };
    let mut checks = vec![
        forbidden(
            "push",
            rules.can_push,
            &format!("the token can push straight to {base}"),
            &lock_out,
        ),
        forbidden(
            "merge",
            rules.can_merge_alone,
            &format!("the token can merge into {base} with no approval"),
            &lock_out,
        ),
        forbidden(
            "gate",
            rules.requires_gate.map(|required| !required),
            &format!("a pull request can be merged without {GATE}"),
            &require_gate,
        ),
        record,
    ];
    if rules.requires_signatures == Some(true) && project.config.agent.signing_key.is_none() {
        let fix = "set `signing_key` under [agent] in deputy.toml, and add that key to the agent's account";
        checks.push(Check::fail(
            "signing",
            format!("{base} takes signed commits only"),
            fix,
        ));
    }
    Ok(checks)
}

/// `danger` says that something "can" happen, and `possible` whether it can.
fn forbidden(name: &'static str, possible: Option<bool>, danger: &str, fix: &str) -> Check {
    match possible {
        Some(true) => Check::fail(name, danger, fix),
        Some(false) => Check::ok(name, danger.replacen(" can ", " cannot ", 1)),
        None => Check::warn(
            name,
            format!("this token may not read the rule, so perhaps {danger}"),
            format!("check by hand: {fix}"),
        ),
    }
}

fn ledger_check(rules: &BranchRules, fix: &str) -> Check {
    if rules.awaits_branch {
        return Check::warn(
            "record",
            format!(
                "{} does not exist yet, and the forge shows its rules only once it does",
                ledger::BRANCH
            ),
            format!("{fix}; then run this again after the first job"),
        );
    }
    if rules.can_push == Some(false) {
        return Check::fail(
            "record",
            format!(
                "the token cannot push to {}, so it can spend nothing",
                ledger::BRANCH
            ),
            fix,
        );
    }
    forbidden(
        "record",
        rules.can_rewrite,
        &format!("{} can be rewritten or deleted", ledger::BRANCH),
        fix,
    )
}

fn settings_page(kind: Kind) -> &'static str {
    match kind {
        Kind::Github => "Settings, Rules",
        Kind::Gitlab => "Settings, Repository, Protected branches",
        Kind::Gitea => "Settings, Branches",
    }
}
