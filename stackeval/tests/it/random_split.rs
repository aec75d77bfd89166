//! A seeded set of resource blocks, written both as one root module and as components in embedded stacks.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use fastrand::Rng;

const BLOCK_COUNT: usize = 9;

pub struct RandomSplit {
    rng: Rng,
    /// A block refers only to blocks with lower numbers, so there is no cycle.
    blocks: BTreeMap<usize, Block>,
    layout: Vec<Part>,
}

/// A component or an embedded stack that holds a range of block numbers.
struct Part {
    numbers: Range<usize>,
    /// `None` for a component.
    children: Option<Vec<Part>>,
}

struct Block {
    count: Option<usize>,
    create_before_destroy: bool,
    input_version: u32,
    trigger_version: u32,
    references: BTreeSet<Export>,
}

/// A block's number and the attribute of it that is read: `id`, `output` or the always-known `size`.
type Export = (usize, &'static str);

impl RandomSplit {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let layout = split_range(&mut rng, 0..BLOCK_COUNT, 0);
        let mut split = Self { rng, blocks: BTreeMap::new(), layout };
        for number in 0..BLOCK_COUNT {
            if split.rng.u8(0..5) > 0 {
                split.add_block(number);
            }
        }
        split
    }

    pub fn edit_blocks(&mut self) {
        for _ in 0..self.rng.usize(2..7) {
            let number = self.rng.usize(..BLOCK_COUNT);
            let (choice, count) = (self.rng.u8(0..9), self.choose_count());
            let references = self.choose_references(number);
            let Some(block) = self.blocks.get_mut(&number) else {
                self.add_block(number);
                continue;
            };
            match choice {
                0 => block.input_version += 1,
                1..=3 => block.trigger_version += 1,
                4 => block.count = count,
                5 => block.create_before_destroy ^= true,
                6 => block.references = references,
                _ => {
                    self.blocks.remove(&number);
                    for block in self.blocks.values_mut() {
                        block.references.retain(|(other, _)| *other != number);
                    }
                }
            }
        }
    }

    pub fn render_root_module(&self) -> String {
        format!("#- main.tf\n{}", self.render_blocks(&(0..BLOCK_COUNT)))
    }

    pub fn render_stack(&self) -> String {
        self.render_stack_in("", &self.layout, &(0..BLOCK_COUNT))
    }

    fn add_block(&mut self, number: usize) {
        let block = Block {
            count: self.choose_count(),
            create_before_destroy: self.rng.u8(0..6) == 0,
            input_version: 0,
            trigger_version: 0,
            references: self.choose_references(number),
        };
        self.blocks.insert(number, block);
    }

    fn choose_count(&mut self) -> Option<usize> {
        (self.rng.u8(0..3) == 0).then(|| self.rng.usize(0..3))
    }

    fn choose_references(&mut self, number: usize) -> BTreeSet<Export> {
        let earlier = self.blocks.range(..number).map(|(number, _)| *number);
        earlier
            .filter_map(|other| Some((other, *["id", "output", "size"].get(self.rng.usize(0..9))?)))
            .collect()
    }

    /// Returns the attributes that the blocks in `readers` read from the blocks in `sources`.
    fn list_exports(&self, sources: Range<usize>, readers: Range<usize>) -> BTreeSet<Export> {
        let references = self.blocks.range(readers).flat_map(|(_, block)| &block.references);
        references.filter(|(number, _)| sources.contains(number)).copied().collect()
    }

    fn render_blocks(&self, numbers: &Range<usize>) -> String {
        self.blocks.range(numbers.clone()).map(|(number, block)| block.render_resource(*number)).collect()
    }

    /// The variables and outputs of a module or stack. Inside either, each export is a local.
    fn render_interface(&self, numbers: &Range<usize>) -> String {
        let variables = self.list_exports(0..numbers.start, numbers.clone()).into_iter().map(|(number, kind)| {
            format!("variable \"{kind}{number}\" {{ type = string }}\nlocals {{ {kind}{number} = var.{kind}{number} }}\n")
        });
        let outputs =
            self.list_exports(numbers.clone(), numbers.end..BLOCK_COUNT).into_iter().map(|(number, kind)| {
                format!("output \"{kind}{number}\" {{\n type = string\n value = local.{kind}{number}\n}}\n")
            });
        variables.chain(outputs).collect()
    }

    fn render_stack_in(&self, directory: &str, parts: &[Part], numbers: &Range<usize>) -> String {
        let mut text = format!("#- {directory}main.tfcomponent.hcl\nrequired_providers {{}}\n");
        text += &format!("provider \"terraform\" \"main\" {{}}\n{}", self.render_interface(numbers));
        let mut files = String::new();
        for Part { numbers, children } in parts {
            let (name, kind) =
                (format!("p{}", numbers.start), if children.is_some() { "stack" } else { "component" });
            let inputs = self.list_exports(0..numbers.start, numbers.clone()).into_iter();
            let inputs: String =
                inputs.map(|(number, kind)| format!("{kind}{number} = local.{kind}{number},")).collect();
            let providers =
                if children.is_some() { "" } else { "providers = { terraform = provider.terraform.main }" };
            text += &format!(
                "{kind} \"{name}\" {{\n source = \"./{name}\"\n inputs = {{ {inputs} }}\n {providers}\n}}\n"
            );
            for (number, attribute) in self.list_exports(numbers.clone(), numbers.end..BLOCK_COUNT) {
                text += &format!("locals {{ {attribute}{number} = {kind}.{name}.{attribute}{number} }}\n");
            }
            let directory = format!("{directory}{name}/");
            files += &match children {
                Some(children) => self.render_stack_in(&directory, children, numbers),
                None => format!(
                    "#- {directory}main.tf\n\n{}{}",
                    self.render_interface(numbers),
                    self.render_blocks(numbers)
                ),
            };
        }
        text + &files
    }
}

fn split_range(rng: &mut Rng, mut numbers: Range<usize>, depth: usize) -> Vec<Part> {
    let mut parts = Vec::new();
    while !numbers.is_empty() {
        let is_stack = depth < 2 && rng.u8(0..3) == 0;
        let end = numbers.end.min(numbers.start + rng.usize(1..if is_stack { 6 } else { 4 }));
        let children = is_stack.then(|| split_range(rng, numbers.start..end, depth + 1));
        parts.push(Part { numbers: numbers.start..end, children });
        numbers.start = end;
    }
    parts
}

impl Block {
    fn render_resource(&self, number: usize) -> String {
        let render_references = |kinds: &[&str]| -> String {
            let selected = self.references.iter().filter(|(_, kind)| kinds.contains(kind));
            selected.map(|(other, kind)| format!(", local.{kind}{other}")).collect()
        };
        let count = self.count.map(|count| format!("count = {count}")).unwrap_or_default();
        let (inputs, triggers) = (render_references(&["output", "size"]), render_references(&["id"]));
        let Self { input_version, trigger_version, create_before_destroy, .. } = self;
        format!(
            r#"resource "terraform_data" "r{number}" {{
  {count}
  input            = md5(jsonencode([{input_version}{inputs}]))
  triggers_replace = [{trigger_version}{triggers}]
  lifecycle {{ create_before_destroy = {create_before_destroy} }}
}}
locals {{
  id{number}     = join(",", terraform_data.r{number}[*].id)
  output{number} = join(",", terraform_data.r{number}[*].output)
  size{number}   = tostring(length(terraform_data.r{number}[*]) * 0)
}}
"#
        )
    }
}
