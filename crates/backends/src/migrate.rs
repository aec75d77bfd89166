//! Copies a stack's state between storage locations.

use lang::Str;
use state::{LockOptions, State, Store, StoreError, Stores};

/// One store that now has a verified copy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CopiedStore {
    /// The deployment, or [`state::PUBLISHED`].
    pub name: Str,
    /// The number of objects, including those in doubt.
    pub objects: usize,
}

/// Copies the latest state of every deployment, or of `only` one, and the published values.
///
/// Nothing is written if the target has other state for any of them. The source keeps its state and history.
pub async fn migrate_stores(
    from: &Stores,
    to: &Stores,
    only: Option<&str>,
    options: &LockOptions,
) -> Result<Vec<CopiedStore>, StoreError> {
    if from.location() == to.location() {
        return Err(StoreError::Refused(format!("{} is both the source and the target.", from.location())));
    }
    let sources = match only {
        Some(name) => vec![from.get_store(name)?],
        None => from.list_stores().await?,
    };
    let mut pairs = Vec::new();
    for source in sources {
        let (target, state) = (to.get_copy_target(&source), source.read_state().await?);
        if !state.is_empty() {
            check_empty_or_equal(&target, &target.read_state().await?, &build_copy(&source, state))?;
            pairs.push((source, target));
        }
    }
    if pairs.is_empty() {
        return Err(StoreError::Refused(format!("{} holds no state to copy.", from.location())));
    }
    let mut copied = Vec::new();
    for (source, target) in pairs {
        copied.push(copy_store(&source, &target, options).await?);
    }
    Ok(copied)
}

async fn copy_store(
    source: &Store,
    target: &Store,
    options: &LockOptions,
) -> Result<CopiedStore, StoreError> {
    let reader = source.acquire_writer(options.clone()).await?;
    let state = build_copy(source, State::clone(&*reader.read_state().await?));
    let writer = target.acquire_writer(options.clone()).await?;
    check_empty_or_equal(target, &*writer.read_state().await?, &state)?;
    writer.replace_state(&state).await.map_err(StoreError::into_cause)?;
    if !target.read_state().await?.compute_diff(&state).is_empty() {
        let reason = "what was read back from it differs from what was written";
        return Err(StoreError::unavailable(target.backend().location(), reason));
    }
    writer.close().await.and(reader.close().await)?;
    let objects = state.components.values().map(|component| component.collect_addresses().len()).sum();
    Ok(CopiedStore { name: source.deployment().clone(), objects })
}

/// The copy gets a new lineage and records that of `source`, so an identity file that lists `source` accepts it.
fn build_copy(source: &Store, mut state: State) -> State {
    if source.deployment().as_str() != state::PUBLISHED {
        state.root.provenance.copied_from.push(state.lineage.clone());
    }
    state
}

/// Fails unless `existing` is empty or equals `expected`, which lets an interrupted migration be retried.
fn check_empty_or_equal(target: &Store, existing: &State, expected: &State) -> Result<(), StoreError> {
    if existing.is_empty() || existing.compute_diff(expected).is_empty() {
        return Ok(());
    }
    Err(StoreError::Refused(format!(
        "{} holds other state already, and was left untouched.",
        target.backend().location()
    )))
}
