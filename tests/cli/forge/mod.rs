//! The flows on a forge. Each scenario is written once, and run on all three.

/// Makes a test for each forge from a function of a [`stage::Stage`].
macro_rules! on_every_forge {
    ($scenario:ident) => {
        mod $scenario {
            use deputy::forge::Kind;

            use crate::forge::stage::Stage;

            #[test]
            fn on_gitea() {
                needs!("gitea", "ssh-keygen", "python3");
                super::$scenario(Stage::on_gitea().0);
            }

            #[test]
            fn on_fake_github() {
                needs!("$OCTOKIT", "python3");
                super::$scenario(Stage::on_fake(Kind::Github).0);
            }

            #[test]
            fn on_fake_gitlab() {
                needs!("python3");
                super::$scenario(Stage::on_fake(Kind::Gitlab).0);
            }
        }
    };
}

mod builds;
mod doctor;
mod faults;
mod gate;
mod hosts;
mod laptop;
mod shop;
mod stage;
mod tickets;
