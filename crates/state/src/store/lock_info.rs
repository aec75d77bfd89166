//! The description of a lock that Terraform and OpenTofu store in their backends.

use std::fmt;

use lang::codec::json::write_quoted;
use serde::Deserialize;

use super::backend::Holder;

/// The holder of the lock of a Terraform backend.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct LockInfo {
    /// The ID that a forced unlock must name.
    #[serde(rename = "ID")]
    pub id: String,
    /// The holder's operation, such as `OperationTypeApply`.
    pub operation: String,
    /// Free text.
    pub info: String,
    /// `USER@HOST`.
    pub who: String,
    /// The version of Terraform.
    pub version: String,
    /// The time at which the lock was requested, in RFC 3339 format.
    pub created: String,
    /// The location of the state, in the backend's own notation.
    pub path: String,
}

impl LockInfo {
    /// Describes a new lock of this process for `operation`.
    pub fn new(operation: &str) -> Self {
        let holder = Holder::from_current_process(String::new());
        Self {
            id: uuid::Uuid::new_v4().to_string(),
            operation: operation.into(),
            info: String::new(),
            who: holder.user_at_host,
            version: lang::TERRAFORM_VERSION.into(),
            // Like Go, this omits the trailing zeros of the fraction.
            created: holder.acquired_at.to_string(),
            path: String::new(),
        }
    }

    /// Serializes the description to the same bytes as Terraform, because OpenTofu compares them when it unlocks.
    pub fn to_json(&self) -> String {
        let created = if self.created.is_empty() { "0001-01-01T00:00:00Z" } else { &self.created };
        let members: [(&str, &str); 7] = [
            ("ID", &self.id),
            ("Operation", &self.operation),
            ("Info", &self.info),
            ("Who", &self.who),
            ("Version", &self.version),
            ("Created", created),
            ("Path", &self.path),
        ];
        let mut json = String::new();
        for (name, value) in members {
            json.push(if json.is_empty() { '{' } else { ',' });
            write_quoted(&mut json, name);
            json.push(':');
            write_quoted(&mut json, value);
        }
        json + "}"
    }

    /// Returns `None` unless `bytes` is a JSON object whose known members are strings.
    pub fn from_json(bytes: &[u8]) -> Option<Self> {
        serde_json::from_slice(bytes).ok()
    }
}

/// Prints Terraform's `Lock Info:` block, from which scripts read the ID.
impl fmt::Display for LockInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let created = match self.created.strip_suffix('Z') {
            Some(time) => format!("{} +0000 UTC", time.replace('T', " ")),
            None => self.created.clone(),
        };
        f.write_str("Lock Info:")?;
        let rows = [
            ("ID:", &self.id),
            ("Path:", &self.path),
            ("Operation:", &self.operation),
            ("Who:", &self.who),
            ("Version:", &self.version),
            ("Created:", &created),
            ("Info:", &self.info),
        ];
        rows.iter().try_for_each(|(label, value)| {
            write!(f, "\n  {label:11}{}", lang::replace_control_characters(value))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_equals_the_bytes_that_terraform_writes() {
        let json = r#"{"ID":"1","Operation":"OperationTypeApply","Info":"a\u003cb","Who":"me@host","Version":"1.15.5","Created":"2027-01-08T04:50:32.5Z","Path":"p"}"#;
        assert_eq!(LockInfo::from_json(json.as_bytes()).unwrap().to_json(), json);
        let created = LockInfo::new("plan").created;
        assert!(created.ends_with('Z') && !(created.contains('.') && created.ends_with("0Z")), "{created}");
    }
}
