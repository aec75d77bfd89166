//! Drives headless Chromium through the DevTools protocol, so that tests can press real keys.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};
use testsupport::Sandbox;

/// Chromium reads commands from descriptor 3 and writes to descriptor 4. The timeout ends a test that would hang.
const LAUNCH_SCRIPT: &str = "exec timeout 120 chromium --headless --disable-gpu --disable-quic --no-first-run \
    --disable-background-networking --disable-component-update --disable-sync --user-data-dir=profile \
    --remote-debugging-pipe \"$@\" about:blank 3<&0 4>&1 </dev/null >/dev/null 2>&1";

/// A browser with one tab of 1280 by 720 pixels.
pub struct Browser<'a> {
    sandbox: &'a Sandbox,
    process: Child,
    responses: BufReader<ChildStdout>,
    session_id: Option<Value>,
    command_count: u64,
}

impl<'a> Browser<'a> {
    pub fn launch(sandbox: &'a Sandbox) -> Self {
        let is_root = sandbox.get_project_dir().metadata().unwrap().uid() == 0;
        let mut command = sandbox.build_command("sh");
        command.args(["-c", LAUNCH_SCRIPT, "sh"]).args(is_root.then_some("--no-sandbox"));
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let responses = BufReader::new(process.stdout.take().unwrap());
        let mut browser = Self { sandbox, process, responses, session_id: None, command_count: 0 };
        let target = browser.send_command("Target.createTarget", json!({"url": "about:blank"}));
        let parameters = json!({"targetId": target["targetId"], "flatten": true});
        browser.session_id =
            Some(browser.send_command("Target.attachToTarget", parameters)["sessionId"].take());
        let viewport = json!({"width": 1280, "height": 720, "deviceScaleFactor": 1, "mobile": false});
        browser.send_command("Emulation.setDeviceMetricsOverride", viewport);
        browser.send_command("Emulation.setFocusEmulationEnabled", json!({"enabled": true}));
        browser
    }

    /// Loads `html` from a file, and waits until its script has run.
    pub fn load_page(&mut self, html: &str) {
        let path = self.sandbox.resolve_path(&format!("page-{}.html", self.command_count));
        std::fs::write(&path, html).unwrap();
        self.send_command("Page.navigate", json!({"url": format!("file://{}", path.display())}));
        self.evaluate_script(
            "return document.readyState == 'complete' || new Promise((done) => addEventListener('load', () => done()));",
        );
    }

    /// Returns the result of the JavaScript function `body`, in which `all(selector)` lists elements.
    pub fn evaluate_script(&mut self, body: &str) -> Value {
        let expression =
            format!("((all) => {{{body}}})((selector) => [...document.querySelectorAll(selector)])");
        let parameters = json!({"expression": expression, "returnByValue": true, "awaitPromise": true});
        let mut response = self.send_command("Runtime.evaluate", parameters);
        assert!(response["exceptionDetails"].is_null(), "{response}");
        response["result"]["value"].take()
    }

    /// Presses each of the space-separated `keys`: a character, or a name such as `Tab`.
    pub fn press_keys(&mut self, keys: &str) {
        for name in keys.split_whitespace() {
            let (key, code, text) = match name {
                "Tab" => (name, 9, ""),
                "Enter" => (name, 13, "\r"),
                "Space" => (" ", 32, " "),
                _ => (name, 0, if name.len() == 1 { name } else { "" }),
            };
            for (kind, text) in [("keyDown", text), ("keyUp", "")] {
                let event = json!({"type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text});
                self.send_command("Input.dispatchKeyEvent", event);
            }
        }
    }

    fn send_command(&mut self, method: &str, parameters: Value) -> Value {
        self.command_count += 1;
        let mut command = json!({"id": self.command_count, "method": method, "params": parameters});
        self.session_id.iter().for_each(|id| command["sessionId"] = id.clone());
        self.process.stdin.as_ref().unwrap().write_all(format!("{command}\0").as_bytes()).unwrap();
        loop {
            let mut message = Vec::new();
            self.responses.read_until(0, &mut message).unwrap();
            assert_eq!(message.pop(), Some(0), "Chromium exited during {method}");
            let mut response: Value = serde_json::from_slice(&message).unwrap();
            if response["id"] == self.command_count {
                assert!(response["error"].is_null(), "{method} failed: {response}");
                return response["result"].take();
            }
        }
    }
}

impl Drop for Browser<'_> {
    /// Chromium exits when its command pipe is closed, which `wait` does first.
    fn drop(&mut self) {
        let _ = self.process.wait();
    }
}
