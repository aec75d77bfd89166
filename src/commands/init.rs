//! `cairn init`.

use std::io::Write;

use backends::terraform::{InitOptions, MigrationPrompt};
use config::FileKind;
use install::{InstallOptions, InstalledProvider};
use serde_json::json;
use stackeval::Options;
use views::json::event::Event;
use views::render::text::GREEN;
use views::terraform::event::{Level, write_event};

use crate::args::Init;
use crate::directory::get_working_directory;
use crate::error::Result;
use crate::session::Session;

pub fn init_project(session: &Session<'_>, args: &Init) -> Result {
    let (directory, options) = (get_working_directory()?, session.build_options());
    let install = InstallOptions {
        upgrade: args.upgrade,
        plugin_dirs: args.plugin_dir.clone(),
        is_lock_file_read_only: args.lockfile.is_some(),
        writes_data_directory: session.frontend.is_terraform(),
        ..options.install.clone()
    };
    let options = Options { install, ..options };
    if session.tree.is_some() {
        return init_tree(session, args, options);
    }
    if let Some(source) = &args.from_module {
        let installer = options.create_installer(&directory);
        session.block_on(async { Ok(installer.copy_module(source).await?) })?;
    }
    let product = session.frontend.get_product_name();
    let is_configuration =
        |name: &str| matches!(FileKind::from_path(name), Some(FileKind::Module | FileKind::Stack));
    if session.frontend.is_terraform()
        && config::list_files(&directory, is_configuration).is_ok_and(|names| names.is_empty())
    {
        let message = format!("{product} initialized in an empty directory!");
        print_message(session, Some("output_init_empty_message"), &message);
        return Ok(());
    }
    if args.backend.is_enabled != Some(false) {
        init_backend(session, args)?;
    }
    if session.frontend.is_terraform() {
        print_message(
            session,
            Some("initializing_provider_plugin_message"),
            "Initializing provider plugins...",
        );
    }
    let installed = session.block_on(async { Ok(stackeval::init(directory, options).await?) })?;
    print_installed(session, &installed);
    Ok(())
}

/// Prepares the working directory of each unit, as any other command would. No backend needs initializing.
fn init_tree(session: &Session<'_>, args: &Init, options: Options) -> Result {
    let backend = &args.backend;
    if args.from_module.is_some()
        || !backend.backend_config.is_empty()
        || backend.migrate_state
        || backend.force_copy
    {
        let detail = "Copying a module, configuring a backend and migrating a state need `terragrunt init`.";
        return Err(crate::error::Error::new("Not supported in a Terragrunt tree", detail));
    }
    session.with_project(options, None, async |_| Ok(()))?;
    print_installed(session, &[]);
    Ok(())
}

fn init_backend(session: &Session<'_>, Init { backend: args, locking, .. }: &Init) -> Result {
    let storage = session.open_storage()?;
    if storage.is_in_place() {
        print_message(session, Some("initializing_backend_message"), "Initializing the backend...");
    } else if !args.backend_config.is_empty() || args.migrate_state || args.force_copy {
        let detail = "This directory uses Cairn's own store, and no backend of Terraform.";
        session.report_warning("Backend options have no effect", detail);
    }
    let options = InitOptions {
        backend_config: args.backend_config.clone(),
        reconfigure: args.reconfigure,
        migrate_state: args.migrate_state,
        force_copy: args.force_copy,
        can_prompt: session.can_prompt(),
        lock_timeout: locking.lock_timeout,
    };
    let outcome = storage.init_backend(&options, &mut |prompt| confirm_migration(session, prompt))?;
    for workspace in &outcome.copied_workspaces {
        print_message(session, None, &format!("Copied the state of workspace {workspace:?}."));
    }
    if let Some(kind) = &outcome.unset_kind {
        print_message(session, None, &format!("Successfully unset the backend {kind:?}."));
    }
    if let Some(kind) = &outcome.configured_kind {
        print_message(session, None, &format!("Successfully configured the backend {kind:?}!"));
    }
    Ok(())
}

/// Returns `None` unless the answer is `yes` or `no`, because `no` may abandon the state.
fn confirm_migration(session: &Session<'_>, prompt: &MigrationPrompt) -> Option<bool> {
    let MigrationPrompt { source_kind, target_kind, workspaces, overwrites_state, is_optional } = prompt;
    let explanation = format!(
        "The previous {source_kind:?} backend has state in these workspaces: {}.\n\
         The new {target_kind:?} backend has {}.\n\
         Enter \"yes\" to copy, or \"no\" to {}.",
        workspaces.join(", "),
        if *overwrites_state { "other state, which the copy overwrites" } else { "no state for them" },
        if *is_optional { "use the new backend as it is" } else { "cancel" },
    );
    let answer =
        session.ask_question("Do you want to copy existing state to the new backend?", &explanation, false);
    match answer.ok()??.trim() {
        "yes" => Some(true),
        "no" => Some(false),
        _ => None,
    }
}

fn print_installed(session: &Session<'_>, installed: &[InstalledProvider]) {
    let providers = installed
        .iter()
        .map(|provider| json!({"source": provider.source, "version": provider.version.to_string()}));
    session.reporter.write_json_event(&Event::Initialized { providers: providers.collect() });
    let is_terraform = session.frontend.is_terraform();
    for InstalledProvider { source, version, .. } in installed {
        let name = source.to_short_string();
        let line = if is_terraform {
            format!("- Using {name} v{version}")
        } else {
            format!("Using {name} {version}")
        };
        print_message(session, None, &line);
    }
    let (separator, adverb) = if is_terraform { ("\n", "successfully ") } else { ("", "") };
    let success = format!(
        "{} has been {adverb}initialized{}",
        session.frontend.get_product_name(),
        if is_terraform { '!' } else { '.' }
    );
    write_terraform_event(session, Some("output_init_success_message"), &success);
    session.reporter.write_text(|text| {
        writeln!(text.out, "{separator}{}", text.palette.apply_style(GREEN.bold(), &success))
    });
}

/// Prints `message` as a line of text, or as an event of Terraform's stream.
fn print_message(session: &Session<'_>, code: Option<&str>, message: &str) {
    session.reporter.write_text(|text| writeln!(text.out, "{message}"));
    write_terraform_event(session, code, message);
}

/// Writes an `init_output` event with `code`, or else a `log` event.
fn write_terraform_event(session: &Session<'_>, code: Option<&str>, message: &str) {
    if let Some(dialect) = session.frontend.get_dialect() {
        let (kind, members) =
            (code.map_or("log", |_| "init_output"), code.map(|code| json!({"message_code": code})));
        session.reporter.write_events(|out| write_event(out, dialect, Level::Info, kind, message, members));
    }
}
