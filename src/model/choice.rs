//! Which model to use.

use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::anthropic::{self, Anthropic};
use super::ollama::{self, NotRunning, Ollama};
use super::openai::OpenAi;
use super::provider::{Provider, Traits};
use crate::policy::Config;

/// A model that is set up, and cannot be called until it has a budget.
pub struct Choice {
    name: String,
    pub(super) provider: Box<dyn Provider>,
    pub(super) traits: Traits,
}

impl Choice {
    /// The model that is named, else Anthropic's if its key is set, else a running Ollama's.
    pub fn of(config: &Config) -> Result<Option<Self>> {
        let named = |name, patience| Self::named(name, config, Duration::from_secs(patience));
        match config.model.as_deref() {
            Some(name) if name.eq_ignore_ascii_case("none") => Ok(None),
            Some(name) => named(name, 30).map(Some),
            None if anthropic::key().is_some() => named("anthropic", 0).map(Some),
            None => Ok(named("ollama", 2)
                .inspect_err(|error| {
                    if !error.is::<NotRunning>() {
                        log::warn!("going on with no model. {error:#}");
                    }
                })
                .ok()),
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Checks the address, the key and the name, for no tokens.
    pub fn verify(&self) -> Result<()> {
        let Some(probe) = self.provider.probe() else {
            return Ok(());
        };
        let answer = probe
            .get(Duration::from_secs(30))?
            .map_err(anyhow::Error::from);
        answer
            .and_then(|response| {
                if response.status == 200 {
                    Ok(())
                } else {
                    Err(self.provider.rejection(&response))
                }
            })
            .with_context(|| format!("{} at {}", self.name, probe.origin()))
    }

    fn named(name: &str, config: &Config, patience: Duration) -> Result<Self> {
        let (maker, model) = name.split_once('/').unwrap_or((name, ""));
        let maker = maker.to_lowercase();
        let model = match (&*maker, model) {
            ("anthropic", "") => anthropic::DEFAULT_MODEL,
            ("ollama", "") => ollama::DEFAULT_MODEL,
            _ => model,
        };
        let provider: Box<dyn Provider> = match &*maker {
            "anthropic" => Box::new(Anthropic::new(model)?),
            "ollama" => Box::new(Ollama::connect(model, config.agent.context, patience)?),
            "openai" if !model.is_empty() => Box::new(OpenAi::new(model)?),
            _ => bail!(
                "`{name}` names no model: set DEPUTY_MODEL, or `model` in deputy.toml, to anthropic/NAME, ollama/NAME, openai/NAME or none"
            ),
        };
        let mut traits = provider.traits();
        traits.window = config.agent.context.unwrap_or(traits.window);
        Ok(Self {
            name: format!("{maker}/{model}"),
            provider,
            traits,
        })
    }
}
