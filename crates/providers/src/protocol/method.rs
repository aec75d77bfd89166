//! The names of the calls in each protocol.

/// A major version of the plugin protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// Protocol 5.
    V5,
    /// Protocol 6.
    V6,
}

impl Protocol {
    /// Returns the protocol with the major version `version`, if it is supported.
    pub fn from_version(version: u32) -> Option<Self> {
        [Self::V5, Self::V6].into_iter().find(|protocol| protocol.version() == version)
    }

    /// The major version.
    pub fn version(self) -> u32 {
        match self {
            Self::V5 => 5,
            Self::V6 => 6,
        }
    }
}

macro_rules! methods {
    ($($method:ident: $v5:literal, $v6:literal;)*) => {
        /// A call of the provider service, or of the two services that every plugin has.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Method {
            $(#[doc = concat!("The `", $v6, "` call.")] $method,)*
            /// Requests that the plugin exit.
            Shutdown,
            /// Streams the plugin's stdout and stderr.
            StreamStdio,
        }

        impl Method {
            /// Every method.
            pub const ALL: &[Self] = &[$(Self::$method,)* Self::Shutdown, Self::StreamStdio];

            /// The HTTP/2 request path in `protocol`.
            pub fn path(self, protocol: Protocol) -> &'static str {
                match (self, protocol) {
                    $(
                        (Self::$method, Protocol::V5) => concat!("/tfplugin5.Provider/", $v5),
                        (Self::$method, Protocol::V6) => concat!("/tfplugin6.Provider/", $v6),
                    )*
                    (Self::Shutdown, _) => "/plugin.GRPCController/Shutdown",
                    (Self::StreamStdio, _) => "/plugin.GRPCStdio/StreamStdio",
                }
            }
        }
    };
}

methods! {
    GetSchema: "GetSchema", "GetProviderSchema";
    GetIdentitySchemas: "GetResourceIdentitySchemas", "GetResourceIdentitySchemas";
    ValidateProvider: "PrepareProviderConfig", "ValidateProviderConfig";
    ValidateResource: "ValidateResourceTypeConfig", "ValidateResourceConfig";
    ValidateData: "ValidateDataSourceConfig", "ValidateDataResourceConfig";
    ValidateEphemeral: "ValidateEphemeralResourceConfig", "ValidateEphemeralResourceConfig";
    ValidateAction: "ValidateActionConfig", "ValidateActionConfig";
    Configure: "Configure", "ConfigureProvider";
    UpgradeState: "UpgradeResourceState", "UpgradeResourceState";
    UpgradeIdentity: "UpgradeResourceIdentity", "UpgradeResourceIdentity";
    Read: "ReadResource", "ReadResource";
    Plan: "PlanResourceChange", "PlanResourceChange";
    Apply: "ApplyResourceChange", "ApplyResourceChange";
    Import: "ImportResourceState", "ImportResourceState";
    Move: "MoveResourceState", "MoveResourceState";
    ReadData: "ReadDataSource", "ReadDataSource";
    Open: "OpenEphemeralResource", "OpenEphemeralResource";
    Renew: "RenewEphemeralResource", "RenewEphemeralResource";
    Close: "CloseEphemeralResource", "CloseEphemeralResource";
    CallFunction: "CallFunction", "CallFunction";
    PlanAction: "PlanAction", "PlanAction";
    InvokeAction: "InvokeAction", "InvokeAction";
    ValidateList: "ValidateListResourceConfig", "ValidateListResourceConfig";
    List: "ListResource", "ListResource";
    GenerateConfig: "GenerateResourceConfig", "GenerateResourceConfig";
    Stop: "Stop", "StopProvider";
}

impl Method {
    /// Its name in the protocol, without the service.
    pub fn name(self, protocol: Protocol) -> &'static str {
        self.path(protocol).rsplit('/').next().unwrap_or_default()
    }
}
