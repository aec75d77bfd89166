//! Generates a random tree of stacks, and records the cycles and failures that it contains.

use std::collections::BTreeSet;

use fastrand::Rng;

const MAX_DEPTH: usize = 2;

const MODULE: &str = r#"
    #- module/main.tf
    variable "in" {}
    variable "fails" { default = false }
    resource "terraform_data" "this" {
      input = md5(var.in)
      lifecycle {
        postcondition {
          condition     = (self.id == "") == var.fails
          error_message = "Intentional failure."
        }
      }
    }
    output "out" { value = terraform_data.this.output }
"#;

pub struct RandomStack {
    pub files: String,
    /// The nodes of each cycle in order, starting with the lowest address.
    pub cycles: BTreeSet<Vec<String>>,
    /// Some instance will fail when it is applied.
    pub fails: bool,
    rng: Rng,
    has_cycles: bool,
    has_failures: bool,
}

/// The stack that is being generated.
struct StackBuilder {
    dir: String,
    /// The address prefix of the stack's objects.
    prefix: String,
    depth: usize,
    text: String,
    /// An expression of type string for each object so far.
    values: Vec<String>,
}

impl RandomStack {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (has_cycles, has_failures) = (rng.bool(), rng.bool());
        let mut this = Self {
            files: MODULE.into(),
            cycles: BTreeSet::new(),
            fails: false,
            rng,
            has_cycles,
            has_failures,
        };
        this.add_stack(String::new(), String::new(), 0);
        this
    }

    fn add_stack(&mut self, dir: String, prefix: String, depth: usize) {
        let mut builder =
            StackBuilder { dir, prefix, depth, text: String::new(), values: vec!["var.in".into()] };
        for index in 0..self.rng.usize(2..6) {
            self.add_object(&mut builder, &format!("n{index}"));
        }
        for index in 0..if self.has_cycles { self.rng.usize(0..3) } else { 0 } {
            self.add_cycle(&mut builder, &format!("r{index}"));
        }
        let value = self.choose_value(&builder);
        self.files += &format!(
            "#- {}main.tfcomponent.hcl\nrequired_providers {{}}\nprovider \"terraform\" \"main\" {{}}\n{}{}",
            builder.dir,
            render_interface(&value),
            builder.text
        );
    }

    fn choose_value(&mut self, builder: &StackBuilder) -> String {
        self.rng.choice(&builder.values).unwrap().clone()
    }

    /// Adds an object that references only previously added objects.
    fn add_object(&mut self, builder: &mut StackBuilder, name: &str) {
        let input = format!("\"${{{}}}${{{}}}\"", self.choose_value(builder), self.choose_value(builder));
        let for_each = match self.rng.usize(0..4) {
            0 => r#"for_each = toset(["x", "y"])"#.to_owned(),
            1 => format!("for_each = {}", render_keys(&self.choose_value(builder))),
            _ => String::new(),
        };
        let kind = match self.rng.usize(0..5) {
            0 => {
                builder.text += &format!("locals {{ {name} = {input} }}\n");
                return builder.values.push(format!("local.{name}"));
            }
            1 if builder.depth < MAX_DEPTH => {
                builder.text += &format!(
                    "stack \"{name}\" {{\n source = \"./{name}\"\n inputs = {{ in = {input} }}\n {for_each}\n}}\n"
                );
                self.add_stack(
                    format!("{}{name}/", builder.dir),
                    format!("{}stack.{name}.", builder.prefix),
                    builder.depth + 1,
                );
                "stack"
            }
            _ => {
                let fails = self.has_failures && self.rng.usize(0..4) == 0;
                self.fails |= fails;
                builder.add_component(name, &format!("{input}, fails = {fails}"), &for_each);
                "component"
            }
        };
        builder.values.push(if for_each.is_empty() {
            format!("{kind}.{name}.out")
        } else {
            format!("join(\"\", [for it in {kind}.{name} : it.out])")
        });
    }

    /// Adds a cycle of new objects, each depending on the next. Only a local reads them.
    fn add_cycle(&mut self, builder: &mut StackBuilder, cycle_name: &str) {
        let kinds = ["local", "component", "component", "provider.terraform", "stack"];
        let members: Vec<_> = (0..self.rng.usize(1..5))
            .map(|index| (kinds[self.rng.usize(..kinds.len())], format!("{cycle_name}m{index}")))
            .collect();
        let mut links = Vec::new();
        for ((kind, name), (next_kind, next_name)) in members.iter().zip(members.iter().cycle().skip(1)) {
            let next = format!("{next_kind}.{next_name}");
            let value = format!("\"${{length([{next}])}}${{{}}}\"", self.choose_value(builder));
            links.push(format!("{}{kind}.{name}", builder.prefix));
            match (*kind, self.rng.usize(0..3)) {
                ("local", _) => builder.text += &format!("locals {{ {name} = {value} }}\n"),
                ("component", 0) if *next_kind == "component" => {
                    builder.add_component(name, "1", &format!("depends_on = [{next}]"))
                }
                ("component", 1) => {
                    builder.add_component(name, "1", &format!("for_each = {}", render_keys(&value)))
                }
                ("component", _) => builder.add_component(name, &value, ""),
                ("stack", _) => {
                    builder.text += &format!(
                        "stack \"{name}\" {{\n source = \"./{name}\"\n inputs = {{ in = {value} }}\n}}\n"
                    );
                    self.files += &format!(
                        "#- {}{name}/main.tfcomponent.hcl\n{}",
                        builder.dir,
                        render_interface("var.in")
                    );
                    links.extend(
                        ["output.out", "var.in"]
                            .map(|inner| format!("{}stack.{name}.{inner}", builder.prefix)),
                    );
                }
                _ => {
                    builder.text += &format!(
                        "provider \"terraform\" \"{name}\" {{ for_each = {} }}\n",
                        render_keys(&value)
                    )
                }
            }
        }
        builder.text += &format!("locals {{ {cycle_name} = {}.{} }}\n", members[0].0, members[0].1);
        let first = links.iter().enumerate().min_by_key(|(_, link)| *link).unwrap().0;
        links.rotate_left(first);
        self.cycles.insert(links);
    }
}

impl StackBuilder {
    fn add_component(&mut self, name: &str, input: &str, extra_arguments: &str) {
        self.text += &format!(
            "component \"{name}\" {{\n source = \"./{}module\"\n inputs = {{ in = {input} }}\n \
             providers = {{ terraform = provider.terraform.main }}\n {extra_arguments}\n}}\n",
            "../".repeat(self.depth)
        );
    }
}

/// Renders a set of one key, which is unknown while `value` is unknown.
fn render_keys(value: &str) -> String {
    format!("toset([substr(md5({value}), 0, 1)])")
}

/// Renders the variable `in`, and `value` as the output `out`.
fn render_interface(value: &str) -> String {
    format!(
        "variable \"in\" {{\n type = string\n default = \"root\"\n}}\noutput \"out\" {{\n type = string\n value = {value}\n}}\n"
    )
}
