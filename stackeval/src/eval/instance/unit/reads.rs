//! Collects the files and function results that units have read, for the plan.

use std::collections::{BTreeMap, BTreeSet};

use state::UnitReads;

use crate::eval::instance::ComponentInstance;
use crate::eval::{Claims, Main};

impl ComponentInstance {
    /// Returns what the bound unit has read in this phase, for the apply to verify.
    fn collect_unit_reads(&self, main: &Main) -> Option<(UnitReads, BTreeSet<String>)> {
        let unit = self.get_bound_unit()?;
        let (directory, host) = (unit.binding.module.directory(), &unit.environment.host);
        // An ephemeral variable is not in the plan, so its value must not be either.
        let variables = &unit.program.module().variables;
        let secrets = unit.binding.inputs.iter().filter(|(name, input)| {
            !input.deep_marks().is_empty() && variables.get(*name).is_some_and(|decl| !decl.ephemeral)
        });
        let reads = UnitReads {
            directory: directory.strip_prefix(&main.environment.root_dir).unwrap_or(directory).into(),
            module_digest: unit.digest.clone(),
            file_reads: host.get_read_digests(),
            file_inputs: host.get_file_inputs(),
            secrets: secrets.map(|(_, input)| input.clone()).collect(),
            function_results: unit.environment.functions.get_digests(),
        };
        Some((reads, host.get_declassified()))
    }
}

impl Main {
    /// Returns what each bound unit has read, and the digests of the values that any has declassified.
    pub fn collect_unit_reads(
        &self,
        claims: &Claims,
    ) -> (BTreeMap<stackaddrs::ComponentInstance, UnitReads>, BTreeSet<String>) {
        let (mut reads_by_unit, mut declassified) = (BTreeMap::new(), BTreeSet::new());
        for (addr, instance) in &claims.instances {
            if let Some((reads, digests)) = instance.collect_unit_reads(self) {
                reads_by_unit.insert(addr.clone(), reads);
                declassified.extend(digests);
            }
        }
        (reads_by_unit, declassified)
    }
}
