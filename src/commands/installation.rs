//! The commands that install or list modules and providers without running a provider.

use std::io::Write;

use config::settings::Dialect;
use config::tree::Configuration;
use install::{InstallOptions, Installer};
use stackaddrs::ProviderSource;
use stackeval::Options;
use state::State;
use views::render::inventory;

use crate::args::{Get, ProvidersLock, ProvidersMirror};
use crate::directory::get_working_directory;
use crate::error::{Error, Result};
use crate::session::Session;
use crate::stored::DeploymentStore;

pub fn get_modules(session: &Session<'_>, args: &Get) -> Result {
    let writes_data_directory = session.frontend.is_terraform();
    load_configuration(session, |install| InstallOptions {
        upgrade: args.update,
        writes_data_directory,
        ..install
    })
    .map(drop)
}

pub fn list_modules(session: &Session<'_>, as_json: bool) -> Result {
    let (_, Configuration { root, .. }) = load_configuration(session, |install| install)?;
    if as_json {
        return session.print_json(&inventory::describe_modules(&root));
    }
    session.write_stdout(|out| inventory::write_modules(out, &root))
}

pub fn list_providers(session: &Session<'_>) -> Result {
    let (_, configuration) = load_configuration(session, |install| install)?;
    // Of several deployments, only a selected one has its state read.
    let has_one_state = session.global.deployment.is_some()
        || configuration.deployments.as_ref().is_none_or(|declared| declared.deployments.len() == 1);
    let empty = State::default();
    let state = if has_one_state { DeploymentStore::load_read_only(session)?.0 } else { &empty };
    let is_opentofu = session.frontend.get_dialect() == Some(Dialect::OpenTofu);
    let format_source = |source: &ProviderSource| {
        source.to_opentofu_registry().filter(|_| is_opentofu).as_ref().unwrap_or(source).to_string()
    };
    session.write_stdout(|out| inventory::write_providers(out, &configuration.root, state, &format_source))
}

pub fn lock_providers(session: &Session<'_>, args: &ProvidersLock) -> Result {
    let (installer, Configuration { mut requirements, .. }) =
        load_configuration(session, |install| InstallOptions {
            filesystem_mirror: args.fs_mirror.clone(),
            network_mirror: args.net_mirror.clone(),
            ..install
        })?;
    let is_same_provider = |required: &ProviderSource, selected: &ProviderSource| {
        required == selected || required.to_opentofu_registry().as_ref() == Some(selected)
    };
    for selected in &args.sources {
        if !requirements.iter_sources().any(|required| is_same_provider(required, selected)) {
            let detail = format!("The configuration does not require the provider {selected}.");
            return Err(Error::new("Invalid provider argument", detail));
        }
    }
    requirements.retain(|required| {
        args.sources.is_empty() || args.sources.iter().any(|selected| is_same_provider(required, selected))
    });
    session.block_on(async { Ok(installer.lock_platforms(&requirements, &args.platform).await?) })?;
    session.reporter.write_text(|text| writeln!(text.out, "The lock file is up to date."));
    Ok(())
}

pub fn mirror_providers(session: &Session<'_>, args: &ProvidersMirror) -> Result {
    let (installer, configuration) = load_configuration(session, |install| install)?;
    let mirroring = installer.mirror_providers(
        &configuration.requirements,
        &args.directory,
        &args.platform,
        args.lock_file,
    );
    let mirrored = session.block_on(async { Ok(mirroring.await?) })?;
    session.reporter.write_text(|text| {
        mirrored.iter().try_for_each(|(source, version)| {
            writeln!(text.out, "- Mirrored {} v{version}", source.to_short_string())
        })
    });
    Ok(())
}

/// Loads the configuration with the install options that `configure` returns. Installs no provider.
fn load_configuration(
    session: &Session<'_>,
    configure: impl FnOnce(InstallOptions) -> InstallOptions,
) -> Result<(Installer, Configuration)> {
    let options = session.build_options();
    let options = Options { install: configure(options.install.clone()), ..options };
    let installer = options.create_installer(&get_working_directory()?);
    let configuration =
        session.block_on(async { Ok(installer.load_configuration().await.into_result()?) })?;
    Ok((installer, configuration))
}
