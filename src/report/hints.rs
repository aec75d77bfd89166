//! Words the library's hints as commands and flags, which work when pasted into the shell that ran this command.

use lang::{Hint, HintObject};

use crate::args::Global;
use crate::frontend::Frontend;

/// Commands that operate on one deployment, so their hints must include this run's `-d` option.
const DEPLOYMENT_COMMANDS: [&str; 9] =
    ["apply", "console", "destroy", "import", "output", "plan", "show", "state", "why"];
/// Commands whose hints omit `-d`: `state rename` takes deployment names, and `state migrate` copies all deployments.
const WHOLE_STORE_COMMANDS: [&str; 2] = ["state migrate", "state rename"];

/// The global options of this run that a suggested command must repeat.
#[derive(Default)]
pub struct Hints {
    directory: Option<String>,
    deployment: Option<String>,
}

impl Hints {
    pub fn new(global: &Global) -> Self {
        let directory = global.dir.as_ref().map(|dir| dir.to_string_lossy().into_owned());
        Self { directory, deployment: global.deployment.clone() }
    }

    /// Returns the flag or the quoted command for `hint`. `deployment` is the one that the message is about, if known.
    pub fn format_hint(&self, hint: &Hint, deployment: Option<&str>) -> String {
        let frontend = Frontend::get_current();
        let command = match hint {
            Hint::DeploymentOption => return "--deployment".into(),
            Hint::GroupOption => return "--group".into(),
            Hint::VariableFileOption => return frontend.format_option("var-file"),
            Hint::GenerateConfig => return format!("`{}`", frontend.format_option("generate-config-out")),
            Hint::ReplaceOption => return format!("`{}`", frontend.format_option("replace")),
            Hint::TargetOptions { addresses } => {
                let option = frontend.format_option("target");
                let options: Vec<_> =
                    addresses.iter().map(|address| format!("{option}={}", quote_always(address))).collect();
                return options.join(" ");
            }
            Hint::LockTimeoutOption => return frontend.format_option("lock-timeout"),
            Hint::MigrationSourceOption => return "--from".into(),
            Hint::MigrationTargetOption => return "--to".into(),
            Hint::BackendConfigOption => {
                return format!("`init {}`", frontend.format_option("backend-config"));
            }
            Hint::ForceCopyOption => return frontend.format_option("force-copy"),
            Hint::ForceOption => return frontend.format_option("force"),
            Hint::InitBackend => "init".into(),
            Hint::ReconfigureBackend => format!("init {}", frontend.format_option("reconfigure")),
            Hint::MigrateBackend => format!("init {}", frontend.format_option("migrate-state")),
            Hint::ForceUnlock { lock_id } => format!("force-unlock {}", quote_word(lock_id)),
            Hint::PushState { file } => format!("state push {}", quote_word(&file.to_string_lossy())),
            Hint::CreateWorkspace { name } => format!("workspace new {}", quote_word(name)),
            Hint::InstallProviders => "init".into(),
            Hint::UpgradeProviders => "init --upgrade".into(),
            Hint::LockProviders => "providers lock".into(),
            Hint::PlanDeployment { deployment } => format!("plan -d {deployment}"),
            Hint::ImportObject(None) => "import".into(),
            Hint::ImportObject(Some(object)) => format!("import{} ID", format_object_arguments(object)),
            Hint::DismissObject(None) => "state dismiss".into(),
            Hint::DismissObject(Some(object)) => format!("state dismiss{}", format_object_arguments(object)),
            Hint::ListInDoubt { deployment } => {
                format!("state list{} --in-doubt", format_deployment_option(deployment.as_deref()))
            }
            Hint::RemoveObjects => "state rm".into(),
            Hint::ImportState { deployment } => {
                format!("state import{} FILE", format_deployment_option(deployment.as_deref()))
            }
            Hint::ImportRootState { file } => {
                format!("state import {} --component component.main", quote_word(file))
            }
            Hint::CleanUpTests => "test cleanup".into(),
            Hint::AdoptState => "state adopt".into(),
            Hint::MigrateState => "state migrate".into(),
            Hint::RecoverState => "state recover".into(),
            Hint::RecoverFile { deployment, file } => {
                format!("state recover -d {deployment} {}", quote_always(&file.to_string_lossy()))
            }
            Hint::RollBackState { serial } => format!("state rollback {serial}"),
            Hint::RenameDeployment { deployment } => format!("state rename {deployment} NEW"),
            Hint::ShowRollout => "fleet status".into(),
            Hint::StartPlanWorker => "fleet worker plan".into(),
        };
        format!("`{}`", self.format_command(&command, deployment))
    }

    /// Returns the program's name, the options and `command`. `deployment` is the hint's target deployment, if known.
    pub fn format_command(&self, command: &str, deployment: Option<&str>) -> String {
        if let Some(text) = self.format_terraform_command(command) {
            return text;
        }
        let mut words = command.split(' ');
        let needs_deployment = words.next().is_some_and(|name| DEPLOYMENT_COMMANDS.contains(&name))
            && !WHOLE_STORE_COMMANDS.iter().any(|prefix| command.starts_with(prefix))
            && !words.any(|word| ["-d", "--all", "--group"].contains(&word));
        let deployment =
            deployment.filter(|name| *name != config::DEFAULT_DEPLOYMENT).or(self.deployment.as_deref());
        let options = [("-C", self.directory.as_deref()), ("-d", deployment.filter(|_| needs_deployment))];
        let mut text = "cairn ".to_owned();
        for (option, value) in options {
            if let Some(value) = value {
                text.extend([option, " ", &*quote_word(value), " "]);
            }
        }
        text + command
    }

    /// Returns `command` in Terraform's spelling, if that command line runs and has the command.
    fn format_terraform_command(&self, command: &str) -> Option<String> {
        let frontend = Frontend::get_current();
        let words: Vec<_> = command.split(' ').collect();
        if !crate::terraform::has_command(frontend.get_dialect()?, &words) {
            return None;
        }
        let directory = self.directory.as_ref().map(|directory| format!(" -chdir={}", quote_word(directory)));
        let program = frontend.get_program_name();
        Some(format!("{program}{} {}", directory.unwrap_or_default(), command.replace(" --", " -")))
    }

    /// Completes each command that `text` quotes in backticks. Only for the command line's own constant messages.
    pub fn complete_commands(&self, text: &str) -> String {
        let mut parts = text.split("`cairn ");
        let mut completed = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let (command, rest) = part.split_at(part.find('`').unwrap_or(part.len()));
            completed.extend(["`", &*self.format_command(command, None), rest]);
        }
        completed
    }
}

/// Formats `hint` without this run's global options, for text that is stored and read elsewhere.
pub fn format_stored_hint(hint: &Hint) -> String {
    Hints::default().format_hint(hint, None)
}

fn format_object_arguments(HintObject { deployment, address }: &HintObject) -> String {
    format!("{} {}", format_deployment_option(deployment.as_deref()), quote_always(address))
}

fn format_deployment_option(deployment: Option<&str>) -> String {
    deployment.map(|name| format!(" -d {name}")).unwrap_or_default()
}

/// Encloses `word` in single quotes for a POSIX shell.
fn quote_always(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// Quotes `word` for a POSIX shell where that is needed.
pub fn quote_word(word: &str) -> std::borrow::Cow<'_, str> {
    shlex::try_quote(word).unwrap_or(word.into())
}
