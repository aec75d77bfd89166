//! The results that commands print, in the format of either command line.

mod cairn;
mod terraform;

use std::path::Path;

use config::tree::Configuration;
use lang::Value;
use stackaddrs::{ComponentInstance, ObjectAddr};
use stackeval::Applied;
use state::{Object, Plan, PlanMode, State, Values};
use views::review::wording::AddressFormatter;
use views::secrets::Secrets;

use crate::error::Result;
use crate::session::Session;
use cairn::CairnView;
use terraform::TerraformView;

pub type StoredObject<'a> = (&'a ComponentInstance, &'a ObjectAddr, &'a Object);

pub fn iter_objects(state: &State) -> impl Iterator<Item = StoredObject<'_>> {
    let components = state.components.iter();
    components.flat_map(|(component, stored)| {
        stored.objects.iter().map(move |(addr, object)| (component, addr, &**object))
    })
}

/// Prints the result of each command whose format differs between the command lines.
pub trait View {
    /// Prints the result of `plan`. Also called in the `Events` channel.
    fn print_plans(&self, session: &Session<'_>, plans: &[&Plan], secrets: Secrets) -> Result;

    /// Prints how to apply `plan`.
    fn print_next_step(&self, session: &Session<'_>, plan: &Plan, saved_to: Option<&Path>) -> Result;

    /// Prints the result of `apply` or `destroy`.
    fn print_applied(
        &self,
        session: &Session<'_>,
        mode: PlanMode,
        applied: &Applied,
        names: AddressFormatter,
        secrets: Secrets,
    ) -> Result;

    /// Prints the result of `refresh`.
    fn print_refreshed(
        &self,
        session: &Session<'_>,
        applied: &Applied,
        names: AddressFormatter,
        secrets: Secrets,
    ) -> Result;

    fn print_validated(&self, session: &Session<'_>) -> Result;

    /// Prints the result of `show FILE`.
    fn print_saved_plan(&self, session: &Session<'_>, plan: &Plan, secrets: Secrets) -> Result;

    fn print_plan_json(
        &self,
        session: &Session<'_>,
        plan: &Plan,
        configuration: &Configuration,
        secrets: Secrets,
    ) -> Result;

    /// Prints the result of `show`.
    fn print_state(
        &self,
        session: &Session<'_>,
        state: &State,
        names: AddressFormatter,
        secrets: Secrets,
    ) -> Result;

    fn print_state_json(
        &self,
        session: &Session<'_>,
        state: &State,
        names: AddressFormatter,
        secrets: Secrets,
    ) -> Result;

    /// Prints the result of `state show`.
    fn print_objects(
        &self,
        session: &Session<'_>,
        objects: &[StoredObject<'_>],
        names: AddressFormatter,
        secrets: Secrets,
    ) -> Result;

    /// Prints the result of `output`, or a warning if there are no outputs.
    fn print_outputs(
        &self,
        session: &Session<'_>,
        outputs: &Values,
        names: AddressFormatter,
        json: bool,
        secrets: Secrets,
    ) -> Result;

    /// Prints the result of `output NAME`, or of an expression in `console`.
    fn print_value(&self, session: &Session<'_>, value: &Value, secrets: Secrets) -> Result;
}

impl Session<'_> {
    pub fn get_view(&self) -> &'static dyn View {
        if self.frontend.is_terraform() { &TerraformView } else { &CairnView }
    }
}
