//! Reads the arguments and nested blocks of a block.

use lang::Item;

/// Returns the argument or block `name` of `block`.
pub(crate) fn find_child<'a>(block: &'a Item, name: &str) -> Option<&'a Item> {
    block.children().iter().find(|child| child.name == name)
}

/// Returns the argument `name` of `block`, if it is a constant string.
pub(crate) fn read_string_argument(block: &Item, name: &str) -> Option<String> {
    Some(lang::eval_constant(&find_child(block, name)?.parse_value()?).ok()?.as_str()?.into())
}
