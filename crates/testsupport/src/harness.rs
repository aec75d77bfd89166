//! Helpers that run `cairn` in the background or under resource limits, and inspect the resulting state.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Child;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};
use serde_json::Value;

use crate::sandbox::get_cairn_executable;
use crate::{Outcome, Sandbox};

/// The timeout of `wait_until`, which only a failing test reaches.
const WAIT_TIMEOUT: Duration = Duration::from_secs(120);

/// Creates a root module from `body` that uses the test provider.
pub fn create_module(body: &str) -> Sandbox {
    let sandbox = Sandbox::new(body);
    sandbox.write_files("#- provider.tf\nprovider \"test\" {\n  dir = \"world\"\n}");
    install_test_provider(sandbox)
}

pub fn install_test_provider(sandbox: Sandbox) -> Sandbox {
    testprovider::install_provider(&sandbox.get_plugin_dir(), testprovider::Options::default());
    sandbox.run_init(&sandbox.get_plugin_dir());
    sandbox
}

/// Enables or disables the faults of blocks that have `only_if = "armed"`.
pub fn set_faults_enabled(sandbox: &Sandbox, is_enabled: bool) {
    let file = sandbox.resolve_path("world/armed");
    fs::create_dir_all(sandbox.resolve_path("world")).unwrap();
    if is_enabled { fs::write(file, "") } else { fs::remove_file(file) }.unwrap();
}

#[track_caller]
pub fn wait_until(mut is_done: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_done() {
        assert!(started.elapsed() < WAIT_TIMEOUT, "condition not met within {WAIT_TIMEOUT:?}");
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// A background `cairn` process in its own session, as under a CI runner. It is killed on drop.
pub struct BackgroundRun {
    child: Child,
    output: tempfile::NamedTempFile,
}

impl BackgroundRun {
    pub fn start(sandbox: &Sandbox, arguments: &str) -> Self {
        Self::start_with_wrapper(sandbox, &[], arguments)
    }

    /// `wrapper` is a command that executes its arguments, such as `nohup`.
    pub fn start_with_wrapper(sandbox: &Sandbox, wrapper: &[&str], arguments: &str) -> Self {
        let output = tempfile::NamedTempFile::new().unwrap();
        let stream = || File::options().append(true).open(output.path()).unwrap();
        let mut command = sandbox.build_command("setsid");
        // The tests themselves may run under `nohup`.
        command.args(["env", "--default-signal=HUP"]).args(wrapper);
        command.arg(get_cairn_executable()).args(shlex::split(arguments).unwrap());
        let child = command.stdout(stream()).stderr(stream()).spawn().unwrap();
        BackgroundRun { child, output }
    }

    /// Starts an apply, and returns once the provider has logged `step`.
    pub fn apply_until_step(sandbox: &Sandbox, step: &str) -> Self {
        let count =
            || sandbox.get_provider_data().read_calls().iter().filter(|call| call.step == step).count();
        let (before, mut run) = (count(), Self::start(sandbox, "apply --auto-approve"));
        wait_until(|| run.has_exited() || count() > before);
        assert!(!run.has_exited(), "{}", run.read_output());
        run
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn has_exited(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Reads the standard output and standard error written so far.
    pub fn read_output(&self) -> String {
        fs::read_to_string(self.output.path()).unwrap()
    }

    pub fn send_signal(&self, signal: Signal) {
        rustix::process::kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Sends `signal` to the process group, as `timeout` and CI runners do.
    pub fn send_group_signal(&self, signal: Signal) {
        rustix::process::kill_process_group(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn kill(mut self) -> Outcome {
        self.child.kill().unwrap();
        self.wait()
    }

    /// Waits for the process to exit. The result has both output streams in `stderr`.
    pub fn wait(mut self) -> Outcome {
        wait_until(|| self.has_exited());
        Outcome { code: self.child.wait().unwrap().code(), stdout: String::new(), stderr: self.read_output() }
    }
}

impl Drop for BackgroundRun {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// Runs `cairn` after a shell has run `setup`.
pub fn run_with_limits(sandbox: &Sandbox, setup: &str, arguments: &str) -> Outcome {
    let script = format!("{setup}; exec \"$0\" {arguments}");
    Outcome::from_command(sandbox.build_command("sh").args(["-ec", &script, &get_cairn_executable()]))
}

/// Waits until every logged provider process has exited.
pub fn assert_providers_exit(sandbox: &Sandbox) {
    let log = fs::read_to_string(sandbox.get_plugin_dir().join("test.log")).unwrap_or_default();
    let calls = log.lines().filter_map(|line| serde_json::from_str::<testprovider::Call>(line).ok());
    for launch in calls.filter(|call| call.step == "launch") {
        // A process that has exited but was not reaped has an empty command line.
        let command = || fs::read_to_string(format!("/proc/{}/cmdline", launch.pid)).unwrap_or_default();
        wait_until(|| !command().contains("terraform-provider-test"));
    }
}

/// The compared attributes of one object, from the provider or from state.
#[derive(Debug, PartialEq)]
pub struct Object {
    pub name: String,
    pub value: Value,
    pub trigger: Value,
}

/// Objects keyed by id.
pub type Objects = BTreeMap<String, Object>;

fn index_by_id<'a>(objects: impl Iterator<Item = &'a Value>) -> Objects {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let object = |attributes: &Value| Object {
        name: text(&attributes["name"]),
        value: attributes["value"].clone(),
        trigger: attributes["trigger"].clone(),
    };
    objects.map(|attributes| (text(&attributes["id"]), object(attributes))).collect()
}

pub fn read_provider_objects(sandbox: &Sandbox) -> Objects {
    index_by_id(sandbox.get_provider_data().read_objects().iter())
}

/// Returns the objects in the root modules of all components, deposed ones included.
pub fn read_state_objects(sandbox: &Sandbox) -> Objects {
    let state = sandbox.run_cairn("show --json").assert_success().parse_json();
    let documents =
        state["components"].as_object().map_or(vec![&state], |components| components.values().collect());
    let resources = documents
        .into_iter()
        .filter_map(|document| document["values"]["root_module"]["resources"].as_array())
        .flatten();
    index_by_id(resources.map(|resource| &resource["values"]))
}

/// Asserts that state and the provider have the same `count` objects, none of them in doubt.
#[track_caller]
pub fn assert_all_recorded(sandbox: &Sandbox, count: usize) {
    let real = read_provider_objects(sandbox);
    assert_eq!(read_state_objects(sandbox), real);
    assert_eq!(real.len(), count, "{real:?}");
    assert_eq!(sandbox.expect_success("state list --in-doubt"), "");
}

/// Reads the content of every file below `dir`.
pub fn read_all_files(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = walkdir::WalkDir::new(dir).into_iter().map(Result::unwrap);
    let files = entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path);
    files.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}
