//! Human-readable progress: a line per object in a log, or a line per component on a terminal.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::io::{self, Write};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use lang::{Diagnostic, Phase, Str, replace_control_characters};
use stackaddrs::{ComponentInstance, ObjectAddr};
use stackeval::{Activity, Changes, Event, EventKind, Outcome};
use state::Plan;
use views::render::text::{DIM, GREEN, Palette, RED, YELLOW};
use views::review::listing::format_count;
use views::review::wording::AddressFormatter;

use super::reasons::{ObjectKey, Reasons, format_reason};

/// The interval between log lines for an operation that is still running.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(10);
const MAX_STATUS_LINES: usize = 10;

/// A component instance of one deployment.
type ComponentKey = (Option<Str>, ComponentInstance);

pub struct Progress {
    pub names: AddressFormatter,
    pub show_deployment_names: bool,
    pub has_printed: bool,
    palette: Palette,
    is_live: bool,
    running: HashMap<(ComponentKey, ObjectAddr, &'static ActivityLabels), RunningOperation>,
    counters: HashMap<ComponentKey, ChangeCounter>,
    /// The deployments that are in the apply phase, and whether that has reached a component.
    applying: HashMap<Option<Str>, bool>,
    /// `None` until the first error, so that a successful run formats no addresses for it.
    reasons: Option<Reasons>,
}

struct RunningOperation {
    started: Instant,
    heartbeats: u32,
}

#[derive(Default)]
struct ChangeCounter {
    done: usize,
    total: usize,
    started: Option<Instant>,
}

#[derive(PartialEq, Eq, Hash)]
struct ActivityLabels {
    participle: &'static str,
    noun: &'static str,
    /// Whether the start and end are logged. False for the frequent read-only activities.
    is_logged: bool,
}

fn get_activity_labels(activity: Activity) -> &'static ActivityLabels {
    match activity {
        Activity::Refresh => &ActivityLabels { participle: "Refreshing", noun: "Refresh", is_logged: false },
        Activity::Import => &ActivityLabels { participle: "Importing", noun: "Import", is_logged: false },
        Activity::Read => &ActivityLabels { participle: "Reading", noun: "Read", is_logged: false },
        Activity::Open => &ActivityLabels { participle: "Opening", noun: "Opening", is_logged: false },
        Activity::Renew => &ActivityLabels { participle: "Renewing", noun: "Renewal", is_logged: false },
        Activity::Close => &ActivityLabels { participle: "Closing", noun: "Closing", is_logged: false },
        Activity::Create => &ActivityLabels { participle: "Creating", noun: "Creation", is_logged: true },
        Activity::Update => {
            &ActivityLabels { participle: "Modifying", noun: "Modifications", is_logged: true }
        }
        Activity::Delete => {
            &ActivityLabels { participle: "Destroying", noun: "Destruction", is_logged: true }
        }
        Activity::Forget => &ActivityLabels { participle: "Forgetting", noun: "Forgetting", is_logged: true },
        Activity::Provision => {
            &ActivityLabels { participle: "Provisioning", noun: "Provisioning", is_logged: true }
        }
        Activity::Invoke => &ActivityLabels { participle: "Invoking", noun: "Invocation", is_logged: true },
    }
}

impl Progress {
    pub fn new(palette: Palette, is_live: bool) -> Self {
        Self {
            names: AddressFormatter { root_module: false },
            show_deployment_names: false,
            has_printed: false,
            palette,
            is_live,
            running: HashMap::default(),
            counters: HashMap::default(),
            applying: HashMap::default(),
            reasons: None,
        }
    }

    pub fn set_expected_changes(&mut self, plan: &Plan) {
        for (addr, component) in plan.components.iter().filter(|_| self.is_live) {
            let Changes { add, change, remove, .. } = Changes::from_module_plan(&component.module);
            let component_key = (Some(plan.header.deployment.clone()), addr.clone());
            self.counters.insert(
                component_key,
                ChangeCounter { total: add + change + remove, ..ChangeCounter::default() },
            );
        }
    }

    pub fn handle_event(&mut self, out: &mut Vec<u8>, Event { deployment, kind }: Event) -> io::Result<()> {
        let length = out.len();
        match kind {
            EventKind::Install(progress) => {
                writeln!(out, "{}", replace_control_characters(&progress.to_string()))?
            }
            EventKind::PhaseStarted { phase: Phase::Apply } => _ = self.applying.insert(deployment, false),
            EventKind::PhaseStarted { .. } => _ = self.applying.remove(&deployment),
            EventKind::ComponentStarted { .. } => {
                _ = self.applying.entry(deployment).and_modify(|has_started| *has_started = true)
            }
            EventKind::Diagnostic(diagnostic) if diagnostic.is_error() => {
                self.record_error(out, deployment, &diagnostic)?
            }
            EventKind::ObjectStarted { component, addr, activity, .. } => {
                self.record_object_start(out, (deployment, component), addr, get_activity_labels(activity))?;
            }
            EventKind::ObjectFinished { component, addr, activity, elapsed, succeeded, in_doubt, .. } => {
                let key = ((deployment, component), addr, get_activity_labels(activity));
                self.running.remove(&key);
                let (component_key, addr, ActivityLabels { noun, is_logged, .. }) = &key;
                let reason = self
                    .take_reason(component_key, addr)
                    .map(|reason| format!(": {reason}"))
                    .unwrap_or_default();
                if in_doubt {
                    let text = if succeeded {
                        format!("{noun} complete after {}, but not saved in state", format_elapsed(elapsed))
                    } else {
                        format!("{noun} in doubt after {}", format_elapsed(elapsed))
                    };
                    writeln!(
                        out,
                        "{}: {}{reason}",
                        self.format_object_address(component_key, addr),
                        self.palette.apply_style(YELLOW, text)
                    )?;
                } else if !succeeded {
                    let failed = self
                        .palette
                        .apply_style(RED, format!("{noun} failed after {}", format_elapsed(elapsed)));
                    writeln!(out, "{}: {failed}{reason}", self.format_object_address(component_key, addr))?;
                } else if *is_logged && !self.is_live {
                    writeln!(
                        out,
                        "{}: {noun} complete after {}",
                        self.format_object_address(component_key, addr),
                        format_elapsed(elapsed)
                    )?;
                } else if matches!(activity, Activity::Create | Activity::Update | Activity::Delete) {
                    self.counters.entry(key.0).or_default().done += 1;
                }
            }
            EventKind::ObjectOutput { component, addr, source, line } => {
                writeln!(
                    out,
                    "{} ({source}): {}",
                    self.format_object_address(&(deployment, component), &addr),
                    replace_control_characters(&line)
                )?;
            }
            EventKind::ComponentApplied { component, outcome } => {
                self.write_component_outcome(out, (deployment, component), outcome)?
            }
            _ => {}
        }
        self.has_printed |= out.len() > length;
        Ok(())
    }

    /// Keeps the reason of `error` for the line of the operation that it fails. Without such an operation, an apply
    /// prints it immediately, as other changes may run for a long time.
    fn record_error(
        &mut self,
        out: &mut Vec<u8>,
        deployment: Option<Str>,
        error: &Diagnostic,
    ) -> io::Result<()> {
        let (names, running) = (self.names, &self.running);
        let reasons = self.reasons.get_or_insert_with(|| {
            running
                .keys()
                .map(|(component_key, addr, _)| (build_object_key(names, component_key, addr), None))
                .collect()
        });
        let key = (deployment, error.address.clone().unwrap_or_default());
        if let Some(reason) = reasons.get_mut(&key) {
            reason.get_or_insert_with(|| format_reason(error));
            return Ok(());
        }
        if self.applying.get(&key.0) != Some(&true) {
            return Ok(());
        }
        let deployment = key.0.filter(|_| self.show_deployment_names).map(|name| format!("[{name}] "));
        let address =
            error.address.as_ref().map(|address| format!("{}: ", replace_control_characters(address)));
        let (label, reason) = (self.palette.apply_style(RED, "Error"), format_reason(error));
        writeln!(out, "{}{}{label}: {reason}", deployment.unwrap_or_default(), address.unwrap_or_default())
    }

    fn take_reason(&mut self, component_key: &ComponentKey, addr: &ObjectAddr) -> Option<String> {
        self.reasons.as_mut()?.remove(&build_object_key(self.names, component_key, addr))?
    }

    fn record_object_start(
        &mut self,
        out: &mut Vec<u8>,
        component_key: ComponentKey,
        addr: ObjectAddr,
        words: &'static ActivityLabels,
    ) -> io::Result<()> {
        let started = Instant::now();
        if words.is_logged && self.is_live {
            self.counters.entry(component_key.clone()).or_default().started.get_or_insert(started);
        } else if words.is_logged {
            writeln!(out, "{}: {}...", self.format_object_address(&component_key, &addr), words.participle)?;
        }
        if let Some(reasons) = &mut self.reasons {
            reasons.entry(build_object_key(self.names, &component_key, &addr)).or_default();
        }
        self.running.insert((component_key, addr, words), RunningOperation { started, heartbeats: 0 });
        Ok(())
    }

    fn write_component_outcome(
        &mut self,
        out: &mut Vec<u8>,
        component_key: ComponentKey,
        outcome: Outcome,
    ) -> io::Result<()> {
        let ChangeCounter { done, started, .. } = self.counters.remove(&component_key).unwrap_or_default();
        let (style, symbol, result) = match (outcome, started) {
            (Outcome::Applied, Some(started)) => (
                GREEN,
                '✓',
                format!("{} in {}", format_count(done, "change"), format_elapsed(started.elapsed())),
            ),
            (Outcome::Applied, None) => return Ok(()),
            _ if self.names.root_module && !self.is_live => return Ok(()),
            (Outcome::Deferred, _) => (YELLOW, '…', "Deferred to a later round".into()),
            (Outcome::Failed, _) => (RED, '✗', "Failed".into()),
            (Outcome::Skipped, _) => (YELLOW, '-', "Skipped".into()),
        };
        if self.is_live {
            write!(out, "{} ", self.palette.apply_style(style, symbol))?;
        }
        writeln!(out, "{}{}: {result}", self.format_deployment_prefix(&component_key), component_key.1)
    }

    pub fn write_heartbeats(&mut self, out: &mut Vec<u8>) -> io::Result<()> {
        let mut heartbeats = Vec::new();
        for (key, running) in self.running.iter_mut().filter(|_| !self.is_live) {
            let elapsed = running.started.elapsed();
            if elapsed >= HEARTBEAT_INTERVAL * (running.heartbeats + 1) {
                running.heartbeats += 1;
                heartbeats.push((key.0.clone(), key.1.clone(), key.2.participle.to_lowercase(), elapsed));
            }
        }
        heartbeats.sort();
        self.has_printed |= !heartbeats.is_empty();
        heartbeats.iter().try_for_each(|(component_key, addr, participle, elapsed)| {
            writeln!(
                out,
                "{}: Still {participle}... [{} elapsed]",
                self.format_object_address(component_key, addr),
                format_elapsed(*elapsed)
            )
        })
    }

    /// Returns a line for each active component, with its longest-running operation.
    pub fn format_status_lines(&self) -> Vec<String> {
        let mut active = BTreeMap::<_, Vec<_>>::new();
        for ((component_key, addr, words), running) in &self.running {
            active.entry(component_key).or_default().push((running.started, addr, words.participle));
        }
        let line = |(component_key, objects): (&&ComponentKey, &Vec<(Instant, &ObjectAddr, &str)>)| {
            let (started, addr, participle) = objects.iter().min()?;
            let counter = self.counters.get(*component_key).filter(|counter| counter.total > 0);
            let counter =
                counter.map(|counter| format!(" {}/{}", counter.done, counter.total)).unwrap_or_default();
            let more =
                Some(objects.len() - 1).filter(|more| *more > 0).map(|more| format!(", and {more} more"));
            let operation = format!(
                "{participle} {addr} ({}){}",
                format_elapsed(started.elapsed()),
                more.unwrap_or_default()
            );
            Some(format!(
                "{}{}{counter}  {}",
                self.format_deployment_prefix(component_key),
                component_key.1,
                self.palette.apply_style(DIM, operation)
            ))
        };
        let rest = (active.len() > MAX_STATUS_LINES)
            .then(|| format!("and {}", format_count(active.len() - MAX_STATUS_LINES, "other component")));
        let remaining: usize =
            self.counters.values().map(|counter| counter.total.saturating_sub(counter.done)).sum();
        let remaining = (remaining > 0 && !active.is_empty())
            .then(|| format!("{} to go", format_count(remaining, "change")));
        active.iter().take(MAX_STATUS_LINES).filter_map(line).chain(rest).chain(remaining).collect()
    }

    fn format_deployment_prefix(&self, (deployment, _): &ComponentKey) -> impl Display {
        let deployment = deployment.as_ref().filter(|_| self.show_deployment_names);
        fmt::from_fn(move |f| deployment.map_or(Ok(()), |name| write!(f, "[{name}] ")))
    }

    fn format_object_address(&self, component_key: &ComponentKey, addr: &ObjectAddr) -> impl Display {
        fmt::from_fn(move |f| {
            write!(
                f,
                "{}{}",
                self.format_deployment_prefix(component_key),
                self.names.format_address(&component_key.1, addr)
            )
        })
    }
}

fn build_object_key(
    names: AddressFormatter,
    (deployment, component): &ComponentKey,
    addr: &ObjectAddr,
) -> ObjectKey {
    (deployment.clone(), names.format_address(component, addr).to_string())
}

fn format_elapsed(elapsed: Duration) -> impl Display {
    humantime::format_duration(Duration::from_secs(elapsed.as_secs()))
}
