//! The holder of a store's lock.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The user, process and operation that hold a lock.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Holder {
    /// `USER@HOST`.
    #[serde(rename = "who")]
    pub user_at_host: String,
    /// The process ID.
    pub process: u32,
    /// The operation, from `LockOptions::description`.
    pub description: String,
    /// The time at which the lock was acquired.
    #[serde(rename = "since")]
    pub acquired_at: Timestamp,
    /// The time at which the lock expires unless it is renewed. `None` if it lasts as long as its process.
    #[serde(skip)]
    pub lease_end: Option<Timestamp>,
}

impl Holder {
    pub(crate) fn from_current_process(description: String) -> Self {
        let who = format!("{}@{}", get_user_name(), rustix::system::uname().nodename().to_string_lossy());
        Holder {
            user_at_host: who,
            process: std::process::id(),
            description,
            acquired_at: Timestamp::now(),
            lease_end: None,
        }
    }
}

/// Returns the first of `USER`, `LOGNAME`, the account's name and a CI system's actor. A container may have none.
fn get_user_name() -> String {
    let find_variable = |names: &[&str]| {
        names.iter().find_map(|name| std::env::var(name).ok().filter(|user| !user.is_empty()))
    };
    find_variable(&["USER", "LOGNAME"])
        .or_else(|| whoami::username().ok())
        .or_else(|| find_variable(&["GITHUB_ACTOR", "GITLAB_USER_LOGIN"]))
        .unwrap_or_else(|| format!("uid-{}", rustix::process::getuid().as_raw()))
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} (process {}) for {:?} since {:.0}",
            self.user_at_host, self.process, self.description, self.acquired_at
        )
    }
}
