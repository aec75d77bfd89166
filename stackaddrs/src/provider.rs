//! Providers, and their configurations in modules and in stacks.

use std::fmt::{self, Display};

use lang::Str;

use crate::key::MaybeKey;
use crate::parse::{Cursor, Parse, ParseError, impl_text_traits};
use crate::{Key, ModulePath, StackInstance, StackPath};

const DEFAULT_HOST: &str = "registry.terraform.io";
/// The host name of OpenTofu's registry.
pub const OPENTOFU_HOST: &str = "registry.opentofu.org";
const DEFAULT_NAMESPACE: &str = "hashicorp";

/// Identifies a provider: `HOST/NAMESPACE/NAME`, in lower case. Parsing defaults an omitted host or
/// namespace.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ProviderSource {
    /// The registry's host name, with the port unless it is 443.
    pub host: Str,
    /// The publisher's namespace.
    pub namespace: Str,
    /// The provider type.
    pub name: Str,
}

impl ProviderSource {
    fn new(host: &str, namespace: &str, name: &str) -> Self {
        let lower = |part: &str| match part.bytes().any(|byte| byte.is_ascii_uppercase() || !byte.is_ascii())
        {
            true => Str::from(part.to_lowercase()),
            false => Str::from(part),
        };
        ProviderSource { host: lower(host), namespace: lower(namespace), name: lower(name) }
    }

    /// The provider of `terraform_data` and `terraform_remote_state`.
    pub fn builtin() -> Self {
        Self::new("terraform.io", "builtin", "terraform")
    }

    /// Returns the source of `local_name` when `required_providers` specifies none.
    pub fn from_local_name(local_name: &str) -> Self {
        match local_name {
            "terraform" => Self::builtin(),
            _ => Self::new(DEFAULT_HOST, DEFAULT_NAMESPACE, local_name),
        }
    }

    /// Whether the provider is part of Cairn, and so is never installed.
    pub fn is_builtin(&self) -> bool {
        &*self.host == "terraform.io" && &*self.namespace == "builtin"
    }

    /// Whether the host is OpenTofu's registry.
    pub fn is_in_opentofu_registry(&self) -> bool {
        &*self.host == OPENTOFU_HOST
    }

    /// The same provider in OpenTofu's registry, or `None` unless the host is Terraform's registry.
    pub fn to_opentofu_registry(&self) -> Option<Self> {
        (&*self.host == DEFAULT_HOST).then(|| Self { host: OPENTOFU_HOST.into(), ..self.clone() })
    }

    /// The same provider in Terraform's registry if the host is OpenTofu's, and otherwise this provider.
    pub fn to_default_registry(&self) -> Self {
        let host = if self.is_in_opentofu_registry() { DEFAULT_HOST.into() } else { self.host.clone() };
        Self { host, ..self.clone() }
    }

    /// Formats the source for messages, without the default host.
    pub fn to_short_string(&self) -> String {
        match &*self.host {
            DEFAULT_HOST => format!("{}/{}", self.namespace, self.name),
            _ => self.to_string(),
        }
    }

    /// Parses `provider["SOURCE"]`.
    fn parse_bracketed(cursor: &mut Cursor<'_>) -> Result<Self, ParseError> {
        cursor.expect_keyword("provider")?;
        cursor.expect_literal("[\"")?;
        let source = Self::parse(cursor)?;
        cursor.expect_literal("\"]")?;
        Ok(source)
    }
}

/// Whether `part` is a valid label. Labels become directory names, so path metacharacters are rejected.
fn is_label(part: &str) -> bool {
    !part.is_empty()
        && part.chars().all(|c| c.is_alphanumeric() || c == '-')
        && !part.starts_with('-')
        && !part.ends_with('-')
}

fn is_name(part: &str) -> bool {
    is_label(part) && !part.contains("--")
}

/// A namespace can be the name of an HCP Terraform organization, which may contain `_`.
fn is_namespace(part: &str) -> bool {
    is_name(&part.replace('_', "0"))
}

/// Returns `host` with its port in canonical form, which omits 443, or `None` if `host` is invalid.
fn normalize_host(host: &str) -> Option<String> {
    let (name, port) = host.split_once(':').unwrap_or((host, "443"));
    let port: u16 = port.parse().ok()?;
    let is_valid = name.strip_suffix('.').unwrap_or(name).split('.').all(is_label);
    is_valid.then(|| if port == 443 { name.to_owned() } else { format!("{name}:{port}") })
}

impl Parse for ProviderSource {
    fn parse(cursor: &mut Cursor<'_>) -> Result<Self, ParseError> {
        let start = *cursor;
        let parts: Vec<&str> = cursor.take_while(|c| c != '"').splitn(4, '/').collect();
        let (host, namespace, name) = match parts[..] {
            [name] if is_name(name) => return Ok(Self::new(DEFAULT_HOST, DEFAULT_NAMESPACE, name)),
            [name] => (DEFAULT_HOST, DEFAULT_NAMESPACE, name),
            [namespace, name] => (DEFAULT_HOST, namespace, name),
            [host, namespace, name] => (host, namespace, name),
            _ => return Err(start.build_error("a provider source of the form [HOST/]NAMESPACE/NAME")),
        };
        let host = normalize_host(host).ok_or_else(|| start.build_error("a registry's host name"))?;
        if !is_namespace(namespace) {
            return Err(
                start.build_error("a namespace of letters, digits, underscores and single inner dashes")
            );
        }
        if !is_name(name) {
            return Err(start.build_error("a name of letters, digits and single inner dashes"));
        }
        Ok(Self::new(&host, namespace, name))
    }
}

impl Display for ProviderSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.host, self.namespace, self.name)
    }
}

/// A provider configuration in the module language: `module.m.provider["SOURCE"].alias["key"]`.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ProviderSlot {
    /// The module that declares the configuration.
    pub module: ModulePath,
    /// The provider.
    pub source: ProviderSource,
    /// The alias; `None` for the default configuration.
    pub alias: Option<Str>,
    /// One instance of a block with `for_each`; [`Key::Any`] while the key is unknown.
    pub key: Option<Key>,
}

impl ProviderSlot {
    /// A slot of the root module.
    pub fn root(source: ProviderSource, alias: Option<Str>) -> Self {
        ProviderSlot { module: ModulePath::root(), source, alias, key: None }
    }

    /// Returns the address of the `provider` block, which has no instance key.
    pub fn to_unkeyed(&self) -> Self {
        ProviderSlot { key: None, ..self.clone() }
    }
}

impl Display for ProviderSlot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}provider[\"{}\"]", self.module.as_prefix(), self.source)?;
        self.alias.as_ref().map_or(Ok(()), |alias| write!(f, ".{alias}{}", MaybeKey(&self.key)))
    }
}

impl Parse for ProviderSlot {
    fn parse(cursor: &mut Cursor<'_>) -> Result<Self, ParseError> {
        let (module, source) = (Parse::parse(cursor)?, ProviderSource::parse_bracketed(cursor)?);
        let alias = cursor.consume_name().map(Str::from);
        let key = if alias.is_some() { Parse::parse(cursor)? } else { None };
        Ok(ProviderSlot { module, source, alias, key })
    }
}

/// Declares an address of the form `STACK.provider["SOURCE"].NAME`.
macro_rules! define_provider_address {
    ($(#[$doc:meta])* $name:ident, $stack:ty) => {
        $(#[$doc])*
        #[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name {
            /// The enclosing stack.
            pub stack: $stack,
            /// The provider.
            pub source: ProviderSource,
            /// The name of the configuration.
            pub name: Str,
        }

        impl Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}provider[\"{}\"].{}", self.stack.as_prefix(), self.source, self.name)
            }
        }

        impl Parse for $name {
            fn parse(cursor: &mut Cursor<'_>) -> Result<Self, ParseError> {
                Ok($name {
                    stack: Parse::parse(cursor)?,
                    source: ProviderSource::parse_bracketed(cursor)?,
                    name: cursor.expect_name("the name of a provider configuration")?,
                })
            }
        }
    };
}

define_provider_address! {
    /// A stack's `provider` block, over all instances of that stack.
    ConfigProvider, StackPath
}
define_provider_address! {
    /// All instances of a `provider` block in one stack instance.
    AbsProvider, StackInstance
}

impl AbsProvider {
    /// Returns the address of the declaration.
    pub fn to_config(&self) -> ConfigProvider {
        ConfigProvider { stack: self.stack.to_path(), source: self.source.clone(), name: self.name.clone() }
    }

    /// Returns the address of the instance `key`.
    pub fn to_instance(&self, key: Option<Key>) -> AbsProviderInstance {
        AbsProviderInstance { provider: self.clone(), key }
    }
}

/// One instance of a stack's `provider` block: `stack.a.provider["SOURCE"].main["k"]`.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct AbsProviderInstance {
    /// The `provider` block.
    pub provider: AbsProvider,
    /// The instance key; `None` without `for_each`.
    pub key: Option<Key>,
}

impl Display for AbsProviderInstance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.provider, MaybeKey(&self.key))
    }
}

impl Parse for AbsProviderInstance {
    fn parse(cursor: &mut Cursor<'_>) -> Result<Self, ParseError> {
        Ok(AbsProviderInstance { provider: Parse::parse(cursor)?, key: Parse::parse(cursor)? })
    }
}

impl_text_traits!(ProviderSource, ProviderSlot, ConfigProvider, AbsProvider, AbsProviderInstance);
