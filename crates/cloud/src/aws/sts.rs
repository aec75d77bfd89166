//! The Security Token Service: roles and the caller's account.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::profile::Properties;
use super::{Client, Credential, sign_payload};
use crate::request::{build_form_request, check_host_label, parse_xml};
use crate::{Error, Settings};

/// The arguments of `assume_role` that OpenTofu also accepts at the top level, with their names there.
const TOP_LEVEL_ARGUMENTS: [(&str, &str); 7] = [
    ("role_arn", "role_arn"),
    ("session_name", "session_name"),
    ("external_id", "external_id"),
    ("policy", "assume_role_policy"),
    ("policy_arns", "assume_role_policy_arns"),
    ("tags", "assume_role_tags"),
    ("transitive_tag_keys", "assume_role_transitive_tag_keys"),
];

/// The parameters of `AssumeRole` or `AssumeRoleWithWebIdentity`.
pub(super) struct RoleRequest {
    arn: String,
    parameters: Vec<(String, String)>,
}

impl RoleRequest {
    fn new(arn: String, session_name: Option<String>) -> Self {
        let session_name =
            session_name.unwrap_or_else(|| format!("cairn-{}", jiff::Timestamp::now().as_second()));
        let parameters = vec![("RoleArn".into(), arn.clone()), ("RoleSessionName".into(), session_name)];
        RoleRequest { arn, parameters }
    }

    /// Reads `assume_role` or its top-level form. Returns `None` if neither is set.
    pub fn from_assume_role(settings: &Settings) -> Result<Option<Self>, Error> {
        match (settings.is_set("assume_role"), settings.get_string("role_arn", &[])?.is_some()) {
            (false, false) => Ok(None),
            (true, true) => Err(Error::Settings("assume_role and role_arn cannot both be set".into())),
            _ => Self::from_arguments(settings, "assume_role", false).map(Some),
        }
    }

    /// Reads the members of the argument `object`.
    pub fn from_arguments(settings: &Settings, object: &str, is_web_identity: bool) -> Result<Self, Error> {
        let is_top_level = !is_web_identity && !settings.is_set(object);
        let qualify_name = |member: &str| match TOP_LEVEL_ARGUMENTS.iter().find(|(name, _)| *name == member) {
            Some((_, top_level_name)) if is_top_level => (*top_level_name).to_owned(),
            _ => format!("{object}.{member}"),
        };
        let (arn_variables, session_variables): (&[_], &[_]) =
            if is_web_identity { (&["AWS_ROLE_ARN"], &["AWS_ROLE_SESSION_NAME"]) } else { (&[], &[]) };
        let mut request = Self::new(
            settings.require_string(&qualify_name("role_arn"), arn_variables)?,
            settings.get_string(&qualify_name("session_name"), session_variables)?,
        );
        for (member, name) in
            [("external_id", "ExternalId"), ("policy", "Policy"), ("source_identity", "SourceIdentity")]
        {
            request.add_parameter(name, settings.get_string(&qualify_name(member), &[])?);
        }
        let seconds = match settings.get_string(&qualify_name("duration"), &[])? {
            Some(text) => Some(parse_seconds(&qualify_name("duration"), &text)?),
            None if is_top_level => settings.get_string("assume_role_duration_seconds", &[])?,
            None => None,
        };
        request.add_parameter("DurationSeconds", seconds);
        for (number, arn) in (1..).zip(settings.get_list(&qualify_name("policy_arns"))?) {
            request.add_parameter(&format!("PolicyArns.member.{number}.arn"), Some(arn));
        }
        for (number, (key, value)) in (1..).zip(settings.get_map(&qualify_name("tags"))?) {
            request.add_parameter(&format!("Tags.member.{number}.Key"), Some(key));
            request.add_parameter(&format!("Tags.member.{number}.Value"), Some(value));
        }
        for (number, key) in (1..).zip(settings.get_list(&qualify_name("transitive_tag_keys"))?) {
            request.add_parameter(&format!("TransitiveTagKeys.member.{number}"), Some(key));
        }
        Ok(request)
    }

    /// Reads the role of the profile `name`. Returns `None` if it has no `role_arn`.
    pub fn from_profile(name: &str, profile: &Properties) -> Result<Option<Self>, Error> {
        let Some(arn) = profile.get("role_arn") else { return Ok(None) };
        if profile.contains_key("mfa_serial") {
            return Err(Error::Settings(format!(
                "the AWS profile {name:?} sets mfa_serial, which is not supported; use credential_process instead"
            )));
        }
        let mut request = Self::new(arn.clone(), profile.get("role_session_name").cloned());
        request.add_parameter("ExternalId", profile.get("external_id").cloned());
        request.add_parameter("DurationSeconds", profile.get("duration_seconds").cloned());
        Ok(Some(request))
    }

    fn add_parameter(&mut self, name: &str, value: Option<String>) {
        self.parameters.extend(value.map(|value| (name.to_owned(), value)));
    }
}

fn parse_seconds(name: &str, text: &str) -> Result<String, Error> {
    match text.parse().map(|duration: jiff::SignedDuration| duration.as_secs()) {
        Ok(seconds @ 900..=43_200) => Ok(seconds.to_string()),
        _ => Err(Error::Settings(format!("{name} must be a duration from 15m to 12h, got {text:?}"))),
    }
}

/// Credentials as STS and `credential_process` return them.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct TemporaryCredential {
    pub version: Option<u32>,
    access_key_id: String,
    secret_access_key: String,
    session_token: Option<String>,
    expiration: Option<String>,
}

impl TryFrom<TemporaryCredential> for Credential {
    type Error = Error;

    fn try_from(credential: TemporaryCredential) -> Result<Self, Error> {
        let expiration = credential.expiration.map(|text| text.parse()).transpose();
        Ok(Credential {
            access_key_id: credential.access_key_id,
            secret_access_key: credential.secret_access_key,
            session_token: credential.session_token.filter(|token| !token.is_empty()),
            expires_in: expiration
                .map_err(|_| Error::Credentials("Expiration is not an RFC 3339 time".into()))?,
        })
    }
}

#[derive(Deserialize)]
struct Envelope<T> {
    #[serde(
        rename = "AssumeRoleResult",
        alias = "AssumeRoleWithWebIdentityResult",
        alias = "GetCallerIdentityResult",
        alias = "ListAccountAliasesResult"
    )]
    result: T,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct AssumedRole {
    credentials: TemporaryCredential,
}

/// The result of `GetCallerIdentity`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct CallerIdentity {
    /// The ID of the account.
    pub account: String,
    /// The ARN of the user or assumed role.
    #[serde(default)]
    pub arn: String,
    /// The unique ID of the user or role session.
    #[serde(default)]
    pub user_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct AliasListing {
    account_aliases: Members,
}

#[derive(Deserialize)]
struct Members {
    #[serde(default)]
    member: Vec<String>,
}

impl Client {
    /// Returns the identity of the client's credentials.
    pub async fn get_caller_identity(&self) -> Result<CallerIdentity, Error> {
        self.call_sts("GetCallerIdentity", Vec::new(), Some(&self.get_credential().await?)).await
    }

    /// Returns the alias of the credentials' account, if it has one.
    pub async fn find_account_alias(&self) -> Result<Option<String>, Error> {
        // IAM has one endpoint and one signing region in each partition.
        let (endpoint, region) = match &self.region {
            region if region.starts_with("cn-") => ("https://iam.cn-north-1.amazonaws.com.cn", "cn-north-1"),
            region if region.starts_with("us-gov-") => ("https://iam.us-gov.amazonaws.com", "us-gov-west-1"),
            _ => ("https://iam.amazonaws.com", "us-east-1"),
        };
        let url = self.find_custom_endpoint("iam")?.unwrap_or_else(|| endpoint.into()) + "/";
        let parameters: Vec<(String, String)> =
            vec![("Action".into(), "ListAccountAliases".into()), ("Version".into(), "2010-05-08".into())];
        let request = build_form_request(&url, &parameters)?;
        let request = sign_payload("iam", region, &self.get_credential().await?, request).await?;
        let envelope: Envelope<AliasListing> = parse_xml(self.send_request(request).await?)?;
        Ok(envelope.result.account_aliases.member.into_iter().next())
    }

    pub(super) async fn assume_role(
        &self,
        role: RoleRequest,
        source: &Credential,
    ) -> Result<Credential, Error> {
        self.request_role("AssumeRole", role, Some(source)).await
    }

    pub(super) async fn assume_role_with_web_identity(
        &self,
        mut role: RoleRequest,
        token: String,
    ) -> Result<Credential, Error> {
        role.add_parameter("WebIdentityToken", Some(token));
        self.request_role("AssumeRoleWithWebIdentity", role, None).await
    }

    async fn request_role(
        &self,
        action: &str,
        role: RoleRequest,
        source: Option<&Credential>,
    ) -> Result<Credential, Error> {
        let result = self.call_sts::<AssumedRole>(action, role.parameters, source).await;
        result
            .map_err(|error| error.attribute_to_source(&format!("the role {}", role.arn)))?
            .credentials
            .try_into()
    }

    /// Enforces `allowed_account_ids` and `forbidden_account_ids`.
    pub(super) async fn check_account(&self, credential: &Credential) -> Result<(), Error> {
        let allowed = self.settings.get_list("allowed_account_ids")?;
        let forbidden = self.settings.get_list("forbidden_account_ids")?;
        if allowed.is_empty() && forbidden.is_empty() {
            return Ok(());
        }
        let CallerIdentity { account, .. } =
            self.call_sts("GetCallerIdentity", Vec::new(), Some(credential)).await?;
        if forbidden.contains(&account) {
            Err(Error::Credentials(format!("the AWS account {account} is in forbidden_account_ids")))
        } else if !allowed.is_empty() && !allowed.contains(&account) {
            Err(Error::Credentials(format!("the AWS account {account} is not in allowed_account_ids")))
        } else {
            Ok(())
        }
    }

    async fn call_sts<T: DeserializeOwned>(
        &self,
        action: &str,
        mut parameters: Vec<(String, String)>,
        credential: Option<&Credential>,
    ) -> Result<T, Error> {
        let region = self.settings.get_string("sts_region", &[])?.unwrap_or_else(|| self.region.clone());
        check_host_label("sts_region", &region)?;
        parameters.extend([("Action".into(), action.into()), ("Version".into(), "2011-06-15".into())]);
        let mut request = build_form_request(&(self.resolve_endpoint("sts", &region)? + "/"), &parameters)?;
        if let Some(credential) = credential {
            request = sign_payload("sts", &region, credential, request).await?;
        }
        parse_xml(self.send_request(request).await?).map(|envelope: Envelope<T>| envelope.result)
    }
}
