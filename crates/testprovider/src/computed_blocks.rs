//! The nested block `computed`, which the provider supplies if the configuration omits it (protocol 6.11).

use lang::Value;
use tonic::{Result, Status};

use crate::faults::Step;
use crate::schema::COMPUTED_BLOCK;
use crate::values::replace_attribute;

/// Plans an omitted block as unknown, unless `planned` has its prior value.
pub(crate) fn plan_block(step: &Step<'_>, config: &Value, planned: Value) -> Result<Value> {
    let (Some(configured), Some(blocks)) = (config.get(COMPUTED_BLOCK), planned.get(COMPUTED_BLOCK)) else {
        return Ok(planned);
    };
    if configured.length() == Some(0) {
        return Err(Status::invalid_argument("an omitted computed block must be null, not empty"));
    }
    let is_supplied = blocks.is_null() && !step.should_violate("null_block_plan");
    Ok(if is_supplied {
        replace_attribute(&planned, COMPUTED_BLOCK, Value::unknown(blocks.ty()))
    } else {
        planned
    })
}

/// Replaces an unknown block with one whose `value` is `supplied`.
pub(crate) fn apply_block(step: &Step<'_>, planned: Value) -> Value {
    let Some(unknown) = planned.get(COMPUTED_BLOCK).filter(|blocks| !blocks.is_known()) else {
        return planned;
    };
    let block = Value::object([("value".into(), Value::string("supplied"))]);
    let blocks = match step.should_violate("null_block_apply") {
        true => Value::null(unknown.ty()),
        false => Value::list(block.ty(), vec![block]),
    };
    replace_attribute(&planned, COMPUTED_BLOCK, blocks)
}
