//! `.netrc`, which contains the credentials for downloads of modules and providers.

use url::Url;
use uv_netrc::{Authenticator, Netrc};

use super::HttpClient;

impl HttpClient {
    /// Adds the login for the host of `url` from `NETRC` or `~/.netrc`, unless `url` already has one.
    pub(crate) fn add_login(&self, mut url: Url) -> Url {
        if !url.username().is_empty() {
            return url;
        }
        let path = self
            .environment
            .get_path_variable("NETRC")
            .or_else(|| Some(self.environment.get_path_variable("HOME")?.join(".netrc")));
        let text = path.and_then(|path| std::fs::read_to_string(path).ok()).unwrap_or_default();
        let entries = split_entries(&text);
        let hosts =
            [&url[url::Position::BeforeHost..url::Position::AfterPort], url.host_str().unwrap_or_default()];
        let authenticator =
            hosts.iter().find_map(|host| entries.iter().find_map(|entry| self.find_login(entry, host)));
        if let Some(Authenticator { login, password, .. }) = authenticator {
            // These setters take `%` as the start of an escape.
            url.set_username(&login.replace('%', "%25")).ok();
            url.set_password(Some(&password.replace('%', "%25"))).ok();
        }
        url
    }

    /// A `default` entry is ignored: its password would be sent to any host that a source names.
    fn find_login(&self, entry: &str, host: &str) -> Option<Authenticator> {
        let is_host = |name: &str| name.eq_ignore_ascii_case(host) && name != "default";
        let Ok(netrc) = entry.parse::<Netrc>() else {
            // The parser's error quotes the offending token, which may be part of a password.
            if entry.split_whitespace().nth(1).is_some_and(is_host) {
                self.environment
                    .report_warning(format!("The .netrc entry for {host} is invalid, so no login is sent."));
            }
            return None;
        };
        netrc.hosts.into_iter().find_map(|(name, login)| is_host(&name).then_some(login))
    }
}

/// Splits `text` at each line that starts an entry, and removes comment lines.
///
/// Entries are parsed separately so that, as in curl, the first entry for a host is used, and a keyword of
/// another program invalidates only its own entry.
fn split_entries(text: &str) -> Vec<String> {
    let mut entries: Vec<String> = Vec::new();
    for line in text.lines().filter(|line| !line.trim_start().starts_with('#')) {
        // The parser reads `\` as an escape everywhere. For curl and Terraform, `DOMAIN\user` is literal.
        let line = if line.contains('"') { line.to_owned() } else { line.replace('\\', "\\\\") };
        let starts_entry = matches!(line.split_whitespace().next(), Some("machine" | "default" | "macdef"));
        match entries.last_mut().filter(|_| !starts_entry) {
            Some(entry) => entry.extend(["\n", &line]),
            None => entries.push(line),
        }
    }
    entries
}
