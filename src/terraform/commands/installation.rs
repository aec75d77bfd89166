//! The commands that install and describe modules and providers.

use super::{CONSTANTS, IGNORE_REMOTE_VERSION, JSON, LOCKING, POLICIES, TEST_DIRECTORY, VARIABLES};
use crate::terraform::spec::{Flag, Spec};

const PLATFORM: Flag = Flag::list("platform", "OS_ARCH", "A platform; the default is this one. Repeatable.");

pub const COMMANDS: &[Spec] = &[
    Spec::new("init", "Configure the backend, and install modules and providers").flags(&[
        LOCKING,
        VARIABLES,
        &[
            JSON,
            IGNORE_REMOTE_VERSION,
            POLICIES,
            TEST_DIRECTORY,
            Flag::boolean("backend", "Whether to configure the backend."),
            Flag::list(
                "backend-config",
                "SETTING",
                "NAME=VALUE, or a file of backend arguments. Repeatable.",
            ),
            Flag::switch("force-copy", "As -migrate-state, without the prompt."),
            Flag::switch("migrate-state", "Copy the state from the previous backend, after a prompt."),
            Flag::value("from-module", "SOURCE", "First copy this module into the empty directory."),
            Flag::boolean("get", "Has no effect: missing modules are always fetched.").ignored(),
            Flag::value("lockfile", "readonly", "Fail instead of changing the lock file's selections."),
            Flag::list("plugin-dir", "DIR", "Take providers only from DIR, now and later. Repeatable."),
            Flag::switch(
                "reconfigure",
                "Discard the saved backend settings, and copy no state from that backend.",
            ),
            Flag::switch("upgrade", "Select the newest modules and providers that the constraints allow."),
        ],
    ]),
    Spec::new("get", "Install or update modules").flags(&[
        VARIABLES,
        &[JSON.tofu_only(), TEST_DIRECTORY, Flag::switch("update", "Fetch the newest allowed versions.")],
    ]),
    Spec::new("modules", "List the module calls").flags(&[VARIABLES, &[JSON]]),
    Spec::new("login", "Obtain and store an API token for a host").operands("[HOST]", 0..=1),
    Spec::new("logout", "Remove the stored API token of a host").operands("[HOST]", 0..=1),
    Spec::new("providers", "List the required providers").flags(&[CONSTANTS, &[TEST_DIRECTORY]]),
    Spec::new("providers lock", "Add checksums for other platforms to the lock file")
        .operands("[SOURCE...]", 0..=usize::MAX)
        .flags(&[
            CONSTANTS,
            &[
                PLATFORM,
                TEST_DIRECTORY,
                Flag::switch("enable-plugin-cache", "Has no effect.").ignored(),
                Flag::value("fs-mirror", "DIR", "Take the packages from this filesystem mirror."),
                Flag::value("net-mirror", "URL", "Take the packages from this network mirror."),
            ],
        ]),
    Spec::new("providers mirror", "Copy the providers' archives to a mirror directory")
        .operands("DIR", 1..=1)
        .flags(&[
            CONSTANTS,
            &[PLATFORM, Flag::boolean("lock-file", "Whether to use the versions in the lock file.")],
        ]),
    Spec::new("providers schema", "Print the providers' schemas").flags(&[CONSTANTS, &[JSON]]),
];
