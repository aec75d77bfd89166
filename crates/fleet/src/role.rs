//! The roles of a worker, each with its own task queue.

/// The task queue that a worker polls, which determines the credentials it needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// Runs the workflow and creates plans. It only reads state and infrastructure.
    Plan,
    /// Applies plans.
    Apply,
}

impl Role {
    pub(crate) fn format_queue_name(self, fleet: &str) -> String {
        match self {
            Role::Plan => format!("{fleet}-plan"),
            Role::Apply => format!("{fleet}-apply"),
        }
    }
}
